"""The exceptions that callers are expected to handle."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, sentence or option cannot be used. The message is one line that names the cause."""


class VlmError(InputError):
    """The VLM cannot be asked at all, so every further sentence would fail as well."""


class MissingExtraError(InputError):
    """A package that an extra brings is not installed."""


def one_line(error: Exception) -> str:
    """Return what a user should be told about an exception."""
    if isinstance(error, InputError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (set PRUNEGROUND_DEBUG=1 for a traceback)"


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Turn a missing package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{purpose} needs {error.name}; in a clone, run: pip install ".[{extra}]"'
        ) from error
