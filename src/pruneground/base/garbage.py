"""Garbage collection in the processes that PruneGround starts."""

import atexit
import gc


def collect_less() -> None:
    """Collect seldom, as imports leave no garbage, and not at all when the process ends."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
