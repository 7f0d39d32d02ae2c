"""Get at a file's bytes and text, and at the files that it refers to."""

import gzip
import hashlib
import io
import os
import posixpath
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath, PureWindowsPath

from pruneground.base.errors import InputError

type AnyPath = Path | zipfile.Path

MAX_FILE_BYTES = 8 * 1024**3
GZIP = b"\x1f\x8b"
_HELD_UNMEASURED = 1024**3  # bytes
_CODECS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "utf_32": "utf_32", "cp1252": "cp1252"}


@contextmanager
def naming(path: AnyPath) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error


@contextmanager
def without_folder(folder: Path) -> Iterator[None]:
    """Leave a folder that means nothing to the user out of messages."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from error


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Turn whatever a format's library raises into one line."""
    try:
        yield
    except (InputError, ModuleNotFoundError):
        raise
    except Exception as error:  # they have no narrower common base
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise InputError(f"the file is damaged, cut off or not {kind} ({cause})") from error


def check_size(size: int, thing: str = "the file") -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{thing} is larger than {MAX_FILE_BYTES >> 30} GiB")


def check_promise(promised: int, held: int, things: str = "points") -> None:
    """Refuse a file whose header promises more than there is room for."""
    if promised > held:
        raise InputError(
            f"the file is cut off or damaged: its header promises {promised:,} {things}"
        )


def suffix_of(path: PurePath | zipfile.Path) -> str:
    """Return the suffix that names a file's format: ".ply" for room.PLY.gz."""
    return PurePath(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: AnyPath) -> bytes:
    """Return a file's content, unless it is empty or past the limit."""
    with naming(path):
        if isinstance(path, Path):
            check_size(path.stat().st_size)
        if not (content := path.read_bytes() if isinstance(path, Path) else _member(path)):
            raise InputError("the file is empty")
        return content


def _member(path: zipfile.Path) -> bytes:
    if not path.is_file():
        raise InputError("the archive holds no such file")
    check_size(size := (member := path.root.getinfo(path.at)).file_size, "unpacked, the file")
    if member.flag_bits & 1:
        raise InputError("it needs a password; unpack the archive first")
    # zipfile cannot stop the other methods at the size that a member states.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("it is not compressed with plain Deflate; unpack the archive first")
    with decoding("a ZIP archive"), path.root.open(member) as file:
        return file.read(size)


def gunzipped(content: bytes) -> bytes:
    """Return what gzip holds. It does not say how much, so a lot is measured before it is held."""
    pieces, size = [], 0
    with decoding("a gzip file"), gzip.open(io.BytesIO(content)) as file:
        while piece := file.read(1 << 20):
            check_size(size := size + len(piece), "unpacked, the file")
            if size <= _HELD_UNMEASURED:
                pieces.append(piece)
    if not size:
        raise InputError("the file is empty")
    return b"".join(pieces) if size <= _HELD_UNMEASURED else gzip.decompress(content)


def read_text(path: AnyPath) -> str:
    """Return a file's text."""
    content = read_bytes(path)
    with naming(path):
        if "\0" in (text := content.decode(encoding_of(content))):
            raise InputError("not text; save it as UTF-8")
        return text


def encoding_of(content: bytes) -> str:
    """Return the encoding of text as Linux, macOS, Windows and spreadsheets save it."""
    from charset_normalizer import from_bytes

    # Its own favourite may be cp1252 for valid UTF-8, so the order here decides.
    fitting = [m.encoding for m in from_bytes(content, cp_isolation=[*_CODECS], threshold=1)]
    if not fitting:
        raise InputError("not text; save it as UTF-8")
    return next(codec for name, codec in _CODECS.items() if name in fitting)


def file_name(stored: bytes, otherwise: str = "latin-1") -> str:
    """Return a name whose encoding is not stated."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored.decode(otherwise)


class References:
    """The files that a model refers to. Each is read once, and none from outside its folder.

    For a model in an archive, the whole archive counts as its folder.
    """

    def __init__(self, folder: AnyPath) -> None:
        self._finder = _OnDisk(folder) if isinstance(folder, Path) else _InArchive(folder)
        self._contents: dict[str, bytes | None] = {}

    def find(self, name: str) -> AnyPath | None:
        """Return a file. Exporters write the paths of their own machine, in any letter case."""
        return self._finder.find(PureWindowsPath(name))

    def read(self, name: str) -> bytes | None:
        """Return a file's content, or None if the folder holds no such file."""
        if name not in self._contents:
            path = self.find(name)
            self._contents[name] = None if path is None else read_bytes(path)
        return self._contents[name]

    def digests(self, names: list[str] | None = None) -> dict[str, str]:
        """Return a digest of each of these files, or of each that was asked for so far."""
        names = list(self._contents) if names is None else names
        return {name: hashlib.sha256(self.read(name) or b"").hexdigest() for name in names}


class _InArchive:
    def __init__(self, folder: zipfile.Path) -> None:
        self._folder, self._members = folder, defaultdict(list)
        for member in folder.root.namelist():
            self._members[_folded(posixpath.basename(member))].append(member)

    def find(self, name: PureWindowsPath) -> zipfile.Path | None:
        """Return the member at that place, or else beside the model, or else alone of its name."""
        alike = self._members[_folded(name.name)] if name.name else []
        for relative in (name.as_posix(), name.name):
            place = _folded(posixpath.normpath(self._folder.at + relative))
            if there := [member for member in alike if _folded(member) == place]:
                return zipfile.Path(self._folder.root, there[0])
        return zipfile.Path(self._folder.root, alike[0]) if len(alike) == 1 else None


class _OnDisk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def find(self, name: PureWindowsPath) -> Path | None:
        relative = [] if name.anchor or ".." in name.parts else [name.as_posix()]
        for pattern in (*relative, name.name):
            with suppress(OSError, ValueError):
                for path in self._spelt_like(pattern.split("/")):
                    if path.resolve().is_relative_to(self._folder) and path.is_file():
                        return path
        return None

    def _spelt_like(self, parts: list[str]) -> Iterator[Path]:
        yield self._folder.joinpath(*parts)
        paths = [self._folder]
        for part in parts:
            paths = [
                p for parent in paths for p in parent.iterdir() if _folded(p.name) == _folded(part)
            ]
        yield from paths


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).lower()
