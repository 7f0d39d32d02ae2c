"""Ask a VLM which of some numbered candidates a sentence means."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from pruneground.geometry.arrays import Floats
from pruneground.geometry.objects import SceneObject
from pruneground.perception.prepared import PreparedScan
from pruneground.stages.protocols import Query
from pruneground.stages.vlm import (
    Prefix,
    UnusableReplyError,
    Vlm,
    VlmReply,
    VlmRequest,
    closed_object,
    question_about,
    quoted,
)
from pruneground.stages.vlm.lineup import Lineup

_MOST_TOKENS = 600
_INSTRUCTIONS = """\
Both images show a 3D scan of one room, with numbered candidates in no particular order.
Image 1 is a plan from straight above. Each candidate is outlined there, and its arrow shows the \
way that its close view looks.
Image 2 has a close view of each candidate, whose number is in the top left corner. The candidate \
is between the corner marks. Small numbers mark other candidates.
A description follows. Decide which candidate is its subject, and not merely something that it \
mentions. Compare kind, looks and surroundings. Unless it says otherwise, left and right are those \
of someone in the room who faces the object. Scans are blurred, the marks may be a little off, and \
people get details wrong, so the best fit counts. If two candidates show the same object, prefer \
the one that marks all of it and no more.
Reply with JSON alone: {"reason": "...", "choices": [{"number": N, "chance": P}]}. Keep the reason \
to a sentence or two. List each candidate that may be meant, with its chance in percent. If the \
description asks for several objects, give each one's own chance of being among them. List none if \
what is described is not among the candidates.
"""


def chances(vlm: Vlm, scan: PreparedScan, query: Query, objects: Sequence[SceneObject]) -> Floats:
    """Return the VLM's chance for each object. It is not told their order."""
    # Shuffled from an order that says nothing, so that a question stays the same for the cache.
    order = np.lexsort(np.array([item.box.center for item in objects]).T)
    order = np.random.default_rng(zlib.crc32(query.text.encode(errors="replace"))).permutation(
        order
    )
    shown = [objects[place] for place in order]
    images = Lineup.of(scan).images(shown, query.viewpoint)
    lines = [f"The room is {scan.room.size[0]:.1f} m from left to right on the plan."]
    if query.viewpoint:
        lines.append("The speaker stands at S, and looks along its arrow.")
    lines += [
        f"Candidate {number} is {item.box.size[:2].max():.2f} by {item.box.size[:2].min():.2f} m,"
        f" from {max(item.box.low[2], 0):.2f} to {item.box.high[2]:.2f} m above the floor."
        for number, item in enumerate(shown, 1)
    ]
    if query.parts > 1:  # "put the cup on the shelf" is asked once for each
        lines.append(f"This time the subject is {quoted(query.parse.target.typed)}.")
    question = "\n".join([*lines, question_about(query.text)])
    request = VlmRequest(Prefix(_INSTRUCTIONS, images), question, _schema(len(shown)), _MOST_TOKENS)
    return _read(vlm.ask(request), len(shown))[np.argsort(order)]


def _schema(count: int) -> dict[str, Any]:
    choice = closed_object(
        number={"type": "integer", "minimum": 1, "maximum": count},
        chance={"type": "integer", "minimum": 0, "maximum": 100},
    )
    return closed_object(
        reason={"type": "string", "maxLength": 400},
        choices={"type": "array", "items": choice, "maxItems": count},
    )


def _read(reply: VlmReply, count: int) -> Floats:
    try:
        choices = reply.json()["choices"]
        said = {float(own["number"]): float(own["chance"]) for own in choices}
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UnusableReplyError("gave a choice that does not fit the schema") from error
    if not all(n in range(1, count + 1) and 0 <= own <= 100 for n, own in said.items()):
        raise UnusableReplyError("gave a number that was not offered")
    # Without a schema to hold them, models also write shares. A whole 1 is one percent.
    is_share = max(said.values(), default=0) <= 1 and any(
        isinstance(own["chance"], float) for own in choices
    )
    whole = 1 if is_share else 100
    return np.array([said.get(number + 1, 0) / whole for number in range(count)])
