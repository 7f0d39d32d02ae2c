"""Turn two constructions that the training sentences lack into ones that they have."""

from collections.abc import Sequence

_ARTICLES = ("the", "a", "an", "my")


def reworded(words: list[str], names: Sequence[range]) -> list[str]:
    """Return the words with the target named first. `names` are the spans of the nouns."""
    if len(names) > 1 and words[names[0].stop : names[1].start] == ["'s"]:
        # "The desk's chair" is "the chair by the desk".
        owner, owned = names[:2]
        thing, anchor = words[owned.start : owned.stop], words[owner.start : owner.stop]
        return [*words[: owner.start], *thing, "by", "the", *anchor, *words[owned.stop :]]
    if len(names) == 1 and "one" in (before := words[: names[0].start]):
        # "The one on the table" is "the thing on the table".
        place = before.index("one")
        linking = before[place + 1 :]
        names_it = not linking or linking[0] in ("of", "is", ",", ".") or "is" in linking[-2:]
        if not names_it and linking[-1] in _ARTICLES:
            return [*words[:place], "thing", *words[place + 1 :]]
    return words
