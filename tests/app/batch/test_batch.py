import json
import subprocess
import sys
import time

import psutil
import pytest
from filelock import FileLock

import pruneground
from pruneground.app.batch.running import answers
from pruneground.app.batch.stamps import Stamps
from pruneground.app.batch.table import Row, read_rows
from pruneground.base.workers import WorkerLostError, Workers

SENTENCES = ("the chair closest to the window", "the plant in the corner", "the red chair")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def until(is_done):
    deadline = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def table(objects_file, tmp_path):
    """Twelve lists of objects with 30 sentences each."""
    rows = ["scan,query"]
    for number in range(12):
        (tmp_path / f"{number}.json").write_bytes(objects_file.read_bytes())
        rows += [f"{number}.json,{sentence}" for sentence in SENTENCES * 10]
    (path := tmp_path / "table.csv").write_text("\n".join(rows))
    return path


def test_bad_rows_fail_and_the_rest_are_answered(command, scene, room_file, tmp_path):
    (table := tmp_path / "table.csv").write_text(
        f"My trial;;\n\nID;Scan;Viewpoint;Sentence\na;{room_file};;the red chair\n"
        f"b;gone.ply;;the bed\nc;{room_file};3,3.1,1.5,90;the armchair on my left\n"
        f"d;{room_file};here;the couch\ne;;;the couch\nf;{room_file};;\n",
        "utf-16",
    )
    status, output, errors = command("batch", table, "-o", tmp_path / "out.jsonl")
    assert (status, output) == (2, "") and errors.endswith("2 found, 0 not found, 4 failed.\n")
    a, b, c, d, e, f = lines(tmp_path / "out.jsonl")
    assert [row["id"] for row in (a, b, c, d, e, f)] == list("abcdef")
    assert a.items() >= scene.ground("the red chair").to_dict().items()
    assert (
        c["matches"] == scene.ground(c["query"], viewpoint=(3, 3.1, 1.5, 90)).to_dict()["matches"]
    )
    assert "No such file" in b["error"] and "viewpoint" in d["error"] and "no scan" in e["error"]

    (tmp_path / "gone.ply").write_bytes(room_file.read_bytes())
    assert command("batch", table, "-o", tmp_path / "out.jsonl")[2].endswith("3 failed.\n")
    assert [row["row"] for row in lines(tmp_path / "out.jsonl")] == [1, 2, 3, 4, 5, 6]


def test_each_scan_is_opened_once_with_its_own_settings(objects_file, tmp_path, monkeypatch):
    records = [{"scan": name, "query": "the tv"} for name in ("objects.json", "./objects.json") * 3]
    records.append({"scan": "objects.json", "query": "the tv", "unit": "ft", "up": [0, 0, 1]})
    (table := tmp_path / "table.jsonl").write_text("\n".join(map(json.dumps, records)))
    opened = []
    monkeypatch.setattr(
        "pruneground.app.batch.running.load",
        lambda **own: opened.append(own) or pruneground.load(**own),
    )
    done = list(answers(read_rows(table), Workers(), {}))
    assert len(opened) == 2 and [len(group) for group in done] == [6, 1]
    assert done[1][0]["frame"]["metres_per_unit"] == 0.3048


def test_a_killed_run_resumes_with_no_row_lost_or_doubled(command, table, tmp_path):
    output, whole = tmp_path / "out.jsonl", tmp_path / "whole.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "pruneground", "batch", table, "-o", output]
    ) as run:
        until(lambda: output.exists() and output.stat().st_size)
        workers = psutil.Process(run.pid).children()
        run.kill()
    until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    output.write_bytes(output.read_bytes()[:-50])
    assert 0 < output.read_bytes().count(b"\n") < 360
    assert command("batch", table, "-o", output)[0] == command("batch", table, "-o", whole)[0] == 0
    assert output.read_bytes() == whole.read_bytes()
    assert [row["row"] for row in lines(output)] == list(range(1, 361))
    assert "other options" in command("batch", table, "-o", output, "--pruner", "none")[2]


