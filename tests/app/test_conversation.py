"""What a sentence may ask, and what it follows, reach each interface."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client

from pruneground import InputError, load
from pruneground.app.hosting.folders import Folders
from pruneground.app.mcp_server import create_server

ASKED = [
    ("the other one", ["the chair closest to the window"]),
    ("put it on the couch", ["the chair", "no, the pillow"]),
    ("how many chairs are there?", []),
    ("thank you", []),
]


@pytest.fixture
def expected(objects_file):
    scene = load(objects_file)
    return [scene.ground(text, after=after).to_dict() for text, after in ASKED]


def test_sentences_stand_for_their_answers(objects_file, expected):
    scene, result = load(objects_file), None
    for text in (*ASKED[1][1], ASKED[1][0]):
        result = scene.ground(text, after=result)
    assert result.to_dict() == expected[1] and expected[1]["follows"] == ASKED[1][1]
    assert expected[1]["destination"].keys() == expected[1].keys()
    assert expected[0] != scene.ground(ASKED[0][0]).to_dict() | {"follows": ASKED[0][1]}


def test_a_conversation_of_any_length_can_be_told_again(objects_file):
    scene, result = load(objects_file), None
    for _ in range(25):
        result = scene.ground("the couch", after=result)
    assert scene.ground("the couch", after=result.follows).found
    with pytest.raises(InputError, match="at most 20"):
        scene.ground("the couch", after=["the couch"] * 21)


def test_the_command_line(command, objects_file, expected):
    for (text, after), answer in zip(ASKED, expected, strict=True):
        options = [part for said in after for part in ("--after", said)]
        assert json.loads(command("ground", objects_file, text, "--json", *options)[1]) == answer
    output = command("ground", objects_file, ASKED[2][0], "put this on the couch", "thank you")[1]
    assert output.splitlines()[1].strip() == str(expected[2]["count"])
    assert "destination: couch" in output and "ignored: thank you" in output


def test_a_batch(command, objects_file, expected, tmp_path):
    rows = ({"scan": str(objects_file), "query": text, "after": after} for text, after in ASKED)
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    table = f"scan,query,After\n@,{ASKED[0][0]},{ASKED[0][1][0]}\n@,thank you,"
    (tmp_path / "t.csv").write_text(table.replace("@", str(objects_file)))
    for name, wanted in (("t.jsonl", expected), ("t.csv", expected[::3])):
        lines = command("batch", tmp_path / name, "--workers", 1)[1].splitlines()
        assert [{k: json.loads(line)[k] for k in expected[0]} for line in lines] == wanted


def test_http(running, objects_file, expected, tmp_path):
    with (
        running("serve", "--store", tmp_path / "store") as (address, _),
        httpx2.Client(base_url=address, timeout=120, trust_env=False) as client,
    ):
        files = {"scan": (objects_file.name, objects_file.read_bytes())}
        route = f"/scenes/{client.post('/scenes', files=files).json()['id']}/ground"
        answers = [client.post(route, json={"query": q, "after": a}).json() for q, a in ASKED]
    assert answers == expected


def test_mcp(objects_file, expected):
    async def talk():
        async with Client(create_server(Folders([objects_file.parent], 10**9, {}))) as client:
            opened = await client.call_tool("open_scan", {"path": str(objects_file)})
            scene = {"scene": opened.structured_content["id"]}
            asked = (scene | {"sentence": text, "after": after} for text, after in ASKED)
            return [(await client.call_tool("ground", own)).structured_content for own in asked]

    assert asyncio.run(talk()) == expected
