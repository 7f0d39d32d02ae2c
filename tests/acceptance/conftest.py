"""The cases that depend on how well the shipped models were trained.

New weights never change a case. One that they fail is listed in `known_failures.txt`, and the run
fails if the list grows past the share that `LEAST_PASS_RATE` allows.
"""

from pathlib import Path

import pytest

LEAST_PASS_RATE = 0.93
HERE = Path(__file__).parent
KNOWN = {line for line in (HERE / "known_failures.txt").read_text().splitlines() if line[:1] != "#"}


def pytest_collection_modifyitems(items):
    cases = [item for item in items if item.path.parent == HERE]
    failing = [item for item in cases if item.name in KNOWN]
    for item in failing:
        item.add_marker(
            pytest.mark.xfail(reason="a known failure", raises=(AssertionError, IndexError))
        )
    is_whole = {item.path for item in cases} == set(HERE.glob("test_*.py"))
    if is_whole and len(failing) > (1 - LEAST_PASS_RATE) * len(cases):
        raise pytest.UsageError(f"{len(failing)} of {len(cases)} cases are known to fail")
