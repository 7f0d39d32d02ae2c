"""What the scorer's network is given: a few of a layout's objects, and how each fits each noun."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import SPEAKER_NAME, Parse
from pruneground.language.lexicon import usual_name
from pruneground.language.words import noun_key

# The columns of "objects".
COLUMNS = {
    **{"low": 3, "high": 3, "sides": 3, "rgb": 3, "squareness": 1, "facing": 2, "score": 1},
    **{"walls": 4, "off_center": 2, "room": 1, "is_speaker": 1, "is_real": 1},
}
MOST_MENTIONS = 8


def weighed(parse: Parse) -> list[int]:
    """Return which mentions the network is told of."""
    return [n for n, mention in enumerate(parse.mentions) if mention.place >= 0][:MOST_MENTIONS]


def scorer_inputs(
    layout: Layout,
    rows: Ints,
    fits: Floats,
    parse: Parse,
    known: tuple[str, ...],
    viewpoint: Viewpoint | None = None,
    room_of: Ints | None = None,
) -> dict[str, Any]:
    """Return the inputs for some rows. The speaker, if there is one, follows them.

    Args:
        fits: (mentions, N, 3) as `Kinds.fits` gives them.
        known: The labels that the network has a vector for.
    """
    mentions, count = weighed(parse), len(rows)
    columns = [
        layout.low,
        layout.high,
        layout.sides,
        layout.rgb / 255,
        layout.squareness,
        layout.facings,
    ]
    columns += [layout.scores, layout.wall_gaps, layout.off_center]
    rooms = np.zeros(count) if room_of is None else room_of[rows]
    objects = np.column_stack(
        [*(own[rows] for own in columns), rooms, np.zeros(count), np.ones(count)]
    )
    kinds, fits = (
        layout.label_probabilities[rows] @ _kinds_of(layout.names, known),
        fits[mentions][:, rows],
    )
    if viewpoint is not None:
        objects = np.vstack([objects, _speaker(layout, viewpoint)])
        kinds, fits = np.pad(kinds, ((0, 1), (0, 0))), np.pad(fits, ((0, 0), (0, 1), (0, 0)))
        fits[[parse.mentions[n].name == SPEAKER_NAME for n in mentions], -1] = 1
    return {
        "objects": np.nan_to_num(objects, nan=-1).astype(np.float32),
        "kinds": kinds.astype(np.float32),
        "fits": fits.astype(np.float32),
        "heads": np.array([[parse.mentions[n].place, 1] for n in mentions]),
        "states": parse.phrase.states,
        "tags": np.c_[parse.phrase.tags, np.ones(len(parse.phrase.tags), int)],
        "rank": np.array([parse.rank], np.float32),
    }


@lru_cache(maxsize=4096)
def _kinds_of(labels: tuple[str, ...], known: tuple[str, ...]) -> Floats:
    """Return (labels, known): each label as a known one, or else as the last of its words."""
    places, table = _places(known), np.zeros((len(labels), len(known)), np.float32)
    for row, key in zip(table, map(noun_key, labels), strict=True):
        forms = (key, usual_name(key), usual_name(key.rpartition(" ")[2]))
        row[[places[form] for form in forms if form in places][:1]] = 1
    return table


@lru_cache(maxsize=8)
def _places(known: Sequence[str]) -> dict[str, int]:
    return {name: place for place, name in enumerate(known)}


def _speaker(layout: Layout, viewpoint: Viewpoint) -> Floats:
    """Return a row for a column of a person's height."""
    xy, (low, high) = viewpoint.position[:2], layout.room
    box = [*(xy - 0.05), 0, *(xy + 0.05), 1.7, 0.1, 0.1, 1.7]
    facing = [np.cos(viewpoint.heading), np.sin(viewpoint.heading)]
    walls = np.maximum([*(high - xy), *(xy - low)], 0)
    return np.array([*box, *[np.nan] * 4, *facing, 1, *walls, *(xy - (low + high) / 2), 0, 1, 1])
