"""`objects.json`: a list of boxes from the user's own detector."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pruneground.base.errors import InputError
from pruneground.formats.json_values import parse_json
from pruneground.formats.reading import encoding_of
from pruneground.formats.turns import Turn, matrices
from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject

MAX_OBJECTS, _MAX_LABELS = 10_000, 1000
OWN_DETECTOR = {"detector": "pruneground"}  # marks an entry that `objects --json` wrote
_OTHER_NAMES = {
    "label": ("class_name", "category", "class", "name"),
    "center": ("centre", "position", "translation", "location"),
    "size": ("dimensions",),
    "rgb": ("color", "colour"),
    "score": ("confidence", "conf", "probability"),
}
_KEYS = {"id", *_OTHER_NAMES, *OWN_DETECTOR}
_TURN_KEY = re.compile(
    r"(yaw|heading|angle|theta|rot(ation)?|orientation|quat(ernion)?|q)(_?angle)?"
    r"(_?(?P<form>deg|rad|xyzw|wxyz)\w*)?"
)
_OTHER_TURN_KEY = re.compile(
    r"rot(ation)?_?[xyz]|r[xyz]|q[xyzw]|euler.*|rpy|roll|pitch|pose|transform"
)
_FORMS = {"deg": "degrees", "\N{DEGREE SIGN}": "degrees", "rad": "radians"}


@dataclass(frozen=True)
class ObjectList:
    """Checked entries, with the up direction and unit if the file states them.

    Attributes:
        unturned: The objects, without the `turns` that depend on which way is up.
        turns: Those, by id.
        notes: Which keys were not read.
        is_own: Whether the built-in detector found some of them.
    """

    unturned: list[SceneObject]
    turns: Mapping[int | str, Turn] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_own: bool = False
    up: Floats | None = None
    metres_per_unit: float | None = None

    def objects(self, up: Floats | None = None) -> list[SceneObject]:
        """Return the objects, given the file's up."""
        up = next(way for way in (up, self.up, np.eye(3)[2]) if way is not None)
        turned = dict(zip(self.turns, matrices([*self.turns.values()], up), strict=True))
        return [
            replace(o, box=replace(o.box, rotation=turned[o.id])) if o.id in turned else o
            for o in self.unturned
        ]


def parse_objects(content: bytes) -> ObjectList:
    """Read the objects in a file's bytes."""
    entries = parse_json(content.decode(encoding_of(content)))
    whole = _plain_keys(entries) if isinstance(entries, dict) else {}
    if whole:
        entries = whole.get("objects", [entries] if "size" in whole else None)
    if not isinstance(entries, list):
        raise InputError('expected a list of {"id", "label", "center", "size"} objects')
    frame = whole["frame"] if isinstance(whole.get("frame"), dict) else {}
    return replace(
        objects_from(entries),
        up=_numbers(frame, "up", (3,)) if "up" in frame else None,
        metres_per_unit=(
            float(_numbers(frame, "metres_per_unit", ())) if "metres_per_unit" in frame else None
        ),
    )


