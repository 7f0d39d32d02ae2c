"""Draw sentences to train on, real and generated, with rooms as a detector might give them."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from pruneground.evaluation.dataset import Dataset, Sentence
from pruneground.geometry.arrays import Floats, Ints, Mask, softmax
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.lexicon import Lexicon
from pruneground.language.parser import Role
from pruneground.language.words import tokenize
from pruneground.models import Network
from pruneground.perception.naming import namer_inputs
from pruneground.training import layouts
from pruneground.training.rooms import label_numbers
from pruneground.training.sentences.generator import generate
from pruneground.training.sentences.text import Text, Word

_SHARES = {"generated": 0.55, "free": 0.3, "templated": 0.1, "phrase": 0.05}
_DETECTED_SHARE = 0.25
_ABSENT_SHARE = 0.2  # of the sentences that can be made false by taking their target away
_MIRRORED = {"left": "right", "leftmost": "rightmost", "east": "west", "lefthand": "righthand"}
_MIRRORED |= {right: left for left, right in _MIRRORED.items()}


@dataclass(frozen=True)
class Example:
    """A sentence and its answers. Only generated sentences have true tags on their words."""

    words: Text
    layout: Layout
    answers: Ints
    label: str
    tagged: bool = False
    viewpoint: Viewpoint | None = None
    wants_all: bool = False
    absent: bool = False  # whether its answers are to be taken out of the room


class Examples:
    """An endless source of examples from the train split."""

    def __init__(self, data: Dataset, lexicon: Lexicon, namer: Network) -> None:
        self._scenes = data.scenes("train")
        self._layouts = {scene: Layout.of(data.objects[scene]) for scene in self._scenes}
        self._rows = {(s, o.id): row for s in self._scenes for row, o in enumerate(data.objects[s])}
        self._labels = tuple(namer.metadata["labels"])
        self._numbers = {
            s: label_numbers(data.objects[s], list(self._labels)) for s in self._scenes
        }
        self._guesses: dict[str, Floats] = {
            scene: namer(namer_inputs(layouts.jitter(layout, np.random.default_rng(0), 0.08)))[0]
            for scene, layout in self._layouts.items()
        }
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

    def draw(self, random: np.random.Generator) -> Example:
        """Return one example."""
        chooser = Random(int(random.integers(2**62)))
        (source,) = chooser.choices(list(_SHARES), list(_SHARES.values()))
        scene, example = (
            self._real_one(source, chooser)
            if self._real.get(source)
            else self._generated_one(chooser)
        )
        layout = example.layout
        if chooser.random() < 0.3:
            unknown = np.isnan(layout.squareness)
            layout = replace(
                layout,
                squareness=np.where(unknown, random.beta(2, 1.2, len(layout)), layout.squareness),
            )
        if chooser.random() < 0.06 and not example.absent:
            layout = layouts.without_colour(layout)
        example = replace(example, layout=layout)
        if chooser.random() < _DETECTED_SHARE:
            return self._as_detected(example, scene, random)
        kept = np.ones(len(layout), bool)
        if chooser.random() < 0.15:
            kept = ~layouts.is_structure(layout)
        rows, answers = _rows_kept(example, kept)
        layout = layouts.jitter(layouts.select(layout, rows), random, 0.01)
        return replace(example, layout=layout, answers=answers)

    def _real_one(self, source: str, chooser: Random) -> tuple[str, Example]:
        sentence = chooser.choice(self._real[source])
        layout, words = self._layouts[sentence.scene], tokenize(sentence.text)
        if chooser.random() < 0.5:
            layout, words = layouts.mirror(layout), [_MIRRORED.get(word, word) for word in words]
        row = self._rows[sentence.scene, sentence.target]
        return sentence.scene, Example(
            [*map(Word, words)], layout, np.array([row]), _label(layout, row)
        )

    def _generated_one(self, chooser: Random) -> tuple[str, Example]:
        while True:
            scene = chooser.choice(self._scenes)
            layout = self._layouts[scene]
            made = generate(
                layouts.mirror(layout) if chooser.random() < 0.5 else layout,
                self._adjectives[scene],
                chooser,
            )
            if made is not None:
                label = _label(layout, made.answers[0])
                return scene, Example(
                    made.words,
                    made.layout,
                    made.answers,
                    label,
                    True,
                    made.viewpoint,
                    made.wants_all,
                    made.absolute
                    and len(made.answers) < len(layout)
                    and chooser.random() < _ABSENT_SHARE,
                )

    def _as_detected(self, example: Example, scene: str, random: np.random.Generator) -> Example:
        """Blur the labels and boxes, lose some objects, and add fragments of others."""
        whole, answers = _rows_kept(example, random.random(len(example.layout)) < 0.9)
        rows = np.r_[whole, random.choice(whole, len(whole))]
        fragment = np.arange(len(rows)) >= len(whole)
        scores = np.where(
            fragment, 0.06 + random.beta(1, 6, len(rows)), random.beta(3.5, 1.8, len(rows))
        )
        layout = layouts.jitter(
            layouts.select(example.layout, rows), random, 0.01 + 0.2 * (1 - scores[:, None]) ** 3
        )
        shift = random.normal(0, 0.4, layout.low.shape) * fragment[:, None] * [1, 1, 0.2]
        layout = layouts.with_corners(layout, layout.low + shift, layout.high + shift)
        logits = self._guesses[scene][rows] + random.normal(0, 1, (len(rows), len(self._labels)))
        logits[np.arange(len(rows)), self._numbers[scene][rows]] += random.uniform(0, 2) * ~fragment
        chances = softmax(logits * np.where(fragment, 0.6, 0.9)[:, None])
        layout = replace(layout, names=self._labels, label_probabilities=chances, scores=scores)
        return replace(example, layout=layout, answers=answers)


def _rows_kept(example: Example, kept: Mask) -> tuple[Ints, Ints]:
    """Return the rows that stay in the room, and the answers' places among them."""
    answering = np.isin(np.arange(len(kept)), example.answers)
    kept[answering] = not example.absent
    rows = np.flatnonzero(kept if kept.any() else ~answering)
    return rows, np.flatnonzero(answering[rows])


def _label(layout: Layout, row: int) -> str:
    return layout.names[layout.label_probabilities[row].argmax()]
