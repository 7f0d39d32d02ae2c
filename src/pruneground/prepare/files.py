"""Prepare what a path holds, through the cache."""

from pathlib import Path

from pruneground.errors import InputError
from pruneground.formats import (
    is_object_list,
    naming,
    parse_scan,
    read_bytes,
    read_objects,
    read_scan,
)
from pruneground.models import Models
from pruneground.perception.detector import Detector
from pruneground.prepare import cache
from pruneground.prepare.building import prepare_objects, prepare_scan, usable_points
from pruneground.prepare.prepared import PreparedScan
from pruneground.progress import Progress


def prepare_file(
    path: Path,
    *,
    objects_path: Path | None,
    detector: Detector | None,
    models: Models,
    use_cache: bool,
    progress: Progress,
) -> PreparedScan:
    """Prepare a scan, a list of boxes, or a scan with its list of boxes."""
    if is_object_list(path) and objects_path is not None:
        raise InputError(f"{path} is a list of objects already; further objects go with a scan")
    if is_object_list(path) or objects_path is not None:
        objects = read_objects(objects_path or path)
        given = None if objects_path is None else read_scan(path)
        with naming(path):
            return prepare_objects(objects, models, given)

    content = read_bytes(path)
    entry = cache.cache_path(content, models) if use_cache and detector is None else None
    if entry and (found := cache.fetch(entry, lambda: usable_points(parse_scan(content, path))[0])):
        return found
    progress("Reading the scan", 0.0)
    scan = parse_scan(content, path)
    with naming(path):
        prepared = prepare_scan(scan, detector, models, progress)
    if entry:
        cache.store(entry, prepared)
    return prepared
