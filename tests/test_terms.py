"""Which models are used, and on what terms."""

import json
import shutil

import pytest

import pruneground
from pruneground.base.models import NAMES, OPEN_SET, SHIPPED, Models
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training import terms_of
from pruneground.research.training.maps import with_homes
from pruneground.research.training.run import Run


def test_every_open_model_is_open_and_both_sets_are_small():
    assert {Models.at("open").terms_of(name) for name in NAMES} == {"open"}
    restricted = {name for name in NAMES if Models.at().terms_of(name) == "non-commercial"}
    assert restricted == set(NAMES) - {"encoder.onnx"}
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.*")) < 100e6


@pytest.mark.parametrize("source", [OPEN_SET, SHIPPED])
def test_a_folder_is_completed_with_models_on_its_own_terms(source, tmp_path):
    shutil.copy(source / "namer.onnx", tmp_path)
    folders = {name: Models.at(tmp_path).path(name).parent for name in NAMES}
    assert folders.pop("namer.onnx") == tmp_path and folders.pop("encoder.onnx") == SHIPPED
    assert set(folders.values()) == {source}


def test_the_open_models_answer_without_opening_a_restricted_one(room_file, tmp_path, monkeypatch):
    shutil.copy(OPEN_SET / "namer.onnx", tmp_path)  # since models that are loaded stay so
    opened, path_of = set(), Models.path
    monkeypatch.setattr(Models, "path", lambda *own: opened.add(path := path_of(*own)) or path)
    scene = pruneground.load(room_file, models=tmp_path, cache=False)
    (match,) = scene.ground("the pillow on the couch").meant
    assert match.box.center == pytest.approx([1.4, 4.2, 0.53], abs=0.2)
    assert {p.name for p in opened if p.parent == SHIPPED} == {"encoder.onnx"}


def test_the_command_line_takes_the_open_models_and_tells_their_terms(command, objects_file):
    status, output, _ = command(
        "ground", objects_file, "the red chair", "--models", "open", "--json"
    )
    assert status == 0 and json.loads(output)["matches"][0]["label"] == "chair"
    _, output, errors = command("--version")
    assert output.strip() == pruneground.__version__ and "non-commercial" in errors
    assert "non-commercial" not in command("--version", "--models", "open")[2]
    assert command("--models", "open", "ground", objects_file, "the chair")[0] == 2


def test_data_from_scannet_makes_restricted_models(downloads, data_folder):
    assert terms_of(Dataset(downloads[0])) == "non-commercial"
    assert terms_of(Dataset(data_folder)) == "open"


def test_a_maps_corrections_become_labels(room_file, tmp_path):
    scene = pruneground.load(room_file, models="open")
    scene.rename(scene.ground("the plant").meant[0].id, "Grandma's fern")
    scene.forget(scene.ground("the trash can").meant[0].id)
    scene.save(path := tmp_path / "home.pgmap")
    data = Dataset(with_homes([path], Run(tmp_path, 0.01, lambda *_: None)))
    labels = {item.label: item for item in data.objects["map0_00"]}
    assert "couch" in labels and not {"plant", "trash can"} & labels.keys()
    assert labels["fern"].box.size[2] == pytest.approx(1.1, abs=0.2)


def test_training_on_a_map_goes_on_from_the_open_detector(command, room_file, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    scene = pruneground.load(room_file, models="open")
    scene.rename(scene.ground("the plant").meant[0].id, "fern")
    scene.save(tmp_path / "home.pgmap")
    assert command("train", tmp_path, "-o", tmp_path / "own", "--length", 0.002)[0] == 0
    models = Models.at(tmp_path / "own")
    assert "fern" in models.network("judge").metadata["labels"]
    assert {models.terms_of(name) for name in NAMES} == {"open"}
    # Three steps from random weights would find nothing.
    assert pruneground.load(room_file, models=tmp_path / "own").ground("the couch").found


def test_generating_needs_the_furniture(command, tmp_path):
    pytest.importorskip("torch", reason="needs the train extra")
    status, _, errors = command("train", "open", "-o", tmp_path / "own", "--furniture", tmp_path)
    assert status == 2 and "sweethome3d-furniture" in errors
