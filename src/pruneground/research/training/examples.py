"""Draw sentences to train on, real and generated, each with one way of seeing its room."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import accumulate
from random import Random

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.lexicon import Lexicon
from pruneground.language.tags import Role, Word
from pruneground.language.words import noun_key, tokenize
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.evaluation.records import Sentence
from pruneground.research.training import disturbances
from pruneground.research.training.observations import Observations
from pruneground.research.training.sentences.clauses import Setting
from pruneground.research.training.sentences.counting import count
from pruneground.research.training.sentences.generator import generate
from pruneground.research.training.sentences.remarks import describe, misdescribe
from pruneground.research.training.sentences.text import Text

SHARES = {
    "generated": 0.2,
    "counting": 0.04,
    "loose": 0.03,
    "false": 0.04,
    "free": 0.6,
    "templated": 0.07,
    "phrase": 0.02,
}
_PERCEIVED_SHARE = 0.3  # of the examples whose room the detector has seen
_ABSENT_SHARE = 0.2  # of the sentences that can be made false by taking their target away
_DECOY_SHARE = 0.7  # of the real sentences whose target has no rival
_UNNAMED_SHARE = 0.04  # of the real sentences, which then call their target an object
_JOINED_SHARE = 0.08  # which go on with another description of their target, that needs no view
_VIEWED = frozenset("left right leftmost rightmost front behind back facing".split())
_MIRRORED = {"left": "right", "leftmost": "rightmost", "east": "west", "lefthand": "righthand"}
_MIRRORED |= {"northeast": "northwest", "southeast": "southwest", "clockwise": "counterclockwise"}
_MIRRORED |= {right: left for left, right in _MIRRORED.items()}


@dataclass(frozen=True)
class Example:
    """A sentence and its answers. `is_exact` if no other object fits it."""

    text: str
    layout: Layout
    answers: Ints
    label: str = ""
    is_exact: bool = False
    viewpoint: Viewpoint | None = None
    wants_all: bool = False
    absent: bool = False  # whether its answers are to be taken out of the room
    view: Floats | None = None
    is_given: bool = True  # whether the boxes are a list, and not the detector's
    is_unnamed: bool = False  # whether its target's noun is to tell nothing


class Examples:
    """An endless source of examples from the train split."""

    def __init__(
        self, data: Dataset, scenes: list[str], lexicon: Lexicon, observations: Observations
    ) -> None:
        self._scenes, self._lexicon, self._observations = scenes, lexicon, observations
        self._rows = {(s, o.id): row for s in self._scenes for row, o in enumerate(data.objects[s])}
        self._namesakes = defaultdict(list)
        for item in (item for scene in self._scenes for item in data.objects[scene]):
            self._namesakes[item.label or "object"].append(item)
        sentences = [s for s in data.sentences("train") if (s.scene, s.target) in self._rows]
        phrases = [
            Sentence("", "train", scene, target, text)
            for scene, target, texts in data.phrases()
            for text in texts
            if (scene, target) in self._rows
        ]
        self._real = {
            "free": [s for s in sentences if not s.relation],
            "templated": [s for s in sentences if s.relation],
            "phrase": phrases,
        }
        self._of_object = defaultdict(list)
        for sentence in (s for s in self._real["free"] if _VIEWED.isdisjoint(tokenize(s.text))):
            self._of_object[sentence.scene, sentence.target].append(sentence.text)
        self._weights = {source: _evening_weights(own) for source, own in self._real.items()}
        self._adjectives: dict[str, dict[int, list[Text]]] = {scene: {} for scene in self._scenes}
        for phrase in phrases:
            words = tokenize(phrase.text)
            spans = [span for span, _ in lexicon.find(words)]
            if len(spans) == 1 and spans[0].stop == len(words) and 0 < spans[0].start < 4:
                before = [
                    Word(w, Role.OTHER if w in ("and", ",", "the") else Role.ADJECTIVE)
                    for w in words[: spans[0].start]
                ]
                self._adjectives[phrase.scene].setdefault(
                    self._rows[phrase.scene, phrase.target], []
                ).append(before)

    def draw(self, random: np.random.Generator, shares: dict[str, float] = SHARES) -> Example:
        """Return one example."""
        chooser = Random(int(random.integers(2**62)))
        (source,) = chooser.choices(list(shares), list(shares.values()))
        if self._real.get(source):
            example = self._real_one(source, chooser, random)
        else:
            example = self._generated_one(source, chooser, random)
        layout = example.layout
        if chooser.random() < 0.2:
            outlines = random.beta(2, 1.2, len(layout))
            unknown = np.isnan(layout.squareness)
            layout = replace(layout, squareness=np.where(unknown, outlines, layout.squareness))
        if chooser.random() < 0.06 and len(example.answers):
            layout = disturbances.without_colour(layout)
        return replace(example, layout=layout)

    def _real_one(self, source: str, chooser: Random, random: np.random.Generator) -> Example:
        (sentence,) = chooser.choices(self._real[source], cum_weights=self._weights[source])
        layout, words = self._observations.true(sentence.scene, random), tokenize(sentence.text)
        row = self._rows[sentence.scene, sentence.target]
        if (
            others := self._of_object[sentence.scene, sentence.target]
        ) and chooser.random() < _JOINED_SHARE:
            words += ["."] * (words[-1:] != ["."]) + tokenize(chooser.choice(others))
        column = layout.label_probabilities[row].argmax()
        example = Example(" ".join(words), layout, np.array([row]), layout.names[column])
        if camera := sentence.camera:
            sight = np.subtract(camera["lookat"], camera["position"])[:2]
            example = replace(example, view=sight / (np.hypot(*sight) + 1e-6))
        if layout.label_probabilities[:, column].sum() == 1 and chooser.random() < _DECOY_SHARE:
            example = self._with_decoys(example, random)
        else:
            example = self._as_seen(example, sentence.scene, random)
        if chooser.random() < _UNNAMED_SHARE:
            for span, name in reversed([*self._lexicon.find(words)]):
                if self._lexicon.fit(name, noun_key(example.label)) > 0.5:
                    words[span.start : span.stop] = ["object"]
        if chooser.random() < 0.5:
            view = None if example.view is None else example.view * [-1, 1]
            example = replace(example, layout=disturbances.mirror(example.layout), view=view)
            words = [_MIRRORED.get(word, word) for word in words]
        return replace(example, text=" ".join(words))

    def _with_decoys(self, example: Example, random: np.random.Generator) -> Example:
        """Give a lone target rivals from other rooms, or its sentence would teach nothing."""
        layout, (target,) = example.layout, example.answers
        named = {name for _, name in self._lexicon.find(example.text.split())}
        unnamed = [
            all(self._lexicon.fit(name, noun_key(label)) < 0.2 for name in named)
            for label in layout.names
        ]
        spare = (layout.label_probabilities @ unnamed > 0) & ~disturbances.is_structure(layout)
        spare[target] = False
        for _ in range(min(random.integers(1, 4), spare.sum())):
            options = self._namesakes[example.label]
            decoy = options[random.integers(len(options))]
            layout, row = disturbances.with_decoy(layout, decoy, target, spare, random)
            spare[row] = False
        return replace(example, layout=disturbances.jitter(layout, random, 0.01))

    def _generated_one(self, source: str, chooser: Random, random: np.random.Generator) -> Example:
        made = None
        while made is None:
            scene = chooser.choice(self._scenes)
            layout, phrases = self._observations.true(scene, random), self._adjectives[scene]
            if source == "loose":
                made = describe(Setting(layout, chooser), phrases)
            elif source == "counting":
                made = count(Setting(layout, chooser), phrases)
            elif source == "false":
                made = misdescribe(Setting(layout, chooser))
            else:
                made = generate(layout, phrases, chooser)
            # Some rooms allow no sentence of a kind.
            source = source if chooser.random() < 0.97 else "generated"
        can_be_absent = made.absolute and len(made.answers) < len(layout)
        example = Example(
            " ".join(word.text for word in made.words),
            made.layout,
            made.answers,
            is_exact=source != "loose",
            viewpoint=made.viewpoint,
            wants_all=made.wants_all,
            absent=can_be_absent and chooser.random() < _ABSENT_SHARE,
            view=made.view,
        )
        return self._as_seen(example, scene, random)

    def _as_seen(self, example: Example, scene: str, random: np.random.Generator) -> Example:
        true, answers, observation = example.layout, example.answers, None
        if not (example.absent or example.viewpoint) and random.random() < _PERCEIVED_SHARE:
            observation = self._observations.perceived(scene, true, answers)
        if observation is None:
            needed, gone = (answers[:0], answers) if example.absent else (answers, answers[:0])
            observation = self._observations.listed(scene, true, needed, gone, random)
        else:
            example = replace(example, view=None, is_given=False)
        shown = np.flatnonzero(np.isin(observation.shows, answers))
        return replace(example, layout=observation.layout, answers=shown)


def _evening_weights(sentences: list[Sentence]) -> list[float]:
    """Return running weights under which a rare source or relation is not drowned by the rest."""
    counts = Counter((s.dataset, s.relation) for s in sentences)
    return list(accumulate(counts[s.dataset, s.relation] ** -0.5 for s in sentences))
