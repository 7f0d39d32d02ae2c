"""Openly licensed furniture models, from Sweet Home 3D's libraries in a data folder."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np

from pruneground.base.output import replacing
from pruneground.formats import read_scan
from pruneground.geometry.arrays import Floats, bounds
from pruneground.geometry.box import Box
from pruneground.geometry.voxels import fill_faces, one_per_voxel
from pruneground.research.training.rooms.stock import kind_of
from pruneground.research.training.rooms.things import SPACING, Thing

_INDEX = "PluginFurnitureCatalog.properties"
_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # which leaves the front facing -y
_LONGEST = 3.3  # metres
_MOST_STRETCH = 0.6  # the log of a ratio
_SIMILAR = {
    **dict.fromkeys(("office chair", "seat"), "chair"),
    **dict.fromkeys(("bathroom cabinet", "wardrobe cabinet"), "cabinet"),
    **dict.fromkeys(("dining table", "end table", "round table"), "table"),
    **{"sofa chair": "armchair", "mini fridge": "refrigerator", "mat": "rug"},
}


class Catalogue:
    """The models, each facing -y. They are sampled once, and kept in the file `store`."""

    def __init__(self, folder: Path, store: Path) -> None:
        if not store.exists():
            _save([own for path in sorted(folder.glob("*.sh3f")) for own in _read(path)], store)
        with np.load(store) as file:
            parts = np.split(file["points"].astype(np.float32), file["ends"])
            models = [
                Thing(label, own[:, :3] / 1000, own[:, 3:] / 255)
                for label, own in zip(file["labels"].tolist(), parts, strict=False)
            ]
        self.labels = sorted({model.label for model in models})
        self._of_kind = defaultdict(list)
        for model in models:
            self._of_kind[kind_of(model.label)].append(model)

    def of(self, label: str) -> list[Thing]:
        return self._of_kind.get(kind_of(_SIMILAR.get(label, label)), [])

    def like(
        self, label: str, box: Box, facing: Floats, random: np.random.Generator
    ) -> Thing | None:
        """Draw a model of a kind that fits a box without much stretching, and put it there."""
        if not (models := self.of(label)):
            return None
        x, y = np.abs(facing) / np.hypot(*facing)
        sizes = np.array([own.size for own in models]) @ [[y, x, 0], [x, y, 0], [0, 0, 1]]
        stretch = np.abs(np.log((sizes + 0.08) / (box.size + 0.08))).max(axis=1)
        best = (stretch - random.gumbel(0, 0.15, len(models)) + (stretch > _MOST_STRETCH)).argmin()
        if stretch[best] > _MOST_STRETCH:
            return None
        model = models[best].turned(np.arctan2(facing[0], -facing[1]))
        return replace(model.fitted(box.center, box.size), label=label)


def _read(library: Path) -> Iterator[Thing]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    labels = {ending: label for label, own in table.items() for ending in own.split(", ")}
    entries: dict[str, dict[str, str]] = defaultdict(dict)
    with ZipFile(library) as archive, TemporaryDirectory() as folder:
        archive.extractall(folder)
        index = Path(folder, _INDEX).read_bytes().decode("unicode_escape")
        for key, number, value in re.findall(r"^(\w+)#(\d+)=(.*)", index, re.MULTILINE):
            entries[number][key] = value.strip()
        for entry in entries.values():
            endings = (own for own in labels if f" {entry['name'].lower()}".endswith(f" {own}"))
            label = labels.get(max(endings, key=len, default=""))
            size = np.array([float(entry[key]) for key in ("width", "depth", "height")]) / 100
            if label and size.max() < _LONGEST:
                turn = np.array(entry.get("modelRotation", "1 0 0 0 1 0 0 0 1").split(), float)
                path = Path(folder, entry["model"].lstrip("/"))
                yield _sampled(label, path, turn.reshape(3, 3).T @ _Z_UP, size)


def _sampled(label: str, path: Path, turn: Floats, size: Floats) -> Thing:
    mesh = read_scan(path)
    low, high = bounds(xyz := mesh.xyz @ turn)
    spacing = float(np.clip(size.max() / 25, 0.006, SPACING * 0.85))
    scan = fill_faces(replace(mesh, xyz=(xyz - low) / (high - low + 1e-9) * size), spacing / 1.6)
    # The last points are the faces' own, whose colours come from the textures.
    rows = len(scan) - 1 - one_per_voxel(scan.xyz[::-1], spacing)
    rgb = np.full((len(rows), 3), 200) if scan.rgb is None else scan.rgb[rows]
    return Thing(label, scan.xyz[rows], rgb / 255)


def _save(models: list[Thing], path: Path) -> None:
    points = [np.c_[own.xyz * 1000, np.asarray(own.rgb) * 255] for own in models]
    with replacing(path) as file:
        np.savez_compressed(
            file,
            points=np.concatenate([np.zeros((0, 6)), *points]).round().astype(np.int16, order="F"),
            ends=np.cumsum([len(own) for own in points], dtype=int),
            labels=np.array([own.label for own in models], str),
        )
