import json
import re
from pathlib import Path

import pytest

from pruneground import Scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.S)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples_run_and_print(code, room_file, tmp_path, monkeypatch, capsys):
    (tmp_path / "pruneground-demo").mkdir()
    (tmp_path / "pruneground-demo" / "room.ply").write_bytes(room_file.read_bytes())
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert len(capsys.readouterr().out) > 10


def test_the_example_list_of_objects_loads():
    (text,) = blocks("json")
    assert Scene.from_objects(json.loads(text)).ground("the red chair").meant[0].id == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
