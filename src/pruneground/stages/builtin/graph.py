"""Lay a sentence over a room as a graph.

A node is one object that one mention might mean. Each anchor is linked to the target and to the
mention before it, and the network learns from the wording which of those links matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask
from pruneground.geometry.layout import Layout, lengths
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import SPEAKER_NAME, Mention
from pruneground.language.lexicon import Lexicon
from pruneground.language.relations import view_axes
from pruneground.stages.builtin.features import (
    Shortlist,
    edge_features,
    link_features,
    name_prior,
    node_features,
)

DIRECT, NESTED, IDLE = range(3)  # the kinds of link
_ANCHORS_PER_SUBJECT = 6
_LONG_SHOTS = 12  # objects kept for the target although they fit its name poorly
_ANCHOR_LONG_SHOTS = 5
_LEAST_FIT = 0.003


@dataclass(frozen=True)
class Graph:
    """The network's inputs, and the object row of each node. The target's nodes come first."""

    inputs: dict[str, Any]
    rows: Ints
    target_fits: Floats

    @property
    def baseline(self) -> float:
        """The total score at which the sentence is as likely as not to be true of some target."""
        return float(name_prior(self.target_fits.max()))


def name_fits(lexicon: Lexicon, layout: Layout, mention: Mention) -> Floats:
    """Return (N, 3): each object's chance of fitting a mention, in the senses of `Lexicon.fits`."""
    fits = lexicon.fits(mention.name, layout.names, mention.plural)
    return layout.label_probabilities @ fits * layout.scores[:, None]


def build_graph(
    lexicon: Lexicon,
    layout: Layout,
    mentions: Sequence[Mention],
    target: int,
    rank: int = 0,
    viewpoint: Viewpoint | None = None,
    allowed: Mask | None = None,
) -> Graph:
    """Return the graph. Only `allowed` objects can be the target."""
    lists = {target: _targets(layout, name_fits(lexicon, layout, mentions[target]), rank, allowed)}
    speaker = None if viewpoint is None else len(layout)
    for index, mention in enumerate(mentions):
        if mention.name == SPEAKER_NAME and speaker is not None:
            lists[index] = Shortlist(np.array([speaker]), np.ones((1, 3)))
        elif mention.name != SPEAKER_NAME and index != target:
            fits = name_fits(lexicon, layout, mention)
            if len(rows := _shortlist(fits[:, 0], _ANCHOR_LONG_SHOTS)):
                lists[index] = Shortlist(rows, fits[rows])
    if viewpoint is not None:
        layout = _with_speaker(layout, viewpoint)

    axes = view_axes(0 if viewpoint is None else viewpoint.heading)
    rows = np.concatenate([shortlist.rows for shortlist in lists.values()])
    inputs = _link(layout, axes, lists, target)
    subjects = rows[inputs["group_subjects"][inputs["edge_groups"]]]
    pairs = edge_features(layout, axes, subjects, rows[inputs["edge_anchors"]], speaker)
    for name, features in zip(("edges", "viewed_edges"), pairs, strict=True):
        inputs[name] = np.concatenate([features, inputs[name]], -1, dtype=np.float32)
    nodes, viewed_nodes = node_features(layout, axes, list(lists.values()), viewpoint)
    inputs = {"nodes": nodes, "viewed_nodes": viewed_nodes} | inputs
    return Graph(inputs, rows, lists[target].fits[:, 0])


def _link(layout: Layout, axes: Floats, lists: dict[int, Shortlist], target: int) -> dict[str, Any]:
    """Return the graph's wiring, and those edge features that compare rivals."""
    counts = [len(shortlist.rows) for shortlist in lists.values()]
    first_node = dict(zip(lists, np.cumsum([0, *counts[:-1]]), strict=True))
    # With no anchor in the room, a link from the target to itself keeps every input non-empty.
    links = [(target, index) for index in lists if index != target] or [(target, target)]
    links += [(n - 1, n) for n in lists if target not in (n - 1, n) and n - 1 in lists]

    parts, groups_so_far = [], 0
    for number, (subject, anchor) in enumerate(links):
        beside = [lists.get(n) if n != target else None for n in (anchor - 1, anchor + 1)]
        chosen = _likeliest_anchors(layout, lists[subject], lists[anchor])
        edges, viewed = link_features(layout, axes, lists[subject], lists[anchor], chosen, beside)
        groups = np.arange(len(chosen))
        parts.append(
            {
                "edges": edges,
                "viewed_edges": viewed,
                "edge_links": np.full(chosen.size, number),
                "edge_anchors": first_node[anchor] + chosen.ravel(),
                "edge_groups": groups_so_far + np.repeat(groups, chosen.shape[1]),
                "group_subjects": first_node[subject] + groups,
                "group_links": np.full(len(groups), number),
            }
        )
        groups_so_far += len(groups)
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]} | {
        "node_mentions": np.repeat(list(lists), counts),
        "link_mentions": np.array(links),
        "link_kinds": np.array(
            [IDLE if s == a else DIRECT if s == target else NESTED for s, a in links]
        ),
    }


def _targets(layout: Layout, fits: Floats, rank: int, allowed: Mask | None) -> Shortlist:
    options = np.arange(len(layout)) if allowed is None else np.flatnonzero(allowed)
    rows = options[_shortlist(fits[options, 0], _LONG_SHOTS)]
    if not len(rows):
        # Nothing fits, but the answer still lists its nearest misses.
        rows = options[np.lexsort((-layout.scores[options], -fits[options, 0]))[:_LONG_SHOTS]]
    return Shortlist(rows, fits[rows], rank)


def _shortlist(fits: Floats, long_shots: int) -> Ints:
    """Return every good fit, and the best few of the poor ones."""
    best = fits.max()
    order = np.argsort(-fits, kind="stable")
    count = max((fits > 0.3 * best).sum(), long_shots)
    return order[: min(count, (fits > max(0.02 * best, _LEAST_FIT)).sum())]


def _likeliest_anchors(layout: Layout, subjects: Shortlist, anchors: Shortlist) -> Ints:
    """Return for each subject the places of a few anchors that fit well and lie near."""
    if len(anchors.rows) <= _ANCHORS_PER_SUBJECT:
        return np.tile(np.arange(len(anchors.rows)), (len(subjects.rows), 1))
    apart = lengths(np.maximum(layout.gaps(subjects.rows[:, None], anchors.rows), 0))
    return np.argsort((apart + 0.5) / (anchors.weights + 1e-6) ** 0.5)[:, :_ANCHORS_PER_SUBJECT]


def _with_speaker(layout: Layout, viewpoint: Viewpoint) -> Layout:
    """Append a column of a person's height where the speaker stands."""
    x, y, _ = viewpoint.position
    extra: dict[str, Any] = {
        "low": [x - 0.05, y - 0.05, 0],
        "high": [x + 0.05, y + 0.05, 1.7],
        "sides": [0.1, 0.1, 1.7],
        "rgb": [np.nan] * 3,
        "squareness": np.nan,
        "facings": [np.cos(viewpoint.heading), np.sin(viewpoint.heading)],
        "scores": 1.0,
    }
    extra = {name: np.concatenate([getattr(layout, name), [row]]) for name, row in extra.items()}
    return replace(layout, **extra)
