"""3D visual grounding: a scan of a room and a sentence give the box of the object meant.

>>> scene = pruneground.load("room.ply")
>>> scene.ground("the chair by the window").matches[0].box
"""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from pruneground.api import *  # noqa: F403
else:
    # Names load on first use, so that `pruneground --help` does not wait for NumPy.
    def __getattr__(name: str) -> Any:
        from importlib import import_module

        if (
            name == "__all__"
            or name[0].isupper()
            or name in ("load", "check_vlm", "read_recording")
        ):
            return getattr(import_module("pruneground.api"), name)
        raise AttributeError(f"module 'pruneground' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__")]
