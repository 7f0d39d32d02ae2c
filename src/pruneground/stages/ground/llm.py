"""The paper's LLM-Grounder, and a way to ground with a checkpoint that can only detect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.arrays import bounds
from pruneground.geometry.box import iou
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.geometry.scan import Scan
from pruneground.language.description import Description
from pruneground.language.words import noun_key
from pruneground.prepare.prepared import PreparedScan
from pruneground.spatiallm import Precision
from pruneground.spatiallm.categories import STOCK_CATEGORIES, STRUCTURAL, everyday_name
from pruneground.spatiallm.points import SPAN
from pruneground.spatiallm.predictor import Found, Predictor, merged
from pruneground.spatiallm.prompts import class_name, wording_of
from pruneground.stages import Choice, Grounder, Query
from pruneground.stages.ground.builtin import BuiltinGrounder
from pruneground.stages.scoring.scorer import PLAUSIBLE, Scorer

_FEWEST_POINTS = 20
_GOOD_FIT = 0.5  # of a name to a category
_ANCHOR_REACH = 1.5  # metres around the region, in which anchors are detected too


@dataclass(frozen=True)
class LlmGrounder:
    """Reads the region's points and the description, and writes the box."""

    predictor: Predictor

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        is_raw = self.predictor.checkpoint.skills.raw_sentences
        wording = query.text if is_raw else wording_of(description)
        tiles = list(_tiles(scan, query, region))
        found = merged(
            [
                replace(one, score=one.score / len(tiles))
                for tile in tiles
                for one in self.predictor.ground(tile, wording, class_name(description.target))
            ]
        )
        if query.parse.wants_all:
            query.note("This grounder looks for one object, so others that fit may be missing.")
            found = [one for one in found if one.score >= found[0].score / 2]
        choices = [
            Choice(
                _as_object(number, one),
                one.score,
                plausible=any(one.box.contains(t.xyz, 0.1).any() for t in tiles),
            )
            for number, one in enumerate(found)
        ]
        if choices and not any(choice.plausible for choice in choices):
            query.note("The grounder's box holds no points.")
        return _among_given(scan, query, [c for c in choices if c.plausible] or choices)


@dataclass(frozen=True)
class CategoryGrounder:
    """Detects the target's and the anchors' categories, and has the built-in grounder choose."""

    predictor: Predictor
    scorer: Scorer

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        builtin = BuiltinGrounder(self.scorer)
        if not (self._categories(description.target) or description.target in STRUCTURAL):
            query.note(
                f"The checkpoint detects no {description.target}, so the built-in stage was used."
            )
            return builtin.ground(scan, query, region, description)
        names = (description.target, *query.parse.describe().anchors)
        categories = list(dict.fromkeys(c for name in names for c in self._categories(name)))
        structure = not categories or (self._is_stock and bool(set(names) & set(STRUCTURAL)))
        around = Region.over(region.low - _ANCHOR_REACH, region.high + _ANCHOR_REACH, scan.room)
        found = [
            one
            for tile in _tiles(scan, query, around)
            for one in self.predictor.detect(tile, categories, structure=structure)
        ]
        detected = [
            _as_object(n, replace(one, name=everyday_name(one.name))) for n, one in enumerate(found)
        ]
        detected = [_with_colour(item, scan) for item in detected]
        # Anchors may lie anywhere, and be of kinds that the checkpoint does not know.
        is_new = {
            name: bool(self._categories(name)) or (structure and name in STRUCTURAL)
            for name in names
        }
        replaced = np.zeros(len(scan.objects), bool)
        for name in filter(is_new.get, names):
            replaced |= self.scorer.kind_chances(scan.layout, name) >= PLAUSIBLE
        replaced &= around.covers(scan.layout.centers)
        others = [item for item, gone in zip(scan.objects, replaced, strict=True) if not gone]
        mixed = replace(scan, objects=(*detected, *others))
        choices = builtin.ground(mixed, replace(query), region, description)
        return _among_given(scan, query, choices)

    @property
    def _is_stock(self) -> bool:
        return self.predictor.checkpoint.skills.categories is None

    def _categories(self, name: str) -> list[str]:
        fit, known = self.scorer.parser.lexicon.fit, self.predictor.checkpoint.skills.categories
        return [
            c
            for c in known or STOCK_CATEGORIES
            if fit(noun_key(name), noun_key(everyday_name(c))) >= _GOOD_FIT
        ]


def grounder_at(source: str, precision: Precision, scorer: Scorer) -> Grounder:
    """Return the grounder for what the checkpoint in a folder, or on the hub, can do."""
    predictor = Predictor.of(source, precision)
    grounds = predictor.checkpoint.skills.task == "grounding"
    return LlmGrounder(predictor) if grounds else CategoryGrounder(predictor, scorer)


def _tiles(scan: PreparedScan, query: Query, region: Region) -> Iterator[Scan]:
    """Yield the region's points, in parts if they span more than the model's bins do."""
    if scan.points is None:
        raise InputError(
            "this grounder needs points; give the list of objects together with its scan"
        )
    crop = Scan(scan.points.xyz, scan.points.rgb).select(region.covers(scan.points.xyz))
    if len(crop) < _FEWEST_POINTS:
        query.note("The region holds too few points for the grounder.")
        return
    low, high = bounds(crop.xyz)
    counts = (high - low) // (SPAN - 0.1) + 1
    places = np.minimum((crop.xyz - low) // ((high - low + 1e-6) / counts), counts - 1) @ [
        100,
        10,
        1,
    ]
    if counts.prod() > 1:
        query.note(f"The region spans more than {SPAN:.0f} m, so it was searched in parts.")
    yield from (crop.select(places == place) for place in np.unique(places))


def _as_object(number: int, found: Found) -> SceneObject:
    return SceneObject(f"llm-{number}", found.name, found.box)


def _with_colour(item: SceneObject, scan: PreparedScan) -> SceneObject:
    points = scan.points
    if points is None or points.rgb is None or not (inside := item.box.contains(points.xyz)).any():
        return item
    return replace(item, rgb=points.rgb[inside].mean(axis=0))


def _among_given(scan: PreparedScan, query: Query, choices: list[Choice]) -> list[Choice]:
    """If the objects are the user's own boxes, let each choice pick the one it overlaps most."""
    if not scan.objects_are_given or not choices:
        return choices
    picked: dict[int, Choice] = {}
    for choice in choices:
        overlaps = iou(scan.layout.low, scan.layout.high, choice.item.box.low, choice.item.box.high)
        if overlaps[row := int(overlaps.argmax())] > 0:
            score = choice.score + (picked[row].score if row in picked else 0)
            picked[row] = replace(
                picked.get(row, choice), item=scan.objects[row], score=min(score, 1)
            )
    if not picked:
        query.note("The grounder's box overlaps none of the given objects.")
    return sorted(picked.values(), key=lambda choice: -choice.score)
