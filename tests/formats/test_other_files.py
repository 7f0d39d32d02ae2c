import json

import pytest

from pruneground import InputError
from pruneground.formats.objects_json import MAX_OBJECTS, parse_objects
from pruneground.formats.output import replacing
from pruneground.formats.sentences import read_sentences

CHAIR = {
    "id": 7,
    "label": "chair",
    "center": [1, 2, 0.5],
    "size": [0.5, 0.5, 1],
    "rgb": [255, 51, 0],
}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([CHAIR]).encode("utf-8-sig"),
        json.dumps([CHAIR]).encode("utf-16"),
        json.dumps({"objects": [CHAIR]}).encode(),
        json.dumps([{key.title(): value for key, value in CHAIR.items()}]).encode(),
        json.dumps([CHAIR]).replace("center", "centre").encode(),
        json.dumps([CHAIR | {"rgb": [1.0, 0.2, 0], "score": None, "label": " chair "}]).encode(),
        json.dumps([CHAIR | {"id": 7.0, "center": ["1", "2", "0.5"]}]).encode(),
    ],
)
def test_each_way_of_saving_gives_the_same_object(content):
    (item,) = parse_objects(content)
    assert (item.id, item.label, item.score) == (7, "chair", 1)
    assert (item.box.center.tolist(), item.rgb.tolist()) == ([1, 2, 0.5], [255, 51, 0])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "empty"),
        ({"a": 1}, "expected a list"),
        ([1], "object 1"),
        ([CHAIR, CHAIR], "id 7"),
        ([CHAIR | {"size": [1, -1, 1]}], "negative"),
        ([CHAIR | {"center": [1, 2]}], '"center" must be 3 numbers'),
        ([CHAIR | {"center": [1, 2, float("nan")]}], '"center" must be 3 numbers'),
        ([CHAIR | {"size": None}], '"size" is missing'),
        ([CHAIR | {"label": 3}], '"label" must be text'),
        ([CHAIR | {"score": 80}], "from 0 to 1"),
        ([CHAIR | {"rotation": [[1, 1, 1]] * 3}], "rotation matrix"),
        ([CHAIR | {"id": n} for n in range(MAX_OBJECTS + 1)], "more than"),
    ],
)
def test_a_bad_list_names_its_fault(entries, message):
    with pytest.raises(InputError, match=message):
        parse_objects(json.dumps(entries).encode())


def test_a_sentence_file_may_come_from_windows_with_empty_rows(tmp_path):
    path = tmp_path / "sentences.txt"
    path.write_bytes("the chair\r\n\r\n  the café table \r\n,,\r\n".encode("utf-8-sig"))
    assert read_sentences(path) == ["the chair", "the café table"]
    path.write_bytes("the chair".encode("utf-16"))
    with pytest.raises(InputError, match="UTF-8"):
        read_sentences(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.ply"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out.ply", b"old")]
