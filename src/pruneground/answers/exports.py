"""A scene's objects for other tools: as a graph, and as boxes in a GLB file."""

import colorsys
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pruneground.answers.result import Match
from pruneground.base.errors import InputError
from pruneground.geometry.layout import Layout
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.areas import kind_at
from pruneground.language.relations import Relation, holds
from pruneground.perception.prepared import Building

_RELATIONS = (Relation.ON, Relation.INSIDE, Relation.ABOVE, Relation.NEAR)  # the most telling first
_OPACITY = 90  # of 255


def graph(building: Building, matches: Sequence[Match]) -> dict[str, Any]:
    """Return rooms, objects and the relations between them, as JSON values."""
    rooms = [
        {
            "id": room.number,
            "kind": kind_at(room.layout, room.room.center) if room.objects else None,
            "box": room.frame.box_to_file(room.room).to_dict(),
            "opens_on": [sum(own) - room.number for own in building.doorways if room.number in own],
        }
        for room in building.rooms
    ]
    things: dict[int, list[Match]] = {}
    for match in (own for own in matches if own.label not in STRUCTURE):
        things.setdefault(match.scan.number, []).append(match)
    return {
        "frame": building.rooms[0].frame.to_dict(),
        "rooms": rooms,
        "objects": [match.to_dict() for match in matches],
        "relations": [relation for own in things.values() for relation in _relations(own)],
    }


def _relations(matches: Sequence[Match]) -> Iterator[dict[str, Any]]:
    """Yield at most one for each pair of a room's objects."""
    layout, told = Layout.of([match.item for match in matches]), set()
    subjects, anchors = np.indices(layout.company.shape)[0].ravel(), layout.company.ravel()
    for relation in _RELATIONS:
        is_true = holds(relation, layout, subjects, anchors)
        for one, other in zip(subjects[is_true].tolist(), anchors[is_true].tolist(), strict=True):
            if (pair := frozenset((one, other))) not in told:
                told.add(pair)
                ids = {"subject": matches[one].id, "anchor": matches[other].id}
                yield ids | {"relation": relation.value}


def boxes_as_glb(matches: Sequence[Match]) -> bytes:
    """Return a see-through box for each object, in the scan's frame, named by label and id."""
    import trimesh

    if not matches:
        raise InputError("there are no objects to export")
    scene = trimesh.Scene()
    for match in matches:
        hue = zlib.crc32(match.label.encode(errors="replace")) / 2**32
        rgba = [*(int(255 * own) for own in colorsys.hsv_to_rgb(hue, 0.8, 0.9)), _OPACITY]
        material = trimesh.visual.material.PBRMaterial(
            baseColorFactor=rgba, alphaMode="BLEND", metallicFactor=0, doubleSided=True
        )
        mesh, name = trimesh.creation.box(match.box.size), f"{match.label} {match.id}"
        mesh.visual = trimesh.visual.TextureVisuals(material=material)
        mesh.metadata = {"id": match.id, "label": match.label, "score": round(match.score, 4)}
        # Vertices are float32, which would round survey coordinates.
        pose = np.r_[np.c_[match.box.rotation, match.box.center], [[0, 0, 0, 1]]]
        scene.add_geometry(mesh, name, name, transform=pose)
    return bytes(scene.export(file_type="glb"))
