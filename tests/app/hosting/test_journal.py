import asyncio
import gc
import io
import os
import sys

import httpx2
import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image

import pruneground
from pruneground import InputError, Scene
from pruneground.app.hosting.journal import Journals
from pruneground.formats.posed import Posed
from pruneground.research.synthetic.walks import Sensor


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


@pytest.fixture(scope="module")
def shots(living_room):
    sensor, place = Sensor(living_room[0], (240, 180), error=0), np.array([2.4, 2, 0])
    return [sensor.shot(place, target) for target in ((1.9, 4.3, 0.5), (4.9, 2.7, 0.5))]


def test_acknowledged_frames_and_corrections_survive_a_kill(running, shots, tmp_path):
    def send(shot, **changes):
        data = {"intrinsics": str(shot.intrinsics.tolist()), "pose": str(shot.pose.tolist())}
        files = {"rgb": png(shot.rgb), "depth": png(shot.depth)}
        return client.post(f"{home}/frames", files=files, data=data | changes)

    def ask(sentence):
        return client.post(f"{home}/ground", json={"query": sentence}).json()

    with running("serve", "--store", tmp_path) as (address, server):
        client = httpx2.Client(base_url=address, timeout=120, trust_env=False)
        home = f"/scenes/{client.post('/scenes/empty', json={'up': 'z'}).json()['id']}"
        assert send(shots[0], pose="1 2 3").status_code == 422
        assert send(shots[0]).status_code == 204 and not ask("the window")["found"]
        couch = ask("the couch")["matches"][0]["id"]
        assert client.patch(f"{home}/objects/{couch}", json={"label": "dog bed"}).status_code == 204
        assert client.delete(f"{home}/objects/99999").status_code == 422
        assert send(shots[1]).status_code == 204
        server.kill()
    with running("serve", "--store", tmp_path) as (address, _):
        client = httpx2.Client(base_url=address, timeout=120, trust_env=False)
        assert ask("the dog bed")["matches"][0]["id"] == couch
        assert (chair := ask("the chair"))["found"] and chair["matches"][0]["box"]["center"][
            0
        ] > 3.5
        assert client.get(f"{home}/graph").json()["relations"]
        assert client.get(f"{home}/boxes").content.startswith(b"glTF")
        (tmp_path / "got.pgmap").write_bytes(client.get(f"{home}/map").content)
    assert pruneground.load(tmp_path / "got.pgmap").ground("the dog bed").meant[0].id == couch


def test_a_map_made_over_mcp_is_there_for_the_next_process(shots, tmp_path):
    (allowed := tmp_path / "allowed").mkdir()
    for name, pixels in (("rgb.png", shots[0].rgb), ("depth.png", shots[0].depth)):
        (allowed / name).write_bytes(png(pixels))
    line = ["-m", "pruneground", "mcp", str(allowed), "--store", str(tmp_path / "store")]
    server = StdioServerParameters(command=sys.executable, args=line, env=dict(os.environ))
    frame = {"intrinsics": shots[0].intrinsics.tolist(), "pose": shots[0].pose.ravel().tolist()}

    async def talk(sentence, label=None):
        async with Client(server) as client:
            call = client.call_tool
            opened = await call("open_map", {"name": "home", "up": "z"})
            scene = {"scene": opened.structured_content["id"]}
            if label:
                assert (await call("add_frame", scene | frame | {"depth": "../x.png"})).is_error
                await call("add_frame", scene | frame | {"depth": "depth.png", "rgb": "rgb.png"})
            answer = (await call("ground", scene | {"sentence": sentence})).structured_content
            if label:
                await call(
                    "rename_object", scene | {"id": answer["matches"][0]["id"], "label": label}
                )
            return answer["found"], answer["matches"][0]["id"]

    assert asyncio.run(talk("the couch", "dog bed")) == asyncio.run(talk("the dog bed"))
    assert len([*allowed.iterdir()]) == 2


def test_two_servers_never_overwrite_each_others_changes(tmp_path):
    one, other, cloud = Journals({}), Journals({}), Posed.of_cloud(np.eye(3), None, None)
    first, second = (own.opened(tmp_path / "changes", Scene.empty) for own in (one, other))
    assert one.opened(tmp_path / "changes", Scene.empty) is first
    one.add(first, cloud)
    with pytest.raises(InputError, match="is changing"):
        other.add(second, cloud)
    del first
    gc.collect()
    with pytest.raises(InputError, match="has changed"):
        other.add(second, cloud)
