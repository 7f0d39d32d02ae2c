"""The panel's fields and buttons that are always there."""

from typing import Any

import viser

from pruneground.answers.pictures.marks import MATCH
from pruneground.app.viewer.sheet import Sheet
from pruneground.base.options import FrameOptions
from pruneground.perception.alignment.overrides import UNITS

AS_OPENED = "as opened"
_UPS = ("+z", "+y", "+x", "-z", "-y", "-x")


class Controls:
    def __init__(self, gui: viser.GuiApi) -> None:
        gui.configure_theme(
            control_width="large", show_logo=False, show_share_button=False, brand_color=MATCH
        )
        gui.main_panel.dock_right()

        def button(label: str, icon: viser.IconName, **options: Any) -> viser.GuiButtonHandle:
            return gui.add_button(label, icon=icon, color="gray", **options)

        with gui.add_form(None, order=0) as self.asking:
            self.sentence: Any = gui.add_text("Find", "", hint="Such as: the chair by the window")
        self.sheet = Sheet(gui)
        with gui.add_form("Correct this object", order=3) as self.renaming:
            self.name: Any = gui.add_text("Name", "", hint="Enter renames it")
            self.remove = button("Remove it", viser.Icon.TRASH)
        self.download = button("Download the match", viser.Icon.DOWNLOAD, order=4)
        self.leave = button("Forget where I stand", viser.Icon.USER_OFF, order=5)
        with gui.add_folder("The scan", order=6):
            self.all_objects: Any = gui.add_checkbox("All objects", False)
            self.up: Any = gui.add_dropdown("Up", (AS_OPENED, *_UPS))
            self.unit: Any = gui.add_dropdown("Unit", (AS_OPENED, *UNITS))
            self.save = button("Save as a map", viser.Icon.DEVICE_FLOPPY)
            self.upload = gui.add_upload_button(
                "Open another scan", icon=viser.Icon.UPLOAD, color="gray"
            )

    @property
    def frame(self) -> FrameOptions:
        """The up and the unit, where one was chosen."""
        frame = FrameOptions()
        if self.up.value != AS_OPENED:
            frame["up"] = self.up.value
        if self.unit.value != AS_OPENED:
            frame["unit"] = self.unit.value
        return frame
