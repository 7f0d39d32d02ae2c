import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from pruneground.app.callers import refusal
from pruneground.app.hosting.shelf import Shelf

SENTENCE = "the chair closest to the window"


@pytest.fixture(scope="module")
def serving(running):
    @contextmanager
    def start(store, *options):
        with (
            running("serve", "--store", store, *options) as (address, _),
            httpx2.Client(base_url=address, timeout=120, trust_env=False) as client,
        ):
            yield client

    return start


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("service") / "scenes"


@pytest.fixture(scope="module")
def client(serving, store):
    with serving(store, "--max-upload", 5) as client:
        yield client


def upload(client, path, name=None, **data):
    return client.post("/scenes", files={"scan": (name or path.name, path.read_bytes())}, data=data)


@pytest.fixture(scope="module")
def room(client, room_file, scene):
    response = upload(client, room_file)
    assert response.status_code == 201
    return f"/scenes/{response.json()['id']}"


def test_the_answers_are_those_of_the_library(client, room, scene):
    question = {"query": "the armchair on my left", "viewpoint": [3, 3.1, 1.5, 90]}
    for route, ask in (("ground", scene.ground), ("prune", scene.pruning)):
        expected = ask(question["query"], viewpoint=question["viewpoint"]).to_dict()
        assert client.post(f"{room}/{route}", json=question).json() == expected
    assert client.get(f"{room}/objects").json()["objects"] == [m.to_dict() for m in scene.objects]
    picture = client.get(f"{room}/picture", params={"query": SENTENCE}).content
    assert (
        Image.open(io.BytesIO(picture)).tobytes() == scene.picture(scene.ground(SENTENCE)).tobytes()
    )


def test_many_callers_get_the_same_answers(client, room, scene):
    sentences = [SENTENCE, "the plant in the corner", "the red chair", "all the chairs"] * 12
    with ThreadPoolExecutor(16) as pool:
        asked = pool.map(
            lambda s: client.post(f"{room}/ground", json={"query": s}).json(), sentences
        )
        assert list(asked) == [scene.ground(sentence).to_dict() for sentence in sentences]


def test_a_bad_upload_names_the_cause_and_leaves_nothing(
    client, room, store, objects_file, tmp_path
):
    before = sorted(store.rglob("*"))
    response = upload(client, objects_file, "../../broken.ply")
    assert (response.status_code, response.json()) == (
        422,
        {"detail": "broken.ply: not a PLY file"},
    )
    (camera := tmp_path / "camera.txt").write_text("500 500 320 240")
    assert "FX,FY,CX,CY" in upload(client, objects_file, "a.png", intrinsics=str(camera)).text
    assert client.post("/scenes", files={"scan": ("a.ply", bytes(5_000_001))}).status_code == 413
    assert client.post(f"{room}/ground", json={"query": "a" * 70_000}).status_code == 413
    assert sorted(store.rglob("*")) == before and [*store.parent.iterdir()] == [store]


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Origin": "https://other.example"}, {"Origin": "null"}]
)
def test_foreign_pages_are_refused(client, room, headers):
    assert client.get(room, headers={"Origin": str(client.base_url).rstrip("/")}).status_code == 200
    assert client.delete(room, headers=headers).status_code == 403


def test_which_hosts_a_public_server_answers_to():
    assert refusal("192.0.2.7:8000", None) and not refusal("[::1]:8000", "http://[::1]:8000")
    assert not refusal("192.0.2.7:8000", None, is_public=True)
    assert refusal("lab:8000", None, is_public=True)
    assert not refusal("Lab:8000", "https://lab:8000", ["lab"], is_public=True)


def test_off_loopback_it_needs_a_token(command, monkeypatch):
    monkeypatch.delenv("PRUNEGROUND_TOKEN", raising=False)
    status, _, errors = command("serve", "--host", "0.0.0.0")
    assert status == 2 and "PRUNEGROUND_TOKEN" in errors


def test_scenes_outlive_a_restart_and_a_token_guards_them(serving, tmp_path, objects_file):
    with serving(store := tmp_path / "store") as client:
        room = "/scenes/" + upload(client, objects_file, unit="0.5").json()["id"]
        answer = client.post(f"{room}/ground", json={"query": SENTENCE}).json()
    with serving(store, "--token", "sesame") as client:
        assert client.get("/docs").status_code == 200 and "https://" not in client.get("/docs").text
        for wrong in ({}, {"Authorization": "Bearer open"}):
            assert client.get(room, headers=wrong).status_code == 401
        client.headers["Authorization"] = "Bearer sesame"
        assert client.get("/scenes").json() == [{"id": room[8:], "name": "objects.json"}]
        assert client.post(f"{room}/ground", json={"query": SENTENCE}).json() == answer
        assert (client.delete(room).status_code, client.get(room).status_code) == (204, 404)
        assert not [*store.iterdir()]


def test_a_scene_stored_in_format_1_opens(client, store, objects_file):
    (home := store / ("ab" * 12) / "files").mkdir(parents=True)
    (home / "mine.json").write_bytes(objects_file.read_bytes())
    settings = {"intrinsics": None, "depth_scale": None, "up": "z", "unit": "m", "one_room": False}
    record = {"format": 1, "files": {"path": "mine.json"}, "settings": settings}
    (home.parent / "scene.json").write_text(json.dumps(record))
    assert client.post(f"/scenes/{'ab' * 12}/ground", json={"query": "the tv"}).json()["found"]


def test_open_scenes_stay_within_the_budget(scene):
    shelf = Shelf(int(2.5 * 200 * scene.building.point_count))
    for key in "abac":
        shelf.get(key, [], lambda: scene)
    assert [key for key in "abc" if shelf.held(key)] == ["a", "c"]


def test_schemathesis_finds_no_server_error(client, room, objects_file, tmp_path):
    identifier = upload(client, objects_file).json()["id"]
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\nid = "{identifier}"\n')
    line = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{client.base_url}/openapi.json",
    ]
    line += "--checks not_a_server_error,response_schema_conformance --seed 1".split()
    line += "--max-examples 15 --phases examples,fuzzing --exclude-method DELETE".split()
    run = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "Tested: 14" in run.stdout, run.stdout
