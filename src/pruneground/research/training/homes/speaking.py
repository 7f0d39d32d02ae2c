"""Describe generated rooms as people would: with colours, loose names and varied wording."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from pruneground.formats.objects_json import object_from_fields
from pruneground.geometry.layout import Layout
from pruneground.language.tags import Role
from pruneground.research.training.homes.kinds import loose_names
from pruneground.research.training.sentences.clauses import Setting
from pruneground.research.training.sentences.generator import Generated, Phrases, generate
from pruneground.research.training.sentences.remarks import describe
from pruneground.research.training.sentences.text import fill

type Row = dict[str, Any]

_TRIES = 90  # for a room of 25 things; about half give a sentence
_REPHRASED, _LOOSELY_NAMED = 0.5, 0.14
_REPHRASINGS = tomllib.loads(Path(__file__).with_name("rephrasings.toml").read_text("utf-8"))
_SHADES = {
    "brown": "{brown|brown|dark brown|wooden|brown wooden|wood|dark wooden}",
    "tan": "{tan|light brown|wooden|brown|light wooden|beige}",
    "beige": "{beige|cream|off white|white|tan|light colored}",
    "gray": "{gray|grey|dark gray|grey|light gray}",
    "silver": "{silver|metal|gray|stainless steel}",
    "black": "{black|black|black|dark|dark colored}",
}


def spoken(objects: list[Row]) -> tuple[list[Row], list[Row]]:
    """Return a scene's rows of `queries` and of `train_phrases`."""
    scene = objects[0]["scene"]
    random = Random(scene)
    facings = np.array([row["facing"] or [0, 0] for row in objects], float)
    layout = replace(Layout.of([*map(object_from_fields, objects)]), facings=facings)
    looks = {
        n: [fill(own, random, Role.ADJECTIVE) for own in _looks(row, layout.sides[n])]
        for n, row in enumerate(objects)
    }
    queries = []
    for dataset, made in _sentences(layout, looks, random):
        row = objects[made.answers[0]]
        text = _loosened(" ".join(word.text for word in made.words), row["label"], random)
        query = {"dataset": dataset, "split": "train", "scene": scene, "target": row["id"]}
        camera = None if made.view is None else {"position": [0] * 3, "lookat": [*made.view, 0]}
        queries.append(query | {"text": text, "camera": camera})
    phrases = [
        {"scene": scene, "target": row["id"]}
        | {"phrases": [" ".join([*(w.text for w in own), row["label"]]) for own in looks[n]]}
        for n, row in enumerate(objects)
        if looks[n]
    ]
    return queries, phrases


def _looks(row: Row, sides: Any) -> Iterator[str]:
    """Yield templates of the adjectives that are true of a thing."""
    if shade := _SHADES.get(row["shade"], row["shade"]):
        length, width, height = sides
        size = (
            "tall"
            if height > 1.5
            else "{long|large|big}"
            if length > 1.6
            else "small" * int(length < 0.5)
        )
        outline = "rectangular" if length > 1.4 * width else "square" * int(length < 1.15 * width)
        yield from (shade, shade, f"{size} {shade}", f"{shade} {outline}")


def _sentences(layout: Layout, looks: Phrases, random: Random) -> Iterator[tuple[str, Generated]]:
    """Yield those that are true of the room as it is: some clauses would repaint it."""
    for _ in range(int(_TRIES * (len(layout) / 25) ** 0.7)):
        is_loose = random.random() < 0.25
        made = (
            describe(Setting(layout, random), looks)
            if is_loose
            else generate(layout, looks, random)
        )
        if made and not (made.viewpoint or made.wants_all):
            is_same = np.array_equal(made.layout.rgb, layout.rgb)
            if is_same and np.isnan(made.layout.squareness).all():
                yield "described" if is_loose else "singled out", made


def _loosened(text: str, label: str, random: Random) -> str:
    if (others := loose_names(label)) and random.random() < _LOOSELY_NAMED * len(others) ** 0.5:
        text = re.sub(rf"\b{label}\b", random.choice(others), text)
    for pattern, template in _REPHRASINGS.items():
        if random.random() < _REPHRASED and (found := re.search(pattern, text)):
            words = found.expand(" ".join(word.text for word in fill(template, random)))
            text = text[: found.start()] + words + text[found.end() :]
    return " ".join(text.split())
