"""The command line."""

import io
import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

import pruneground
from pruneground.app import terminal
from pruneground.app.commands import answering, batch, experiments, learning, serving
from pruneground.app.options import FAILURE, flag
from pruneground.base.errors import InputError, one_line
from pruneground.base.garbage import collect_less
from pruneground.base.models import NAMES, OPEN_SET, SHIPPED, Models

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (answering, serving, batch, learning, experiments):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version, and the models' terms.")
    ] = False,
    models: flag("models") = None,  # type: ignore[valid-type]
) -> None:
    """Find the object that a sentence means in a 3D scan of a room.

    Exit status: 0 found, 1 not found, 2 bad input or a failure.
    """
    if version:
        print(pruneground.__version__)
        _remark_on_terms(Models.at(models))
    elif context.invoked_subcommand is None:
        print(context.get_help())
    elif models:
        raise InputError(f"put --models after `{context.invoked_subcommand}`")
    else:
        return
    raise typer.Exit


def _remark_on_terms(models: Models) -> None:
    places = {SHIPPED: "the default set", OPEN_SET: "the open set"}
    groups = defaultdict(list)
    for name in NAMES:
        folder = models.path(name).parent
        groups[models.terms_of(name), places.get(folder, folder)].append(Path(name).stem)
    for (terms, place), names in groups.items():
        terminal.remark(f"Terms: {terms}, for {', '.join(names)}, from {place}")


def main() -> None:
    """Run a command, and turn whatever goes wrong into one line and status 2."""
    collect_less()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(prog_name="pruneground", standalone_mode=False)
    except Exception as error:
        if os.environ.get("PRUNEGROUND_DEBUG"):
            raise
        usage = error.format_message() if isinstance(error, typer.TyperException) else None
        terminal.remark(f"pruneground: {usage or one_line(error)}")
        status = FAILURE
    sys.exit(status)
