import gzip
import json
import shutil

from pruneground.research.evaluation.dataset import Dataset


def test_each_outside_set_is_judged_by_its_own_rule(command, data_folder, objects_file, tmp_path):
    """Half of each set's rows state a wrong truth."""
    root = shutil.copytree(data_folder / "benchmarks", tmp_path / "data" / "benchmarks").parent
    data = Dataset(root)
    sentence = next(own for own in data.sentences("val") if own.text != "the wall")
    target, asked = data.target(sentence), {"scene": sentence.scene, "text": sentence.text}
    box = {"center": target.box.center.tolist(), "size": target.box.size.tolist(), "rot": 0}
    couch = next(o for o in json.loads(objects_file.read_text()) if o["label"] == "couch")
    everyday = {"scan": str(objects_file), "options": {}, "kind": "plain", "within": 0.5}

    def acting_on(head):
        return [{"frame": "Taking", "roles": [{"role": "Theme", "head": head}]}]

    sets = {
        "vigil3d": [asked | {"targets": own} for own in ([target.id], [])],
        "anywhere3d": [asked | {"box": own} for own in (box, box | {"center": [90, 0, 0]})],
        "scanqa": [
            asked | {"text": f"How many {target.label} are there?", "answers": own}
            for own in (["only one"], ["7"])
        ],
        "reverie": [{"text": "bring me the mug", "label": own} for own in ("cup", "bed")]
        + [{"text": "bring me the mug", "label": "bed", "split": "train"}],
        "huric": [{"text": "take the book", "frames": acting_on(own)} for own in ("book", "bed")],
    }
    (root / "outside").mkdir()
    for name, rows in sets.items():
        lines = "\n".join(map(json.dumps, rows)).encode()
        (root / "outside" / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines))
    rows = [
        everyday | {"text": text, "centers": centers}
        for text in ("the couch", "the piano")
        for centers in ([couch["center"]], [])
    ]
    (root / "outside" / "everyday.jsonl").write_text("\n".join(map(json.dumps, rows)))

    status, output, _ = command("eval", root, "--on", "outside", "--workers", 1, "--json")
    rates = {
        (r["dataset"], k): v["value"] for r in json.loads(output) for k, v in r["rates"].items()
    }
    assert status == 0 and {name for name, _ in rates} == {*sets, "everyday"}
    assert rates.pop(("everyday", "wrong at 0.5")) == 25 and set(rates.values()) == {50}
