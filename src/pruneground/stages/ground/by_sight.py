"""The built-in grounder with an open vocabulary: it looks at the candidates before it chooses."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE
from pruneground.geometry.region import Region
from pruneground.language.description import Description
from pruneground.language.synonyms import ANYTHING
from pruneground.prepare.prepared import PreparedScan
from pruneground.sight.calibration import Calibration
from pruneground.stages import Choice, Query
from pruneground.stages.ground.builtin import BuiltinGrounder
from pruneground.stages.ground.looks import Looks
from pruneground.stages.scoring.scorer import ACCEPTABLE_FIT, PLAUSIBLE

_MOST_RIVALS, _MOST_SEARCHED = 12, 80  # objects looked at, of a known kind and for a new one
_SMALLEST = 0.08  # metres; a scan shows nothing of anything smaller
_SURE_KIND = 0.5  # from this chance, only an adjective is worth a look
_ADJECTIVE_WEIGHT = 0.6
_ALIKE = 0.2  # of the best one's weight, for "all the ..."


@dataclass(frozen=True)
class SightedGrounder:
    """Revises the names in the region by how the objects look, and lets the scorer choose."""

    grounder: BuiltinGrounder
    looks: Looks
    calibration: Calibration

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        if scan.points is None or scan.points.rgb is None:
            query.note("The open vocabulary needs a scan with colours, so it was not used.")
            return self.grounder.ground(scan, query, region, description)
        name, inside = query.parse.target_name, region.covers(scan.layout.centers)
        scorer = self.grounder.scorer
        kinds = scorer.kind_chances(scan.layout, name) * inside
        rows: Ints = np.argsort(-kinds)[: min((kinds >= PLAUSIBLE / 4).sum(), _MOST_RIVALS)]
        searching = not (scorer.plausible_targets(scan, query) & inside).any()
        if searching:
            rows = self._searched(scan, query, inside)
        is_plain = not query.parse.mentions[query.parse.target].adjectives
        if not len(rows) or (is_plain and kinds.max() > _SURE_KIND):
            return self.grounder.ground(scan, query, region, description)

        chances, merits = self._look(scan, query, rows)
        revised = replace(scan, layout=_with_label(scan.layout, name, rows, chances))
        choices = self.grounder.ground(revised, replace(query), region, description)
        items = [scan.objects[row] for row in rows]
        seen, fits = (dict(zip(items, v.tolist(), strict=True)) for v in (chances, merits))
        merits = np.array([fits.get(choice.item, merits.min()) for choice in choices])
        choices = _reweighed(choices, merits, query.parse.wants_all)
        choices = [replace(c, label=name) if seen.get(c.item) else c for c in choices]
        if searching and choices and choices[0].plausible:
            query.note(f"The {name} was recognised by its looks alone.")
            choices = [replace(c, score=c.score * seen.get(c.item, 0)) for c in choices]
        return sorted(choices, key=lambda choice: -choice.score)

    def _look(self, scan: PreparedScan, query: Query, rows: Ints) -> tuple[Floats, Floats]:
        """Return each object's chance of the target's kind, and a logit for its adjectives."""
        calibration, target = self.calibration, query.parse.mentions[query.parse.target]

        def look(places: Ints, rank: int) -> Floats:
            return self.looks.of_objects(scan, [scan.objects[row] for row in rows[places]], rank)

        pictures = look(np.arange(len(rows)), 0)
        if pictures.shape[1] != len(calibration.typical):
            raise InputError(f"the open vocabulary was fitted to {calibration.model}")
        adjectives = [word for word in target.adjectives if not word.startswith("not ")]
        noun, phrase = self.looks.of_phrases([target.name, " ".join([*adjectives, target.name])])
        merits = _ADJECTIVE_WEIGHT * calibration.logits(pictures, phrase - noun)
        if target.name in ANYTHING:
            return np.zeros(len(rows)), merits
        fits = self.grounder.scorer.parser.lexicon.fits(target.name, calibration.labels)[:, 0]
        odds = calibration.odds(look, len(rows), noun, fits < ACCEPTABLE_FIT)
        return calibration.chances(odds), merits

    def _searched(self, scan: PreparedScan, query: Query, inside: Mask) -> Ints:
        """Return the objects to look at for a new kind, first those that fit the other words."""
        layout, parse = scan.layout, query.parse
        mentions = list(parse.mentions)
        mentions[parse.target] = replace(mentions[parse.target], name="thing")
        any_kind = replace(query, parse=replace(parse, mentions=tuple(mentions)))
        ranked = self.grounder.scorer.rank(scan, any_kind).rows
        things = np.array([item.label not in STRUCTURE for item in scan.objects], bool)
        wanted = inside & things & (layout.sides.max(axis=1) > _SMALLEST)
        order = dict.fromkeys([*ranked, *np.argsort(-layout.scores)])
        return np.array([row for row in order if wanted[row]][:_MOST_SEARCHED], int)


def _with_label(layout: Layout, name: str, rows: Ints, chances: Floats) -> Layout:
    """Give these rows their chances of a further label."""
    column = np.zeros((len(layout), 1))
    column[rows, 0] = chances
    probabilities = np.hstack([layout.label_probabilities * (1 - column), column])
    return replace(layout, names=(*layout.names, name), label_probabilities=probabilities)


def _reweighed(choices: list[Choice], merits: Floats, wants_all: bool) -> list[Choice]:
    """Move belief towards the choices that look most like the adjectives."""
    weights = np.exp(merits - merits.max(initial=-np.inf))
    if wants_all:
        return [choice for choice, weight in zip(choices, weights, strict=True) if weight > _ALIKE]
    scores = np.array([choice.score for choice in choices])
    scores *= weights * scores.sum() / (scores @ weights + 1e-12)
    return [replace(c, score=score) for c, score in zip(choices, scores.tolist(), strict=True)]
