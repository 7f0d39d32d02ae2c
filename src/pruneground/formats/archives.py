"""Zipped exports, and tar files. An archive stays in memory, and nothing is unpacked to disk."""

import io
import posixpath
import tarfile
import zipfile
from pathlib import Path

from pruneground.base.errors import InputError
from pruneground.formats.reading import (
    GZIP,
    check_size,
    decoding,
    file_name,
    gunzipped,
    naming,
    read_bytes,
    suffix_of,
)

ARCHIVES = (".zip", ".tar", ".tgz")
_UTF8_NAME = 0x800


def open_archive(path: Path) -> zipfile.Path:
    """Return the innermost folder that holds all of an archive's files, but for clutter."""
    content = read_bytes(path)
    with naming(path), decoding("an archive"):
        archive = zipfile.ZipFile(
            io.BytesIO(content) if suffix_of(path) == ".zip" else _zipped(content)
        )
        check_size(sum(member.file_size for member in archive.filelist), "unpacked, the archive")
        for member in archive.filelist:
            member.filename = _plain_name(member)
        archive.filelist = [member for member in archive.filelist if _is_content(member.filename)]
        archive.NameToInfo = {member.filename: member for member in archive.filelist}
        if not archive.filelist:
            raise InputError("the archive holds no files")
    archive.filename = str(path)
    top = posixpath.commonpath([posixpath.dirname(name) for name in archive.NameToInfo])
    return zipfile.Path(archive, top and f"{top}/")


def _zipped(content: bytes) -> io.BytesIO:
    """Return a ZIP with the plain files of a tar, so that one kind of path serves both."""
    plain = io.BytesIO(gunzipped(content) if content.startswith(GZIP) else content)
    with (
        tarfile.open(fileobj=plain, mode="r:") as tar,
        zipfile.ZipFile(copy := io.BytesIO(), "w") as archive,
    ):
        check_size(sum(member.size for member in tar), "unpacked, the archive")
        for member in {member.name: member for member in tar}.values():  # the last of a name counts
            if member.isfile() and (file := tar.extractfile(member)):
                archive.writestr(member.name, file.read())
    return copy


def _plain_name(member: zipfile.ZipInfo) -> str:
    """macOS does not mark its names as UTF-8, and PowerShell has written backslashes."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        name = file_name(name.encode("cp437"), "cp437")
    name = name.replace("\\", "/")
    return "" if name.endswith("/") else posixpath.normpath(f"/{name}").lstrip("/")


def _is_content(name: str) -> bool:
    return all(part and part[0] != "." and part != "__MACOSX" for part in name.split("/"))
