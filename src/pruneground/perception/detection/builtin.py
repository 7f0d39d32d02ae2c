"""The built-in detector: patches vote for boxes, and the judge turns each into an object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pruneground.base.models import Models
from pruneground.base.progress import Progress, silent
from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import VOXEL
from pruneground.perception.detection.claims import Claim, claims, seeds
from pruneground.perception.detection.judging import Reading
from pruneground.perception.detection.naming import agreed, guess, with_label

_SLACK = 0.02  # metres beyond the judge's box, past which a point is another object's


class Unnamed(NamedTuple):
    """An object, the judge's logits of its labels, and where its surface lies in its box."""

    item: SceneObject
    logits: Floats
    lean: Floats


@dataclass(frozen=True)
class BuiltinDetector:
    """Finds and names objects with the shipped networks."""

    models: Models
    progress: Progress = silent
    fold: int | None = None  # see `guess`

    def detect(self, scan: Scan) -> list[SceneObject]:
        """Return the objects, surest first."""
        self.progress("Reading surfaces", 0.2)
        found = self.unnamed(scan, VOXEL)
        self.progress("Naming objects", 0.8)
        return self.named(found)

    def unnamed(self, scan: Scan, voxel: float) -> list[Unnamed]:
        reading = Reading(scan, self.models, voxel)
        self.progress("Finding objects", 0.6)
        found = claims(
            reading.of_seeds(seeds(reading.votes, reading.merits)), reading.patches.areas
        )
        return [_measured(number, claim, scan, reading) for number, claim in enumerate(found)]

    def named(
        self, found: Sequence[Unnamed], among: Sequence[SceneObject] = (), room: Box | None = None
    ) -> list[SceneObject]:
        """Name objects from their looks and their neighbours, which may also be `among` others."""
        layout = Layout.of([*(own.item for own in found), *among], room)
        leans = np.pad([own.lean for own in found], ((0, len(among)), (0, 0)))
        by_box, facings = guess(layout, self.models, leans, self.fold)
        chances = agreed(np.array([own.logits for own in found]), by_box[: len(found)], self.models)
        labels = self.models.network("judge").metadata["labels"]
        return [
            replace(with_label(own.item, row, labels), facing=facing)
            for own, row, facing in zip(found, chances, facings, strict=False)
        ]


def _measured(number: int, claim: Claim, scan: Scan, reading: Reading) -> Unnamed:
    """A patch may run on into a neighbour, so its box trims it."""
    rows = reading.rows_of(claim.patches)
    points, (low, high) = scan.xyz[rows], claim.corners.reshape(2, 3)
    if (inside := ((points > low - _SLACK) & (points < high + _SLACK)).all(axis=1)).mean() > 0.3:
        rows, points = rows[inside], points[inside]
    box, has_colour = Box.upright_around(points), reading.surface.has_colour
    rgb = scan.rgb[rows].mean(axis=0) if scan.rgb is not None and has_colour else None
    item = SceneObject(
        number, None, box, claim.score, rgb, rows=rows, squareness=_squareness(points, box)
    )
    centers, areas = reading.patches.centers[claim.patches], reading.patches.areas[claim.patches]
    return Unnamed(item, claim.labels, box.lean(areas @ centers / areas.sum()).clip(-0.5, 0.5))


def _squareness(points: Floats, box: Box) -> float:
    """Return how far the outline reaches into the box's corners: 0 for an ellipse, 1 if fully."""
    local = ((spread_sample(points, 4000) - box.center) @ box.rotation / (box.size / 2 + 1e-6))[
        :, :2
    ]
    reach = (local @ np.array([[1, 1, -1, -1], [1, -1, 1, -1]])).max(axis=0)
    return float(np.clip((np.median(reach) - 1.41) / 0.5, 0, 1))
