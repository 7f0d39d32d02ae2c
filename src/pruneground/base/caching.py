"""The folder where work is kept for next time."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from pruneground.base.errors import InputError
from pruneground.base.output import replacing

MOST_BYTES = 2_000_000_000
_LARGE = 100_000  # bytes
_ENTRY = re.compile(r"([a-z]+-)?[0-9a-f]{32}\.(msgpack|npz|npy|json)|\.[0-9a-f]{16}\.part")
_UNREADABLE = re.compile(r"[0-9a-f]{32}\.npz")  # scans as earlier releases kept them


@dataclass(frozen=True)
class Cache:
    """Entries by name. Answers never depend on it, so one that cannot be written is skipped."""

    folder: Path

    @classmethod
    def chosen(cls, option: bool | Path = True) -> Cache | None:
        """Return the usual cache, one in a folder, or none."""
        if not option:
            return None
        usual = os.environ.get("PRUNEGROUND_CACHE") or user_cache_path("pruneground")
        folder = Path(usual if option is True else option).expanduser()
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=option is True, exist_ok=True)
        return cls(folder)

    def read(self, name: str) -> bytes:
        """Return an entry, or nothing if there is none."""
        with suppress(OSError):
            os.utime(self.folder / name)
        with suppress(OSError):
            return (self.folder / name).read_bytes()
        return b""

    def write(self, name: str, content: bytes) -> None:
        with suppress(InputError), replacing(self.folder / name) as file:
            file.write(content)
        # Listing the folder for every small entry would be slow, so one in 256 does it.
        if len(content) > _LARGE or "00." in name:
            self.trim()

    def trim(self) -> None:
        """Remove what can no longer be read, and the entries used longest ago past the limit."""
        with suppress(OSError):
            entries = [e for e in os.scandir(self.folder) if _ENTRY.fullmatch(e.name)]
            total = 0
            for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime_ns):
                total += entry.stat().st_size
                if total > MOST_BYTES or _UNREADABLE.fullmatch(entry.name):
                    Path(entry).unlink()
