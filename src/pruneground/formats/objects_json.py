"""`objects.json`: a list of boxes from the user's own detector."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from pruneground.errors import InputError
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import encoding_of
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject

MAX_OBJECTS, _MAX_LABELS = 10_000, 1000
_OTHER_NAMES = {
    "label": ("class_name", "category", "class", "name"),
    "center": ("centre", "position"),
    "size": ("dimensions",),
    "rgb": ("color", "colour"),
    "score": ("confidence",),
}


class ObjectList(NamedTuple):
    """Boxes, with the up direction and unit if the file states them."""

    objects: list[SceneObject]
    up: Floats | None = None
    metres_per_unit: float | None = None


def parse_objects(content: bytes) -> ObjectList:
    """Read the objects in a file's bytes."""
    entries = parse_json(content.decode(encoding_of(content)))
    whole = _plain_keys(entries) if isinstance(entries, dict) else {}
    if whole:
        entries = whole.get("objects", [entries] if "size" in whole else None)
    if not isinstance(entries, list):
        raise InputError('expected a list of {"id", "label", "center", "size"} objects')
    frame = whole["frame"] if isinstance(whole.get("frame"), dict) else {}
    return ObjectList(
        objects_from(entries),
        _numbers(frame, "up", (3,)) if "up" in frame else None,
        float(_numbers(frame, "metres_per_unit", ())) if "metres_per_unit" in frame else None,
    )


def _plain_keys(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be in any case, and a null or empty text counts as missing."""
    given = (
        (k, v) for k, v in entry.items() if v is not None and not (isinstance(v, str) and not v)
    )
    return {str(key).strip().lower(): value for key, value in given}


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
    if len({item.label for item in objects.values()}) > _MAX_LABELS:
        raise InputError(f"there are more than {_MAX_LABELS:,} different labels")
    return list(objects.values())


def object_from_fields(entry: Mapping[str, Any], default_id: int = 0) -> SceneObject:
    """Build one object."""
    if not isinstance(entry, Mapping):
        raise InputError('expected {"id", "label", "center", "size"}')
    fields = _plain_keys(entry)
    for name, others in _OTHER_NAMES.items():
        for other in others:
            if name not in fields and _may_stand_for(name, fields.get(other)):
                fields[name] = fields[other]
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


def _may_stand_for(name: str, value: object) -> bool:
    """Whether the value under another name is of the right type; a "class" may be a number."""
    if name == "score":
        return isinstance(value, int | float) and 0 <= value <= 1
    return isinstance(value, str if name == "label" else list | dict)


def fields_of(
    identifier: int | str, label: str, box: Box, score: float, rgb: Floats | None
) -> dict[str, Any]:
    """Return one entry of the list, as JSON values."""
    fields = {
        "id": identifier,
        "label": label,
        **box.to_dict(rotation=not np.array_equal(box.rotation, np.eye(3))),
        "score": round(score, 4),
    }
    return fields if rgb is None else fields | {"rgb": np.rint(rgb).astype(int).tolist()}


def _numbers(fields: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    if key not in fields:
        raise InputError(f'"{key}" is missing')
    problem = f'"{key}" must be {" x ".join(map(str, shape)) + " numbers" if shape else "a number"}'
    try:
        values = np.array(_listed(fields[key]) if shape == (3,) else fields[key], np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(problem) from error
    if values.shape != shape or not (np.abs(values) < 1e15).all():
        raise InputError(problem)
    return values


def _listed(value: Any) -> Any:
    """Return three numbers that were saved as {"x", "y", "z"}, or typed as one text."""
    if isinstance(value, Mapping):
        parts = _plain_keys(value)
        return [parts.get(key) for key in ("xyz" if "x" in parts else "rgb")]
    return re.split(r"[\s,;]+", value.strip(" []()")) if isinstance(value, str) else value
