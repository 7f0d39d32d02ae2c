"""Run as `python -m pruneground`."""

from pruneground.app.cli import main

main()
