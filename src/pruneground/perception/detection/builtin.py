"""The built-in detector: patches, a tree of merges, and a consistent choice among its nodes."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.base.models import Models
from pruneground.base.progress import Progress, silent
from pruneground.geometry.arrays import Floats, Ints, group_rows, sigmoid, softmax, spread_sample
from pruneground.geometry.box import Box
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.geometry.surface import Surface, thin
from pruneground.perception.detection.merging import Candidates, merge
from pruneground.perception.detection.naming import guess, with_label
from pruneground.perception.detection.patches import Patches, describe_patches, network_inputs

_LEAST_QUALITY = 0.08
_SAME_SURFACE = 0.7  # overlap at which one candidate rules out another of any kind
_SAME_KIND = 0.9  # how much of its score a nested candidate of the same kind loses
_NAMER_WEIGHT = 0.35
_SHARPNESS = 0.9  # the networks are surer on their training rooms than they should be


@dataclass(frozen=True)
class BuiltinDetector:
    """Finds and names objects with the shipped networks."""

    models: Models
    progress: Progress = silent
    fold: int | None = None  # see `guess`

    def detect(self, scan: Scan) -> list[SceneObject]:
        """Return the objects, surest first."""
        self.progress("Fitting surfaces", 0.2)
        surface = thin(scan)
        self.progress("Cutting patches", 0.4)
        patches, patch_of_voxel = describe_patches(surface)
        self.progress("Merging patches into objects", 0.6)
        states, votes, affinities = self.models.network("segmenter")(network_inputs(patches))
        candidates = merge(patches, sigmoid(affinities))
        inputs = {"states": states, "votes": votes, "areas": patches.areas}
        quality_logits, label_logits = self.models.network("judge")(inputs | candidates._asdict())
        chosen = _choose(patches, candidates, sigmoid(quality_logits), softmax(label_logits))

        self.progress("Naming objects", 0.8)
        rows, starts = group_rows(patch_of_voxel[surface.voxel_of_point])
        objects, leans = [], []
        for number, node in enumerate(chosen):
            members = candidates.order[slice(*candidates.spans[node])]
            own = np.sort(np.concatenate([rows[starts[p] : starts[p + 1]] for p in members]))
            objects.append(_measure(number, chosen[node], scan, own, surface))
            middle = np.average(patches.centers[members], axis=0, weights=patches.areas[members])
            leans.append(objects[-1].box.lean(middle))
        by_box, facings = guess(Layout.of(objects), self.models, np.array(leans), self.fold)
        labels = self.models.network("judge").metadata["labels"]
        logits = label_logits[list(chosen)]
        if self.models.network("namer").metadata["labels"] == labels:
            logits = logits * (1 - _NAMER_WEIGHT) + np.log(by_box) * _NAMER_WEIGHT
        chances = softmax(logits * _SHARPNESS)
        return [
            replace(with_label(item, row, labels), facing=facing)
            for item, row, facing in zip(objects, chances, facings, strict=True)
        ]


def _choose(
    patches: Patches, candidates: Candidates, qualities: Floats, kinds: Floats
) -> dict[int, float]:
    """Take candidates from the best down, with their scores. Each one taken weakens its repeats.

    A candidate repeats another that covers the same surface, or that holds it or is held by it and
    is of the same kind. So a chair's back gives way to the chair, but a pillow stays on its bed.
    """
    nodes = np.flatnonzero(qualities >= qualities.max().clip(max=_LEAST_QUALITY))
    running = np.r_[0, np.cumsum(patches.areas[candidates.order], dtype=np.float64)]
    starts, ends = running[candidates.spans[nodes]].T
    areas, scores, roots = ends - starts, qualities[nodes], np.sqrt(kinds[nodes])
    chosen: dict[int, float] = {}
    while scores[best := scores.argmax()] >= _LEAST_QUALITY or not chosen:
        chosen[int(nodes[best])] = float(scores[best])
        nested = np.flatnonzero(np.minimum(ends, ends[best]) > np.maximum(starts, starts[best]))
        overlap = np.minimum(areas[nested], areas[best]) / np.maximum(areas[nested], areas[best])
        alike = roots[nested] @ roots[best]
        distinct = np.sqrt(np.maximum(1 - overlap / _SAME_SURFACE, 0))
        scores[nested] *= distinct * (1 - _SAME_KIND * alike)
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
