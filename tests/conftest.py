import csv
import gzip
import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import pruneground
from pruneground.app.cli import main
from pruneground.app.saving import save_points
from pruneground.formats.objects_json import fields_of
from pruneground.geometry.box import TRIANGLES, turn_about_z
from pruneground.geometry.paint import Paint
from pruneground.perception.prepared import Points
from pruneground.research.synthetic.floor_plans import random_room
from pruneground.research.synthetic.rooms import demo_room

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PRUNEGROUND_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("PRUNEGROUND_DEBUG", None)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the data folder ../shared/data")
    return folder


@pytest.fixture(scope="session")
def living_room():
    """The demo room's scan, each point's object id, and its true objects."""
    return demo_room().scan(spacing=0.025)


@pytest.fixture(scope="session")
def room_file(living_room, tmp_path_factory):
    path = tmp_path_factory.mktemp("scans") / "room.ply"
    save_points(living_room[0], path)
    return path


@pytest.fixture(scope="session")
def scene(room_file):
    return pruneground.load(room_file)


@pytest.fixture(scope="session")
def textured(scene):
    """Return a function that gives the room one mesh: a match's box, with a plain texture."""

    def room_with(match, rgb):
        room, own = scene.prepared, scene.prepared.file_points
        image = np.full((2, 2, 3), rgb, np.uint8)
        points = replace(
            own,
            xyz=np.vstack([own.xyz, match.box.corners()]),
            rgb=np.vstack([own.rgb, own.rgb[:8]]),
            faces=TRIANGLES + len(own),
            paint=Paint((image,), np.zeros(12, int), np.zeros((12, 3, 2))),
        )
        return replace(room, source=Points(lambda: points, room.frame, room.room))

    return room_with


