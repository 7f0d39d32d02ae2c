"""The HTTP service."""

import json
import re
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from typing import Annotated, Any

import uvicorn
from anyio import CapacityLimiter, to_thread
from fastapi import (
    APIRouter,
    BackgroundTasks,
    Depends,
    FastAPI,
    File,
    Form,
    Query,
    Request,
    UploadFile,
)
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BeforeValidator
from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

import pruneground
from pruneground.answers.result import Pruned
from pruneground.app import schemas, terminal
from pruneground.app.callers import is_loopback, refusal
from pruneground.app.hosting.uploads import UnknownSceneError, Upload, Uploads
from pruneground.app.map_routes import SceneId, map_routes
from pruneground.app.saving import encoded
from pruneground.base.errors import InputError
from pruneground.base.output import printable
from pruneground.formats.rgbd import parse_intrinsics
from pruneground.scene import Scene

# The OpenAPI page sends every field: its example, or else one that it makes up.
_Files = Annotated[list[UploadFile], BeforeValidator(lambda sent: [*filter(None, sent)])]
_Setting = Annotated[str | None, Form(max_length=400, examples=[""])]

_QUESTION_BYTES = 64 * 1024
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Problem, "description": description}
    for status, description in (
        (400, "The body cannot be parsed."),
        (404, "There is no such scene."),
        (422, "The scan, sentence or option cannot be used."),
    )
}


def create_app(uploads: Uploads, *, has_token: bool = False) -> FastAPI:
    """Return the routes. They are safe to serve only behind a `Gate`."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        uploads.close()

    app = FastAPIOffline(
        title="PruneGround",
        summary="Upload a scan, then ask it for the box of the object that a sentence means.",
        version=pruneground.__version__,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={InputError: _bad_input, RequestValidationError: _bad_request},
    )
    # The `Gate` checks the token. This gives the OpenAPI page a field for it.
    token = [Depends(HTTPBearer())] if has_token else []
    for router in (_routes(uploads), map_routes(uploads)):
        app.include_router(router, prefix="/scenes", dependencies=token, responses=_PROBLEMS)
    return app


def _routes(uploads: Uploads) -> APIRouter:
    router = APIRouter()
    # Each kind of work has its own threads, so that a queue of one holds up no other.
    preparing, answering, drawing = CapacityLimiter(32), CapacityLimiter(1), CapacityLimiter(1)

    async def run[Done](work: Callable[[], Done], limiter: CapacityLimiter) -> Done:
        return await to_thread.run_sync(work, limiter=limiter)

    async def ask[Done](method: Callable[..., Done], question: schemas.Question) -> Done:
        return await run(
            lambda: method(question.query, viewpoint=question.viewpoint, after=question.after),
            answering,
        )

    async def scene_of(identifier: SceneId, afterwards: BackgroundTasks) -> Scene:
        scene = uploads.held(identifier) or await run(lambda: uploads.scene(identifier), preparing)
        if scene.is_live:  # catching up must not hold up the answers about other scenes
            await run(lambda: scene.building, preparing)
            afterwards.add_task(uploads.journals.settle, scene)
        return scene

    Opened = Annotated[Scene, Depends(scene_of)]

    @router.post("", status_code=201, response_model=schemas.Opened)
    async def upload(
        scan: Annotated[UploadFile, File(description="A scan, a colour image or an objects.json.")],
        objects: Annotated[UploadFile | None, File(description="Your own boxes for it.")] = None,
        depth: Annotated[UploadFile | None, File(description="The image's depth.")] = None,
        files: Annotated[
            _Files | None, File(description="Its materials and textures.", examples=[[]])
        ] = None,
        intrinsics: _Setting = None,
        depth_scale: Annotated[float | None, Form(examples=[""])] = None,
        poses: _Setting = None,
        up: _Setting = None,
        unit: _Setting = None,
        one_room: Annotated[bool, Form()] = False,
    ) -> dict[str, Any]:
        """Store and prepare a scan. The fields are the command line's options of the same names."""
        given = {"path": scan, "objects": objects, "depth": depth}
        named = {key: Upload(own.filename or "", own.file) for key, own in given.items() if own}
        others = [Upload(own.filename or "", own.file) for own in files or ()]
        camera = (
            parse_intrinsics(intrinsics.encode(errors="replace")).tolist() if intrinsics else None
        )
        settings = {"intrinsics": camera, "depth_scale": depth_scale, "up": up, "unit": unit}

        def add() -> dict[str, Any]:
            identifier = uploads.add(
                named, others, settings | {"one_room": one_room, "poses": poses}
            )
            return schemas.opened(identifier, uploads.name(identifier), uploads.scene(identifier))

        return await run(add, preparing)

    @router.get("", response_model=list[schemas.Listed])
    def list_scenes() -> list[dict[str, str]]:
        return [{"id": identifier, "name": name} for identifier, name in uploads.names().items()]

    @router.get("/{id}", response_model=schemas.Opened)
    def describe(identifier: SceneId, scene: Opened) -> dict[str, Any]:
        return schemas.opened(identifier, uploads.name(identifier), scene)

    @router.delete("/{id}", status_code=204)
    def delete(identifier: SceneId) -> None:
        """Remove a scene and its files."""
        uploads.delete(identifier)

    @router.post("/{id}/ground", response_model=schemas.Result)
    async def ground(question: schemas.Question, scene: Opened) -> Response:
        """Find the object that a sentence means."""
        return _as_json(await ask(scene.ground, question))

    @router.post("/{id}/prune", response_model=schemas.Pruned)
    async def prune(question: schemas.Question, scene: Opened) -> Response:
        """Find the region that a sentence is about."""
        return _as_json(await ask(scene.pruning, question))

    @router.get("/{id}/objects", response_model=schemas.Objects)
    def objects(scene: Opened) -> dict[str, Any]:
        return {"objects": [match.to_dict() for match in scene.objects]}

    @router.get(
        "/{id}/picture", response_class=Response, responses={200: {"content": {"image/png": {}}}}
    )
    async def picture(question: Annotated[schemas.Question, Query()], scene: Opened) -> Response:
        """Draw the answer to a sentence."""
        result = await ask(scene.ground, question)
        return Response(
            await run(lambda: encoded(scene.picture(result)), drawing), media_type="image/png"
        )

    return router


