"""Rank a scan's objects for a sentence."""

from typing import NamedTuple

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import Mention, Parse
from pruneground.language.kinds import PLAUSIBLE
from pruneground.language.parser import Parser
from pruneground.language.relations import Relation
from pruneground.language.tags import Intent
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.stages import conditions
from pruneground.stages.builtin.calibrator import Calibrator, evidence, unconditioned
from pruneground.stages.builtin.inputs import scorer_inputs, weighed
from pruneground.stages.protocols import Query
from pruneground.stages.ranking import Ranking
from pruneground.stages.shortlist import FEW, Shortlist

_OF_THE_KIND = 0.25  # of the best chance
_NEAREST_MISSES = 0.1  # the most score that things of other kinds share
_FAINT = np.array([1e-4, 0, 0])
_MET = 0.2  # the fit from which a measure, a room or a step counts as met


class _Judged(NamedTuple):
    rows: Ints
    choice: Floats
    truth: Floats
    anchors: list[dict[int, int]]


class Scorer:
    """Runs the scoring network on a shortlist, and calibrates what it says."""

    def __init__(self, models: Models) -> None:
        self.parser, self._network = Parser.of(models), models.network("scorer")
        self._known = tuple(self._network.metadata["kinds"])
        self._calibrator = Calibrator(self._network.metadata["calibration"])

    def query(
        self, scan: PreparedScan, parse: Parse, viewpoint: Viewpoint | None, notes: list[str]
    ) -> Query:
        """Return a sentence as it is asked in a room, with its objects ranked."""
        kinds = self.parser.kinds.chances(scan.layout, parse.target)
        ranking = self.rank(Building((scan,)), parse, viewpoint)
        plausible = (kinds > _OF_THE_KIND * kinds.max(initial=0)) & ranking.is_there
        plausible[ranking.rows[:1]] |= ranking.found
        return Query(parse, viewpoint, notes, kinds, plausible, ranking, list(parse.ignored))

    def among(self, scan: PreparedScan, query: Query, allowed: Mask) -> Ranking:
        """Rank the `allowed` objects. Their anchors may be anywhere."""
        ranking = query.ranking
        if allowed.any() and not (len(ranking.rows) and allowed[ranking.rows[0]]):
            # "Farthest" and "leftmost" must now be judged among the objects that are left.
            ranking = self.rank(Building((scan,)), query.parse, query.viewpoint, allowed)
        return ranking.within(allowed)

    def rank(
        self,
        place: Building,
        parse: Parse,
        viewpoint: Viewpoint | None = None,
        allowed: Mask | None = None,
    ) -> Ranking:
        """Rank the likely targets among the `allowed` rows of a room's or a building's layout."""
        layout, kinds = place.layout, self.parser.kinds
        if not len(layout):
            return Ranking(np.zeros(0, int), np.zeros(0), ())
        allowed = np.ones(len(layout), bool) if allowed is None else allowed
        fits = np.array([self._fits(place, mention) for mention in parse.mentions])
        named = fits[..., 0].copy()
        is_given, is_unknown = place.rooms[0].objects_are_given, (named[0] * allowed).max() <= 1e-3
        if by_description := is_unknown and not is_given and self._is_only_described(layout, parse):
            fits[0] = kinds.of_the_unnamed(layout)
        elif is_unknown:
            fits[0] = self._misses(layout, parse, fits)
        fits[0] *= allowed[:, None]
        met = self._met(place, parse, fits[..., 0], viewpoint)
        fits[0] *= ((met + 1e-4) / (met.max() + 1e-4))[:, None]

        room_of = place.room_of if len(place.rooms) > 1 else None
        if room_of is not None:
            fits[0] *= conditions.company_fit(room_of, parse, fits[..., 0])[:, None]
        speaker = viewpoint.position[:2] - layout.room.mean(axis=0) if viewpoint else None
        shortlist = Shortlist(layout, parse, fits[weighed(parse)[1:], :, 0], room_of, speaker)
        groups = [shortlist.targets(fits[0, :, 0])]
        everyone = np.flatnonzero(fits[0, :, 0] >= _OF_THE_KIND * fits[0, :, 0].max())
        if parse.wants_all and len(everyone) > FEW:
            groups = np.array_split(
                everyone, -(-len(everyone) // FEW) if parse.has_conditions else 1
            )
        parts = [self._judged(shortlist, targets, fits, viewpoint) for targets in groups]
        rows, choice, truth = (np.concatenate(column) for column in [*zip(*parts, strict=True)][:3])
        anchors = [own for part in parts for own in part.anchors]

        seen = evidence(choice, truth, layout.select(rows), parse, kinds, named, is_given=is_given)
        meant, there, holding, of_the_kind, fitting, unnamed = self._calibrator.chances(seen)
        present = there * (holding if parse.has_conditions else 1)
        holds = np.minimum(met[rows] / _MET, 1) * parse.is_english * allowed[rows]
        if by_description and (unnamed * holds).max() > 0.5:
            scores, found = unnamed * holds, True
        elif is_unknown:
            scores, found = meant * present * holds * _NEAREST_MISSES, False
        elif parse.wants_all:
            scores = of_the_kind * (fitting if parse.has_conditions else 1) * holds
            found = bool(present > 0.5 and scores.max() > 0.5)
        else:
            scores = meant * present * holds
            found = scores.sum() > 0.5
        order = np.argsort(-scores - 1e-6 * meant, kind="stable")
        is_there = bool(found or (parse.is_english and not is_unknown and there > 0.5))
        return Ranking(
            rows[order], scores[order], tuple(anchors[n] for n in order), is_there, bool(found)
        )

    def _fits(self, place: Building, thing: Mention) -> Floats:
        if thing.identifier is not None:
            return np.outer(place.has_id([thing.identifier]), np.ones(3))
        fits = self.parser.kinds.fits(place.layout, thing)
        return (
            fits * conditions.own_fit(place.layout, thing)[:, None]
            if thing.measures and thing.relation != Relation.NONE
            else fits
        )

    def _is_only_described(self, layout: Layout, parse: Parse) -> bool:
        """Whether one thing is sought that only its look and place can single out."""
        is_sought = parse.intent == Intent.FIND and not (parse.wants_all or parse.is_part)
        return (
            is_sought and parse.has_conditions and self.parser.kinds.is_rare(parse.target, layout)
        )

    def _misses(self, layout: Layout, parse: Parse, fits: Floats) -> Floats:
        """Return stand-in fits for a target that nothing fits. Those of a part are its wholes'."""
        for own, mention in zip(fits, parse.mentions, strict=True):
            if mention.relation == Relation.PART_OF and own.any():
                return own + _FAINT
        return self.parser.kinds.fits(layout, Mention("thing")) + _FAINT

    def _met(
        self, place: Building, parse: Parse, fits: Floats, viewpoint: Viewpoint | None
    ) -> Floats:
        """Return how well each object of the target's kind meets what arithmetic can check."""
        layout, met = place.layout, np.zeros(len(place.layout))
        rows = np.flatnonzero(fits[0] >= 0.02 * fits[0].max())
        met[rows] = conditions.own_fit(layout, parse.target)[rows] * conditions.anchored_fit(
            layout, rows, parse, fits, viewpoint
        )
        if parse.room:
            met[rows] *= conditions.room_fit(layout, rows, parse.room)
        if parse.wants_all:  # the network ranks these last, but may not rule them out
            met *= conditions.avoidance_fit(layout, parse.places)
        if parse.passed_over:
            met[place.has_id(parse.passed_over)] = 0
            for earlier in np.flatnonzero(place.has_id(parse.passed_over[-1:]))[:1]:
                met[rows] *= conditions.step_fit(layout, rows, earlier, parse, viewpoint)
        return met

    def _judged(
        self, shortlist: Shortlist, targets: Ints, fits: Floats, viewpoint: Viewpoint | None
    ) -> _Judged:
        layout, parse, count = shortlist.layout, shortlist.parse, len(targets)
        if not parse.has_conditions:
            return _Judged(targets, *unconditioned(fits[0, targets, 0]), [{}] * count)
        rows = shortlist.around(targets)
        inputs = scorer_inputs(layout, rows, fits, parse, self._known, viewpoint, shortlist.room_of)
        choice, truth, taken, _ = (
            own[0] for own in self._network({k: v[None] for k, v in inputs.items()})
        )
        mentions, places = weighed(parse), np.arange(len(rows))
        named = (fits[mentions][:, rows, 0] >= PLAUSIBLE) & (places != places[:, None, None])
        best = np.where(
            named.any(axis=2), ((taken[places][..., places] + 1e-30) * named).argmax(axis=2), -1
        )

        def anchors_of(target: int) -> dict[int, int]:
            chosen: dict[int, int] = {}
            for number, mention in enumerate(mentions):
                subject = (
                    chosen.get(mention - 1, target) if parse.mentions[mention].nested else target
                )
                place = best[subject, number]
                if mention in parse.anchors() and place not in (-1, target):
                    chosen[mention] = place
            return {mention: int(rows[place]) for mention, place in chosen.items()}

        anchors = [*map(anchors_of, range(count))]
        return _Judged(targets, choice[:count].astype(float), truth[:count].astype(float), anchors)
