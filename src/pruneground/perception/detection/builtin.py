"""The built-in detector: patches vote for boxes, and the judge turns each into an object."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.base.models import Models
from pruneground.base.progress import Progress, silent
from pruneground.geometry.arrays import Floats, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.detection.claims import Claim, claims, seeds
from pruneground.perception.detection.judging import Reading
from pruneground.perception.detection.naming import agreed, guess, with_label

_SLACK = 0.02  # metres beyond the judge's box, past which a point is another object's


@dataclass(frozen=True)
class BuiltinDetector:
    """Finds and names objects with the shipped networks."""

    models: Models
    progress: Progress = silent
    fold: int | None = None  # see `guess`

    def detect(self, scan: Scan) -> list[SceneObject]:
        """Return the objects, surest first."""
        self.progress("Reading surfaces", 0.2)
        reading = Reading(scan, self.models)
        self.progress("Finding objects", 0.6)
        patches = reading.patches
        found = [*claims(reading.of_seeds(seeds(reading.votes, reading.merits)), patches.areas)]

        self.progress("Naming objects", 0.8)
        objects, leans = [], []
        for number, claim in enumerate(found):
            objects.append(measured(number, claim, scan, reading))
            centers, areas = patches.centers[claim.patches], patches.areas[claim.patches]
            leans.append(objects[-1].box.lean(areas @ centers / areas.sum()).clip(-0.5, 0.5))
        by_box, facings = guess(Layout.of(objects), self.models, np.array(leans), self.fold)
        chances = agreed(np.array([claim.labels for claim in found]), by_box, self.models)
        return [
            replace(with_label(item, row, reading.labels), facing=facing)
            for item, row, facing in zip(objects, chances, facings, strict=True)
        ]


def measured(number: int | str, claim: Claim, scan: Scan, reading: Reading) -> SceneObject:
    """Return an unnamed object. A patch may run on into a neighbour, so its box trims it."""
    rows = reading.rows_of(claim.patches)
    points, (low, high) = scan.xyz[rows], claim.corners.reshape(2, 3)
    if (inside := ((points > low - _SLACK) & (points < high + _SLACK)).all(axis=1)).mean() > 0.3:
        rows, points = rows[inside], points[inside]
    box, has_colour = Box.upright_around(points), reading.surface.has_colour
    rgb = scan.rgb[rows].mean(axis=0) if scan.rgb is not None and has_colour else None
    return SceneObject(
        number, None, box, claim.score, rgb, rows=rows, squareness=_squareness(points, box)
    )


def _squareness(points: Floats, box: Box) -> float:
    """Return how far the outline reaches into the box's corners: 0 for an ellipse, 1 if fully."""
    local = ((spread_sample(points, 4000) - box.center) @ box.rotation / (box.size / 2 + 1e-6))[
        :, :2
    ]
    reach = (local @ np.array([[1, 1, -1, -1], [1, -1, 1, -1]])).max(axis=0)
    return float(np.clip((np.median(reach) - 1.41) / 0.5, 0, 1))
