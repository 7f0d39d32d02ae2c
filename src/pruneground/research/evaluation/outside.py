"""Other people's test sets, in a data folder's `outside/`. docs/data.md says how each is judged."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pruneground.api import load
from pruneground.base.models import Models
from pruneground.base.workers import WorkerLostError, Workers
from pruneground.geometry.box import Box, iou, turn_about_z
from pruneground.language.measures import read_number
from pruneground.language.parser import Parser
from pruneground.language.words import tokenize
from pruneground.research.evaluation.commands import commands, is_named
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.outcomes import LOOSE
from pruneground.research.evaluation.tables import read_rows
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions
from pruneground.stages.standpoint import standpoint

_SURE = 0.5  # the score from which a wrong answer does harm
_NEAR, _TURNED = 1.0, np.radians(45)


class Mark(NamedTuple):
    """One row's result under one measure. `place` is its scene, or what else rows cluster by."""

    dataset: str
    measure: str
    place: str
    value: bool
    text: str


class _Job(NamedTuple):
    place: str
    open_scene: Callable[[], Scene]
    rows: list[tuple[str, dict[str, Any]]]


def marks(data: Dataset, split: str, workers: Workers, options: SceneOptions) -> Iterator[Mark]:
    """Yield the results on each of the sets that the folder has."""
    parser = Parser.of(Models.at(options.get("models")))
    for dataset, rows in commands(data, split).items():
        for number, (text, label) in enumerate(rows):
            yield Mark(dataset, "named", str(number), is_named(parser, text, label), text)
    for job, done in workers.each(
        partial(_judge, options.get("models")), _jobs(data, split, options)
    ):
        if isinstance(done, WorkerLostError):
            raise WorkerLostError(f"{job.place}: {done}")
        yield from done


def _jobs(data: Dataset, split: str, options: SceneOptions) -> Iterator[_Job]:
    by_scene = defaultdict(list)
    for dataset in (
        "vigil3d",
        "beacon3d",
        "multi3drefer",
        "anywhere3d",
        "scanqa",
        "sqa3d_situations",
    ):
        for row in data.outside(dataset, split):
            is_counting = dataset != "scanqa" or row["text"].lower().startswith("how many")
            if (
                is_counting
                and row.get("level", "object") == "object"
                and row["scene"] in data.objects
            ):
                by_scene[row["scene"]].append((dataset, row))
    for name, rows in by_scene.items():
        yield _Job(name, partial(Scene.from_objects, data.objects[name], **options), rows)

    by_scan, root = defaultdict(list), data.root.absolute()
    for row in read_rows(root / "outside" / "everyday.jsonl", dict, optional=True) * (
        split == "val"
    ):
        by_scan[row["scan"]].append(("everyday", row))
    for name, rows in by_scan.items():
        own = {
            k: root / v if k in ("depth", "objects") else v
            for k, v in rows[0][1]["options"].items()
        }
        yield _Job(name.replace("_", "-"), partial(load, root / name, **own, **options), rows)


def _judge(models: str | Path | None, job: _Job) -> list[Mark]:
    scene, parser = job.open_scene(), Parser.of(Models.at(models))
    return [
        Mark(dataset, measure, job.place, bool(value), row["text"])
        for dataset, row in job.rows
        for measure, value in _measures(scene, parser, dataset, row).items()
    ]


def _measures(scene: Scene, parser: Parser, dataset: str, row: dict[str, Any]) -> dict[str, Any]:
    if dataset == "sqa3d_situations":
        return _placing(scene, parser, row)
    result = scene.ground(row["text"])
    if dataset == "scanqa":
        return {"count": result.count in {read_number(tokenize(a)) for a in row["answers"]}}
    if dataset == "anywhere3d":
        box = row["box"]
        true = Box(
            np.array(box["center"]), np.array(box["size"]), turn_about_z(np.radians(box["rot"]))
        )
        overlaps = (iou(m.aabb.low, m.aabb.high, true.low, true.high) for m in result.meant[:1])
        return {"acc@0.25": any(overlap >= LOOSE for overlap in overlaps)}
    if dataset != "everyday":
        is_right = any(match.id in row["targets"] for match in result.meant[:1])
        return {"accuracy": is_right or not (result.found or row["targets"])}
    if row["kind"] == "destination":
        result = result.destination or result
    centers, unit = np.reshape(row["centers"], (-1, 3)), result.frame.metres_per_unit
    is_right = result.found and result.count == row.get("count", result.count)
    for match in result.meant if "count" in row else result.meant[:1]:
        is_right &= bool(
            (np.linalg.norm(centers - match.box.center, axis=1) * unit <= row["within"]).any()
        )
    is_harmful = result.found and not is_right and result.matches[0].score >= _SURE
    first = {"present right": is_right} if len(centers) else {"absent refused": not result.found}
    return first | {"wrong at 0.5": is_harmful}


def _placing(scene: Scene, parser: Parser, row: dict[str, Any]) -> dict[str, Any]:
    room = scene.prepared
    stance = parser.parse(row["text"], room.layout.names).stance
    if (found := standpoint(room.layout, stance, parser.kinds)) is None:
        return {"within 1 m": False, "within 45 degrees": False}
    x, y, _, heading = found[0].in_file(room.frame)
    ahead = np.array([np.cos(np.radians(heading)), np.sin(np.radians(heading))])
    return {
        "within 1 m": np.hypot(*np.subtract(row["position"], [x, y])) <= _NEAR,
        "within 45 degrees": ahead @ row["heading"] >= np.cos(_TURNED) - 1e-6,
    }
