"""The MCP server, through which a language model opens scans and asks them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import PurePath
from typing import Annotated

import PIL.Image
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

import pruneground
from pruneground.answers.result import Result
from pruneground.app import schemas
from pruneground.app.hosting.folders import Folders
from pruneground.app.hosting.frames import posed_cloud, posed_frame
from pruneground.app.saving import encoded
from pruneground.base.errors import InputError
from pruneground.formats.reading import read_bytes

_SceneId = Annotated[str, Field(description="The id that open_scan returned.")]
_File = Annotated[str, Field(description="A path inside one of the allowed folders.")]

_Pose = Annotated[list[float], Field(description="Sensor to map: a 4x4 matrix, row by row.")]

_MOST_SCANS = 200
_PICTURE_BYTES = 700_000  # base64 adds a third, and Claude Desktop refuses a result over 1 MiB
_INSTRUCTIONS = (
    "Finds objects in 3D scans of rooms. Call open_scan once, then ground for each object."
    " Coordinates are in the scan's own frame and unit; `frame` says which way is up and how long"
    " that unit is. When `found` is false, the matches are only the nearest misses."
    " `ignored` lists the words that an answer does not honour."
)


def create_server(folders: Folders) -> MCPServer:
    server = MCPServer(
        "PruneGround",
        instructions=_INSTRUCTIONS,
        version=pruneground.__version__,
        log_level="WARNING",
    )
    tool = server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    answering = threading.Lock()

    def answer(
        scene: str, sentence: str, viewpoint: list[float] | None, after: list[str] | None
    ) -> Result:
        opened = folders.scene(scene)
        folders.journals.settle(opened)
        with answering:
            return opened.ground(sentence, viewpoint=viewpoint, after=after)

    @tool
    def list_scans() -> list[str]:
        """List the scan files in the allowed folders."""
        return [str(path) for path in islice(folders.scans(), _MOST_SCANS)]

    @tool
    def open_scan(
        path: _File,
        objects: Annotated[str | None, Field(description="A JSON file of boxes for it.")] = None,
        up: Annotated[str | None, Field(description='Such as "y". Found if left out.')] = None,
        unit: Annotated[str | None, Field(description='Such as "mm". Found if left out.')] = None,
        one_room: Annotated[bool, Field(description="Do not divide it into rooms.")] = False,
        depth: Annotated[str | None, Field(description="The depth for a colour image.")] = None,
        intrinsics: Annotated[list[float] | None, Field(description="fx, fy, cx, cy.")] = None,
        depth_scale: Annotated[float | None, Field(description="Depth units in a metre.")] = None,
        poses: Annotated[str | None, Field(description='Of frames, such as "opengl".')] = None,
    ) -> schemas.Opened:
        """Open a scan of a room or a building, and return the id that the other tools take."""
        with _told():
            frame = {"up": up, "unit": unit, "one_room": one_room}
            camera = {"depth": depth, "intrinsics": intrinsics, "depth_scale": depth_scale}
            scene = folders.open(path=path, objects=objects, poses=poses, **frame, **camera)
            return schemas.Opened(
                **schemas.opened(scene, PurePath(path).name, folders.scene(scene))
            )

    @tool
    def ground(
        scene: _SceneId,
        sentence: schemas.Sentence,
        viewpoint: schemas.Viewpoint = None,
        after: schemas.After | None = None,
    ) -> schemas.Result:
        """Find the 3D box of the object that a sentence means. It counts, and takes commands."""
        with _told():
            return schemas.Result(**answer(scene, sentence, viewpoint, after).to_dict())

    @tool
    def list_objects(
        scene: _SceneId, limit: Annotated[int, Field(ge=1, description="The most to list.")] = 60
    ) -> schemas.Listing:
        """List a scene's objects, the surest first, with the boxes along the scan's axes."""
        with _told():
            folders.journals.settle(opened := folders.scene(scene))
            found = sorted(opened.objects, key=lambda match: -match.score)
            listed = [schemas.Brief(**match.to_dict()) for match in found[:limit]]
            return schemas.Listing(total=len(found), objects=listed)

    @tool
    def get_picture(
        scene: _SceneId,
        sentence: schemas.Sentence,
        viewpoint: schemas.Viewpoint = None,
        after: schemas.After | None = None,
    ) -> Image:
        """Draw the room from above, and a close view of the object that a sentence means."""
        with _told():
            return sendable(folders.scene(scene).picture(answer(scene, sentence, viewpoint, after)))

    _add_map_tools(server, folders)
    return server


def _add_map_tools(server: MCPServer, folders: Folders) -> None:
    hints = ToolAnnotations(read_only_hint=False, open_world_hint=False)
    tool, journals = server.tool(annotations=hints), folders.journals

    @tool
    def open_map(
        name: schemas.Label,
        up: Annotated[str | None, Field(description="In the poses' frame, for a new map.")] = None,
    ) -> schemas.Opened:
        """Open the map with this name, or start an empty one, for frames to be added to."""
        with _told():
            scene = folders.open(name=name, up=up)
            return schemas.Opened(**schemas.opened(scene, name, folders.scene(scene)))

    @tool
    def add_frame(
        scene: _SceneId,
        depth: _File,
        intrinsics: Annotated[list[float], Field(description="fx, fy, cx, cy.")],
        pose: _Pose,
        rgb: _File | None = None,
        depth_scale: Annotated[float | None, Field(description="Depth units in a metre.")] = None,
    ) -> str:
        """Add a depth image to a scene, and clear what it sees through."""
        with _told():
            image = read_bytes(folders.allowed(rgb)) if rgb else None
            readings = read_bytes(folders.allowed(depth))
            posed = posed_frame(image, readings, intrinsics, pose, depth_scale)
            journals.add(folders.scene(scene), posed)
            return "Added."

    @tool
    def add_scan(scene: _SceneId, path: _File, pose: _Pose | None = None) -> str:
        """Add a point cloud. Without a pose it is in the scene's frame, and clears nothing."""
        with _told():
            journals.add(folders.scene(scene), posed_cloud(folders.allowed(path), pose))
            return "Added."

    @tool
    def rename_object(scene: _SceneId, id: int | str, label: schemas.Label) -> str:
        """Give an object a name that it keeps, and by which sentences find it."""
        with _told():
            journals.correct(folders.scene(scene), id, label)
            return "Renamed."

    @tool
    def forget_object(scene: _SceneId, id: int | str) -> str:
        """Leave an object out of every answer, until it is given a name again."""
        with _told():
            journals.correct(folders.scene(scene), id, None)
            return "Forgotten."


def sendable(picture: PIL.Image.Image) -> Image:
    """Return the most faithful form of a picture that is small enough for a client."""
    for kind in ("png", "jpeg"):
        if len(data := encoded(picture, kind)) <= _PICTURE_BYTES:
            return Image(data=data, format=kind)
    return sendable(picture.reduce(2))


@contextmanager
def _told() -> Iterator[None]:
    """Let the model read what was wrong with its call."""
    try:
        yield
    except InputError as error:
        raise ToolError(str(error)) from error