def _plain_keys(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Keys may be in any case, and a null or empty text counts as missing."""
    given = (
        (k, v) for k, v in entry.items() if v is not None and not (isinstance(v, str) and not v)
    )
    return {str(key).strip().lower(): value for key, value in given}


def objects_from(entries: Iterable[Mapping[str, Any] | SceneObject]) -> ObjectList:
    """Check a caller's objects. One without an id gets its place in the list."""
    objects, turns = dict[int | str, SceneObject](), dict[int | str, Turn]()
    unread, is_own = set[str](), False
    for place, entry in enumerate(entries):
        if place >= MAX_OBJECTS:
            raise InputError(f"there are more than {MAX_OBJECTS:,} objects")
        try:
            item = entry if isinstance(entry, SceneObject) else object_from_fields(entry, place)
            fields = {} if isinstance(entry, SceneObject) else _usual_keys(entry)
            if turn := _turn(fields):
                turns[item.id] = turn
        except InputError as error:
            raise InputError(f"object {place + 1}: {error}") from error
        if item.id in objects:
            raise InputError(f"two objects have the id {item.id!r}")
        objects[item.id] = item
        unread |= {key for key in fields.keys() - _KEYS if not _TURN_KEY.fullmatch(key)}
        is_own |= str(fields.get("detector")) == OWN_DETECTOR["detector"]
    if not objects:
        raise InputError("the list of objects is empty")
    if len({item.label for item in objects.values()}) > _MAX_LABELS:
        raise InputError(f"there are more than {_MAX_LABELS:,} different labels")
    listed = list(objects.values())
    if any(item.score > 1 for item in listed):
        # Entries without a score have 1, and so are sure in either scale.
        listed = [o if o.score == 1 else replace(o, score=o.score / 100) for o in listed]
    notes = [f"The objects' other keys were not read: {', '.join(sorted(unread))[:200]}."]
    return ObjectList(listed, turns, tuple(notes * bool(unread)), is_own)


def _usual_keys(entry: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise InputError('expected {"id", "label", "center", "size"}')
    fields = _plain_keys(entry)
    for name, others in _OTHER_NAMES.items():
        for other in others:
            # A "class" may be a number, which names nothing.
            is_usable = other in fields and (name != "label" or isinstance(fields[other], str))
            if name not in fields and is_usable:
                fields[name] = fields.pop(other)
    return fields


def object_from_fields(entry: Mapping[str, Any], default_id: int = 0) -> SceneObject:
    """Build one object. Its score may yet be in percent."""
    fields = _usual_keys(entry)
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
    if matrix := next(
        (k for k in fields if _TURN_KEY.fullmatch(k) and _is_matrix(fields[k])), None
    ):
        box = Box(box.center, box.size, _numbers(fields, matrix, (3, 3)))
        if not np.allclose(box.rotation.T @ box.rotation, np.eye(3), atol=0.02):
            raise InputError(f'"{matrix}" must be a rotation matrix')
    score = _score(fields, most=1 if "score" in _plain_keys(entry) else 100)
    identifier = identifier if isinstance(identifier, str) else int(identifier)
    return SceneObject(identifier, label.strip() or None, box, score, _colour(fields))


def _score(fields: dict[str, Any], most: float) -> float:
    given = fields.get("score", 1)
    is_percent = isinstance(given, str) and given.endswith("%")
    score = float(_numbers({"score": given[:-1] if is_percent else given}, "score", ()))
    if not 0 <= (score := score / 100 if is_percent else score) <= most:
        raise InputError('"score" must be from 0 to 1, or a "confidence" up to 100')
    return score


def _colour(fields: dict[str, Any]) -> Floats | None:
    if (given := fields.get("rgb")) is None:
        return None
    if isinstance(given, str) and re.search("[#a-z]", given, re.I):
        from PIL import ImageColor

        plain = re.sub(r"^(0x)?(?=[0-9a-f]{6}$)", "#", given.lower().replace(" ", ""))
        try:
            return np.array(ImageColor.getrgb(plain)[:3], float)
        except ValueError as error:
            raise InputError(
                f'"rgb" must be 3 numbers or like "#ff0000": {given[:30]!r}'
            ) from error
    rgb = _numbers(
        {"rgb": given[:3] if isinstance(given, list) and len(given) == 4 else given}, "rgb", (3,)
    )
    rgb = rgb * 255 if rgb.max() <= 1 and (rgb % 1).any() else rgb
    if not 0 <= rgb.min() <= rgb.max() <= 255:
        raise InputError('"rgb" must be from 0 to 255')
    return rgb


def _is_matrix(value: Any) -> bool:
    rows = value if isinstance(value, list | tuple | np.ndarray) else ()
    return any(isinstance(row, list | tuple | np.ndarray) for row in rows)


def _turn(fields: dict[str, Any]) -> Turn | None:
    """Return the angle or quaternion of an entry that has no matrix."""
    keys = [found for key in fields if (found := _TURN_KEY.fullmatch(key))]
    if any(_is_matrix(fields[found[0]]) for found in keys):
        return None
    for key in filter(_OTHER_TURN_KEY.fullmatch, fields):
        if not np.array_equiv(np.array(fields[key], object), 0):
            raise InputError(f'"{key}" cannot be read; give "rotation", "quaternion" or "yaw"')
    if not keys:
        return None
    key, form, value = keys[0][0], keys[0]["form"] or "", fields[keys[0][0]]
    if isinstance(value, Mapping):
        value, form = [_plain_keys(value).get(part) for part in "xyzw"], "xyzw"
    if isinstance(value, list | tuple | np.ndarray):
        if len(value) != 4 or not (parts := _numbers({key: value}, key, (4,))).any():
            raise InputError(f'"{key}" must be 3 x 3 numbers, a quaternion or one angle')
        return Turn(parts, form if form in ("xyzw", "wxyz") else "")
    if isinstance(value, str) and (unit := re.search("|".join(_FORMS), value.lower())):
        value, form = value[: unit.start()], unit[0]
    return Turn(_numbers({key: value}, key, ())[None], _FORMS.get(form, ""))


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
