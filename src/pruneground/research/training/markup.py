"""Read the marked-up sentences in `written/`, whose README explains the marks."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pruneground.language.relations import Relation
from pruneground.language.tags import Role, Segment, Word
from pruneground.language.words import noun_key, tokens

WRITTEN = Path(__file__).parent / "written"
_PART = re.compile(r"\[(\S+) ([^][]*)\]|\(\(|\)\)|[{}<>]|[^][{}<>()]+|[()]")
_SEGMENTS = {
    **{"{": Segment.THING, "<": Segment.DESTINATION, "((": Segment.SPEAKER},
    **dict.fromkeys(("}", ">", "))"), Segment.WRAPPING),
}
_ROLES = {role.name.lower(): role for role in Role} | {
    **{"a": Role.ADJECTIVE, "b": Role.ANCHOR_ADJECTIVE},
    **{"x": Role.UNCHECKABLE, "other": Role.ANOTHER},
}
_RELATIONS = {relation.name.lower().replace("_", ""): relation for relation in Relation} | {
    **{"in": Relation.INSIDE, "around": Relation.CONTAINING, "end": Relation.AT_END},
    **{"away": Relation.TURNED_FROM, "idle": Relation.NONE, "T": Relation.NONE},
    # The speaker stands so to a thing:
    **{"at": Relation.NEAR, "ahead": Relation.FACING, "myback": Relation.TURNED_FROM},
    **{"myleft": Relation.RIGHT, "myright": Relation.LEFT, "from": Relation.SEEN_FROM},
}


class Tagged(NamedTuple):
    """A sentence with true tags. `asking` is one of `ASKINGS`, and `kinds` serve its need."""

    words: list[Word]
    asking: str | None = "find"
    kinds: tuple[str, ...] = ()


def written() -> list[Tagged]:
    """Return the sentences that were written for training."""
    paths = sorted(WRITTEN.glob("*.txt"))
    return [tagged(line) for path in paths for line in path.read_text("utf-8").splitlines()]


def labelled(texts: Iterable[str]) -> Iterator[Tagged]:
    """Yield those of a data set's sentences that have marks.

    The marks are kept without the words, which are not ours: each run of them is its length.
    """
    marks = dict(line.split("\t") for line in (WRITTEN / "marks.tsv").read_text().splitlines())
    for text in (" ".join(text.split()) for text in texts):
        if line := marks.pop(hashlib.sha256(text.encode()).hexdigest()[:12], None):
            yield tagged(_with_words(line, iter(text)))


def _with_words(line: str, letters: Iterator[str]) -> str:
    return re.sub(r"\d+", lambda run: "".join(next(letters) for _ in range(int(run[0]))), line)


def tagged(line: str) -> Tagged:
    """Read one line."""
    asking, sentence, kinds = (part.strip() for part in f"{line}|".split("|")[:3])
    text, segment = "", Segment.WRAPPING
    owners: list[tuple[int, str, Segment]] = []  # of each character
    for number, part in enumerate(_PART.finditer(sentence)):
        if part[0] in _SEGMENTS:
            segment = _SEGMENTS[part[0]]
        else:
            text += part[2] or part[0]
            owners += [(number, part[1] or "", segment)] * (len(text) - len(owners))
    found = tokens(text)
    marks = [owners[token.end - 1] for token in found]
    words = []
    for place, (token, mark) in enumerate(zip(found, marks, strict=True)):
        _, tag, segment = mark
        name = tag.strip("^!'")
        is_last = marks[place + 1 : place + 2] != [mark]
        words.append(
            Word(
                token.word,
                Role.NOUN if name in _RELATIONS else _ROLES[name] if name else Role.OTHER,
                _RELATIONS.get(name, Relation.NONE),
                nested="^" in tag or "'" in tag,
                negated="!" in tag,
                is_target=name == "T" and is_last,
                segment=segment,
                continues=bool(tag) and place > 0 and marks[place - 1] == mark,
            )
        )
    return Tagged(words, asking, tuple(noun_key(kind) for kind in kinds.split(",") if kind.strip()))
