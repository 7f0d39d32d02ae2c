"""The folder where work is kept for next time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from pruneground.errors import InputError
from pruneground.output import replacing


def cache_folder() -> Path:
    return Path(os.environ.get("PRUNEGROUND_CACHE") or user_cache_path("pruneground")).expanduser()


@contextmanager
def caching(path: Path) -> Iterator[BinaryIO]:
    """Collect an entry, and save it if the cache can be written; answers do not depend on it."""
    yield (entry := BytesIO())
    with suppress(OSError, InputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(entry.getbuffer())
