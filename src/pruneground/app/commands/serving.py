"""The commands that keep running: the viewer, the HTTP service and the MCP server."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pruneground
from pruneground.app import terminal
from pruneground.app.options import (
    needs_points,
    with_scene_options,
    with_source_options,
)
from pruneground.base.errors import InputError, needing

if TYPE_CHECKING:
    from pruneground.base.options import FrameOptions
    from pruneground.scene import Scene
    from pruneground.stages.options import SceneOptions

app = typer.Typer()

Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")]
Memory = Annotated[
    int, typer.Option(min=1, metavar="MB", help="For open scenes. Others open again when asked.")
]
_MB = 1_000_000


@app.command()
@with_scene_options()
@with_source_options()
def view(
    scan: Annotated[
        Path | None, typer.Argument(metavar="[SCAN]", help="By default, the demo room.")
    ] = None,
    port: Port = 8080,
    *,
    source: dict[str, Any],
    options: "SceneOptions",
) -> None:
    """Show a scan in your browser, and answer sentences as you type them."""
    with needing("viewer", "the viewer"):
        from pruneground.app.viewer.files import Source
        from pruneground.app.viewer.panel import Panel
        from pruneground.app.viewer.server import PrivateServer
    from pruneground.research.synthetic.rooms import demo_room

    viewpoint, options = options["viewpoint"], options | {"viewpoint": None}

    def opened(frame: "FrameOptions") -> "Scene":
        with terminal.progress_bar() as progress:
            progress("Opening the scan", 0)
            room, given = scan or demo_room().scan()[0], dict[str, Any](source | frame)
            return pruneground.load(room, progress=progress, **given, **options)

    server, name = PrivateServer(port), scan.name if scan else "The demo room"
    panel = Panel(server, Source(name, opened), options, as_typed=not needs_points(options))
    panel.stand_at(viewpoint)
    terminal.say(f"Open http://127.0.0.1:{server.get_port()} in your browser. Ctrl+C stops it.")
    with suppress(KeyboardInterrupt):
        while True:  # on Windows, Ctrl+C does not end a wait for a lock
            time.sleep(1)


@app.command()
@with_scene_options(without=("viewpoint",))
def serve(
    port: Port = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="PRUNEGROUND_TOKEN", metavar="TEXT", help="What callers must send."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name that it answers to; may be repeated."),
    ] = None,
    store: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where uploads stay, if not in your user data folder."),
    ] = None,
    memory: Memory = 2000,
    max_upload: Annotated[int, typer.Option(min=1, metavar="MB", help="For one request.")] = 1000,
    *,
    options: "SceneOptions",
) -> None:
    """Answer over HTTP: upload a scan, then ask it sentences."""
    from platformdirs import user_data_path

    from pruneground.app.callers import is_loopback

    if not token and not is_loopback(host):
        raise InputError(f"other machines could reach {host}; set PRUNEGROUND_TOKEN or --token")
    with needing("serve", "the HTTP service"):
        from pruneground.app import service
        from pruneground.app.hosting.uploads import Uploads
    from pruneground.api import check_options

    check_options(options)
    uploads = Uploads(store or user_data_path("pruneground") / "scenes", memory * _MB, options)
    with suppress(KeyboardInterrupt):
        service.serve(uploads, host, port, max_upload * _MB, token or None, allow_host or ())


@app.command()
@with_scene_options(without=("viewpoint",))
def mcp(
    folders: Annotated[
        list[Path], typer.Argument(metavar="FOLDER...", help="Where it may read scans.")
    ],
    store: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For maps and corrections, if not your data folder."),
    ] = None,
    memory: Memory = 2000,
    *,
    options: "SceneOptions",
) -> None:
    """Let a language model open and ask scans, over MCP on standard input and output."""
    with needing("mcp", "the MCP server"):
        from pruneground.app.hosting.folders import Folders
        from pruneground.app.mcp_server import create_server
    from pruneground.api import check_options

    check_options(options)
    create_server(Folders(folders, memory * _MB, options, store)).run()
