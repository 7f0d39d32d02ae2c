"""Prepare what a path holds, through the cache."""

from pathlib import Path

from pruneground.base.caching import Cache
from pruneground.base.errors import InputError
from pruneground.base.models import OF_PERCEPTION, Models
from pruneground.base.options import CameraOptions, FrameOptions, SourceOptions, only
from pruneground.base.progress import Progress
from pruneground.formats import is_object_list, open_scan, read_objects
from pruneground.formats.objects_json import parse_objects
from pruneground.formats.reading import naming, read_bytes
from pruneground.geometry.box import Box
from pruneground.geometry.scan import Scan
from pruneground.perception import cache
from pruneground.perception.alignment.overrides import unit_from, up_from
from pruneground.perception.boxes import prepare_objects
from pruneground.perception.cleaning import cleaned, filled
from pruneground.perception.detection.detector import Detector
from pruneground.perception.prepared import Building


def prepare_file(
    path: Path,
    *,
    detector: Detector | None,
    models: Models,
    options: SourceOptions,
    store: Cache | None,
    progress: Progress,
) -> Building:
    """Prepare a scan, a list of boxes, or a scan with its list of boxes."""
    frame, camera = only(FrameOptions, options), only(CameraOptions, options)
    objects_path = None if (objects := options.get("objects")) is None else Path(objects)
    up, unit = frame.get("up"), frame.get("unit")
    settings = (
        None if up is None else up_from(up).tolist(),
        None if unit is None else unit_from(unit),
        bool(frame.get("one_room")),
    )
    if is_object_list(path):
        if objects_path is not None:
            raise InputError(f"{path} is a list of objects already; further objects go with a scan")
        listed = read_objects(path)
        with naming(path):
            return prepare_objects(listed, models, **frame)

    boxes = b"" if objects_path is None else read_bytes(objects_path)
    file, store = open_scan(path, **camera), None if detector else store
    entry = (
        cache.entry_name([*file.contents, boxes, repr(settings).encode()], models) if store else ""
    )

    def points(metres_per_unit: float, within: Box | None) -> Scan:
        return filled(cleaned(file.parse(), within)[0], metres_per_unit)

    if store and (found := cache.unpacked(store.read(entry), points, file.references)):
        return found
    progress("Reading the scan", 0.0)
    models.preload(OF_PERCEPTION)
    # Its imports are slow, and a cached scene never needs them.
    from pruneground.perception.preparing import prepare_scan

    with naming(objects_path or path):
        given = parse_objects(boxes) if boxes else None
    scan = file.parse()
    with naming(path):
        building = prepare_scan(
            scan, models, detector=detector, listed=given, progress=progress, **frame
        )
    if store:
        store.write(entry, cache.packed(building, file.references))
    return building
