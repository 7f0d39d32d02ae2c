"""SpatialLM's layout language: one wall, door, window or box on each line."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.box import Box, turn_about_z
from pruneground.stages.spatiallm.points import SPAN

_PLACE, _LENGTH, _SIZE, _ANGLE = (0.0, SPAN), (0.0, 25.6), (0.0, 20.0), (-6.2832, 6.2832)
_CENTER = dict.fromkeys(("position_x", "position_y", "position_z"), _PLACE)
_OPENING = _CENTER | {"width": _LENGTH, "height": _LENGTH}
_RANGES: dict[str, dict[str, tuple[float, float]]] = {
    "Wall": dict.fromkeys(("ax", "ay", "az", "bx", "by", "bz"), _PLACE)
    | {"height": _LENGTH, "thickness": _LENGTH},
    "Door": _OPENING,
    "Window": _OPENING,
    "Bbox": _CENTER | {"angle_z": _ANGLE} | dict.fromkeys(("scale_x", "scale_y", "scale_z"), _SIZE),
}
_TEXT_FIELDS = {"Door": "wall_id", "Window": "wall_id", "Bbox": "class"}
_LINE = re.compile(r"\s*(\w+)\s*=\s*(Wall|Door|Window|Bbox)\((.*)\)\s*")
_THINNEST = 0.08  # metres, for walls and what is set in them

SCHEMA = "\n\n".join(
    "\n    ".join(
        [
            f"@dataclass\nclass {kind}:",
            *([f"{_TEXT_FIELDS[kind]}: str"] if kind in _TEXT_FIELDS else []),
            *(f"{field}: int" for field in fields),
        ]
    )
    for kind, fields in _RANGES.items()
)


@dataclass(frozen=True, eq=False)
class Entity:
    """One line. `text` is a box's class, or the id of the wall that a door or window is in."""

    id: str
    kind: str
    text: str
    values: Floats

    @property
    def points(self) -> Floats:
        """(2, 3) ends of a wall, or the (1, 3) centre of anything else."""
        return self.values[: 6 if self.kind == "Wall" else 3].reshape(-1, 3)

    def binned(self, bins: int) -> Entity:
        """Turn metres and radians into bins."""
        low, high = np.array(list(_RANGES[self.kind].values())).T
        return replace(
            self, values=np.clip(np.trunc((self.values - low) / (high - low) * bins), 0, bins - 1)
        )

    def measured(self, bins: int) -> Entity:
        """Turn bins into metres and radians."""
        low, high = np.array(list(_RANGES[self.kind].values())).T
        return replace(self, values=self.values / bins * (high - low) + low)


def parse_layout(text: str) -> list[Entity]:
    """Read the well-formed lines. Doors and windows must follow their wall."""
    entities: list[Entity] = []
    for line in filter(None, map(_LINE.fullmatch, text.splitlines())):
        name, kind, fields = line[1], line[2], line[3].split(",")
        label = fields.pop(0).strip() if kind in _TEXT_FIELDS else ""
        is_placed = kind in ("Wall", "Bbox") or any(
            e.id == label and e.kind == "Wall" for e in entities
        )
        with suppress(ValueError):
            values = np.array(fields, float).reshape(len(_RANGES[kind]))
            if is_placed and np.isfinite(values).all():
                entities.append(Entity(name, kind, label, values))
    return entities


def format_layout(entities: Iterable[Entity]) -> str:
    """Write binned entities."""
    lines = []
    for entity in entities:
        fields = [*filter(None, [entity.text]), *(str(int(value)) for value in entity.values)]
        lines.append(f"{entity.id}={entity.kind}({','.join(fields)})")
    return "\n".join(lines)


def layout_grammar(names: Iterable[str], bins: int, *, structure: bool) -> str:
    """Return the grammar, in llguidance's Lark, of a layout with boxes of these classes only."""

    def line(kind: str, text: str) -> str:
        numbers = ' "," '.join(["number"] * len(_RANGES[kind]))
        return f'("{kind.lower()}_" ID "={kind}(" {text} {numbers} ")")'

    lines = [
        line("Wall", ""),
        line("Door", '"wall_" ID ","'),
        line("Window", '"wall_" ID ","'),
    ] * structure
    if classes := "|".join(re.sub("[_ ]", "[_ ]", name) for name in names):
        lines.append(line("Bbox", f"/({classes}),/"))
    return (
        'start: (line ("\\n" line)*)?\n'
        f"line: {' | '.join(lines)}\n"
        "ID: /[0-9]{1,3}/\n"
        f"number: {integer_rule(bins - 1)}"
    )


def integer_rule(greatest: int, least: int = 0) -> str:
    """Return the Lark for a whole number within bounds."""
    return f'%json {{"type": "integer", "minimum": {least}, "maximum": {greatest}}}'


def boxes_of(entities: list[Entity]) -> list[tuple[str, Box]]:
    """Return the name and box of each measured entity."""
    walls, boxes = {e.id: e for e in entities if e.kind == "Wall"}, []
    for entity in entities:
        center, values = entity.points.mean(axis=0), entity.values
        if entity.kind == "Bbox":
            boxes.append((entity.text, Box(center, np.abs(values[4:]), turn_about_z(values[3]))))
            continue
        along = np.diff(walls.get(entity.text, entity).points, axis=0)[0]
        size = [values[3], _THINNEST, values[4]]
        if entity.kind == "Wall":
            size = [np.hypot(*along[:2]), max(values[7], _THINNEST), values[6]]
            center[2] += values[6] / 2
        turn = turn_about_z(np.arctan2(along[1], along[0]))
        boxes.append((entity.kind.lower(), Box(center, np.array(size), turn)))
    return boxes
