"""Tell which answer "the other one" follows, when every pause in typing is answered."""

from collections.abc import Sequence
from dataclasses import replace

from pruneground.answers.result import Match, Result


class Conversation:
    """A sentence is still the same one while its end is typed or deleted."""

    def __init__(self) -> None:
        self._earlier: Result | None = None
        self._latest: Result | None = None

    def before(self, sentence: str) -> Result | None:
        """Return the answer that a sentence follows."""
        if self._latest and not _overlap(sentence, self._latest.query):
            self._earlier, self._latest = self._latest, None
        return self._earlier

    def note(self, result: Result, chosen: Sequence[Match]) -> None:
        """Keep what the page shows, unless it is for the stump of a sentence being deleted."""
        is_stump = self._latest and self._latest.query[:-1].startswith(result.query)
        if result.found and not is_stump:
            self._latest = replace(result, matches=tuple(chosen))


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
