"""Read a sentence against an earlier answer: "the other one", "no, further back"."""

from dataclasses import replace

from pruneground.language.description import EARLIER_NAME, Parse
from pruneground.language.tags import Intent

MOST_EARLIER = 20  # sentences that a caller may have replayed


def continued(parse: Parse, earlier: Parse, answer: int | str | None) -> Parse:
    """Fill in what a sentence leaves to the `earlier` one, whose answer had this id."""
    if parse.intent == Intent.NONE:
        return parse
    mentions = tuple(
        replace(m, identifier=answer) if m.name == EARLIER_NAME else m for m in parse.mentions
    )
    is_anchor = mentions != parse.mentions
    parse = replace(parse, mentions=mentions)
    says_more = (
        parse.has_conditions or parse.room or parse.storey or parse.target.measures or parse.rank
    )
    if parse.is_unnamed and not says_more and not parse.steps and answer is not None:
        # "Put it on the table" means that very object.
        return replace(
            parse.with_target(name=earlier.target_name, identifier=answer), is_unnamed=False
        )
    is_same_kind = parse.is_unnamed or parse.target_name == earlier.target_name
    if parse.steps and is_same_kind and not says_more:
        # What was said of its place singled out the earlier answer, but its looks still hold.
        is_kept = not (earlier.anchors() or earlier.places or earlier.rank)
        parse = replace(parse, room=earlier.room, storey=earlier.storey)
        if is_kept:
            parse = replace(parse, mentions=earlier.mentions, phrase=earlier.phrase)
    if parse.is_unnamed and not (is_anchor and parse.target.typed.lower() not in ("one", "ones")):
        target = earlier.target
        parse = replace(
            parse.with_target(name=target.name, kinds=target.kinds, identifier=None),
            is_unnamed=False,
        )
    if parse.steps and answer is not None:
        parse = replace(parse, passed_over=(*earlier.passed_over, answer))
    return parse
