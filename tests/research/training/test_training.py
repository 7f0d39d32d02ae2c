import json
from collections import Counter
from random import Random

import pytest

from pruneground.base.models import SHIPPED, Models
from pruneground.base.progress import silent
from pruneground.geometry.layout import Layout
from pruneground.language.parser import Parser
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.markup import written
from pruneground.research.training.sentences.generator import generate

torch = pytest.importorskip("torch", reason="needs the train extra")

from pruneground.research.training import fitting, words  # noqa: E402


def test_models_trained_on_the_downloads_run(command, downloads, data_folder, room_file, tmp_path):
    names = ("aligner", "namer", "perception", "language")
    recipes = [part for name in names for part in ("--only", name)]
    assert command("train", downloads[0], "-o", tmp_path, "--length", 0.001, *recipes)[0] == 0
    trained = {p.stem for p in tmp_path.glob("*.onnx")}
    assert trained == {p.stem for p in SHIPPED.glob("*.onnx")} - {"encoder", "parser"}
    assert Models.at(tmp_path).perception_version != Models.at().perception_version
    status, output, _ = command(
        "ground", room_file, "the chair by the table", "--models", tmp_path, "--json"
    )
    assert status in (0, 1) and json.loads(output)["matches"]

    for data, length in ((downloads[0], 0.5), (data_folder, 0.001)):
        status, _, errors = command("train", data, "-o", tmp_path, "--length", length)
        assert status == 2 and "other settings" in errors


def test_each_recipe_learns_from_a_users_folder(
    command, data_folder, room_file, tmp_path, monkeypatch
):
    names = {"aligner": 200, "namer": 30, "perception": 50, "language": 80}
    for name, steps in names.items():
        monkeypatch.setattr(f"pruneground.research.training.{name}.STEPS", steps * 1000)
    smaller = {"aligner._SCANS_PER_STEP": 8, "networks.scorer.LAYERS": 2}
    for name, size in smaller.items():
        monkeypatch.setattr(f"pruneground.research.training.{name}", size)
    recipes = [part for name in names for part in ("--only", name)]
    assert command("train", data_folder, "-o", tmp_path, "--length", 0.001, *recipes)[0] == 0
    curves = sorted((tmp_path / "work").glob("*.jsonl"))
    assert len(curves) >= len(names)
    for curve in curves:
        first, last = (sum(row.values()) - row["step"] for row in map(json.loads, curve.open()))
        assert last < 0.85 * first, curve.name
    assert Models.at(tmp_path).perception_version != Models.at().perception_version
    status, output, _ = command("ground", room_file, "the chair", "--models", tmp_path, "--json")
    assert status in (0, 1) and json.loads(output)["matches"]


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    def train(folder, killed_at=None):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(3, 1))
        steps_taken = []

        def losses(step, random):
            if step == killed_at:
                raise KeyboardInterrupt
            steps_taken.append(step)
            inputs = torch.from_numpy(random.normal(size=(16, 3))).float()
            return {"error": (network(inputs)[:, 0] - inputs.sum(1)).square().mean()}

        fitting.fit(
            "line", network, losses, fitting.Run(tmp_path / folder, 1, silent), steps=300, rate=0.05
        )
        return network[1].weight.detach(), steps_taken[0]

    with pytest.raises(KeyboardInterrupt):
        train("broken", killed_at=250)
    (resumed, first_step), (unbroken, _) = train("broken"), train("whole")
    assert first_step == 200
    assert torch.equal(resumed, unbroken)
    assert torch.allclose(resumed, torch.full((1, 3), 0.9), atol=0.1)


def test_the_parser_learns_on_a_pretrained_encoder(
    data_folder, objects_file, tmp_path, monkeypatch
):
    from transformers import BertConfig, BertModel, BertTokenizer

    counts = Counter(word.text for sentence in written() for word in sentence.words)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *dict(counts.most_common(1500))]
    BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}).save_pretrained(tmp_path)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    torch.manual_seed(0)
    BertModel(BertConfig(vocab_size=len(pieces), num_hidden_layers=2, **sizes)).save_pretrained(
        tmp_path
    )
    monkeypatch.setattr(words, "ENCODER", str(tmp_path))
    monkeypatch.setattr(words, "STEPS", 200)
    words.train_words(Dataset(data_folder), fitting.Run(tmp_path, 1, silent))
    curve = map(json.loads, (tmp_path / "work" / "parser.jsonl").open())
    first, last = (sum(row.values()) - row["step"] for row in curve)
    assert last < 0.7 * first
    assert Parser(Models(tmp_path)).parse("bring me the red chair").target_name == "chair"


def test_generated_sentences_have_one_target_word_and_one_answer(living_room):
    layout, random = Layout.of(living_room[2]), Random(0)
    made = [sentence for _ in range(600) if (sentence := generate(layout, {}, random))]
    assert len(made) > 150
    for sentence in made:
        assert sum(word.is_target for word in sentence.words) == 1
        assert all(word.text.islower() or word.text in ".," for word in sentence.words)
        assert len(sentence.answers) == 1 or sentence.wants_all


def test_the_shipped_models_are_small():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 60e6


def test_a_model_from_another_version_is_named(command, objects_file, tmp_path):
    (tmp_path / "scorer.onnx").write_bytes((SHIPPED / "namer.onnx").read_bytes())
    status, _, errors = command("ground", objects_file, "the chair", "--models", tmp_path)
    assert status == 2 and "scorer.onnx is for another version" in errors
