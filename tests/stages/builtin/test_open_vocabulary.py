import json
import sys

import numpy as np
import pytest

import pruneground
from pruneground import InputError, Scene
from pruneground.base.models import SHIPPED
from pruneground.base.progress import silent
from pruneground.perception.sight.calibration import Calibration
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.run import Run
from pruneground.stages.builtin import embeddings


class SeesMagenta:
    """Stands in for SigLIP: magenta things look like a "zorblat", and "fancy"."""

    def __init__(self):
        self.calibration = Calibration.read(SHIPPED / "sight.npz")
        known = np.vstack([self.calibration.label_vectors, self.calibration.typical]).astype(float)
        self.unrelated = np.linalg.svd(known)[2][-2:]
        self.seen = 0

    def pictures(self, pictures):
        self.seen += len(pictures)
        red, green, blue = np.array(pictures, int)[:, 60:100, 60:100].transpose(3, 0, 1, 2)
        share = ((red > green + 90) & (blue > green + 90)).mean(axis=(1, 2))
        return self.calibration.typical + np.minimum(share[:, None], 0.3) * self.unrelated[0]

    def phrases(self, phrases):
        return self.unrelated[[int("zorblat" not in p and "fancy" not in p) for p in phrases]]


@pytest.fixture
def encoder(monkeypatch, tmp_path):
    monkeypatch.setenv("PRUNEGROUND_CACHE", str(tmp_path))
    stand_in = SeesMagenta()
    monkeypatch.setattr(embeddings, "_shared_encoder", lambda model: stand_in)
    return stand_in


def with_magenta(living_room, label, place=0):
    scan, instances, objects = living_room
    item = [item for item in objects if item.label == label][place]
    rgb = np.where((instances == item.id)[:, None], (230, 30, 230), scan.rgb).astype(np.uint8)
    return Scene.from_points(scan.xyz, rgb, open_vocabulary=True), item


def test_an_unknown_noun_is_found_by_its_looks_and_each_side_is_seen_once(living_room, encoder):
    scene, item = with_magenta(living_room, "trash can")
    result = scene.ground("the zorblat")
    assert result.found and result.matches[0].label == "zorblat"
    assert item.box.contains(result.matches[0].box.center[None])[0]
    assert "by its looks" in result.notes[-1]

    seen, missing = encoder.seen, scene.ground("the giraffe")
    assert not missing.found and missing.notes == ("No giraffe was recognised in the scene.",)
    assert with_magenta(living_room, "trash can")[0].ground("the zorblat").found
    assert seen <= encoder.seen <= seen + 8  # two more sides of four objects
    seen = encoder.seen
    assert not scene.ground("the giraffe").found and encoder.seen == seen


def test_one_deceiving_side_does_not_decide(encoder):
    calibration, noun = encoder.calibration, encoder.unrelated[0]
    shown = np.array([[0, 1, 1], [1, -1, -1], [-9, 9, 9]]) * 0.08

    def look(rows, rank):
        return calibration.typical + shown[rows, rank, None] * noun

    odds = calibration.odds(look, 3, noun, np.ones(len(calibration.labels), bool))
    assert (calibration.chances(odds) > 0).tolist() == [True, False, False]


@pytest.mark.parametrize("place", [0, 1])
def test_an_adjective_is_judged_by_sight_among_few_objects(living_room, encoder, place):
    scene, item = with_magenta(living_room, "chair", place)
    assert item.box.contains(scene.ground("the fancy chair").meant[0].box.center[None])[0]
    assert encoder.seen - 8 < len(scene.objects) / 2


def test_without_points_it_says_so_and_answers(objects_file, encoder):
    result = pruneground.load(objects_file, open_vocabulary=True).ground("the couch")
    assert result.found and "needs a scan with colours" in result.notes[0]


def test_without_the_extra_it_names_the_command(room_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pruneground.perception.sight.encoder", None)
    scene = pruneground.load(room_file, open_vocabulary=True, open_model="none", cache=False)
    with pytest.raises(InputError, match=r'pip install ".\[open\]"'):
        scene.ground("the globe")


def test_a_tiny_siglip_is_calibrated_and_used(command, data_folder, room_file, tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs the open extra")
    from pruneground.research.training.sight_calibration import train_sight

    model = tmp_path / "siglip"
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    tower |= {"num_attention_heads": 2}
    text = tower | {"vocab_size": 8, "bos_token_id": 1, "eos_token_id": 1}
    config = transformers.SiglipConfig(text_config=text, vision_config=tower)
    transformers.SiglipModel(config).save_pretrained(model)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "chair", "table", "globe"]
    transformers.BertTokenizer(vocab={p: n for n, p in enumerate(pieces)}).save_pretrained(model)
    train_sight(Dataset(data_folder), Run(tmp_path, 1, silent), str(model))
    assert Calibration.read(tmp_path / "sight.npz").label_vectors.shape[1] == 16

    ground = ("ground", room_file, "the soft couch", "--open-vocabulary")
    _, output, _ = command(*ground, "--models", tmp_path, "--json")
    assert json.loads(output)["matches"][0]["label"] == "couch"
    status, _, errors = command(*ground, "--open-model", model)
    assert status == 2 and "was fitted to google/siglip" in errors
    status, _, errors = command(*ground, "--open-model", room_file.parent)
    assert status == 2 and "not a SigLIP model" in errors
