"""A text file with one sentence on each line."""

from pathlib import Path

from pruneground.errors import InputError
from pruneground.formats import naming, read_bytes


def read_sentences(path: Path) -> list[str]:
    """Return the lines that hold any words."""
    content = read_bytes(path)
    with naming(path):
        try:
            lines = content.decode("utf-8-sig").splitlines()
        except UnicodeDecodeError as error:
            raise InputError("not UTF-8 text; save it as UTF-8") from error
        if b"\0" in content:
            raise InputError("not UTF-8 text; save it as UTF-8")
        sentences = [line.strip() for line in lines if any(c.isalpha() for c in line)]
        if not sentences:
            raise InputError("the file holds no sentences")
        return sentences
