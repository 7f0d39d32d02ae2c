"""The answer that is a free place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pruneground.answers.result import Match, Result
from pruneground.geometry.box import Box
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.region import Region
from pruneground.language.description import Description, Parse
from pruneground.language.relations import Relation

SPOT = "free spot"


def answer_with_spot(parse: Parse, anchors: Sequence[Result]) -> Result:
    """Return the place that a sentence asks for, given the answers for its anchors."""
    from pruneground.stages.spots import free_spot

    assert parse.spot is not None
    relation, first = parse.spot.relation, anchors[0]
    names = tuple(own.description.target for own in anchors)
    statement = f"the {SPOT} is {relation.value} the {' and the '.join(names)}"
    answer = replace(
        first,
        query=parse.text,
        found=False,
        matches=(),
        notes=tuple(dict.fromkeys(note for own in anchors for note in own.notes)),
        description=Description(SPOT, (), names, (statement,), parse.text),
        wants_all=False,
        parse=parse,
        ignored=tuple(word for own in anchors for word in own.ignored),
    )
    if not all(own.found for own in anchors):
        return answer
    room, matches = first.room, [own.matches[0] for own in anchors]
    items = tuple(room.frame.adopt(own.item, own.scan.frame) for own in matches)
    if (box := free_spot(room, relation, items, parse.spot.size)) is None:
        where = "on it" if relation == Relation.ON else "there"
        return replace(
            answer, notes=(*answer.notes, f"The scan shows too little free room {where}.")
        )
    score, radius = min(own.score for own in matches), matches[0].robot_radius
    spot = Match.of(SceneObject(SPOT, SPOT, box), room, score, items, robot_radius=radius)
    around = Box.around(np.vstack([box.corners(), room.frame.box_to_room(first.region).corners()]))
    region = Region.over(around.low, around.high, room.room)
    return replace(answer, found=True, matches=(spot,), region=room.frame.box_to_file(region))
