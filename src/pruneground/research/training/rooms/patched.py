"""Cut a drawn room into patches, and say which thing each belongs to."""

from dataclasses import replace
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, group_rows
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL, Surface
from pruneground.perception.detection.patches import (
    CLOSE_MARGIN,
    CLOSE_VOXEL,
    describe_patches,
    surface_of,
)
from pruneground.research.training.labels import places_of
from pruneground.research.training.rooms.drawing import Drawn
from pruneground.research.training.rooms.sensors import Capture

_MOST_PATCHES, _MOST_POINTS, _MOST_THINGS = 1500, 110_000, 127
_FEWEST_VOXELS = 6  # of a thing that counts as seen
_CLOSE_SHARE = 0.08


def patched(drawn: Drawn, labels: list[str], random: np.random.Generator) -> dict[str, Any]:
    """Return the fields of `Patches`, and the truth. Thing 0 stands for all that is no object.

    The truth is "owners" and "shares", (P, 2) for the two things that each patch has most of, and
    for each thing its "corners" and its place in `labels`.
    """
    room, voxel = drawn.capture, VOXEL * random.uniform(0.9, 1.15)
    is_thing = np.array([label not in ("", *STRUCTURE) for label in drawn.labels])
    if random.random() < _CLOSE_SHARE and is_thing[room.owners].any():
        own = room.xyz[room.owners == random.choice(np.unique(room.owners[is_thing[room.owners]]))]
        reach = np.ptp(own, axis=0) / 2 + CLOSE_MARGIN * random.uniform(0.5, 1.2, 3)
        away = np.abs(room.xyz - (own.min(axis=0) + own.max(axis=0)) / 2)
        room, voxel = room.select((away < reach)[:, :2].all(axis=1)), CLOSE_VOXEL
    share = _MOST_POINTS / len(room.xyz)
    while True:
        if share < 1:
            away = np.abs(room.xyz - room.xyz[random.integers(len(room.xyz))])
            away = np.maximum(away[:, 0], away[:, 1])
            room = room.select(away <= np.quantile(away[::7], share))
        rgb = (room.rgb * 255).clip(0, 255).astype(np.uint8) if drawn.has_colour else None
        surface = _blurred(surface_of(Scan(room.xyz.astype(float), rgb), voxel), random)
        patches, patch_of = describe_patches(surface)
        if (share := _MOST_PATCHES / len(patches.centers)) >= 1:
            break
        share *= 0.85

    owner_of_voxel = np.zeros(len(patch_of), int)
    owner_of_voxel[surface.voxel_of_point] = room.owners
    sizes = np.bincount(owner_of_voxel, minlength=len(drawn.labels))
    seen = np.flatnonzero((sizes >= _FEWEST_VOXELS) & np.array(drawn.labels, object).astype(bool))
    seen, numbers = seen[:_MOST_THINGS], np.zeros(len(sizes), int)
    numbers[seen] = np.arange(1, len(seen) + 1)
    pairs, width = patch_of * (len(seen) + 2) + numbers[owner_of_voxel], len(seen) + 2
    counts = np.bincount(pairs, minlength=len(patches.centers) * width).reshape(-1, width)
    owners = np.argsort(-counts, kind="stable")[:, :2]
    return patches._asdict() | {
        "nearby": patches.nearby.astype(np.int16),
        "owners": owners,
        "shares": np.float32(np.take_along_axis(counts, owners, 1) / counts.sum(1, keepdims=True)),
        "corners": _corners(room, seen),
        "labels": np.r_[0, places_of([drawn.labels[number] for number in seen], labels)],
    }


def _blurred(surface: Surface, random: np.random.Generator) -> Surface:
    """Colour cameras are never quite sharp, nor quite registered with the depth."""
    near, rgb = surface.neighbours, surface.rgb
    if random.random() < 0.3 or not surface.has_colour:
        return surface
    along = surface.xyz @ random.normal(0, 1, 3)
    beside = np.take_along_axis(near, along[near[:, :6]].argmax(axis=1)[:, None], 1)[:, 0]
    own, shifted, around = random.dirichlet([2, 1, 1])
    rgb = own * rgb + shifted * rgb[beside] + around / 2 * (rgb[near[:, 0]] + rgb[near[:, 1]])
    return replace(surface, rgb=rgb)


def _corners(room: Capture, seen: Ints) -> Floats:
    rows, starts = group_rows(room.owners.astype(np.int16))
    corners = np.zeros((len(seen) + 1, 6), np.float32)
    for own, number in zip(corners[1:], seen, strict=True):
        xyz = room.exact[rows[starts[number] : starts[number + 1]]].T.copy()
        own[:] = *xyz.min(axis=1), *xyz.max(axis=1)
    return corners