@pytest.fixture
def objects_file(living_room, tmp_path):
    path = tmp_path / "objects.json"
    path.write_text(json.dumps([fields_of(o.id, o.label, o.box, 1, o.rgb) for o in living_room[2]]))
    return path


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process. Returns its status, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pruneground", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return (stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data_folder(tmp_path_factory):
    """Four generated rooms. Each sentence names an object that is alone of its kind."""
    root = tmp_path_factory.mktemp("data")
    splits = {"train": ["a_00", "b_00"], "val": ["c_00", "d_00"]}
    tables = {"objects": [], "queries": []}
    for seed, (split, name) in enumerate((s, n) for s, names in splits.items() for n in names):
        scan, instances, objects = random_room(1000 + seed).scan(spacing=0.035)
        folder = root / "scans" / split
        folder.mkdir(parents=True, exist_ok=True)
        save_points(scan, folder / f"{name}.ply")
        if name != "b_00":
            np.savez(folder / f"{name}.labels.npz", instance=instances)
        labels = [item.label for item in objects]
        for item in objects:
            row = fields_of(item.id, item.label, item.box, 1, item.rgb)
            tables["objects"].append({"scene": name, **row})
            if labels.count(item.label) == 1 and item.label != "floor":
                sentence = {"split": split, "scene": name, "target": item.id, "unique": True}
                tables["queries"].append(
                    {"dataset": "mine", "text": f"the {item.label}", **sentence}
                )
    (root / "benchmarks").mkdir()
    (root / "benchmarks" / "splits.json").write_text(json.dumps(splits))
    for name, rows in tables.items():
        lines = "\n".join(map(json.dumps, rows)).encode()
        (root / "benchmarks" / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines))
    return root


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    """Generated rooms in the layouts of ScanNet, ScanRefer and ReferIt3D, and their objects."""
    root, truth, tables = tmp_path_factory.mktemp("downloads"), {}, {"nr3d": [], "sr3d": []}
    (root / "scanrefer").mkdir()
    for number, split in enumerate(("train", "val", "test")):
        name, described = f"scene{number:04}_00", []
        scan, instances, objects = random_room(1001 + number).scan(spacing=0.035)
        folder = root / "scannet" / ("scans_test" if split == "test" else "scans") / name
        _save_like_scannet(folder, scan, instances, [] if split == "test" else objects)
        truth[name] = objects
        for item in (item for item in objects if item.label not in ("floor", "wall")):
            kind, text = item.label.replace(" ", "_"), f"the {item.label}"
            entry = {"scene_id": name, "object_id": str(item.id), "object_name": kind}
            described.append(entry | {"ann_id": "3", "description": text, "token": text.split()})
            rivals = [str(o.id) for o in objects if o.label == item.label and o is not item]
            rivals = rivals or ["99"]  # in ReferIt3D, every target has one
            stimulus = "-".join([name, kind, str(len(rivals) + 1), str(item.id), *rivals])
            row = {"stimulus_id": stimulus, "scan_id": name, "target_id": item.id}
            row |= {"utterance": text, "tokens": text.split(), "mentions_target_class": True}
            if split != "test":
                tables["sr3d"].append(row | {"reference_type": "closest"})
                tables["nr3d"].append(row | {"assignmentid": len(tables["nr3d"])})
        (root / "scanrefer" / f"ScanRefer_filtered_{split}.json").write_text(json.dumps(described))
    last = tables["nr3d"][-1]
    tables["nr3d"].append(last | {"utterance": "that one", "mentions_target_class": False})
    tables["nr3d"].append(last | {"utterance": '=the "left", one', "tokens": ["the", "left"]})
    for name, rows in tables.items():
        with (root / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    classes = {"chair": "chair", "office chair": "chair", "couch": "sofa", "lamp": "lamp"}
    lines = ["id\traw_category\tnyu40class", *(f"1\t{a}\t{b}" for a, b in classes.items())]
    (root / "scannet" / "scannetv2-labels.combined.tsv").write_text("\n".join(lines))
    return root, truth


def _save_like_scannet(folder, scan, instances, objects):
    """The mesh is turned and moved, and a text file says how to undo that."""
    folder.mkdir(parents=True)
    stem, alignment, info = folder / folder.name, np.eye(4), "colorHeight = 968\n"
    if objects:
        alignment[:3] = np.c_[turn_about_z(0.6), [-3, 2, -0.1]]
        info = f"axisAlignment = {' '.join(f'{v:.6f}' for v in alignment.flat)}\n{info}"
        segments = instances * 10 + np.arange(len(scan)) % 2 + 100
        groups = [
            {"objectId": o.id, "label": o.label, "segments": [o.id * 10 + 100, o.id * 10 + 101]}
            for o in objects
        ]
        Path(f"{stem}.aggregation.json").write_text(json.dumps({"segGroups": groups}))
        listed = json.dumps({"segIndices": segments.tolist()})
        Path(f"{stem}_vh_clean_2.0.010000.segs.json").write_text(listed)
    Path(f"{stem}.txt").write_text(info)
    raw = (scan.xyz - alignment[:3, 3]) @ alignment[:3, :3]
    save_points(pruneground.Scan(raw, scan.rgb), Path(f"{stem}_vh_clean_2.ply"))


class ScriptedVlm:
    """Gives one reply to every request for a box, and another to every request for a rewrite."""

    def __init__(self, box="no", rewrite="no", name="Qwen3-VL"):
        self.name, self.box, self.rewrite, self.requests = name, box, rewrite, []

    def ask(self, request):
        self.requests.append(request)
        reply = self.rewrite if "target" in request.schema["properties"] else self.box
        reply = reply(request) if callable(reply) else reply
        return pruneground.VlmReply(reply if isinstance(reply, str) else json.dumps(reply))


@pytest.fixture(scope="session")
def scripted():
    return ScriptedVlm


@pytest.fixture(scope="session")
def red_box():
    """Return a function that finds what is red in an image, and writes its box as a family does."""

    def find(image, habit):
        red, green, blue = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
        rows, columns = np.nonzero((red > 150) & (green < 30) & (blue < 30))
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        if habit == "pixels":  # of the image once its sides are multiples of 28
            return {"bbox_2d": np.rint(box * round(image.width / 28) * 28 / image.width).tolist()}
        x1, y1, x2, y2 = np.rint(box / (image.size * 2) * 1000).astype(int).tolist()
        return {
            "1000": {"bbox_2d": [x1, y1, x2, y2]},
            "1000-yx": {"box_2d": [y1, x1, y2, x2]},
            "nested": [[x1, y1, x2, y2]],
            "shares": [[x1 / 1000, y1 / 1000, x2 / 1000, y2 / 1000]],
            "labelled": f'```json\n[{{"bbox_2d": {[x1, y1, x2, y2]}, "label": "it"}}]\n```',
        }[habit]

    return find


@pytest.fixture(scope="session")
def running():
    """Start a server command on a free port. Yields its address and its process."""

    @contextmanager
    def start(*arguments):
        line = [sys.executable, "-m", "pruneground", *map(str, arguments), "--port", "0"]
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield re.search(r"http://[\d.]+:\d+", process.stdout.readline())[0], process
            finally:
                process.terminate()

    return start


def pytest_collection_modifyitems(items):
    """Start with the slow files, so that parallel processes finish together."""
    items.sort(key=lambda item: {"research", "app"}.isdisjoint(item.nodeid.split("/")))


def pytest_terminal_summary(terminalreporter):
    passed, known, mended, failed = (
        [r for r in terminalreporter.stats.get(outcome, []) if "acceptance/" in r.nodeid]
        for outcome in ("passed", "xfailed", "xpassed", "failed")
    )
    if total := len(passed + known + mended + failed):
        terminalreporter.write_line(f"Acceptance: {len(passed + mended)} of {total} cases pass.")
        for title, reports in (("Known failure", known), ("No longer fails", mended)):
            for report in reports:
                terminalreporter.write_line(f"{title}: {report.nodeid.partition('::')[2]}")
