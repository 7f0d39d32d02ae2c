"""The HTTP routes that change a scene, or give it whole."""

import io
import re
from typing import Annotated, Any

from fastapi import APIRouter, File, Form, Path, UploadFile
from fastapi.responses import Response

from pruneground.app import schemas
from pruneground.app.hosting.frames import posed_frame
from pruneground.app.hosting.uploads import Upload, Uploads
from pruneground.base.errors import InputError
from pruneground.formats.rgbd import parse_intrinsics
from pruneground.perception.live.live_map import SUFFIX
from pruneground.scene import Scene

SceneId = Annotated[str, Path(alias="id", description="As the upload returned it.")]
_ObjectId = Annotated[str, Path(alias="object", description="The id of a match.")]
_POSE = "From the sensor to the map: the 16 numbers of a 4x4 matrix, row by row."
_STILL = "1 0 0 0  0 1 0 0  0 0 1 0  0 0 0 1"
_GLB, _BYTES = "model/gltf-binary", "application/octet-stream"


def map_routes(uploads: Uploads) -> APIRouter:
    router, journals = APIRouter(), uploads.journals

    @router.post("/empty", status_code=201, response_model=schemas.Opened)
    def start_map(settings: schemas.NewMap) -> dict[str, Any]:
        """Start a map that frames are added to."""
        content = io.BytesIO(Scene.empty(up=settings.up).saved())
        identifier = uploads.add({"path": Upload(settings.name + SUFFIX, content)}, [], {})
        return schemas.opened(identifier, uploads.name(identifier), uploads.scene(identifier))

    @router.post("/{id}/frames", status_code=204)
    def add_frame(
        identifier: SceneId,
        depth: Annotated[UploadFile, File(description="A 16-bit PNG, or an NPY.")],
        intrinsics: Annotated[str, Form(max_length=400, examples=["525,525,319.5,239.5"])],
        pose: Annotated[str, Form(max_length=1000, description=_POSE, examples=[_STILL])],
        rgb: Annotated[UploadFile | None, File(description="Its colour image.")] = None,
        depth_scale: Annotated[float | None, Form(examples=[""])] = None,
    ) -> None:
        """Add an RGB-D frame. It is on disk when this returns."""
        scene, lens = (
            uploads.scene(identifier),
            parse_intrinsics(intrinsics.encode(errors="replace")),
        )
        images = rgb.file.read() if rgb else None, depth.file.read()
        journals.add(scene, posed_frame(*images, lens.tolist(), _numbers(pose), depth_scale))

    @router.post("/{id}/scans", status_code=204)
    def add_scan(
        identifier: SceneId,
        scan: Annotated[UploadFile, File(description="A point cloud, in metres.")],
        pose: Annotated[str | None, Form(max_length=1000, description=_POSE, examples=[""])] = None,
    ) -> None:
        """Add a cloud. Without a pose it is in the map's frame, and clears nothing."""
        cloud = Upload(scan.filename or "", scan.file)
        uploads.add_cloud(identifier, cloud, _numbers(pose) if pose else None)

    @router.patch("/{id}/objects/{object}", status_code=204)
    def rename(identifier: SceneId, item: _ObjectId, change: schemas.Renaming) -> None:
        """Give an object a name that it keeps."""
        journals.correct(uploads.scene(identifier), item, change.label)

    @router.delete("/{id}/objects/{object}", status_code=204)
    def forget(identifier: SceneId, item: _ObjectId) -> None:
        """Leave an object out of every answer."""
        journals.correct(uploads.scene(identifier), item, None)

    @router.get("/{id}/graph", response_model=schemas.Graph)
    def graph(identifier: SceneId) -> dict[str, Any]:
        """The rooms, the objects and the relations between them."""
        found = (scene := uploads.scene(identifier)).graph()
        journals.settle(scene)
        return found

    @router.get("/{id}/boxes", response_class=Response, responses={200: {"content": {_GLB: {}}}})
    def boxes(identifier: SceneId) -> Response:
        """The objects' boxes as a GLB file."""
        return Response(uploads.scene(identifier).glb(), media_type=_GLB)

    @router.get("/{id}/map", response_class=Response, responses={200: {"content": {_BYTES: {}}}})
    def saved(identifier: SceneId) -> Response:
        """The scene as a .pgmap file, which can be uploaded or loaded again."""
        return Response(uploads.scene(identifier).saved(), media_type=_BYTES)

    return router


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in re.findall(r"[^\s,;\[\]]+", text)]
    except ValueError as error:
        raise InputError("a pose is the 16 numbers of a 4x4 matrix") from error
