"""Tell whether the files behind an answer have changed since, without reading them."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pruneground.app.batch.table import FILES, Row

_IMAGES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".tga")
# What a scan may refer to beside it. A folder of frames may have its camera one level up.
_COMPANIONS = {
    "": (".json", ".txt"),
    ".ply": _IMAGES,
    ".obj": (*_IMAGES, ".mtl"),
    **dict.fromkeys((".gltf", ".glb"), (*_IMAGES, ".bin")),
}


class Stamps:
    """Looks at each file and folder once."""

    def __init__(self, models: str | Path | None) -> None:
        self._of_path, self._beside = cache(self._path), cache(self._companions)
        of_models = self._of_path(str(models)) if models not in (None, "open") else models
        self._shared = [version("pruneground"), of_models]

    def of(self, row: Row) -> object:
        """Return JSON values that differ once one of a row's files does."""
        source = dict(row.source())
        keys = ("path", *FILES)
        return [self._shared, [self._of_path(source[key]) for key in keys if key in source]]

    def _path(self, name: str) -> object:
        path = Path(name)
        if path.is_dir():
            return _summed(path.rglob("*")), self._beside(path.parent, _COMPANIONS[""], False)
        suffixes = _COMPANIONS.get(path.suffix.lower())
        return _summed([path]), suffixes and self._beside(path.parent, suffixes, True)

    def _companions(self, folder: Path, suffixes: tuple[str, ...], is_deep: bool) -> object:
        paths = (*folder.glob("*"), *(folder.glob("*/*") if is_deep else ()))
        return _summed(path for path in paths if path.suffix.lower() in suffixes)


def _summed(paths: Iterable[Path]) -> int:
    """The time of the last change counts too, since a copy may keep a file's date."""
    total = 0
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            total += status.st_size + status.st_mtime_ns + status.st_ctime_ns
    return total
