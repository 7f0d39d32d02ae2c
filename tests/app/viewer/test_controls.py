"""The page in the mode that answers only on Enter. The demo room's true boxes are given."""

import io
import json
import re
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import pruneground
from pruneground.answers.pictures.marks import ANCHOR, DESTINATION, MATCH
from pruneground.app.saving import save_points
from pruneground.app.viewer.cameras import from_inside
from pruneground.app.viewer.files import Source
from pruneground.app.viewer.panel import Panel
from pruneground.app.viewer.server import PrivateServer
from pruneground.app.viewer.wording import without_flags
from pruneground.formats.objects_json import fields_of
from pruneground.rendering.camera import Camera


class Viewer:
    """The page, and its server, which knows what is drawn on the canvas."""

    def __init__(self, page, server, scene):
        self.page, self.server, self.frame = page, server, scene.prepared.frame
        self.field, self.answer = page.get_by_role("textbox").first, expect(page.locator("#answer"))

    def ask(self, sentence):
        self.field.fill(sentence)
        self.field.press("Enter")
        self.answer.to_contain_text(f"“{sentence}”")

    def press(self, name):
        self.page.get_by_role("button", name=name).first.dispatch_event("click")

    def drawn(self, name):
        return self.server.scene.get_handle_by_name(name)

    def marked(self, colour):
        labels = (self.drawn(f"/answer/{colour}/{number}") for number in range(9))
        return [own.text for own in labels if own]

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(100)
        return value

    def pixels_of(self, places):
        """Wait for the camera to arrive, and return where points in the file are on the page."""
        (client,), goal = self.server.get_clients().values(), self.server.initial_camera
        self.until(lambda: np.allclose(client.camera.position, goal.position, atol=1e-3))
        self.page.wait_for_timeout(500)
        area = self.page.locator("canvas[data-engine]").bounding_box()
        camera = Camera.looking_at(goal.position, goal.look_at, (2, 2), np.degrees(goal.fov))
        offsets = camera.project(self.frame.to_room(np.array(places))) - 1
        return offsets * area["height"] / 2 + [area["width"] / 2, area["height"] / 2]

    def click(self, place):
        self.page.mouse.click(*self.pixels_of([place])[0])

    def empty(self):
        self.field.fill("x")
        self.field.fill("")
        self.answer.to_contain_text("Type which object")


@pytest.fixture(scope="module")
def viewer(browsing, living_room, tmp_path_factory):
    folder, (scan, _, objects) = tmp_path_factory.mktemp("controls"), living_room
    save_points(scan.select(np.arange(0, len(scan), 8)), folder / "room.ply")
    rows = [fields_of(own.id, own.label, own.box, 1, own.rgb) for own in objects]
    (folder / "objects.json").write_text(json.dumps(rows))

    def opened(frame):
        return pruneground.load(folder / "room.ply", objects=folder / "objects.json", **frame)

    server = PrivateServer(0)
    Panel(server, Source("room.ply", opened), {}, as_typed=False)
    with browsing(f"http://127.0.0.1:{server.get_port()}") as page:
        yield Viewer(page, server, opened({}))
    server.stop()


def test_typing_alone_asks_nothing(viewer):
    viewer.field.fill("the plant")
    viewer.page.wait_for_timeout(800)
    viewer.answer.to_contain_text("Type which object")
    viewer.ask("the plant")
    viewer.answer.to_contain_text(re.compile(r"Size [\d. x]+ metresA robot can stand at"))
    viewer.until(lambda: viewer.drawn("/answer/goal"))


def test_a_click_on_the_floor_says_where_i_stand(viewer):
    viewer.empty()
    viewer.ask("the chair nearest to me")
    viewer.answer.to_contain_text("Click the floor where you stand")
    viewer.empty()
    viewer.click([3.3, 1.7, 0])
    marker = viewer.until(lambda: viewer.drawn("/speaker/label"))
    assert np.allclose(viewer.frame.to_file(marker.position)[:2], [3.3, 1.7], atol=0.2)
    viewer.ask("the chair nearest to me")
    viewer.answer.to_contain_text(re.compile(r"Centre 4\.1\d, 2\.3"))
    viewer.press("Forget where I stand")
    viewer.answer.to_contain_text("Click the floor where you stand")


def test_a_statement_marks_its_own_object_and_follows_the_alternative(viewer):
    viewer.ask("the chair closest to the window")
    viewer.until(lambda: viewer.marked(ANCHOR) == ["window"])
    viewer.press("the chair is next to the table")
    viewer.until(lambda: viewer.marked(ANCHOR) == ["table"])
    viewer.ask("the picture on the wall")
    viewer.until(lambda: viewer.marked(ANCHOR) == ["wall"])

    viewer.ask("all the tables")
    about_chairs = expect(viewer.page.get_by_role("button", name="is next to the chair"))
    viewer.press(". table")
    about_chairs.to_have_count(1)
    viewer.press(". coffee table")
    viewer.answer.to_contain_text("Centre 1.9")
    about_chairs.to_have_count(0)


