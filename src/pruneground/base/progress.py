"""How long work reports on itself without knowing who is watching."""

from collections.abc import Callable

type Progress = Callable[[str, float], None]
"""Called with the step under way and the share of the whole job that is done, from 0 to 1."""


def silent(step: str, done: float) -> None:
    """Ignore progress."""
