"""The sentence files of ScanRefer and ReferIt3D, with the subsets that their makers define."""

import re
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from pruneground.base.errors import InputError
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import decoding, naming, read_text
from pruneground.formats.tables import Table, lines_of, rows_of
from pruneground.research.evaluation.records import Sentence, room_of

# ScanRefer's classes, as NYU40 names them. ScanNet's table misspells one.
_CLASS_NAMES = (
    "bathtub, bed, bookshelf, cabinet, chair, counter, curtain, desk, door, picture, refrigerator,"
    " shower curtain, sink, sofa, table, toilet, window"
)
_CLASSES = {name: name for name in _CLASS_NAMES.split(", ")} | {"refridgerator": "refrigerator"}
_VIEW_WORDS = frozenset(
    "across back behind facing front left leftmost looking right rightmost".split()
)
_MOST_TOKENS = 24


def read_classes(path: Path) -> dict[str, str]:
    """Return ScanRefer's class for each of ScanNet's labels that has one."""
    names, *rows = rows_of(lines_of(read_text(path)), "\t")
    with naming(path), decoding("ScanNet's table of labels"):
        raw, nyu = names.index("raw_category"), names.index("nyu40class")
    return {r[raw]: _CLASSES[r[nyu]] for r in rows if len(r) > nyu and r[nyu] in _CLASSES}


def read_scanrefer(path: Path, split: str, classes: Mapping[str, str] | None) -> list[Sentence]:
    """Read `ScanRefer_filtered_SPLIT.json`. Without `classes`, there are no subsets."""
    text = read_text(path)
    with naming(path), decoding("ScanRefer's list of descriptions"):
        rows, described = parse_json(text), defaultdict(set)
        kinds = [(classes or {}).get(row["object_name"].replace("_", " ")) for row in rows]
        for row, kind in zip(rows, kinds, strict=True):
            described[row["scene_id"], kind].add(row["object_id"])
        return [
            Sentence(
                "scanrefer",
                split,
                row["scene_id"],
                int(row["object_id"]),
                str(row["description"]),
                id=str(row["ann_id"]),
                unique=len(described[row["scene_id"], kind]) == 1 if classes else None,
                is_other_class=kind is None if classes else None,
            )
            for row, kind in zip(rows, kinds, strict=True)
        ]


def read_referit(path: Path, dataset: str, splits: Mapping[str, str]) -> Iterator[Sentence]:
    """Read `nr3d.csv` or `sr3d.csv`, given each room's split. Unknown rooms get an empty one."""
    text = read_text(path)
    with naming(path), decoding("one of ReferIt3D's tables"):
        if (table := Table.under_header(text)) is None:
            raise InputError('no column is named "utterance"')
        names = [name.strip().lower() for name in table.names]
        for row in (dict(zip(names, cells, strict=False)) for cells in table.rows):
            # The benchmark leaves out sentences that do not name the target's kind.
            if row.get("mentions_target_class", "").lower() == "false":
                continue
            tokens, split = _tokens(row), splits.get(room_of(row["scan_id"]), "")
            of_its_kind = int(re.findall(r"-(\d+)", row["stimulus_id"])[0])
            # Its test set also lacks long sentences, and targets that are alone of their kind.
            if split != "train" and (len(tokens) > _MOST_TOKENS or of_its_kind == 1):
                continue
            yield Sentence(
                dataset,
                split,
                row["scan_id"],
                int(row["target_id"]),
                row["utterance"],
                id=row.get("assignmentid") or row["stimulus_id"],
                easy=of_its_kind <= 2,
                view_dependent=not _VIEW_WORDS.isdisjoint(tokens),
                relation=row.get("reference_type") or None,
            )


def _tokens(row: Mapping[str, str]) -> list[str]:
    """Return the benchmark's own tokens, which it writes as a Python list, or else the words."""
    listed = row.get("tokens")
    return literal_eval(listed) if listed else re.findall(r"\w+", row["utterance"].lower())
