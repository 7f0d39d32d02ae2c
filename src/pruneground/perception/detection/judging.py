"""Run the networks on a scan's patches, and ask them about boxes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, Ints, group_rows, sigmoid
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL
from pruneground.perception.detection.patches import describe_patches, network_inputs, surface_of

# Where a box comes from: a patch's vote, the user, or a first look that gave it a label's number.
SEEDED, GIVEN, NAMED = range(3)


class Verdicts(NamedTuple):
    """For each box: (P,) logits of its patches, its corners, its quality, and logits of labels."""

    masks: Floats
    boxes: Floats
    qualities: Floats
    labels: Floats


class Reading:
    """A scan as the segmenter read it. Each patch votes for the corners of its object's box."""

    def __init__(self, scan: Scan, models: Models, voxel: float = VOXEL) -> None:
        self._judge, self.surface = models.network("judge"), surface_of(scan, voxel)
        self.patches, self._patch_of_voxel = describe_patches(self.surface)
        self._states, self.votes, merits = models.network("segmenter")(network_inputs(self.patches))
        self.merits, self.labels = sigmoid(merits), self._judge.metadata["labels"]

    def of_seeds(self, seeds: Ints) -> Verdicts:
        """Judge the boxes that some patches vote for."""
        return self._verdicts(self._states[seeds], self.votes[seeds], np.full(len(seeds), SEEDED))

    def of_boxes(self, corners: Floats, hints: Ints) -> Verdicts:
        seeds = np.zeros((len(corners), self._states.shape[1]), np.float32)
        return self._verdicts(seeds, corners.astype(np.float32), hints)

    def rows_of(self, patches: Ints) -> Ints:
        """Return the rows of the scan's points in some patches."""
        rows, starts = self._rows
        return np.sort(np.concatenate([rows[starts[own] : starts[own + 1]] for own in patches]))

    @cached_property
    def _rows(self) -> tuple[Ints, Ints]:
        return group_rows(self._patch_of_voxel[self.surface.voxel_of_point])

    def _verdicts(self, seeds: Floats, boxes: Floats, hints: Ints) -> Verdicts:
        patches = self.patches
        inputs = {"states": self._states, "votes": self.votes, "areas": patches.areas}
        inputs |= {"corners": np.c_[patches.low, patches.high], "hints": hints.astype(np.int64)}
        inputs |= {"seeds": seeds, "boxes": boxes}
        masks, boxes, qualities, labels = self._judge({k: v[None] for k, v in inputs.items()})
        return Verdicts(masks[0], boxes[0], sigmoid(qualities[0]), labels[0])
