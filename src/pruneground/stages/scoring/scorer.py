"""Rank a scan's objects for a sentence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, Mask, sigmoid, softmax
from pruneground.geometry.layout import Layout
from pruneground.language.description import SPEAKER_NAME
from pruneground.language.parser import Parser
from pruneground.models import Models
from pruneground.prepare.prepared import PreparedScan
from pruneground.stages import Query
from pruneground.stages.scoring.graph import ALL_MARGIN, build_graph

PLAUSIBLE = 0.04  # the least chance that an object can be called by a name
ACCEPTABLE_FIT = 0.2  # below this, a name is a slip of the tongue for a label
_USUAL_SHARE = 0.01  # of all objects: a kind this common needs just the `PLAUSIBLE` chance
_LOWEST_BAR, _HIGHEST_BAR = 0.015, 0.3
_LISTED_BAR = 0.3  # a box that the user gave is surely something
_CONDITION_MARGIN = 1.8  # failing a condition costs an object less than `ALL_MARGIN`
# The longer a sentence, the more the scorer overrates its reading of it.
_SHARPNESS_BY_WORDS = ((4, 13), (1, 0.57))


@dataclass(frozen=True, eq=False)
class Ranking:
    """Candidate targets, best first.

    Attributes:
        rows: (K,) their rows among the scan's objects.
        logits: (K,) log odds that the sentence is true of each, if it is of the right kind.
        anchors: For each, the row that each anchor mention most likely means.
        sharpness: Scales the logits so that their shares are true chances.
        margin: For "all the ...", those that score within this of the best are meant.
    """

    rows: Ints
    logits: Floats
    anchors: tuple[dict[int, int], ...]
    sharpness: float = 1.0
    margin: float = ALL_MARGIN

    def within(self, allowed: Mask) -> Ranking:
        """Keep the candidates whose rows are marked."""
        kept = np.flatnonzero(allowed[self.rows])
        anchors = tuple(self.anchors[k] for k in kept)
        return replace(self, rows=self.rows[kept], logits=self.logits[kept], anchors=anchors)

    @property
    def truth(self) -> float:
        """The chance that the sentence is true of any of the candidates."""
        return float(sigmoid(np.logaddexp.reduce(self.logits)))

    def chances(self, wants_all: bool) -> Floats:
        """Return each candidate's chance of being meant. For "all the ..." they are independent."""
        return (
            sigmoid((self.logits - self.logits[0] + self.margin) * ALL_MARGIN / self.margin)
            if wants_all
            else softmax(self.logits * self.sharpness)
        )


class Scorer:
    """Runs the scoring network, once for each query however many stages ask."""

    def __init__(self, models: Models) -> None:
        self.parser = Parser.of(models)
        self._network = models.scorer
        self._rankings: WeakKeyDictionary[Query, Ranking] = WeakKeyDictionary()

    def kind_chances(self, layout: Layout, name: str) -> Floats:
        """Return the chance that each object can fairly be called `name`."""
        fits = self.parser.lexicon.fits(name, layout.names)[:, 0]
        (fitting,) = (fits >= ACCEPTABLE_FIT).nonzero()
        return layout.label_probabilities[:, fitting] @ fits[fitting] * layout.scores

    def least_chance(self, scan: PreparedScan, name: str) -> float:
        """Return the chance of a kind from which an object can be put forward as the target.

        Any lump gets some chance of being a chair, so a common kind needs more than a rare one.
        """
        bar = PLAUSIBLE * (self.parser.lexicon.share(name) / _USUAL_SHARE) ** 0.8
        return min(max(bar, _LOWEST_BAR), _HIGHEST_BAR) * (
            _LISTED_BAR if scan.objects_are_given else 1
        )

    def plausible_targets(self, scan: PreparedScan, query: Query) -> Mask:
        """Mark the objects that may be of the target's kind."""
        name = query.parse.target_name
        return self.kind_chances(scan.layout, name) >= self.least_chance(scan, name)

    def rank(self, scan: PreparedScan, query: Query, allowed: Mask | None = None) -> Ranking:
        """Rank the `allowed` objects. Their anchors may be anywhere."""
        if query not in self._rankings:
            self._rankings[query] = self.score(scan.layout, query, None)
        ranking = self._rankings[query]
        if allowed is None:
            return ranking
        if allowed.any() and not allowed[ranking.rows[0]]:
            # "Farthest" and "leftmost" must now be judged among the objects that are left.
            ranking = self.score(scan.layout, query, allowed)
        return ranking.within(allowed)

    def score(self, layout: Layout, query: Query, allowed: Mask | None) -> Ranking:
        """Like `rank`, for any layout, and afresh."""
        parse = query.parse
        if not len(layout):
            return Ranking(np.zeros(0, int), np.zeros(0), ())
        graph = build_graph(
            self.parser.lexicon,
            layout,
            parse.mentions,
            parse.target,
            parse.rank,
            query.viewpoint,
            allowed,
        )
        is_target = (np.arange(len(parse.mentions)) == parse.target).astype(np.float32)
        beliefs, support = self._network(
            {"readings": parse.readings, "is_target": is_target} | graph.inputs
        )
        beliefs = beliefs[: len(graph.target_fits)].astype(np.float64)
        logits = np.logaddexp.reduce(beliefs, axis=1) - graph.baseline
        order = np.argsort(-logits, kind="stable")

        inputs = graph.inputs
        groups = zip(
            inputs["group_subjects"].tolist(),
            inputs["link_mentions"][inputs["group_links"], 1].tolist(),
            strict=True,
        )
        starts = np.searchsorted(inputs["edge_groups"], np.arange(len(inputs["group_links"]) + 1))
        edges = {
            group: slice(a, b) for group, a, b in zip(groups, starts, starts[1:], strict=False)
        }

        names = {n: parse.mentions[n].name for n in parse.anchors()}
        fitting = {
            n: self.kind_chances(layout, name) >= PLAUSIBLE
            for n, name in names.items()
            if name != SPEAKER_NAME
        }

        def anchors_of(node: int) -> dict[int, int]:
            view, nodes = beliefs[node].argmax(), {parse.target: node}
            for mention in parse.anchors():
                subject = nodes.get(mention - 1) if parse.mentions[mention].nested else node
                if run := edges.get((subject, mention)):
                    nodes[mention] = inputs["edge_anchors"][run][support[run, view].argmax()]
            rows = {mention: int(graph.rows[n]) for mention, n in nodes.items()}
            return {
                m: row
                for m, row in rows.items()
                if m in fitting and fitting[m][row] and row != graph.rows[node]
            }

        anchors = tuple(map(anchors_of, order.tolist()))
        sharpness = float(np.interp(len(parse.text.split()), *_SHARPNESS_BY_WORDS))
        margin = _CONDITION_MARGIN if parse.has_conditions else ALL_MARGIN
        return Ranking(graph.rows[order], logits[order], anchors, sharpness, margin)
