"""Draw tagged sentences for the parser: written, labelled, generated, and real ones with a noun."""

from collections.abc import Sequence
from random import Random

from pruneground.geometry.layout import Layout
from pruneground.language.lexicon import Lexicon
from pruneground.language.synonyms import ANYTHING, PRONOUNS, ROOMS, SPEAKER
from pruneground.language.tags import MEASURES, Role, Segment, Word
from pruneground.language.words import ORDINALS, is_plural, noun_key, singular, tokenize
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.markup import Tagged, labelled, written
from pruneground.research.training.sentences.clauses import Setting
from pruneground.research.training.sentences.generator import generate
from pruneground.research.training.sentences.remarks import describe
from pruneground.research.training.sentences.text import noun

SHARES = {"written": 0.45, "labelled": 0.2, "generated": 0.13, "described": 0.12, "commanded": 0.1}
_HESITATIONS = "uh um er erm hmm".split()
_KEPT_NOUNS = {*ANYTHING, *PRONOUNS, *SPEAKER, "wall", "floor", "ceiling", "ground", "room"}
_KEPT_NOUNS |= {*ROOMS, *(name for others, *_ in ROOMS.values() for name in others)}


class TaggedSentences:
    """An endless source. Of a "described" or "commanded" sentence, only the target is known."""

    def __init__(self, data: Dataset, lexicon: Lexicon, rare_words: Sequence[str]) -> None:
        self._lexicon, self._rare = lexicon, rare_words
        self._layouts = [Layout.of(data.objects[scene]) for scene in data.scenes("train")]
        commands, situations = (data.outside(n, "train") for n in ("reverie", "sqa3d_situations"))
        self._named = {
            "described": [(s.text, data.target(s).label or "") for s in data.sentences("train")],
            "commanded": [(row["text"], row["label"]) for row in commands],
        }
        texts = [text for own in self._named.values() for text, _ in own]
        marked = list(labelled([*texts, *(row["text"] for row in situations)]))
        self.written = written()
        self._labelled = [
            own for own in marked if any(w.segment == Segment.THING for w in own.words)
        ]
        everything = [*self.written, *marked]
        stances = ([w for w in own.words if w.segment == Segment.SPEAKER] for own in everything)
        self._stances = [words for words in stances if words]
        openings = (_opening(own.words) for own in self.written if own.asking == "find")
        self._openings = [words for words in openings if 0 < len(words) < 9]
        nouns = {" ".join(_texts(run)) for own in self.written for run in _nouns(own.words)}
        self._nouns = sorted({*lexicon.names, *map(noun_key, nouns)} - _KEPT_NOUNS - {""})

    def draw(self, random: Random) -> tuple[str, Tagged]:
        """Return a sentence and its source."""
        while True:
            (source,) = random.choices([*SHARES], [*SHARES.values()])
            if source in self._named:
                drawn = self._named[source] and self._with_target(source, random)
            elif source == "generated":
                drawn = self._generated(random)
            elif own := self.written if source == "written" else self._labelled:
                drawn = self._varied(random.choice(own), random)
            else:
                continue
            if drawn:
                return source, drawn._replace(words=_spoken(drawn.words, random))

    def _with_target(self, source: str, random: Random) -> Tagged | None:
        """Mark each noun that may be the target's."""
        text, label = random.choice(self._named[source])
        words, key = tokenize(text), noun_key(label)
        found = [*self._lexicon.find(words, (label,))]
        fits = [0 if name in ANYTHING else self._lexicon.fit(name, key) for _, name in found]
        heads = [
            s[-1] for (s, _), fit in zip(found, fits, strict=True) if fit >= max(*fits, 0.2) / 2
        ]
        marked = [Word(word, is_target=place in heads) for place, word in enumerate(words)]
        return Tagged(marked, "find" if source == "described" else None) if heads else None

    def _generated(self, random: Random) -> Tagged | None:
        layout = random.choice(self._layouts)
        made = (
            generate(layout, {}, random)
            if random.random() < 0.8
            else describe(Setting(layout, random), {})
        )
        if made is None:
            return None
        words = [w._replace(role=Role.RANK) if w.text in ORDINALS else w for w in made.words]
        for span, _ in self._lexicon.find(_texts(words)):
            for place in span if words[span[-1]].role == Role.NOUN else ():
                words[place] = words[place]._replace(role=Role.NOUN, continues=place > span.start)
        return Tagged(words, "all" if made.wants_all else "find")

    def _varied(self, sentence: Tagged, random: Random) -> Tagged:
        """Swap nouns and numbers, and borrow another sentence's opening or its speaker's place."""
        words = list(sentence.words)
        for run in reversed(_nouns(words)):
            last = words[run[-1][0]]
            is_kept = noun_key(" ".join(_texts(run))) in _KEPT_NOUNS or last.text in _KEPT_NOUNS
            if not (is_kept or (sentence.kinds and last.is_target)) and random.random() < 0.3:
                name = random.choice(
                    self._rare if self._rare and random.random() < 0.15 else self._nouns
                )
                new = noun(singular(name), plural=is_plural(last.text))
                words[run[0][0] : run[-1][0] + 1] = [
                    last._replace(
                        text=w.text, continues=n > 0, is_target=last.is_target and w is new[-1]
                    )
                    for n, w in enumerate(new)
                ]
        for place, word in enumerate(words):
            if word.role in MEASURES and word.text[0].isdigit() and random.random() < 0.5:
                number = random.choice(
                    [f"{random.uniform(0, 6):.1f}", str(random.randint(11, 200))]
                )
                words[place] = word._replace(text=number)
        if sentence.asking == "find" and not sentence.kinds and words[0].text in ("the", "a", "my"):
            is_one_phrase = all(word.text not in (".", "is") for word in words[:-1])
            if words[0].segment == Segment.THING and is_one_phrase and random.random() < 0.3:
                words = random.choice(self._openings) + words
        is_placed = any(word.segment == Segment.SPEAKER for word in words)
        if sentence.asking in ("find", "all") and not is_placed and random.random() < 0.05:
            words = [*random.choice(self._stances), Word(",", segment=Segment.WRAPPING), *words]
        return sentence._replace(words=words)


def _spoken(words: list[Word], random: Random) -> list[Word]:
    """Sometimes leave out the punctuation, or hesitate, as a transcript does."""
    if random.random() < 0.2:
        words = [word for word in words if word.text not in ".,"] or words
    elif words[-1].text == "." and random.random() < 0.4:
        words = words[:-1] or words
    if random.random() < 0.04 and not words[place := random.randrange(len(words))].continues:
        pause = Word(random.choice(_HESITATIONS), segment=Segment.WRAPPING)
        words = [*words[:place], pause, *words[place:]]
    return words


def _opening(words: list[Word]) -> list[Word]:
    """Return the words before the thing, if nothing else follows it and it starts with "the"."""
    start = next((n for n, word in enumerate(words) if word.segment), 0)
    is_plain = all(word.segment == Segment.THING or word.text == "." for word in words[start:])
    return words[:start] if is_plain and words[start].text == "the" else []


def _nouns(words: list[Word]) -> list[list[tuple[int, Word]]]:
    runs: list[list[tuple[int, Word]]] = []
    for place, word in enumerate(words):
        if word.role == Role.NOUN:
            runs += [] if word.continues and runs else [[]]
            runs[-1].append((place, word))
    return runs


def _texts(words: Sequence[Word] | Sequence[tuple[int, Word]]) -> list[str]:
    return [own.text if isinstance(own, Word) else own[1].text for own in words]
