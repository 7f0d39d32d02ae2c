import csv
import json

import numpy as np
import pytest

from pruneground import Region
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.experiments import run_experiments
from pruneground.research.experiments.lab import Lab
from pruneground.research.experiments.ratings import CRITERIA, ordinal_alpha
from pruneground.research.experiments.report import Table

TABLES = "main ablation looks candidates recall views vlms anchors grounders cost study".split()


@pytest.fixture(scope="module")
def results(downloads, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    assert len([*run_experiments(Lab(Dataset(downloads[0]), folder, limit=6), TABLES)]) == 11
    return folder


def rows(folder, name, **wanted):
    every = json.loads((folder / f"{name}.json").read_text())["rows"]
    return [row for row in every if wanted.items() <= row.items()]


def test_each_benchmark_is_measured_in_its_own_setting(results):
    settings = {(row["Data set"], row["Input"]) for row in rows(results, "main")}
    by_id = {(d, i) for d in ("nr3d", "sr3d") for i in ("boxes", "unlabelled", "boxed-scans")}
    assert settings == {("scanrefer", "scans"), *by_id}
    (whole,) = rows(results, "main", Input="scans", Subset="overall")
    alone, pruned, full, _ = rows(results, "ablation", Input="scans")
    assert full["Right"] == whole["Right"] and whole["Sentences"] == 6
    gain = pruned["Right"]["value"] - alone["Right"]["value"]
    assert pruned["Change"]["value"] == pytest.approx(gain, abs=0.11)
    assert "| scanrefer | scans | overall | 6 | 0 |" in (results / "main.md").read_text()


def test_second_looks_are_timed_on_the_same_sentences(results):
    none, everywhere, pruned = rows(results, "looks", Input="scans", Targets="all")
    assert none["Sentences"] == everywhere["Sentences"] == 6 and pruned["Mean, ms"] > 0
    assert pruned["Right"] == rows(results, "main", Input="scans", Subset="overall")[0]["Right"]


def test_a_larger_region_keeps_more(results):
    curve = rows(results, "recall", Input="scans")
    kept, areas = ([r[c]["value"] for r in curve] for c in ("Targets kept, %", "Area kept, %"))
    assert kept == sorted(kept) and kept[0] < kept[-1] and (np.diff(areas) > 0).all()
    assert (results / "recall.png").read_bytes().startswith(b"\x89PNG")
    none, built_in = rows(results, "vlms")
    assert none["Area kept, %"]["value"] == 100 > 2 * built_in["Area kept, %"]["value"]
    counts = [(row["Before"], row["After"]) for row in rows(results, "candidates")]
    assert all(a >= b for a, b in counts)


class Corner:
    def prune(self, scan, query):
        return Region.over(scan.room.low, scan.room.low + 0.5, scan.room)


def test_rivals_outside_the_region_are_not_counted(downloads, tmp_path):
    options = {"pruner": Corner(), "safeguards": False}
    [*run_experiments(Lab(Dataset(downloads[0]), tmp_path, options, limit=6), ["candidates"])]
    counts = [(row["Before"], row["After"]) for row in rows(tmp_path, "candidates")]
    assert all(a >= b for a, b in counts) and any(a > b for a, b in counts)


def test_added_anchors_are_held_against_the_truth(results):
    (row,) = rows(results, "anchors", Input="scans")
    assert row["Before"] == 0 < row["After"] == pytest.approx(row["Added"] / 6, abs=0.01)
    assert row["Verified, %"]["value"] >= 50


def test_every_stage_has_a_cost(results):
    costs = {row["Stage"]: row for row in rows(results, "cost")}
    assert list(costs) == ["prepare", "prune", "reformulate", "ground", "whole sentence"]
    assert [row["Calls"] for row in costs.values()] == [1, 5, 5, 5, 5]
    assert all(row["Memory, MB"] > 50 for row in costs.values())


def test_what_needs_a_model_says_so(command, downloads, tmp_path):
    status, output, _ = command("experiments", downloads[0], "--only", "views", "-o", tmp_path)
    assert status == 0 and "Not run" in output and "--vlm" in output
    assert {path.name for path in tmp_path.iterdir()} == {"views.md", "views.json"}


def test_a_vlm_is_tried_with_each_number_of_views(downloads, scripted, tmp_path):
    def rewrite(request):
        lists = dict.fromkeys(request.schema["properties"], ())
        return lists | {"target": request.question.split()[-1]}

    vlm = scripted(lambda r: [0, 0, 600, 600] if len(r.prefix.images) > 1 else "no", rewrite)
    lab = Lab(Dataset(downloads[0]), tmp_path, {"vlm": vlm}, needs_points=True, limit=2)
    ablation, views = run_experiments(lab, ["views", "ablation"])
    assert {len(request.prefix.images) for request in vlm.requests} == {1, 2, 3, 4, 5, 7, 9}
    assert [row["Unusable replies"] for row in views.rows] == [2] + [0] * 8
    stages = [row["Stages"] for row in ablation.rows[:4]]
    assert stages == ["grounder alone", "+ pruning", "+ simplification", "+ augmentation"]


def test_a_name_stays_text_in_a_table():
    page = Table("T", "", [{"Pruner": "a|b\n<script>[x](y)"}]).to_markdown()
    assert r"| a\|b \<script\>\[x\](y) |" in page


def test_alpha_matches_krippendorffs_worked_example():
    coders = ("12332141200x", "123322412503", "033323422510", "123324412510")
    marks = np.array([[int(c) if c not in "0x" else np.nan for c in row] for row in coders])
    assert ordinal_alpha(marks) == pytest.approx(0.815, abs=0.001)
    assert ordinal_alpha(marks[:1]) is ordinal_alpha(np.ones((3, 5))) is None


@pytest.fixture
def sheet(results, tmp_path):
    """Return a function that saves a rater's sheet, whose marks go by the kind of wording."""
    key = json.loads((results / "study-key.json").read_text())
    kinds = sorted({entry["variant"] for entry in key})
    with (results / "study" / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *blank = csv.reader(file)

    def save(name, edit=lambda lines: lines, **dialect):
        marks = [kinds.index(entry["variant"]) + 2 for entry in key]
        lines = [header, *([*row[:3], *[m] * 4] for row, m in zip(blank, marks, strict=True))]
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file, **dialect).writerows(edit(lines))
        return tmp_path / name

    return save


def test_the_study_is_blind_and_is_never_overwritten(results, downloads):
    key = json.loads((results / "study-key.json").read_text())
    assert len({entry["variant"] for entry in key[::3]}) == 3 and len(key) == 54
    page, path = (results / "study" / "index.html").read_text(), results / "study" / "sheet.csv"
    assert "rewritten" not in page + path.read_text() and (results / "study" / "18.jpg").exists()
    before = path.read_bytes()
    next(run_experiments(Lab(Dataset(downloads[0]), results, limit=1), ["study"]))
    assert path.read_bytes() == before


def test_returned_sheets_are_read_as_people_save_them(command, results, sheet):
    def by_hand(lines):
        return [["Ann's marks"], [n.upper() for n in lines[0]], [], *reversed(lines[4:])]

    sheets = sheet("a.csv"), sheet("b.csv", by_hand, delimiter=";")
    assert command("ratings", results, *sheets)[0] == 0
    means = [[row[name] for name in CRITERIA] for row in rows(results, "ratings")]
    assert means == [[2] * 4, [3] * 4, [4] * 4, [1] * 4]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: [*lines[:-1], [*lines[-1][:-1], 6]], "from 1 to 5"),
        (lambda lines: [*lines, lines[-1]], "twice"),
        (lambda lines: [lines[0], [1, "1.jpg", "something else", 1, 1, 1, 1]], "of this study"),
        (lambda lines: [line[:-1] for line in lines], "expected the columns"),
        (lambda lines: [lines[0], *(line[:3] for line in lines[1:])], "no marks"),
    ],
)
def test_an_unusable_sheet_is_named(command, results, sheet, edit, cause):
    status, _, errors = command("ratings", results, sheet("bad.csv", edit))
    assert status == 2 and "bad.csv" in errors and cause in errors
