"""Predictions as the benchmarks take them."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pruneground.base.output import inert, replacing, safe_name
from pruneground.geometry.arrays import rounded
from pruneground.research.evaluation.outcomes import Outcome

# ScanRefer goes round the top of a box, and then round its bottom.
_CORNERS = np.array([(x, y, z) for z in (1, -1) for x, y in ((1, 1), (1, -1), (-1, -1), (-1, 1))])


def write_predictions(folder: Path, name: str, outcomes: Sequence[Outcome], *, by_id: bool) -> None:
    """Write the chosen objects' ids as `name.csv`, or their boxes as `name.json`.

    A benchmark wants an answer to every sentence, so "not found" gives its nearest miss.
    """
    text = _choices(outcomes) if by_id else json.dumps([*map(_entry, outcomes)])
    with replacing(folder / safe_name(name + (".csv" if by_id else ".json"))) as file:
        file.write(text.encode())


def _entry(outcome: Outcome) -> dict[str, Any]:
    sentence, box = outcome.sentence, outcome.box
    return {
        "scene_id": sentence.scene,
        "object_id": str(sentence.target),
        "ann_id": str(sentence.id or 0).rpartition("-")[2],
        "bbox": rounded(0.0 * _CORNERS if box is None else box.center + _CORNERS * box.size / 2),
        "unique_multiple": int(sentence.unique is False),
        "others": int(bool(sentence.is_other_class)),
    }


def _choices(outcomes: Sequence[Outcome]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(("id", "scan_id", "utterance", "target_id", "predicted_id"))
    for outcome in outcomes:
        sentence = outcome.sentence
        cells = (inert(str(cell or "")) for cell in (sentence.id, sentence.scene, sentence.text))
        writer.writerow((*cells, sentence.target, outcome.chosen))
    return text.getvalue()
