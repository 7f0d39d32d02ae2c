"""Pruning in a building: choose the room, before any stage looks at one.

A cheap pass over all objects picks a few likely targets and their surroundings. The scorer ranks
those, so a sentence costs about the same however many rooms there are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import colour_axes, lengths
from pruneground.geometry.objects import STRUCTURE
from pruneground.language.description import SPEAKER_NAME, Mention, Parse
from pruneground.language.relations import Relation
from pruneground.language.synonyms import COLOURS
from pruneground.prepare.prepared import Building, PreparedScan
from pruneground.stages import Query
from pruneground.stages.scoring.scorer import PLAUSIBLE, Scorer

_CROWD = 400  # objects, from which a room is narrowed down to the likely ones
_TARGETS, _TARGETS_OF_ALL = 14, 48
_ANCHORS, _BESIDE = 2, 3  # for each target: of each anchor's kind, and of any
_MOST_PAIRS = 40_000
_UNRELATED = 0.03  # what a target keeps for each anchor that its room lacks
_OF_THE_KIND = 0.3  # of the best chance, for "all the ..."
_HERE = 1.0  # metres from a room, within which the speaker is in it


class Search(NamedTuple):
    """A room to run the stages in, and the chance that the target is there and not elsewhere."""

    room: PreparedScan
    share: float = 1.0


def searches(
    building: Building, scorer: Scorer, parse: Parse, speaker: Floats | None
) -> list[Search]:
    """Return the room to search, or for "all the ..." each that holds one.

    `speaker` is a position in the file. Their own room wins if it holds a plausible target.
    """
    building = _with_anchors_next_door(building, scorer, parse)
    layout, rooms = building.layout, building.rooms
    if len(rooms) == 1 and len(layout) <= _CROWD:
        return [Search(rooms[0])]
    kinds = scorer.kind_chances(layout, parse.target_name)
    plausible = kinds >= scorer.least_chance(rooms[0], parse.target_name)
    finder = _Finder(building, scorer, parse)
    if parse.wants_all and plausible.any():
        rows = np.flatnonzero(plausible & (kinds >= _OF_THE_KIND * kinds.max()))
        groups = np.split(rows, np.flatnonzero(np.diff(building.room_of[rows])) + 1)
        return [Search(room) for group in groups for room in finder.parts(group)]

    # With nothing of the kind, the rest of the sentence still says where to look.
    weights = kinds * plausible if plausible.any() else layout.scores
    position = None
    if speaker is not None:
        distances = building.distances(speaker)
        here = building.room_of == (number := int(distances.argmin()))
        if (
            distances[number] < _HERE
            and weights[here].max(initial=0) >= _OF_THE_KIND * weights.max()
        ):
            weights, position = weights * here, rooms[number].frame.to_room(speaker)
    targets = finder.likeliest(weights, position)
    number, share = building.room_of[targets[0]], 1.0
    if len(set(building.room_of[targets].tolist())) > 1:
        number, share = finder.best_room(targets)
    return [Search(finder.room_around(targets[building.room_of[targets] == number]), share)]


def _with_anchors_next_door(building: Building, scorer: Scorer, parse: Parse) -> Building:
    """Lend a room that may hold the target the anchors that it lacks, through its doorways."""
    if not building.doorways:
        return building
    rooms, starts = list(building.rooms), building.room_of.searchsorted(range(len(building.rooms)))

    def by_room(name: str) -> list[Floats]:
        return np.split(scorer.kind_chances(building.layout, name), starts[1:])

    targets = by_room(parse.target_name)
    for anchors in map(by_room, set(parse.describe().anchors) - STRUCTURE):
        best = [own.max(initial=0) for own in anchors]
        for here, there in (way for pair in building.doorways for way in (pair, pair[::-1])):
            if (
                best[here] < _OF_THE_KIND * best[there]
                and targets[here].max(initial=0) >= PLAUSIBLE
            ):
                held, other = {item.id for item in rooms[here].objects}, building.rooms[there]
                is_anchor = anchors[there] > np.maximum(targets[there], _OF_THE_KIND * best[there])
                rows = [r for r in np.flatnonzero(is_anchor) if other.objects[r].id not in held]
                rooms[here] = rooms[here].with_guests(np.array(rows, int), other)
    return building if tuple(rooms) == building.rooms else replace(building, rooms=tuple(rooms))


class _Finder:
    def __init__(self, building: Building, scorer: Scorer, parse: Parse) -> None:
        self._building, self._layout = building, building.layout
        self._scorer, self._parse = scorer, parse
        self._anchors: list[tuple[Mention, Ints, Floats]] = []
        for mention in (parse.mentions[n] for n in parse.anchors()):
            if mention.name != SPEAKER_NAME:
                chances = scorer.kind_chances(self._layout, mention.name)
                rows = np.flatnonzero(chances >= max(PLAUSIBLE, chances.max() / 8))
                self._anchors += [(mention, rows, chances[rows])] * bool(len(rows))

    def likeliest(self, weights: Floats, speaker: Floats | None) -> Ints:
        """Return the rows of a few targets: the best by a rough reading, and the most extreme."""
        layout, rows = self._layout, np.flatnonzero(weights >= weights.max() / 12)
        merits = weights[rows] * self._looks(rows)
        for mention, anchors, chances in sorted(self._anchors, key=lambda own: len(own[1])):
            if not mention.negated:
                # The rarest anchor comes first, and thins the field for the common ones.
                kept = np.argsort(-merits)[: max(_MOST_PAIRS // len(anchors), 8 * _TARGETS)]
                rows, merits = rows[kept], merits[kept]
                fits = self._fits(rows, mention, anchors, chances).max(axis=1)
                merits = merits * (_UNRELATED + fits / (fits.max() + 1e-9))
        chosen = [rows[np.argsort(-merits, kind="stable")[:_TARGETS]]]
        good = rows[merits >= merits.max() / 3]
        measures = [layout.sides[good].prod(axis=1)]
        if len(self._room(good[0]).objects) > _CROWD:
            measures += [*layout.centers[good].T, lengths(layout.off_center[good])]
            if speaker is not None:
                around = layout.off_center[good] + self._room(good[0]).room.center[:2] - speaker[:2]
                chosen.append(good[np.argsort(lengths(around))[:_TARGETS]])
        chosen += [good[[values.argmin(), values.argmax()]] for values in measures]
        return np.array([*dict.fromkeys(np.concatenate(chosen).tolist())])

    def best_room(self, targets: Ints) -> tuple[int, float]:
        """Return the number of the room with the best of these targets, and its share of belief."""
        rows = self._with_surroundings(targets)
        allowed = np.isin(rows, targets)
        ranking = self._scorer.score(self._layout.select(rows), Query(self._parse), allowed)
        numbers, chances = self._building.room_of[rows[ranking.rows]], ranking.chances(False)
        # A door is one object, in whichever of its two rooms.
        ids = [self._id(row) for row in rows[ranking.rows]]
        is_there = (numbers == numbers[0]) | [own == ids[0] for own in ids]
        return int(numbers[0]), float(chances[is_there].sum())

    def room_around(self, targets: Ints) -> PreparedScan:
        """Return the targets' room. If it is crowded, it holds only them and their surroundings."""
        room = self._room(targets[0])
        if len(room.objects) <= _CROWD:
            return room
        return room.narrowed(self._with_surroundings(targets) - self._start(targets[0]))

    def parts(self, targets: Ints) -> list[PreparedScan]:
        """Like `room_around`, in as many parts as it takes to rank any number of targets."""
        if len(self._room(targets[0]).objects) <= _CROWD:
            return [self._room(targets[0])]
        groups = np.array_split(targets, -(-len(targets) // _TARGETS_OF_ALL))
        return [self.room_around(group) for group in groups]

    def _looks(self, rows: Ints) -> Floats:
        """Return how well each fits the target's colour and place."""
        layout, parse, fits = self._layout, self._parse, np.ones(len(rows))
        if named := [COLOURS[a] for a in parse.mentions[parse.target].adjectives if a in COLOURS]:
            offsets = layout.colours[rows, None] - colour_axes(np.array(named))
            fits *= np.exp(-lengths(offsets).min(axis=1) * 0.7)
        if any("corner" in place and "not" not in place.split() for place in parse.places):
            fits *= 0.1 + np.exp(-layout.corner_gaps[rows])
        return fits

    def _fits(self, targets: Ints, mention: Mention, anchors: Ints, chances: Floats) -> Floats:
        """Return (targets, anchors): roughly how well each pair fits the anchor's relation."""
        layout, room_of = self._layout, self._building.room_of
        (x, y), (other_x, other_y) = (
            layout.centers[r, :2].T.astype("f4") for r in (targets, anchors)
        )
        apart = np.sqrt(np.square(x[:, None] - other_x) + np.square(y[:, None] - other_y))
        together = (room_of[targets, None] == room_of[anchors]) & (targets[:, None] != anchors)
        if mention.relation in (Relation.FAR, Relation.FARTHEST):
            return together * apart**2 * chances
        gaps = np.maximum(apart - layout.sides[anchors, 0].astype("f4") / 2, 0)
        return together * chances.astype("f4") / (1 + gaps)

    def _with_surroundings(self, targets: Ints) -> Ints:
        """Return the rows of targets, their likeliest anchors and their neighbours, in order."""
        layout, rows = self._layout, [targets]
        for mention, anchors, chances in self._anchors:
            fits = self._fits(targets, mention, anchors, chances)
            best = np.argsort(-fits, axis=1)[:, :_ANCHORS]
            rows.append(anchors[best][np.take_along_axis(fits, best, axis=1) > 0])
        room_of = self._building.room_of
        others = np.flatnonzero(np.isin(room_of, room_of[targets]) & (layout.scores > 0.3))
        x, y = layout.centers[others, :2].T.astype("f4")
        apart = np.abs(layout.centers[targets, :1] - x) + np.abs(layout.centers[targets, 1:2] - y)
        if len(others) > _BESIDE + 1:
            others = others[np.argpartition(apart, _BESIDE + 1, axis=1)[:, : _BESIDE + 1]].ravel()
        return np.unique(np.concatenate([*rows, others]))

    def _room(self, row: int) -> PreparedScan:
        return self._building.rooms[self._building.room_of[row]]

    def _start(self, row: int) -> int:
        return int(self._building.room_of.searchsorted(self._building.room_of[row]))

    def _id(self, row: int) -> int | str:
        return self._room(row).objects[row - self._start(row)].id
