"""A viser server that only its own page can reach."""

import io
from contextlib import redirect_stdout
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from pruneground.app.callers import refusal


class PrivateServer(viser.ViserServer):
    """viser lets any site's page open its socket and ask for a public link. This does not."""

    def __init__(self, port: int) -> None:
        with patch("websockets.asyncio.server.serve", _guarded), redirect_stdout(io.StringIO()):
            super().__init__("127.0.0.1", port, "PruneGround", verbose=False)

    def request_share_url(self, verbose: bool = True) -> None:
        return None


def _guarded(*arguments: Any, process_request: Any, **options: Any) -> serve:
    def checked(connection: ServerConnection, request: Request) -> Response | None:
        if reason := refusal(request.headers.get("Host"), request.headers.get("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, reason)
        return process_request(connection, request)

    return serve(*arguments, process_request=checked, **options)