@pytest.mark.parametrize("content", ['{"mine": 1}\n', "my notes"])
def test_another_file_is_never_overwritten(command, table, tmp_path, content):
    (output := tmp_path / "out.jsonl").write_text(content)
    assert "name a new file" in command("batch", table, "-o", output)[2]
    with FileLock(tmp_path / ".out.jsonl.lock"):
        assert "another run" in command("batch", table, "-o", output)[2]
    assert output.read_text() == content


def test_a_task_that_kills_its_worker_takes_no_other_with_it():
    done = dict(Workers(2).each(eval, ["1 + 1", "__import__('os')._exit(1)", "2 + 2", "3 + 3"]))
    assert isinstance(done.pop("__import__('os')._exit(1)"), WorkerLostError)
    assert done == {"1 + 1": 2, "2 + 2": 4, "3 + 3": 6}


def test_an_id_with_a_hash_is_no_comment(tmp_path):
    (path := tmp_path / "t.csv").write_text("# Monday\nid,scan,query\n#1,a.ply,the cup\n# done\n")
    assert [(row.heading()["id"], row.query) for row in read_rows(path)] == [("#1", "the cup")]


def test_no_ray_cluster_is_ever_started(command, table):
    status, _, errors = command("batch", table, "--ray", "local")
    assert status == 2 and "running cluster" in errors


def test_two_ray_nodes_survive_the_loss_of_one_and_equal_this_machine(
    command, table, data_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps every port on loopback
    monkeypatch.setenv("RAY_health_check_period_ms", "500")  # to miss the lost node sooner
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    # Even with statistics off, the dashboard process asks cloud metadata addresses where it runs.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
    cluster = cluster_utils.Cluster(True, head_node_args=node | {"include_dashboard": False})
    try:
        second, output = cluster.add_node(**node), tmp_path / "ray.jsonl"
        raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
        line = [sys.executable, "-m", "pruneground", "batch", table, "-o", output]
        with subprocess.Popen([*line, "--ray", cluster.address]) as run:
            until(lambda: output.exists() and output.stat().st_size)
            until(lambda: any("ray::_call" in "".join(c.cmdline()) for c in raylet.children()))
            cluster.remove_node(second, allow_graceful=False)
        assert run.returncode == 0
        measuring = ["eval", str(data_folder), "--on", "boxes", "--json"]
        report = subprocess.check_output([*line[:3], *measuring, "--ray", cluster.address])
    finally:
        cluster.shutdown()
    assert json.loads(report) == json.loads(command(*measuring)[1])
    assert command("batch", table, "-o", tmp_path / "here.jsonl")[0] == 0
    assert output.read_bytes() == (tmp_path / "here.jsonl").read_bytes()


def test_a_rerun_answers_anew_only_for_files_that_changed(command, objects_file, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_bytes(objects_file.read_bytes())
    (table := tmp_path / "table.csv").write_text("scan,query\na.json,the couch\nb.json,the couch")
    command("batch", table, "-o", out := tmp_path / "out.jsonl", "--workers", 1)
    out.write_text("".join(json.dumps(row | {"old": True}) + "\n" for row in lines(out)))
    moved = {"id": "moved", "label": "couch", "center": [0, 0, 0.4], "size": [2, 1, 0.8]}
    (tmp_path / "b.json").write_text(json.dumps([moved]))
    command("batch", table, "-o", out, "--workers", 1)
    a, b = lines(out)
    assert "old" in a and "old" not in b and b["matches"][0]["id"] == "moved"


@pytest.mark.parametrize(
    ("scan", "part"), [("m.obj", "maps/wood.png"), ("frames", "frames/d/1.png")]
)
def test_a_scans_textures_and_frames_count_as_the_scan(tmp_path, scan, part):
    (path := tmp_path / part).parent.mkdir(parents=True)
    path.write_bytes(b"one")
    row = Row(1, {"scan": scan}, tmp_path)
    before = Stamps(None).of(row)
    (tmp_path / "out.jsonl").write_text("{}")
    assert Stamps(None).of(row) == before
    path.write_bytes(b"another")
    assert Stamps(None).of(row) != before
