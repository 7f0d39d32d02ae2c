import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pruneground import Region, Scene
from pruneground.formats import read_scan

FIELDS = {
    "scalar_Intensity": "float",
    "x": "double",
    "y": "double",
    "z": "double",
    "Red": "float",
    "Green": "float",
    "Blue": "float",
    "label": "ushort",
}
CODES = {"float": "f4", "double": "f8", "ushort": "u2"}


@pytest.mark.parametrize(
    ("encoding", "order", "listing"),
    [("binary_big_endian", ">", "rows.txt"), ("ascii", "<", "rows.npy")],
)
def test_a_crop_is_the_listed_rows_of_the_file_with_all_their_fields(
    living_room, command, tmp_path, encoding, order, listing
):
    scan, instances, objects = living_room
    table = np.rec.fromarrays(
        [np.arange(len(scan)) / 4, *scan.xyz.T, *(scan.rgb.T / 255), instances],
        [(name, order + CODES[kind]) for name, kind in FIELDS.items()],
    )[::2].copy()
    table["x"][:3], table["y"][3] = np.nan, 900  # these are left out, and must not shift the rows
    with (path := tmp_path / "room.ply").open("wb") as file:
        lines = [f"property {kind} {name}\n" for name, kind in FIELDS.items()]
        start = f"ply\nformat {encoding} 1.0\nelement vertex {len(table)}\n"
        file.write("".join([start, *lines, "end_header\n"]).encode())
        np.savetxt(file, table, "%.17g") if encoding == "ascii" else file.write(table.tobytes())

    assert (
        command(
            "prune", path, "the couch", "-o", tmp_path / "crop.ply", "--rows", tmp_path / listing
        )[0]
        == 0
    )
    rows = (
        np.load(tmp_path / listing) if encoding == "ascii" else np.loadtxt(tmp_path / listing, int)
    )
    fields = read_scan(tmp_path / "crop.ply").fields
    assert [(name, f.dtype.str[1:]) for name, f in fields.items()] == [
        (name, CODES[kind]) for name, kind in FIELDS.items()
    ]
    assert all(np.array_equal(fields[name], table[name][rows]) for name in FIELDS)
    couch = next(item.id for item in objects if item.label == "couch")
    assert (fields["label"] == couch).sum() == (table["label"] == couch).sum() > len(rows) / 10


@pytest.mark.parametrize(("cells", "has_samples"), [(2, True), (150, False)])
def test_only_a_coarse_mesh_has_samples_in_its_crop(cells, has_samples):
    steps = np.r_[np.linspace(0, 3, cells), 3.1]
    xyz = np.array([[x, y, 0] for x in steps for y in steps])
    corner = np.arange(len(xyz)).reshape(len(steps), -1)[:-1, :-1].ravel()
    faces = np.c_[corner, corner + 1, corner + len(steps)]
    scene = Scene.from_points(xyz, faces=faces)
    crop = scene.crop(Region(np.array([2.6, 2.6, 0]), np.array([1.2, 1.2, 1])))
    own = crop.source_rows[crop.source_rows >= 0]
    assert (len(crop) > len(own)) == has_samples and len(scene.prepared.points) > len(xyz)
    assert np.array_equal(crop.xyz[: len(own)], xyz[own])


def test_the_example_grounder(room_file, monkeypatch, capsys):
    example = Path(__file__).parents[2] / "examples" / "own_grounder.py"
    monkeypatch.setattr(sys, "argv", [str(example), str(room_file), "the coffee table"])
    match = runpy.run_path(str(example))["match"]
    assert np.allclose(match.aabb.center[:2], (1.9, 3.0), atol=0.1) and match.id == "mine"
    assert capsys.readouterr().out.startswith("coffee table")


def test_the_pipeline_picture_holds_the_views_the_region_and_the_answer(
    command, room_file, tmp_path
):
    assert command("ground", room_file, "the couch", "--pipeline", tmp_path / "page.png")[0] == 0
    page = np.asarray(Image.open(tmp_path / "page.png"), int)
    rows = np.array_split(page[120:-60], 2)
    panels = [panel for row in rows for panel in np.array_split(row, 4, axis=1)]
    is_couch = [(panel[..., 2] > panel[..., 0] + 40).mean() > 0.002 for panel in panels]
    assert is_couch == [True] * 6 + [False, True]  # the seventh is the rewrite
    assert (panels[3] == (30, 100, 230)).all(axis=2).any() and (panels[7] == (0, 150, 70)).all(
        axis=2
    ).any()
