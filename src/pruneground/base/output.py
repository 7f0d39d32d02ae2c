"""Write files whole or not at all."""

import os
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from pruneground.base.errors import InputError


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is complete, or also on the disk."""
    destination = Path(os.path.realpath(path))
    draft = destination.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if destination.exists() and not destination.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if destination.exists() and not os.access(destination, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        file = draft.open("xb")
        try:
            with file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def safe_name(name: str) -> str:
    """Return a stranger's text as a file name: no folders, and nothing that a disk refuses."""
    short = PureWindowsPath(name).name.encode(errors="replace")[-200:].decode(errors="ignore")
    return re.sub(r'[\x00-\x1f<>:"|?*]', "_", short).strip(" .") or "scan"


def printable(text: str) -> str:
    """Keep users' text on one line, and from steering the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def inert(cell: str) -> str:
    """Return text that a spreadsheet will not run as a formula."""
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + cell


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error


def check_output(path: Path, suffixes: Collection[str], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a path that has the wrong ending, has no folder, or is one of the inputs."""
    if any(p is not None and p.exists() and path.exists() and path.samefile(p) for p in inputs):
        raise InputError(f"cannot write {path}: it is an input")
    if path.exists() and any(p and p.resolve() in path.resolve().parents for p in inputs):
        raise InputError(f"cannot write {path}: it is in the input folder")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
