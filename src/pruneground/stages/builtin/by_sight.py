"""The built-in grounder with an open vocabulary: it looks at the candidates before it chooses."""

from dataclasses import dataclass, replace

import numpy as np

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.objects import STRUCTURE, SceneObject
from pruneground.geometry.region import Region
from pruneground.language.description import Description, Mention
from pruneground.language.kinds import ACCEPTABLE_FIT, PLAUSIBLE
from pruneground.language.synonyms import ANYTHING
from pruneground.perception.prepared import Building, PreparedScan
from pruneground.perception.sight.calibration import Calibration
from pruneground.perception.sight.glossary import SHARPNESS
from pruneground.stages.builtin.by_photograph import is_photographed
from pruneground.stages.builtin.embeddings import Embeddings
from pruneground.stages.builtin.grounder import BuiltinGrounder
from pruneground.stages.protocols import Choice, Query

_MOST_RIVALS, _MOST_SEARCHED = 12, 80  # objects looked at, of a known kind and for a new one
_SMALLEST = 0.08  # metres; a scan shows nothing of anything smaller
_SURE_KIND = 0.5  # from this chance, only an adjective is worth a look
_ADJECTIVE_WEIGHT = 0.6
_ALIKE = 0.2  # of the best one's weight, for "all the ..."


@dataclass(frozen=True)
class SightedGrounder:
    """Revises the names in the region by how the objects look, and lets the scorer choose."""

    grounder: BuiltinGrounder
    embeddings: Embeddings
    calibration: Calibration

    def ground(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        if scan.points is None or scan.points.rgb is None:
            query.note("The open vocabulary needs a scan with colours, so it was not used.")
            return self.grounder.ground(scan, query, region, description)
        if is_photographed(scan) and not scan.objects_are_given:
            return self._by_photographs(scan, query, region, description)
        name, inside = query.parse.target_name, region.covers(scan.layout.centers)
        scorer, kinds = self.grounder.scorer, query.kinds * inside
        rows: Ints = np.argsort(-kinds)[: min((kinds >= PLAUSIBLE / 4).sum(), _MOST_RIVALS)]
        searching = not (query.plausible & inside & (kinds > 0)).any()
        if searching:
            rows = self._searched(scan, query, inside)
        is_plain = not query.parse.target.adjectives
        if not len(rows) or (is_plain and kinds.max() > _SURE_KIND):
            return self.grounder.ground(scan, query, region, description)

        chances, merits = self._look(scan, query, rows)
        objects = list(scan.objects)
        for row, chance in zip(rows, chances.tolist(), strict=True):
            objects[row] = _with_label(objects[row], name, chance)
        revised = replace(scan, objects=tuple(objects))
        query.ignored[:] = [
            word for word in query.ignored if word not in query.parse.target.adjectives
        ]
        asked = replace(
            scorer.query(revised, query.parse, query.viewpoint, query.notes), ignored=query.ignored
        )
        choices = self.grounder.ground(revised, asked, region, description)
        items = [objects[row] for row in rows]
        seen, fits = (dict(zip(items, v.tolist(), strict=True)) for v in (chances, merits))
        merits = np.array([fits.get(choice.item, merits.min()) for choice in choices])
        choices = _reweighed(choices, merits, query.parse.wants_all)
        choices = [replace(c, label=name) if seen.get(c.item) else c for c in choices]
        if searching and choices and choices[0].plausible:
            query.note(f"The {name} was recognised by its looks alone.")
            choices = [replace(c, score=c.score * seen.get(c.item, 0)) for c in choices]
        return sorted(choices, key=lambda choice: -choice.score)

    def _by_photographs(
        self, scan: PreparedScan, query: Query, region: Region, description: Description
    ) -> list[Choice]:
        """The `Renamer` has seen to the nouns, which leaves the adjectives."""
        choices, target = self.grounder.ground(scan, query, region, description), query.parse.target
        if not target.adjectives or not (
            pictures := self.embeddings.of_crops(scan, [choice.item for choice in choices])
        ):
            return choices
        query.ignored[:] = [word for word in query.ignored if word not in target.adjectives]
        noun, phrase = self._phrases(target)
        merits = np.array([pictures.get(c.item, noun * np.nan) @ (phrase - noun) for c in choices])
        merits = np.nan_to_num(merits, nan=np.nanmin(merits)) * SHARPNESS * _ADJECTIVE_WEIGHT
        return sorted(_reweighed(choices, merits, query.parse.wants_all), key=lambda c: -c.score)

    def _phrases(self, target: Mention) -> Floats:
        """Return the vectors of the bare name, and of the name with its adjectives."""
        adjectives = [word for word in target.adjectives if not word.startswith("not ")]
        return self.embeddings.of_phrases([target.name, " ".join([*adjectives, target.name])])

    def _look(self, scan: PreparedScan, query: Query, rows: Ints) -> tuple[Floats, Floats]:
        """Return each object's chance of the target's kind, and a logit for its adjectives."""
        calibration, target = self.calibration, query.parse.target

        def look(places: Ints, rank: int) -> Floats:
            return self.embeddings.of_objects(
                scan, [scan.objects[row] for row in rows[places]], rank
            )

        pictures = look(np.arange(len(rows)), 0)
        if pictures.shape[1] != len(calibration.typical):
            raise InputError(f"the open vocabulary was fitted to {calibration.model}")
        noun, phrase = self._phrases(target)
        merits = _ADJECTIVE_WEIGHT * calibration.logits(pictures, phrase - noun)
        if target.name in ANYTHING:
            return np.zeros(len(rows)), merits
        fits = self.grounder.scorer.parser.lexicon.fits(target.name, calibration.labels)[:, 0]
        odds = calibration.odds(look, len(rows), noun, fits < ACCEPTABLE_FIT)
        return calibration.chances(odds), merits

    def _searched(self, scan: PreparedScan, query: Query, inside: Mask) -> Ints:
        """Return the objects to look at for a new kind, first those that fit the other words."""
        layout, parse = scan.layout, query.parse
        any_kind = parse.with_target(name="thing", kinds=())
        ranked = self.grounder.scorer.rank(Building((scan,)), any_kind, query.viewpoint).rows
        things = np.array([item.label not in STRUCTURE for item in scan.objects], bool)
        wanted = inside & things & (layout.sides.max(axis=1) > _SMALLEST)
        order = dict.fromkeys([*ranked, *np.argsort(-layout.scores)])
        return np.array([row for row in order if wanted[row]][:_MOST_SEARCHED], int)


def _with_label(item: SceneObject, name: str, chance: float) -> SceneObject:
    """Give an object its chance of a further label."""
    before = item.label_probabilities or {item.label or "object": 1.0}
    chances = {label: own * (1 - chance) for label, own in before.items()}
    return replace(item, label_probabilities=chances | {name: chances.get(name, 0) + chance})


def _reweighed(choices: list[Choice], merits: Floats, wants_all: bool) -> list[Choice]:
    """Move belief towards the choices that look most like the adjectives."""
    weights = np.exp(merits - merits.max(initial=-np.inf))
    if wants_all:
        return [choice for choice, weight in zip(choices, weights, strict=True) if weight > _ALIKE]
    scores = np.array([choice.score for choice in choices])
    scores *= weights * scores.sum() / (scores @ weights + 1e-12)
    return [replace(c, score=score) for c, score in zip(choices, scores.tolist(), strict=True)]
