"""Run the networks on a scan's patches, and ask them about boxes."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pruneground.base.models import Models
from pruneground.base.threads import in_parallel
from pruneground.geometry.arrays import Floats, Ints, group_rows, sigmoid
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL
from pruneground.perception.detection.patches import (
    Patches,
    describe_patches,
    network_inputs,
    surface_of,
)

SEEDED, GIVEN = HINTS = range(2)  # where a box comes from: a patch's vote, or the user
# The networks err differently in a turned or mirrored room, so they are asked in each.
_TURNS = np.zeros((4, 3, 3), np.float32)
_TURNS[:, :2, :2] = [[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[1, 0], [0, -1]], [[0, -1], [-1, 0]]]
_TURNS[:, 2, 2] = 1


class Verdicts(NamedTuple):
    """For each box: (P,) logits of its patches, its corners, its quality, and logits of labels."""

    masks: Floats
    boxes: Floats
    qualities: Floats
    labels: Floats


class _Look(NamedTuple):
    """The patches' corners in a turned room, and what the segmenter makes of them there."""

    turn: Floats
    corners: Floats
    states: Floats
    votes: Floats
    merits: Floats


class Reading:
    """A scan as the segmenter read it. Each patch votes for the corners of its object's box."""

    def __init__(self, scan: Scan, models: Models, voxel: float = VOXEL) -> None:
        self._judge, self.surface = models.network("judge"), surface_of(scan, voxel)
        self.patches, self._patch_of_voxel = describe_patches(self.surface)
        self._looks = in_parallel(partial(_look, self.patches, models), range(len(_TURNS)))
        self.votes = np.mean([_turned(own.votes, own.turn.T) for own in self._looks], axis=0)
        self.merits = sigmoid(np.mean([own.merits for own in self._looks], axis=0))

    def of_seeds(self, seeds: Ints) -> Verdicts:
        """Judge the boxes that some patches vote for. For speed, each turn gets half of them."""
        halves = [seeds[::2], seeds[1::2]] if len(seeds) > 1 else [seeds]

        def judged(number: int) -> Verdicts:
            look, own = self._looks[number], halves[number % len(halves)]
            return self._verdicts(
                look, look.states[own], self.votes[own], np.full(len(own), SEEDED)
            )

        each = in_parallel(judged, range(len(_TURNS)))
        return Verdicts._make(map(np.concatenate, zip(*each, strict=True)))

    def of_boxes(self, corners: Floats, hints: Ints) -> Verdicts:
        seeds = np.zeros((len(corners), self._looks[0].states.shape[1]), np.float32)
        each = in_parallel(
            lambda own: self._verdicts(own, seeds, corners.astype("f4"), hints), self._looks
        )
        return Verdicts._make(np.mean(column, axis=0) for column in zip(*each, strict=True))

    def rows_of(self, patches: Ints) -> Ints:
        """Return the rows of the scan's points in some patches."""
        rows, starts = self._rows
        return np.sort(np.concatenate([rows[starts[own] : starts[own + 1]] for own in patches]))

    @cached_property
    def _rows(self) -> tuple[Ints, Ints]:
        return group_rows(self._patch_of_voxel[self.surface.voxel_of_point])

    def _verdicts(self, look: _Look, seeds: Floats, boxes: Floats, hints: Ints) -> Verdicts:
        inputs = {"states": look.states, "votes": look.votes, "areas": self.patches.areas}
        inputs |= {"corners": look.corners, "hints": hints.astype(np.int64)}
        inputs |= {"seeds": seeds, "boxes": _turned(boxes, look.turn)}
        masks, boxes, qualities, labels = self._judge({k: v[None] for k, v in inputs.items()})
        return Verdicts(masks[0], _turned(boxes[0], look.turn.T), sigmoid(qualities[0]), labels[0])


def _look(patches: Patches, models: Models, number: int) -> _Look:
    turn = _TURNS[number]
    corners = _turned(np.c_[patches.low, patches.high], turn)
    turned = patches._replace(
        centers=patches.centers @ turn,
        low=corners[:, :3],
        high=corners[:, 3:],
        spreads=turn.T @ patches.spreads @ turn,
        facings=turn.T @ patches.facings @ turn,
    )
    return _Look(turn, corners, *models.network("segmenter")(network_inputs(turned, 7 * number)))


def _turned(corners: Floats, turn: Floats) -> Floats:
    ends = corners.reshape(-1, 2, 3) @ turn
    return np.sort(ends, axis=1).reshape(-1, 6)