def test_every_edge_of_the_box_shows_and_its_points_are_tinted(viewer, living_room):
    viewer.ask("the couch")
    viewer.until(lambda: viewer.marked(MATCH) == ["couch"])
    (couch,) = (own.box for own in living_room[2] if own.label == "couch")
    scan = viewer.drawn("/scan")
    red, green, blue = scan.colors[couch.contains(viewer.frame.to_file(scan.points), -0.05)].T
    assert np.mean((green > blue) & (green > red)) > 0.7  # it is blue
    lines = viewer.drawn(f"/answer/{MATCH}").points
    pixels = viewer.pixels_of(viewer.frame.to_file(lines[:, 0] * 0.6 + lines[:, 1] * 0.4)) / 2
    viewer.page.evaluate("window.isDrawn = true")
    scan.colors = np.zeros_like(scan.colors)

    def shows_every_edge():
        rgb = np.array(Image.open(io.BytesIO(viewer.page.screenshot())).convert("RGB"), int)
        is_green = rgb[..., 1] > rgb[..., 0] + 40
        is_redrawn = (rgb.max(axis=2) < 30).mean() > 0.1
        return is_redrawn and all(
            is_green[y - 3 : y + 4, x - 3 : x + 4].any() for x, y in pixels.astype(int)
        )

    viewer.until(shows_every_edge)
    viewer.page.evaluate("window.isDrawn = false")


def test_enter_shows_all_again_after_one_was_chosen(viewer):
    viewer.ask("how many chairs are there")
    viewer.answer.to_contain_text("chairs: 5 found")
    viewer.press("2. chair")
    viewer.answer.to_contain_text("Centre")
    viewer.field.press("Enter")
    viewer.answer.to_contain_text("chairs: 5 found")
    viewer.until(lambda: viewer.marked(MATCH) == ["chair"] * 4 + ["armchair"])


def test_the_heading_has_the_word_asked_for(viewer):
    viewer.ask("the desk")
    viewer.answer.to_contain_text(re.compile(r"^desk \(\d+%\).*Recognised as: table"))
    viewer.ask("the giraffe")
    viewer.answer.to_contain_text(re.compile(r"^No giraffe found.*Ignored: giraffe"))
    viewer.answer.not_to_contain_text("--")
    expect(viewer.page.get_by_role("button", name="(0%)")).to_have_count(0)


def test_a_destination_and_a_free_place_are_marked(viewer):
    viewer.ask("put the pillow on the armchair")
    viewer.answer.to_contain_text("Destination: armchair")
    viewer.until(lambda: viewer.marked(DESTINATION) == ["armchair"])
    viewer.ask("the floor in front of the couch")
    viewer.until(lambda: viewer.marked(MATCH) == ["free spot"])


def test_on_a_phone_the_scene_is_above_the_panel(viewer):
    viewer.ask("the lamp")
    viewer.page.set_viewport_size({"width": 390, "height": 760})

    def is_above():
        canvas, field = viewer.page.locator("canvas[data-engine]"), viewer.field
        scene, panel = canvas.bounding_box(), field.bounding_box()
        return panel and scene["width"] > 380 and 300 < scene["y"] + scene["height"] < panel["y"]

    viewer.until(is_above)
    viewer.page.set_viewport_size({"width": 800, "height": 760})
    viewer.until(lambda: viewer.page.locator("canvas[data-engine]").bounding_box()["height"] > 700)


def test_a_file_that_is_no_scan_leaves_the_plain_room(viewer):
    viewer.ask("the couch")
    file = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"hello"}
    viewer.page.locator("input[type=file]").set_input_files(file)
    viewer.answer.to_contain_text("That did not work")
    viewer.field.fill("")
    viewer.answer.to_contain_text("room.plyType which object")
    assert viewer.marked(MATCH) == []


def test_corrections_by_click_are_saved_as_a_map(viewer, tmp_path):
    viewer.ask("the plant")
    viewer.press("Remove it")
    viewer.answer.to_contain_text("Removed: plant")
    viewer.empty()
    viewer.click([1.9, 3.0, 0.4])
    viewer.answer.to_contain_text(re.compile("^coffee table"))
    name = viewer.page.get_by_role("textbox").nth(1)
    name.fill("pallet")
    name.press("Enter")
    viewer.answer.to_contain_text(re.compile("^pallet"))

    # Opening the scan anew would lose them, so they are saved first.
    with viewer.page.expect_download() as download:
        viewer.page.get_by_label("Unit").first.click()
        viewer.page.get_by_role("option", name="metres", exact=True).dispatch_event("click")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    labels = {own.label for own in pruneground.load(path).objects}
    assert labels & {"pallet", "plant", "coffee table"} == {"pallet"}
    viewer.answer.to_contain_text("Type which object")
    with viewer.page.expect_download() as download:
        viewer.press("Save as a map")
    assert download.value.suggested_filename == "room.pgmap"


def test_the_camera_stays_inside_though_a_hole_in_the_wall_shows_more():
    random, room = (
        np.random.default_rng(0),
        pruneground.Box(np.array([2, 2, 1.2]), np.array([4, 4, 2.4])),
    )
    desk = random.uniform([0, 1, 0.7], [0.9, 3, 0.75], (9000, 3))
    box = pruneground.Box(np.array([0.3, 2, 0.25]), np.array([0.4, 0.2, 0.5]))
    eye = from_inside(box, box.corners(), room, np.r_[desk, box.corners()]).eye
    assert room.contains(eye[None]).all()


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "Up was taken to be +y; --up overrides that.",
            "Up was taken to be +y; “Up” below overrides that.",
        ),
        ("The poses were guessed; --poses overrides that.", "The poses were guessed."),
        (
            "a colour image needs its --depth",
            "a colour image needs its depth (on the command line)",
        ),
    ],
)
def test_messages_name_no_flags(message, shown):
    assert without_flags(message) == shown
