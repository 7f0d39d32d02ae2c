import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from pruneground.app.saving import save_points
from pruneground.formats import read_scan

SENTENCE = "the chair closest to the window"


@pytest.fixture(scope="module")
def address(running, living_room, tmp_path_factory):
    # Without a GPU, the browser draws every point on the CPU.
    path = tmp_path_factory.mktemp("viewer") / "room.ply"
    save_points(living_room[0].select(np.arange(0, len(living_room[0]), 3)), path)
    with running("view", path) as (address, _):
        yield address


@pytest.fixture(scope="module")
def page(browsing, address):
    with browsing(address) as page:
        yield page


def ask(page, sentence):
    page.get_by_role("textbox").first.fill(sentence)
    expect(page.locator("#answer")).to_contain_text(sentence)


def test_a_typed_sentence_is_answered_and_its_match_downloaded(page, tmp_path):
    ask(page, SENTENCE)
    expect(page.locator("#answer")).to_contain_text(
        re.compile(r"chair \(\d+%\).*Centre 5\.7\d?, 2\.[67]")
    )
    expect(page.get_by_role("button", name="window", exact=True)).to_be_visible()
    page.get_by_role("button", name="the chair is closest to the window").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the match").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    assert np.allclose(read_scan(path).xyz.mean(axis=0), [5.7, 2.7, 0.5], atol=0.2)


def test_an_alternative_can_be_chosen(page):
    ask(page, "a chair at the table")
    first = page.locator("#answer").text_content()
    page.get_by_role("button", name="2. chair").click()
    expect(page.locator("#answer")).not_to_have_text(first)


def test_a_sentence_typed_over_another_follows_its_answer(page):
    ask(page, SENTENCE)
    ask(page, "the chair cl")  # on the way to being deleted
    ask(page, "the other one")
    expect(page.locator("#answer")).to_contain_text(f"After “{SENTENCE}”")
    expect(page.locator("#answer")).not_to_contain_text(re.compile(r"Centre 5\.7"))


def test_markup_in_a_sentence_stays_text(page):
    ask(page, "the <img src=x onerror=alert(1)> **couch** [a](b) {1+1}")
    expect(page.locator("#answer img, #answer strong, #answer a")).to_have_count(0)


def test_another_scan_can_be_opened_and_a_bad_one_is_explained(page, objects_file):
    chooser = page.locator("input[type=file]")
    chooser.set_input_files({"name": "<b>.ply", "mimeType": "text/plain", "buffer": b"hello"})
    expect(page.locator("#answer")).to_contain_text("_b_.ply: not a PLY file")
    chooser.set_input_files(objects_file)
    expect(page.locator("#answer")).to_contain_text("objects.jsonType which object")
    expect(page.get_by_label("All objects")).to_be_checked()
    ask(page, "the plant")
    expect(page.locator("#answer")).to_contain_text("Centre 0.4")


def test_another_sites_page_cannot_open_the_socket(address):
    socket = address.replace("http", "ws")
    with connect(socket, origin=address, proxy=None):
        pass
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        with pytest.raises(InvalidStatus, match="403"):
            connect(socket, origin=origin, proxy=None)


def test_ctrl_c_as_windows_delivers_it_stops_the_viewer(objects_file):
    """`interrupt_main` likewise leaves a waiting thread asleep."""
    script = (
        "import _thread, threading\n"
        "from pruneground.app import cli, terminal\n"
        "terminal.say = lambda _: threading.Timer(0.1, _thread.interrupt_main).start()\n"
        "cli.main()"
    )
    line = [sys.executable, "-c", script, "view", objects_file, "--port", "0"]
    assert subprocess.run(line, timeout=120).returncode == 0
