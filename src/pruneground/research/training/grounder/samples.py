"""Crop and vary a room, and write out what the model should answer."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.arrays import Bytes, Floats, Ints
from pruneground.geometry.box import Box, turn_about_z
from pruneground.geometry.scan import Scan
from pruneground.research.training.grounder.crops import Request, TrainingRoom
from pruneground.research.training.grounder.recipes import Recipe
from pruneground.stages.spatiallm.layouts import Entity, boxes_of, format_layout
from pruneground.stages.spatiallm.points import encoder_input
from pruneground.stages.spatiallm.prompts import (
    box_bins,
    detection_request,
    format_box,
    grounding_request,
)

_HANDED = re.compile(r"left|right|clockwise")
_COMPASS = re.compile(r"\b(north|south|east|west)")
_SENTENCES_IN_A_CROP = 8
_KINDS = ("Wall", "Door", "Window", "Bbox")


@dataclass(frozen=True, eq=False)
class Sample:
    """One cloud and what is asked of it.

    Attributes:
        points: The encoder's input.
        exchanges: Each request with its answer.
        owners: Each point's row among the room's entities, or -1.
        names: Each entity's class.
        boxes: (entities, 6) bins.
        targets: The entity that each exchange is about.
    """

    points: Floats
    exchanges: list[tuple[str, str]]
    owners: Ints
    names: list[str]
    boxes: Ints
    targets: list[int]


def may_mirror(wording: str) -> bool:
    """Whether words stay true of a mirrored room."""
    return not _HANDED.search(wording.lower())


def may_turn(wording: str) -> bool:
    """Whether words stay true of a turned room."""
    return not _COMPASS.search(wording.lower())


def grounding_sample(
    room: TrainingRoom, request: Request, recipe: Recipe, bins: int, random: np.random.Generator
) -> Sample:
    """Return the crop of a request. Without a region, it is a random one that answers more."""
    centers = np.array([entity.values[:2] for entity in room.entities])
    low, high = request.region or _region_around(centers[request.target], random)
    x, y, _ = room.scan.xyz.T
    inside = (x >= low[0]) & (x <= high[0]) & (y >= low[1]) & (y <= high[1])
    rows = random.permutation(
        np.flatnonzero(inside if inside.any() else room.owners == request.target)
    )
    turned = may_turn(request.wording)
    mirrored = turned and may_mirror(request.wording) and random.random() < 0.5
    matrix = _variation(recipe, random, turned, mirrored)
    scan = Scan(room.scan.xyz[rows] @ matrix, _relit(room.scan, rows, recipe, random))
    points, origin, kept = encoder_input(scan, bins)

    requests = [request]
    if request.region is None:
        is_here = np.asarray(((centers > low) & (centers < high)).all(axis=1))
        others = [
            other
            for other in room.requests
            if is_here[other.target]
            and other is not request
            and (may_turn(other.wording) or not turned)
            and (may_mirror(other.wording) or not mirrored)
        ]
        # Different targets in one crop show that the answer depends on the words.
        uses = np.bincount([other.target for other in others], minlength=len(centers))
        others.sort(key=lambda other: random.exponential() * uses[other.target] ** 0.6)
        requests += others[: _SENTENCES_IN_A_CROP - 1]
    names = [entity.text for entity in room.entities]
    values = np.array([entity.values for entity in room.entities])
    boxes = box_bins(values[:, :3] @ matrix - origin, values[:, 4:] @ np.abs(matrix), bins)
    exchanges = [
        (grounding_request(r.wording), format_box(names[r.target], boxes[r.target]))
        for r in requests
    ]
    return Sample(
        points, exchanges, room.owners[rows[kept]], names, boxes, [r.target for r in requests]
    )


def detection_sample(
    room: TrainingRoom, recipe: Recipe, bins: int, random: np.random.Generator
) -> Sample:
    """Return a whole room with its layout, or with the part of it that is in some categories."""
    rows, matrix = random.permutation(len(room.scan)), _variation(recipe, random, True, False)
    scan = Scan(room.scan.xyz[rows] @ matrix, _relit(room.scan, rows, recipe, random))
    points, origin, kept = encoder_input(scan, bins)
    entities = [_moved(entity, matrix, origin) for entity in room.entities]
    classes = sorted({entity.text for entity in entities if entity.kind == "Bbox"})
    wanted = [name for name in classes if random.random() < 0.3] if random.random() < 0.5 else []
    entities = [
        entity
        for entity, (_, box) in zip(entities, boxes_of(entities), strict=True)
        if entity.kind != "Bbox"
        or (entity.text in (wanted or classes) and _is_worth_a_line(entity, box, points[:, 3:6]))
    ]
    request = detection_request(
        wanted or ["boxes"], structure=any(e.kind == "Wall" for e in entities)
    )
    answer = format_layout(entity.binned(bins) for entity in _in_reading_order(entities))
    return Sample(
        points, [(request, answer)], room.owners[rows[kept]], [], np.zeros((0, 6), int), []
    )


def _region_around(center: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    size = random.uniform(1.8, 3.6, 2) if random.random() < 0.93 else random.uniform(4, 8, 2)
    low = center - size * random.uniform(0.1, 0.9, 2)
    return low, low + size


def _variation(recipe: Recipe, random: np.random.Generator, turned: bool, mirrored: bool) -> Floats:
    """Return a matrix for rows of points. Quarter turns keep boxes along the axes."""
    if not recipe.augment:
        return np.eye(3)
    turn = np.rint(turn_about_z(random.integers(4) * turned * np.pi / 2)).T
    return turn * [-1 if mirrored else 1, 1, 1] * (1 + random.uniform(-1, 1) * recipe.stretch)


def _relit(scan: Scan, rows: Ints, recipe: Recipe, random: np.random.Generator) -> Bytes | None:
    """Change the light a little, which leaves colour words true, or now and then drop it."""
    if scan.rgb is None or random.random() < 0.1 * recipe.augment:
        return None
    light = np.exp(random.normal(0, 0.12) + random.normal(0, 0.03, 3)) ** recipe.augment
    return np.minimum(scan.rgb[rows] * light, 255).astype(np.uint8)


def _moved(entity: Entity, matrix: Floats, origin: Floats) -> Entity:
    points = entity.points @ matrix - origin
    values = np.r_[
        points[np.lexsort(points.T)].ravel(), entity.values[points.size :] * matrix[2, 2]
    ]
    if entity.kind == "Bbox":
        period = np.pi / 2 if abs(values[4] - values[5]) < 1e-3 else np.pi
        yaw = entity.values[3] + np.arctan2(matrix[0, 1], matrix[0, 0])
        values[3] = (
            yaw + np.pi + 1e-4
        ) % period - np.pi  # the nudge keeps a half turn from wrapping
    return replace(entity, values=values)


def _is_worth_a_line(entity: Entity, box: Box, xyz: Floats) -> bool:
    is_named = entity.text not in ("", "unknown")
    return bool(is_named and box.size.max() >= 0.15 and box.contains(xyz, 0.15).sum() > 100)


def _in_reading_order(entities: list[Entity]) -> list[Entity]:
    """Sort by kind and place, and number each kind from 0."""

    def place(entity: Entity) -> list[float]:
        return (
            entity.points[:, ::-1].ravel() if entity.kind == "Wall" else entity.values[1::-1]
        ).tolist()

    ordered, walls = [], {}
    for kind in _KINDS:
        for number, entity in enumerate(sorted((e for e in entities if e.kind == kind), key=place)):
            name = f"{kind.lower()}_{number}"
            if kind == "Wall":
                walls[entity.id] = name
            text = walls[entity.text] if kind in ("Door", "Window") else entity.text
            ordered.append(replace(entity, id=name, text=text))
    return ordered
