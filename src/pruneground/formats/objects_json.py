"""`objects.json`: a list of boxes from the user's own detector."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from pruneground.errors import InputError
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject

MAX_OBJECTS = 1000


def parse_objects(content: bytes) -> list[SceneObject]:
    """Read the objects in a file's bytes."""
    try:
        entries = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON ({error})") from error
    if isinstance(entries, dict):
        entries = entries.get("objects")
    if not isinstance(entries, list):
        raise InputError('expected a list of {"id", "label", "center", "size"} objects')
    return objects_from(entries)


def objects_from(entries: Iterable[Mapping[str, Any] | SceneObject]) -> list[SceneObject]:
    """Check a caller's objects. One without an id gets its place in the list."""
    objects: dict[int | str, SceneObject] = {}
    for place, entry in enumerate(entries):
        if place >= MAX_OBJECTS:
            raise InputError(f"there are more than {MAX_OBJECTS:,} objects")
        try:
            item = entry if isinstance(entry, SceneObject) else object_from_fields(entry, place)
        except InputError as error:
            raise InputError(f"object {place + 1}: {error}") from error
        if item.id in objects:
            raise InputError(f"two objects have the id {item.id!r}")
        objects[item.id] = item
    if not objects:
        raise InputError("the list of objects is empty")
    return list(objects.values())


def object_from_fields(entry: Mapping[str, Any], default_id: int = 0) -> SceneObject:
    """Build one object. Keys may be in any case, and a null counts as missing."""
    if not isinstance(entry, Mapping):
        raise InputError('expected {"id", "label", "center", "size"}')
    fields = {str(k).strip().lower(): v for k, v in entry.items() if v is not None}
    if "centre" in fields:
        fields.setdefault("center", fields["centre"])
    identifier, label = fields.get("id", default_id), fields.get("label", "")
    if isinstance(identifier, float) and identifier.is_integer():
        identifier = int(identifier)
    if not isinstance(identifier, int | str | np.integer):
        raise InputError('"id" must be a whole number or text')
    if not isinstance(label, str):
        raise InputError('"label" must be text, such as "chair"')
    box = Box(_numbers(fields, "center", (3,)), _numbers(fields, "size", (3,)))
    if box.size.min() < 0:
        raise InputError('"size" cannot be negative')
    if "rotation" in fields:
        box = Box(box.center, box.size, _numbers(fields, "rotation", (3, 3)))
        if not np.allclose(box.rotation.T @ box.rotation, np.eye(3), atol=0.02):
            raise InputError('"rotation" must be a rotation matrix')
    score = float(_numbers(fields, "score", ())) if "score" in fields else 1.0
    if not 0 <= score <= 1:
        raise InputError('"score" must be from 0 to 1')
    rgb = _numbers(fields, "rgb", (3,)) if "rgb" in fields else None
    if rgb is not None and rgb.max() <= 1 and (rgb % 1).any():
        rgb = rgb * 255
    if rgb is not None and not 0 <= rgb.min() <= rgb.max() <= 255:
        raise InputError('"rgb" must be from 0 to 255')
    identifier = identifier if isinstance(identifier, str) else int(identifier)
    return SceneObject(identifier, label.strip() or None, box, score, rgb)


def fields_of(
    identifier: int | str, label: str, aabb: Box, score: float, rgb: Floats | None
) -> dict[str, Any]:
    """Return one entry of the list, as JSON values."""
    fields = {
        "id": identifier,
        "label": label,
        **aabb.to_dict(rotation=False),
        "score": round(score, 4),
    }
    return fields if rgb is None else fields | {"rgb": np.rint(rgb).astype(int).tolist()}


def _numbers(fields: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    if key not in fields:
        raise InputError(f'"{key}" is missing')
    problem = f'"{key}" must be {" x ".join(map(str, shape)) + " numbers" if shape else "a number"}'
    try:
        values = np.array(fields[key], np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(problem) from error
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(problem)
    return values
