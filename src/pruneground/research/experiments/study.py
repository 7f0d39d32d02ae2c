"""The blinded sheet on which people rate sentences and their rewrites."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from random import Random
from typing import NamedTuple

from PIL import Image

from pruneground.answers.pictures.answer import answer_panels
from pruneground.answers.result import Match
from pruneground.base.output import inert, make_folder, replacing
from pruneground.geometry.region import Region
from pruneground.research.evaluation.inputs import sources
from pruneground.research.evaluation.records import Sentence
from pruneground.research.experiments.lab import WITH_POINTS, Lab
from pruneground.research.experiments.ratings import CRITERIA, KEY
from pruneground.research.experiments.report import Row, Table
from pruneground.scene import Scene
from pruneground.stages.options import SceneOptions
from pruneground.stages.spatiallm.prompts import wording_of

_EACH = 50  # sentences of each data set
_SIDE = 560  # pixels
_PAGE = """\
<!doctype html><meta charset="utf-8"><title>Rate the descriptions</title>
<body style="font:16px/1.4 sans-serif;max-width:1120px;margin:2em auto">
<h1>Rate the descriptions</h1>
<p>Each picture marks one object. In your own copy of sheet.csv, give each description of it four
marks from 1 (poor) to 5 (excellent). Work alone.</p>
<ul>{criteria}</ul>
{items}
"""


class _Item(NamedTuple):
    sentence: Sentence
    wordings: dict[str, str]


def rating_sheet(lab: Lab) -> Table:
    folder = lab.folder / "study"
    # Raters may be at work on a sheet that exists.
    if not (is_old := (folder / "sheet.csv").exists()):
        items = _items(lab)
        make_folder(folder)
        _save_pictures(lab, items, folder)
        if items:
            _save_sheet(items, folder)
    method = (
        f"{'The sheet from an earlier run was kept. ' * is_old}Send each rater the folder `study`,"
        f" which shows three wordings of each sentence in random order. Keep `{KEY}` from them."
    )
    entries = json.loads(key.read_bytes()) if (key := lab.folder / KEY).exists() else []
    datasets = [entry["dataset"] for entry in entries]
    rows: list[Row] = [
        {"Data set": name, "Descriptions to rate": datasets.count(name)}
        for name in sorted(set(datasets))
    ]
    missing = "the rating; when the sheets are back, use `pruneground ratings FOLDER SHEET...`."
    return Table("The human study", method, rows, not_run=missing)


def _items(lab: Lab) -> list[_Item]:
    blind: SceneOptions = {"vlm_rewrite": "text"} if lab.rewrites_by_vlm else {"reformulator": None}
    each = (lab.trials(WITH_POINTS, _EACH, **own) for own in (blind, SceneOptions()))
    items = []
    for unseen, seen in zip(*each, strict=True):
        for one, other in zip(unseen.outcomes, seen.outcomes, strict=True):
            if one.description and other.description:
                wordings = {
                    "original": one.sentence.text,
                    "rewritten from the text": wording_of(one.description),
                    "rewritten with the scene": wording_of(other.description),
                }
                items.append(_Item(one.sentence, wordings))
    return Random(0).sample(items, len(items))


def _save_sheet(items: Sequence[_Item], folder: Path) -> None:
    writer, random = csv.writer(sheet := io.StringIO()), Random(0)
    writer.writerow(("row", "picture", "description", *CRITERIA))
    key, blocks = list[dict[str, str]](), []
    for number, (sentence, wordings) in enumerate(items, 1):
        blocks.append(f'<h2>{number}.jpg</h2><img src="{number}.jpg" alt="" loading="lazy">')
        for variant in random.sample(list(wordings), len(wordings)):
            # Capitals and full stops would give the original away.
            text = " ".join(wordings[variant].lower().split()).rstrip(" .")
            key.append({"dataset": sentence.dataset, "variant": variant, "description": text})
            writer.writerow((len(key), f"{number}.jpg", inert(text), *[""] * len(CRITERIA)))
            blocks.append(f"<p><b>Row {len(key)}:</b> {escape(text)}</p>")
    criteria = "".join(f"<li><b>{name}:</b> {question}</li>" for name, question in CRITERIA.items())
    contents = {
        folder.parent / KEY: json.dumps(key).encode(),
        folder / "index.html": _PAGE.format(criteria=criteria, items="\n".join(blocks)).encode(),
        folder / "sheet.csv": sheet.getvalue().encode("utf-8-sig"),
    }
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)


def _save_pictures(lab: Lab, items: Sequence[_Item], folder: Path) -> None:
    (source,) = sources(lab.data, ["boxed-scans"], lab.split, {})
    by_scene = defaultdict(list)
    for number, item in enumerate(items, 1):
        by_scene[item.sentence.scene].append((number, item.sentence.target))
    for done, (name, own) in enumerate(by_scene.items()):
        lab.progress("Drawing the targets", done / len(by_scene))
        scene = source.openers[name]()
        for number, target in own:
            with replacing(folder / f"{number}.jpg") as file:
                _picture(scene, target).save(file, "JPEG", quality=85)


def _picture(scene: Scene, target: int) -> Image.Image:
    room = scene.prepared
    item = next(item for item in room.objects if item.id == target)
    around = Region.over(item.box.low - 1.5, item.box.high + 1.5, room.room)
    truth = replace(
        scene.ground("the object"),
        found=True,
        matches=(Match.of(item, room, 1.0, label="target"),),
        region=room.frame.box_to_file(around),
    )
    page = Image.new("RGB", (2 * _SIDE, _SIDE))
    for place, panel in enumerate(answer_panels(room, truth, _SIDE)):
        page.paste(panel, (place * _SIDE, 0))
    return page
