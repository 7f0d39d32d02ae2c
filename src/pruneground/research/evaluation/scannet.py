"""One of ScanNet's scan folders, in the axis-aligned frame that the benchmarks use."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats import read_scan
from pruneground.formats.json_values import parse_json
from pruneground.formats.meshes import placed
from pruneground.formats.reading import decoding, naming, read_text
from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.research.evaluation.records import Pose

MESH = "_vh_clean_2.ply"
_GROUPS, _SEGMENTS = ".aggregation.json", "_vh_clean_2.0.010000.segs.json"


@dataclass(frozen=True)
class ScanFolder:
    """A mesh, and the files beside it that share its scene's name."""

    mesh: Path

    @property
    def is_labelled(self) -> bool:
        """The scans of the test split are not."""
        return self._beside(_GROUPS).is_file()

    def points(self) -> tuple[Scan, Ints | None]:
        """Return the mesh and, where they are known, each vertex's object id."""
        raw = read_scan(self.mesh)
        scan = Scan(placed(raw.xyz, self._alignment()), raw.rgb, raw.faces)
        if not self.is_labelled:
            return scan, None
        path = self._beside(_SEGMENTS)
        listed = _json_under(path, "segIndices")
        with naming(path), decoding("ScanNet's list of segments"):
            if len(segments := np.array(listed, np.int64)) != len(scan):
                raise InputError(f"it lists {len(segments)} vertices, but the mesh has {len(scan)}")
        instances = np.full(len(scan), -1)
        for identifier, _, own in self._groups:
            instances[np.isin(segments, own)] = identifier
        return scan, instances

    def objects(self) -> tuple[list[SceneObject], dict[int | str, Pose]]:
        """Return the true objects, and their poses by id."""
        if not self.is_labelled:
            return [], {}
        (scan, instances), objects, poses = self.points(), [], dict[int | str, Pose]()
        assert instances is not None
        for identifier, label, own in self._groups:
            # A scene may list an object twice. The later entry holds its points.
            twin = next(n for n, _, other in reversed(self._groups) if other == own)
            if len(rows := np.flatnonzero(instances == twin)):
                xyz, rgb = scan.xyz[rows], None if scan.rgb is None else scan.rgb[rows].mean(axis=0)
                objects.append(SceneObject(identifier, label, Box.around(xyz), rgb=rgb))
                poses[identifier] = Pose(xyz.mean(axis=0), None)
        return objects, poses

    @cached_property
    def _groups(self) -> list[tuple[int, str, list[int]]]:
        groups = _json_under(path := self._beside(_GROUPS), "segGroups")
        with naming(path), decoding("ScanNet's list of objects"):
            return [
                (int(g["objectId"]), str(g["label"]), [*map(int, g["segments"])]) for g in groups
            ]

    def _alignment(self) -> Floats:
        path = self._beside(".txt")
        if not self.is_labelled and not path.exists():
            return np.eye(4)
        # The test split states none, and is judged in the mesh's own frame.
        if not (line := re.search(r"axisAlignment\s*=(.*)", read_text(path))):
            return np.eye(4)
        with naming(path), decoding("ScanNet's description of a scan"):
            return np.array(line[1].split(), float).reshape(4, 4)

    def _beside(self, ending: str) -> Path:
        return self.mesh.with_name(self.mesh.name.removesuffix(MESH) + ending)


def _json_under(path: Path, key: str) -> Any:
    text = read_text(path)
    with naming(path):
        if not isinstance(value := parse_json(text), dict) or key not in value:
            raise InputError(f'"{key}" is missing')
        return value[key]
