"""An answer in the page's words."""

import re
from collections.abc import Iterator, Sequence

from pruneground.answers.result import Match, Result
from pruneground.app import terminal
from pruneground.geometry.frame import Frame
from pruneground.language.description import SPEAKER_NAME
from pruneground.perception.alignment.overrides import UNIT_NAMES
from pruneground.stages.builtin.grounder import NO_VIEWPOINT

_ASK_FOR_VIEWPOINT = "Click the floor where you stand. You will face the way that you look."


def scored(name: str, match: Match) -> str:
    return f"{name} ({match.score:.0%})"


def heading(result: Result, chosen: Sequence[Match]) -> str:
    """Name what was asked for, in the sentence's own word."""
    name = _asked_for(result)
    if not result.found:
        return f"No {name} found" if name else "Not found"
    if result.wants_all and tuple(chosen) == result.meant:
        return f"{name or 'Matches'}: {len(chosen)} found"
    return "Yes: " * (result.intent == "exists") + scored(name or chosen[0].label, chosen[0])


def details(result: Result, chosen: Sequence[Match]) -> Iterator[str]:
    yield f"“{result.query}”"
    parse, destination = result.parse, result.destination
    if parse.passed_over or any(own.identifier is not None for own in parse.mentions):
        yield f"After “{result.follows[-1]}”"
    if len(chosen) == 1:
        if not result.found:
            yield f"Shown instead: {chosen[0].label}"
        elif _asked_for(result) and chosen[0].label != parse.target_name:
            yield f"Recognised as: {chosen[0].label}"
        yield from placing(chosen[0])
    if destination:
        yield f"Destination: {heading(destination, destination.meant)}"
    ignored, notes = terminal.remarks(result)
    if ignored:
        yield f"Ignored: {' '.join(ignored)}"
    yield from map(without_flags, notes)


def placing(match: Match) -> Iterator[str]:
    frame = match.scan.frame
    (center, size), unit = terminal.placed(match.aabb, frame), _unit(frame)
    yield from (f"Centre {center}", f"Size {size} {unit}")
    if match.goal:
        place = terminal.triple(match.goal.position, unit=frame.metres_per_unit)
        yield f"A robot can stand at {place}"


def speaks_of_the_speaker(result: Result) -> bool:
    return any(own.name == SPEAKER_NAME for own in result.parse.mentions)


def without_flags(message: str) -> str:
    """Point to the page's own controls, where a message names options of the command line."""
    message = message.replace(NO_VIEWPOINT, _ASK_FOR_VIEWPOINT)
    message = re.sub(r"(?<!\S)--(up|unit)\b", lambda flag: f"“{flag[1].title()}” below", message)
    message = re.sub(r"; --[\w-]+ overrides that| To look for it in a scan.*", "", message)
    message, count = re.subn(r"(?<!\S)--(?=[a-z])", "", message)
    return message + " (on the command line)" * bool(count)


def _asked_for(result: Result) -> str:
    """Return nothing for a need, a pronoun or a place, whose words are no name."""
    parse = result.parse
    is_no_name = parse.spot or parse.target.kinds or parse.is_unnamed or not parse.is_english
    if is_no_name or parse.why_nothing_is_meant():
        return ""
    is_earlier = parse.passed_over or parse.target.identifier is not None
    return parse.target_name if is_earlier else parse.target.typed or parse.target_name


def _unit(frame: Frame) -> str:
    return UNIT_NAMES.get(frame.metres_per_unit, f"units of {frame.metres_per_unit:.3g} m")
