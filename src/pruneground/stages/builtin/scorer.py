"""Rank a scan's objects for a sentence."""

from __future__ import annotations

import numpy as np

from pruneground.base.models import Models
from pruneground.geometry.arrays import Mask
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.description import SPEAKER_NAME, Parse
from pruneground.language.kinds import PLAUSIBLE
from pruneground.language.parser import Parser
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.builtin.contradiction import is_contradicted
from pruneground.stages.builtin.graph import build_graph
from pruneground.stages.protocols import Query
from pruneground.stages.ranking import ALL_MARGIN, Ranking

_LEAST_TRUTH = 0.25
_CONDITION_MARGIN = 1.8  # failing a condition costs an object less than `ALL_MARGIN`
# The longer a sentence, the more the scorer overrates its reading of it.
_SHARPNESS_BY_WORDS = ((4, 13), (1, 0.57))


class Scorer:
    """Runs the scoring network."""

    def __init__(self, models: Models) -> None:
        self.parser, self._network = Parser.of(models), models.network("scorer")

    def query(
        self, scan: PreparedScan, parse: Parse, viewpoint: Viewpoint | None, notes: list[str]
    ) -> Query:
        """Return a sentence as it is asked in a room, with its objects ranked."""
        kinds = self.parser.kinds.chances(scan.layout, parse.target_name)
        least = self.parser.kinds.least_chance(parse.target_name, scan.objects_are_given)
        ranking = self.rank(scan.layout, parse, viewpoint)
        return Query(parse, viewpoint, notes, kinds, kinds >= least, ranking)

    def among(self, scan: PreparedScan, query: Query, allowed: Mask) -> Ranking:
        """Rank the `allowed` objects. Their anchors may be anywhere."""
        ranking = query.ranking
        if allowed.any() and not allowed[ranking.rows[0]]:
            # "Farthest" and "leftmost" must now be judged among the objects that are left.
            ranking = self.rank(scan.layout, query.parse, query.viewpoint, allowed)
        return ranking.within(allowed)

    def truth(
        self, layout: Layout, parse: Parse, ranking: Ranking, is_there: bool
    ) -> tuple[float, bool]:
        """Return the chance that the sentence is true of a candidate, and whether that will do."""
        truth = ranking.truth if parse.has_conditions else 1.0
        if is_there and is_contradicted(self.parser.kinds, layout, parse):
            truth *= _LEAST_TRUTH / 4
        return truth, is_there and truth >= _LEAST_TRUTH

    def rank(
        self,
        layout: Layout,
        parse: Parse,
        viewpoint: Viewpoint | None = None,
        allowed: Mask | None = None,
    ) -> Ranking:
        """Rank the likely targets, among the `allowed` objects."""
        if not len(layout):
            return Ranking(np.zeros(0, int), np.zeros(0), ())
        graph = build_graph(
            self.parser.lexicon,
            layout,
            parse.mentions,
            parse.target,
            parse.rank,
            viewpoint,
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
            n: self.parser.kinds.chances(layout, name) >= PLAUSIBLE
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
