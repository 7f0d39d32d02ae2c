"""Turn saved maps, with their corrections, into a data folder to train the open detector on."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pruneground.api import load
from pruneground.base.errors import InputError
from pruneground.formats.reading import read_bytes
from pruneground.geometry.paint import UNPAINTED
from pruneground.perception.live.live_map import SUFFIX
from pruneground.perception.prepared import PreparedScan
from pruneground.research.evaluation.tables import SPLITS
from pruneground.research.training.homes import homes
from pruneground.research.training.homes.folder import object_rows, write_points, write_tables
from pruneground.research.training.homes.scanning import Built, Scanned
from pruneground.research.training.labels import LEAST_EXAMPLES, OTHER
from pruneground.research.training.rooms.things import Thing
from pruneground.research.training.run import Run

_HOMES = 120  # generated ones, without which the detector would forget what the maps lack
_OWNER = re.compile(r"^(.*(['\u2019]s|s['\u2019])|my|our|the) +(?=\w)", re.IGNORECASE)


def maps_in(path: Path) -> list[Path]:
    """Return the map that a path names, or those in a folder that is no data folder."""
    paths = sorted(path.iterdir()) if path.is_dir() and not (path / SPLITS).exists() else [path]
    return [own for own in paths if own.suffix.lower() == SUFFIX]


def with_homes(maps: Sequence[Path], run: Run) -> Path:
    """Return a folder in which the maps' rooms are about as many as the generated ones."""
    digest = hashlib.sha256(b"".join(read_bytes(path) for path in maps)).hexdigest()[:12]
    if not ((root := run.work / f"maps-{digest}") / SPLITS).exists():
        run.check_free_for()
        # The open models detect anew what others did, so nothing of those is learned.
        if not (rooms := [own for path in maps for own in _labelled_rooms(path)]):
            raise InputError("the maps hold no objects with points to learn from")
        scenes = homes(root, count := min(run.scaled(_HOMES), _HOMES), 1, run)
        copies = -(-count // len(rooms) // 2)
        for number, room in enumerate(rooms):
            # The copies beyond those with points make each label common enough to be learned.
            for copy in range(max(copies, LEAST_EXAMPLES)):
                scenes.append(object_rows(scene := f"map{number}_{copy:02}", room))
                if copy < copies:
                    write_points(root, scene, room)
        write_tables(root, scenes, run.progress)
    return root


def _labelled_rooms(path: Path) -> Iterator[Scanned]:
    for room in load(path, models="open").building.rooms:
        if room.file_points is not None and any(item.is_listed for item in room.objects):
            yield _labelled(room)


def _labelled(room: PreparedScan) -> Scanned:
    """Take the listed objects for the truth. "Grandma's vase" teaches what a vase is like."""
    points = room.file_points
    assert points is not None
    xyz, owners = room.frame.to_room(points.xyz), np.full(len(points), -1)
    listed = sorted((own for own in room.objects if own.is_listed), key=lambda own: own.confidence)
    for number, item in enumerate(listed):
        owners[item.box.rows_within(xyz, 0.01) if item.rows is None else item.rows] = number
    names = (_OWNER.sub("", item.label or OTHER).lower() for item in listed)
    rgb = np.full(xyz.shape, UNPAINTED) if points.rgb is None else points.rgb
    rows = room.room.rows_within(xyz, 0.05)
    things = [Built(Thing(name, xyz[:0])) for name in names]
    return Scanned(xyz[rows], rgb[rows] / 255, owners[rows], things)
