"""Ask a checkpoint about a crop: for the object that words mean, or for objects by category."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from llguidance import LLTokenizer

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.box import Box, iou
from pruneground.geometry.scan import Scan
from pruneground.geometry.voxels import one_per_voxel
from pruneground.stages.options import Precision
from pruneground.stages.spatiallm.checkpoint import Checkpoint
from pruneground.stages.spatiallm.decoding import Draft, Tree, complete
from pruneground.stages.spatiallm.layouts import (
    boxes_of,
    integer_rule,
    layout_grammar,
    parse_layout,
)
from pruneground.stages.spatiallm.points import SPAN, cleaned, encoder_input
from pruneground.stages.spatiallm.precision import for_inference
from pruneground.stages.spatiallm.prompts import (
    END,
    NAME,
    OPENING,
    detection_request,
    grounding_request,
    parse_box,
)

_LONGEST_LAYOUT, _LONGEST_BOX = 4096, 200  # tokens
_SAME_PLACE = 0.3  # metres
_SAME_BOX = 0.25  # intersection over union
_MOST_BOXES = 3
_OVERHANG = 1.0  # metres by which a centre may lie beyond the crop


@dataclass(frozen=True)
class Found:
    """A box in the crop's frame. `score` is the share of the model's belief that it holds."""

    name: str
    box: Box
    score: float = 1.0


@dataclass(frozen=True, eq=False)
class Reading:
    """A prompt that the model has read, with the crop's origin and its extent in bins."""

    tree: Tree
    origin: Floats
    extent: Ints


