import os
import subprocess
import sys

import numpy as np
import pytest

import pruneground
from pruneground.app.saving import save_points
from pruneground.base.caching import Cache

SENTENCE = "the chair closest to the window"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRUNEGROUND_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load_counting(path):
    steps = []
    return pruneground.load(path, progress=lambda step, done: steps.append(step)), len(steps)


def test_a_cached_scene_gives_the_same_answers_and_points(room_file, cache):
    (fresh, work), (cached, no_work) = load_counting(room_file), load_counting(room_file)
    assert work and not no_work
    one, other = fresh.ground(SENTENCE), cached.ground(SENTENCE)
    assert one.to_dict() == other.to_dict()
    assert np.array_equal(fresh.points_of(*one.meant).xyz, cached.points_of(*other.meant).xyz)


def test_the_key_is_the_content_not_the_name(living_room, cache, tmp_path):
    scan, instances, _ = living_room
    path = tmp_path / "room.ply"
    save_points(scan.select(instances < 8), path)
    before = len(pruneground.load(path).objects)
    assert load_counting(path.rename(tmp_path / "moved.ply"))[1] == 0
    save_points(scan, tmp_path / "moved.ply")
    assert len(pruneground.load(tmp_path / "moved.ply").objects) > before


def test_a_damaged_or_unwritable_cache_changes_nothing(room_file, scene, cache, monkeypatch):
    expected = scene.ground(SENTENCE).to_dict()
    pruneground.load(room_file)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    assert pruneground.load(room_file).ground(SENTENCE).to_dict() == expected
    monkeypatch.setenv("PRUNEGROUND_CACHE", str(entry / "under a file"))
    assert pruneground.load(room_file).ground(SENTENCE).to_dict() == expected


def test_a_cached_answer_needs_no_slow_imports_and_no_telemetry(room_file, scene):
    script = (
        "import os, sys, pruneground;"
        f"assert pruneground.load(sys.argv[1]).ground({SENTENCE!r}).found;"
        "print({'numba', 'scipy', 'torch'} & set(sys.modules),"
        " os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, room_file], text=True) == "set() 1\n"
    )


def test_the_entries_used_longest_ago_make_room(cache, monkeypatch):
    monkeypatch.setattr("pruneground.base.caching.MOST_BYTES", 700_000)
    store, names = Cache.chosen(), [f"scan-{number:032x}.npz" for number in range(1, 5)]
    (cache / "notes.txt").write_bytes(bytes(800_000))
    (cache / f"{7:032x}.npz").write_bytes(b"from an earlier release")
    for second, name in enumerate(names[:3]):
        store.write(name, bytes(200_000))
        os.utime(cache / name, (second, second))
    assert store.read(names[0])
    store.write(names[3], bytes(200_000))
    assert {path.name for path in cache.iterdir()} == {"notes.txt", names[0], *names[2:]}
