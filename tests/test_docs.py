import json
import re
import shlex
from pathlib import Path

import pytest
import typer

from pruneground import Scene
from pruneground.app.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(f"```{language}\n(.*?)```", re.S)
    return [block for page in PAGES for block in pattern.findall(page.read_text("utf-8"))]


def command_lines():
    pattern = re.compile(r"^    pruneground (.*?)(?: +#.*)?$", re.M)
    return [line for page in PAGES for line in pattern.findall(page.read_text("utf-8"))]


def is_runnable(line):
    """Servers, large models and data sets have tests of their own."""
    needs_more = re.search("^view|--vlm|--grounder|--open-vocabulary|--depth", line)
    return not needs_more and re.search(r"room\.ply|table\.csv", line) and "my-" not in line


@pytest.mark.parametrize("line", command_lines())
def test_commands_have_the_options_shown(line):
    own = typer.main.get_command(app).commands[line.split()[0]]
    known = {
        name for parameter in own.params for name in (*parameter.opts, *parameter.secondary_opts)
    }
    assert set(re.findall(r"(?<=[ \[])--?[a-z][a-z-]*", line)) <= known


@pytest.mark.parametrize("line", [line for line in command_lines() if is_runnable(line)])
def test_command_examples_succeed(line, command, room_file, tmp_path, monkeypatch):
    (tmp_path / "room.ply").write_bytes(room_file.read_bytes())
    (tmp_path / "table.csv").write_text(*blocks("csv"))
    monkeypatch.chdir(tmp_path)
    assert command(*shlex.split(line))[0] == 0
    assert all(Path(name).exists() for name in re.findall(r"\S+\.(?:p[ln].|jsonl|txt)", line))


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
    for name, section in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if section:
            titles = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert section in {re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles}
