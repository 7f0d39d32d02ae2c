import _thread
import multiprocessing
import sys
import threading
from concurrent.futures import Future
from importlib import import_module
from unittest.mock import MagicMock

import pytest

from pruneground import InputError
from pruneground.app.options import workers_for
from pruneground.base.workers import WorkerLostError, Workers


@pytest.fixture
def ray(monkeypatch):
    """Stands in for Ray. Every task ends as `ray.future` does."""
    ray = MagicMock(future=Future())
    ray.RayError = type("RayError", (Exception,), {})
    ray.RayTaskError = type("RayTaskError", (ray.RayError,), {})
    ray.remote.return_value.return_value.remote.return_value.future.return_value = ray.future
    for name in ("ray", "ray.exceptions"):
        monkeypatch.setitem(sys.modules, name, ray)
    return ray


@pytest.mark.parametrize(
    ("options", "present", "asked"),
    [
        ({"vlm": "qwen"}, {"GPU": 8.0}, 1),
        ({"grounder": "mine"}, {"GPU": 1.0}, 1),
        ({"grounder": "mine"}, {"CPU": 8.0}, 0),
        ({"grounder": "mine", "grounder_precision": "int8"}, {"GPU": 8.0}, 0),
        ({"vlm": "qwen", "vlm_url": "http://127.0.0.1/v1"}, {"GPU": 8.0}, 0),
        ({"open_vocabulary": True}, {"GPU": 8.0}, 0),
        ({}, {"GPU": 8.0}, 0),
    ],
)
def test_a_ray_task_reserves_a_gpu_if_it_would_use_one(ray, options, present, asked):
    ray.cluster_resources.return_value = present
    ray.future.set_result(1)
    assert [*workers_for(None, "head", options).each(abs, [-1])] == [(-1, 1)]
    assert ray.remote.call_args.kwargs["num_gpus"] == asked


@pytest.mark.parametrize("kind", [ConnectionError, RuntimeError, ValueError])
def test_rays_reason_for_refusing_is_told_on_one_line(ray, kind):
    ray.init.side_effect = kind("Version mismatch:\n    Ray: 2.50")
    with pytest.raises(InputError, match=r"at ray://head: Version mismatch: Ray: 2\.50$"):
        next(Workers(ray="ray://head").each(abs, [-1]))


def test_rays_reason_for_losing_a_task_is_told(ray):
    ray.future.set_exception(ray.RayError("The node\nwas drained."))
    ((_, lost),) = Workers(ray="head").each(abs, [-1])
    assert isinstance(lost, WorkerLostError) and str(lost).endswith("The node was drained.")


def test_rays_reports_stay_out_of_the_answers(ray, capsys):
    logs = ray._private.worker
    logs.print_worker_logs = lambda data, file, ignore_prefix=False: print(data, file=file)
    ray.future.set_result(1)
    for _ in Workers(ray="head").each(abs, [-1]):
        logs.print_worker_logs("A worker died", sys.stdout, False)
    assert capsys.readouterr() == ("", "A worker died\n")


def test_processes_take_the_gpus_in_turn(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(
        "from types import SimpleNamespace\n"
        "chosen = []\n"
        "accelerator = SimpleNamespace(device_count=lambda: 2, set_device_index=chosen.append)\n"
    )
    (tmp_path / "probe.py").write_text(
        "def gpus(barrier):\n    barrier.wait()\n    return __import__('torch').chosen"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with multiprocessing.get_context("spawn").Manager() as manager:
        tasks = [manager.Barrier(3, timeout=60)] * 3  # so that no process takes two
        done = [*workers_for(3, None, {"vlm": "qwen"}).each(import_module("probe").gpus, tasks)]
    assert sorted(chosen for _, chosen in done) == [[0], [0], [1]]


def test_ctrl_c_as_windows_delivers_it_stops_a_task_under_way(tmp_path):
    """`interrupt_main` likewise leaves a waiting thread asleep."""
    task = f"import time; time.sleep(60); open({str(tmp_path / 'finished')!r}, 'w')"
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.3, _thread.interrupt_main).start()
        next(Workers(1).each(exec, [task]))
    assert not (tmp_path / "finished").exists()