class Predictor:
    """The same crop and words always give the same answer."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, tokenizer = checkpoint, checkpoint.tokenizer
        self._bins, self._end = checkpoint.model.bins, tokenizer.token_to_id(END)
        self._vocabulary = LLTokenizer(
            tokenizer.to_str(), checkpoint.model.config.vocab_size, self._end
        )
        # Places that are spelt digit by digit cost a large model several steps each.
        self._draws = 32 if len(checkpoint.encode("123")) == 1 else 5

    @staticmethod
    def of(source: str, precision: Precision) -> Predictor:
        """Load a checkpoint onto the GPU if there is one. Scenes share the one loaded last."""
        files = sorted(Path(source).expanduser().glob("*.safetensors"))
        return _loaded(source, precision, tuple((f.resolve(), f.stat().st_mtime_ns) for f in files))

    def ground(self, crop: Scan, wording: str, name: str = "", votes: bool = True) -> list[Found]:
        """Return boxes along the axes, best first. `name` is a guess at the class, for speed."""
        return self.boxes(self.read(crop, grounding_request(wording)), name, votes)

    @torch.inference_mode()
    def read(self, crop: Scan, request: str) -> Reading:
        """Encode a crop of up to 32 m, and run the decoder over the prompt."""
        model, thinning = self.checkpoint.model, self.checkpoint.skills.thinning
        # Each voxel's first point is kept, and a file's order would favour one side of it.
        crop = Scan(crop.xyz, crop.rgb).select(np.random.default_rng(0).permutation(len(crop)))
        crop = (
            crop.select(one_per_voxel(crop.xyz, thinning))
            if thinning
            else cleaned(crop, self._bins)
        )
        points, origin, _ = encoder_input(crop, self._bins)
        tokens = model.point_proj(model.point_backbone(points)[0])
        prompt = model.spliced(self.checkpoint.encode(OPENING + request), tokens)
        return Reading(Tree(model, prompt), origin, points[:, :3].max(axis=0).astype(np.int64))

    @torch.inference_mode()
    def boxes(self, reading: Reading, name: str = "", votes: bool = True) -> list[Found]:
        """Name the target, let several draws vote on where it stands, and finish the favourites."""
        step, encode = SPAN / self._bins, self.checkpoint.encode
        x, y, z = (
            integer_rule(min(n + int(_OVERHANG / step), self._bins - 1)) for n in reading.extent
        )
        size = integer_rule(self._bins - 1, 1)

        def written(grammar: str, drafts: list[Draft]) -> list[tuple[int, ...]]:
            return complete(reading.tree, self._vocabulary, grammar, drafts, _LONGEST_BOX)

        reading.tree.grow([tuple(encode(f"<{name},"))])
        (named,) = written(f'start: "<" /{NAME}/ ","', [Draft(())])
        where, rest = 'x "," y ","', 'z "," size "," size "," size ">"'
        rules = f"\nx: {x}\ny: {y}\nz: {z}\nsize: {size}"
        if not votes:
            (tokens,) = written(f"start: {where} {rest}{rules}", [Draft(named)])
            return [Found(*parse_box(self._text(tokens), reading.origin, self._bins))]
        # Evenly spread quantiles stand for the distribution better than random ones do.
        random = np.random.default_rng(0)
        quantiles = (
            np.array([random.permutation(self._draws) + 0.5 for _ in range(8)]).T / self._draws
        )
        draws = written(f"start: {where}{rules}", [Draft(named, cycle(q)) for q in quantiles])
        places = np.array(
            [self._text(tokens[len(named) :]).split(",")[:2] for tokens in draws], int
        )
        favourites = _favourites(places, _SAME_PLACE / step)
        finished = written(
            f"start: {rest}{rules}",
            [Draft((*named, *encode(f"{px},{py},"))) for (px, py), _ in favourites],
        )
        return merged(
            [
                Found(
                    *parse_box(self._text(tokens), reading.origin, self._bins), count / self._draws
                )
                for tokens, (_, count) in zip(finished, favourites, strict=True)
            ]
        )

    @torch.inference_mode()
    def detect(self, crop: Scan, categories: Sequence[str], *, structure: bool) -> list[Found]:
        """Return the boxes of these categories and, with `structure`, walls, doors and windows."""
        reading = self.read(crop, detection_request(categories, structure=structure))
        grammar = layout_grammar(categories, self._bins, structure=structure)
        (tokens,) = complete(reading.tree, self._vocabulary, grammar, [Draft(())], _LONGEST_LAYOUT)
        entities = [entity.measured(self._bins) for entity in parse_layout(self._text(tokens))]
        return [
            Found(name, replace(box, center=box.center + reading.origin))
            for name, box in boxes_of(entities)
        ]

    def _text(self, tokens: Sequence[int]) -> str:
        return self.checkpoint.tokenizer.decode([token for token in tokens if token != self._end])


@lru_cache(maxsize=1)
def _loaded(source: str, precision: Precision, version: object) -> Predictor:
    checkpoint = Checkpoint.load(source)
    for_inference(checkpoint.model, precision)
    return Predictor(checkpoint)


def merged(found: list[Found]) -> list[Found]:
    """Let the better of two boxes on one object take the other's score. Return the best first."""
    kept: list[Found] = []
    for one in sorted(found, key=lambda one: -one.score):
        overlaps = [iou(one.box.low, one.box.high, other.box.low, other.box.high) for other in kept]
        if np.max(overlaps, initial=0) > _SAME_BOX:
            same = int(np.argmax(overlaps))
            kept[same] = replace(kept[same], score=kept[same].score + one.score)
        else:
            kept.append(one)
    return sorted(kept, key=lambda one: -one.score)


def _favourites(places: Ints, radius: float) -> list[tuple[Ints, int]]:
    """Return the middles of the densest groups of places, each with its size."""
    favourites: list[tuple[Ints, int]] = []
    while len(places) and len(favourites) < _MOST_BOXES:
        distances = np.linalg.norm(places[:, None] - places, axis=2) / radius
        group = distances[np.exp(-(distances**2)).sum(axis=1).argmax()] <= 1
        if favourites and group.sum() == 1:
            break  # a lone draw is no alternative
        favourites.append((np.rint(np.median(places[group], axis=0)).astype(int), int(group.sum())))
        places = places[~group]
    return favourites
