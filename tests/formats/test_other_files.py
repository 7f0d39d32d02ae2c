import json

import pytest

from pruneground import InputError
from pruneground.base.output import replacing
from pruneground.formats.objects_json import MAX_OBJECTS, parse_objects
from pruneground.formats.reading import encoding_of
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
        json.dumps(CHAIR).encode() + b"\n\n",
        json.dumps([CHAIR]).replace("label", "class").replace("center", "position").encode(),
        json.dumps([CHAIR | {"center": {"X": 1, "Y": 2, "Z": 0.5}, "rgb": "255, 51, 0"}]).encode(),
        json.dumps({"objects": [CHAIR]}).encode(),
        json.dumps([{key.title(): value for key, value in CHAIR.items()}]).encode(),
        json.dumps([CHAIR]).replace("center", "centre").encode(),
        json.dumps([CHAIR | {"rgb": [1.0, 0.2, 0], "score": None, "label": " chair "}]).encode(),
        json.dumps([CHAIR | {"id": 7.0, "center": ["1", "2", "0.5"]}]).encode(),
    ],
)
def test_each_way_of_saving_gives_the_same_object(content):
    (item,) = parse_objects(content).objects()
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


SENTENCES = ["the chair", "the café table, by the window"]
ROWS = '1,the chair,0.5\n2,"the café table, by the window",0.7\n'


@pytest.mark.parametrize(
    ("suffix", "text", "encoding"),
    [
        (".txt", "the chair\r\n\r\n  the café table, by the window \r\n,,\r\n", "utf-8-sig"),
        (".txt", "# kitchen\rthe chair\rthe café table, by the window", "cp1252"),
        (".txt", "ID\tQuery\n1\tthe chair\n2\tthe café table, by the window\n", "utf-16"),
        (".csv", "Kitchen trial,,\n,,\nid,Sentence,weight\n" + ROWS, "utf-8"),
        (".CSV", ROWS, "utf-8"),
        (".csv", "n,phrase,weight\n" + ROWS, "utf-8"),
        (".csv", "sep=;\nn;query_text\n1;the chair\n2;the café table, by the window", "cp1252"),
        (".csv", "query\nthe chair\nthe café table, by the window\n", "utf-8"),
        (".csv", "the chair\nthe café table, by the window\n", "utf-8"),
        (".jsonl", "\n\n".join(json.dumps({"id": 1, "Query": s}) for s in SENTENCES), "utf-8"),
        (".json", json.dumps({"queries": [{"text": s} for s in SENTENCES]}, indent=1), "utf-16"),
        (".json", json.dumps(SENTENCES), "utf-8"),
    ],
)
def test_each_way_of_saving_gives_the_same_sentences(tmp_path, suffix, text, encoding):
    (path := tmp_path / f"sentences{suffix}").write_bytes(text.encode(encoding))
    assert read_sentences(path) == SENTENCES


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".csv", "the chair,in the hall\nthe bed,in the loft\n", "which column"),
        (".jsonl", '{"query": "the chair"}\n{"query": "the', "line 2"),
        (".jsonl", '{"id": 1, "words": "the chair"}', "id, words"),
        (".csv", "id,query\n", "no sentences"),
    ],
)
def test_an_unclear_sentence_file_names_the_cause(tmp_path, suffix, text, message):
    (path := tmp_path / f"sentences{suffix}").write_text(text)
    with pytest.raises(InputError, match=message):
        read_sentences(path)


@pytest.mark.parametrize("text", ["1,\N{MINUS SIGN}2", "é", "Zoë's “big” chair", "沙发", "Ã"])
def test_valid_utf8_is_never_taken_for_another_encoding(text):
    assert encoding_of(text.encode()) == "utf_8_sig"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.ply"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("out.ply", b"old")]
