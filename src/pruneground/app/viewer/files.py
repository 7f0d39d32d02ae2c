"""What the page opens, and what it hands out."""

import io
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pruneground.answers.result import Match
from pruneground.api import load
from pruneground.base.options import FrameOptions
from pruneground.base.output import safe_name
from pruneground.formats.ply import write_ply
from pruneground.formats.reading import without_folder
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions


class Source(NamedTuple):
    """A scan that can be opened again, with another up or unit."""

    name: str
    opened: Callable[[FrameOptions], Scene]


def uploaded(name: str, content: bytes, options: SceneOptions) -> Source:
    def opened(frame: FrameOptions) -> Scene:
        with tempfile.TemporaryDirectory() as folder, without_folder(Path(folder)):
            (path := Path(folder, safe_name(name))).write_bytes(content)
            scene = load(path, **frame, **options)
            scene.prepared.source.load()  # while the file is there
            return scene

    return Source(name, opened)


def file_of(scene: Scene, matches: Sequence[Match]) -> tuple[str, bytes]:
    """Return the name and content of a file with their points, or else with their boxes."""
    name, content = safe_name(matches[0].label), io.BytesIO()
    if scene.prepared.file_points is None:
        return f"{name}.json", json.dumps([match.to_dict() for match in matches]).encode()
    write_ply(scene.points_of(*matches), content)
    return f"{name}.ply", content.getvalue()
