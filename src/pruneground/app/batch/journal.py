"""A batch's output file, which is also the record that a rerun resumes from."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pruneground.app.batch.running import Answer, outcome
from pruneground.app.batch.stamps import Stamps
from pruneground.app.batch.table import Row
from pruneground.base.errors import InputError
from pruneground.base.output import replacing

_START = b'{"row": '


class Journal:
    """Holds at most one line for each row. Rows that failed, or whose files changed, are redone.

    Attributes:
        found: The `outcome` of each row that has a line.
    """

    def __init__(self, path: Path, rows: Sequence[Row], options: Mapping[str, Any]) -> None:
        self._path, self._lines, self.found = path, dict[int, bytes](), dict[int, bool | None]()
        settings = sorted((key, str(value)) for key, value in options.items())
        self._keys = {row.number: _digest([row.cells, settings]) for row in rows}
        stamps = Stamps(options.get("models"))
        self._stamps = {row.number: _digest(stamps.of(row)) for row in rows}
        *lines, unfinished = (path.read_bytes() if path.exists() else b"").split(b"\n")
        if unfinished[: len(_START)] != _START[: len(unfinished)]:
            raise self._foreign()
        for line in lines:
            self._resume(line)
        self.save()

    def add(self, answers: Iterable[Answer]) -> None:
        """Append answers, so that they outlast a crash."""
        lines = [
            self._take(own | {"key": self._keys[own["row"]], "stamp": self._stamps[own["row"]]})
            for own in answers
        ]
        with self._path.open("ab") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())

    def save(self) -> None:
        """Write the file anew, in the table's order."""
        with replacing(self._path) as file:
            file.writelines(self._lines[number] for number in sorted(self._lines))

    def _resume(self, line: bytes) -> None:
        try:
            answer = json.loads(line)
            if "error" in answer and "key" in answer:
                return
            is_own = self._keys[answer["row"]] == answer["key"]
        except (ValueError, KeyError, TypeError) as error:
            raise self._foreign() from error
        if not is_own:
            raise self._foreign()
        if answer.get("stamp") == self._stamps[answer["row"]]:
            self._take(answer)

    def _take(self, answer: Answer) -> bytes:
        self.found[answer["row"]] = outcome(answer)
        self._lines[answer["row"]] = json.dumps(answer).encode() + b"\n"
        return self._lines[answer["row"]]

    def _foreign(self) -> InputError:
        return InputError(f"{self._path} holds other rows, or other options; name a new file")


@contextmanager
def journal(path: Path, rows: Sequence[Row], options: Mapping[str, Any]) -> Iterator[Journal]:
    """Open the output, unless another run is writing to it."""
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=0):
            yield (record := Journal(path, rows, options))
            record.save()
    except Timeout as error:
        raise InputError(f"another run is writing to {path}") from error


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