def _as_json(answer: Pruned) -> Response:
    """Spare an answer FastAPI's check against its schema, which the tests make."""
    return Response(json.dumps(answer.to_dict()), media_type="application/json")


def _bad_input(request: Request, error: Exception) -> Response:
    status = 404 if isinstance(error, UnknownSceneError) else 422
    return _problem(status, str(error))


def _bad_request(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return _problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}")


def _problem(status: int, detail: str) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return JSONResponse({"detail": printable(detail)}, status, headers)


class Gate:
    """Turns away foreign pages, callers without the token, and large bodies, before any is read."""

    def __init__(
        self,
        app: ASGIApp,
        most_bytes: int,
        token: str | None,
        names: Collection[str],
        is_public: bool,
    ) -> None:
        self._uploading = RequestBodyLimitMiddleware(app, most_bytes)
        self._asking = RequestBodyLimitMiddleware(app, _QUESTION_BYTES)
        self._token, self._names, self._is_public = token, names, is_public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_files = re.fullmatch(r"/scenes(/\w+/(frames|scans))?", scope.get("path", ""))
        app: ASGIApp = self._uploading if has_files else self._asking
        if scope["type"] != "lifespan":
            app = self._objection(scope["path"], Headers(scope=scope)) or app
        await app(scope, receive, send)

    def _objection(self, path: str, headers: Headers) -> Response | None:
        host, origin = headers.get("host"), headers.get("origin")
        if reason := refusal(host, origin, self._names, is_public=self._is_public):
            return _problem(403, reason)
        if self._token is None or path.startswith(
            ("/docs", "/openapi.json", "/static-offline-docs/")
        ):
            return None
        shown = headers.get("authorization", "").partition(" ")[2]
        is_right = secrets.compare_digest(shown.encode(), self._token.encode())
        return None if is_right else _problem(401, "send the token as Authorization: Bearer TOKEN")


def serve(
    uploads: Uploads,
    host: str,
    port: int,
    most_bytes: int,
    token: str | None,
    names: Collection[str],
) -> None:
    """Answer requests until the process is interrupted."""
    own_names = {name.lower() for name in (host, *names)}
    app = create_app(uploads, has_token=token is not None)
    gate = Gate(app, most_bytes, token, own_names, not is_loopback(host))
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    shown = f"[{host}]" if ":" in host else host
    terminal.say(f"Serving at http://{shown}:{listener.getsockname()[1]}/docs")
    uvicorn.Server(uvicorn.Config(gate, log_level="warning", ws="none")).run([listener])
