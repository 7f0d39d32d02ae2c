"""The built-in detector: patches, a tree of merges, and a consistent choice among its nodes."""

from dataclasses import dataclass

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, group_rows, sigmoid, softmax, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import Surface, thin
from pruneground.models import Models
from pruneground.perception.merging import Candidates, merge
from pruneground.perception.naming import namer_inputs, with_label
from pruneground.perception.patches import Patches, describe_patches, network_inputs
from pruneground.progress import Progress, silent

_LEAST_QUALITY = 0.15
_MOST_OVERLAP = 0.3  # of a candidate's area, with the objects already chosen
_NAMER_WEIGHT = 0.35
_SHARPNESS = 1.0


@dataclass(frozen=True)
class BuiltinDetector:
    """Finds and names objects with the shipped networks."""

    models: Models
    progress: Progress = silent

    def detect(self, scan: Scan) -> list[SceneObject]:
        """Return the objects, surest first."""
        self.progress("Fitting surfaces", 0.2)
        surface = thin(scan)
        self.progress("Cutting patches", 0.4)
        patches, patch_of_voxel = describe_patches(surface)
        self.progress("Merging patches into objects", 0.6)
        states, votes, affinities = self.models.segmenter(network_inputs(patches))
        candidates = merge(patches, sigmoid(affinities))
        inputs = {"states": states, "votes": votes, "areas": patches.areas}
        quality_logits, label_logits = self.models.judge(inputs | candidates._asdict())
        qualities = sigmoid(quality_logits)
        chosen = _choose(patches, candidates, qualities)

        self.progress("Naming objects", 0.8)
        rows, starts = group_rows(patch_of_voxel[surface.voxel_of_point])
        objects = []
        for number, node in enumerate(chosen):
            members = candidates.order[slice(*candidates.spans[node])]
            own = np.sort(np.concatenate([rows[starts[p] : starts[p + 1]] for p in members]))
            objects.append(_measure(number, float(qualities[node]), scan, own, surface))
        (box_logits,) = self.models.namer(namer_inputs(Layout.of(objects)))
        labels = self.models.judge.metadata["labels"]
        logits = label_logits[chosen]
        if self.models.namer.metadata["labels"] == labels:
            logits = logits * (1 - _NAMER_WEIGHT) + box_logits * _NAMER_WEIGHT
        chances = softmax(logits * _SHARPNESS)
        return [with_label(item, row, labels) for item, row in zip(objects, chances, strict=True)]


def _choose(patches: Patches, candidates: Candidates, qualities: Floats) -> list[int]:
    """Take candidates from the best down, skipping those that repeat one already taken."""
    areas = patches.areas[candidates.order]
    taken = np.zeros(len(areas), bool)
    chosen = []
    for node in np.argsort(-qualities)[: max((qualities > _LEAST_QUALITY).sum(), 1)]:
        run = slice(*candidates.spans[node])
        if areas[run] @ taken[run] <= _MOST_OVERLAP * areas[run].sum():
            taken[run] = True
            chosen.append(int(node))
    return chosen


def _measure(number: int, quality: float, scan: Scan, rows: Ints, surface: Surface) -> SceneObject:
    points = scan.xyz[rows]
    box = Box.upright_around(points)
    rgb = scan.rgb[rows].mean(axis=0) if scan.rgb is not None and surface.has_colour else None
    return SceneObject(
        number, None, box, quality, rgb, rows=rows, squareness=_squareness(points, box)
    )


def _squareness(points: Floats, box: Box) -> float:
    """Return how far the outline reaches into the box's corners: 0 for an ellipse, 1 if fully."""
    local = ((spread_sample(points, 4000) - box.center) @ box.rotation / (box.size / 2 + 1e-6))[
        :, :2
    ]
    reach = (local @ np.array([[1, 1, -1, -1], [1, -1, 1, -1]])).max(axis=0)
    return float(np.clip((np.median(reach) - 1.41) / 0.5, 0, 1))
