"""Narrow a kind of object down with true clauses, and join them into a sentence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from pruneground.geometry.arrays import Floats, Ints
from pruneground.geometry.layout import Layout
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.relations import Relation
from pruneground.language.tags import Role, Word
from pruneground.language.words import NUMBERS
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.anchors import (
    at_end,
    between,
    contact,
    distance,
    facing,
)
from pruneground.research.training.sentences.attributes import colour, place, shape, size
from pruneground.research.training.sentences.clauses import Clause, Setting
from pruneground.research.training.sentences.text import Text, fill, noun
from pruneground.research.training.sentences.views import direction, order, speaker

type Phrases = Mapping[int, Sequence[Text]]  # adjectives that people used, by row
_STYLES = (*["attached"] * 5, *["sentences"] * 3, "copula", "one")
type _Maker = Callable[[Setting, Ints], Clause | None]


@dataclass(frozen=True)
class Generated:
    """A sentence, the room it is about (perhaps repainted), and the rows that it means."""

    words: Text
    layout: Layout
    answers: Ints
    viewpoint: Viewpoint | None = None
    wants_all: bool = False
    absolute: bool = False  # whether it would be true of nothing if those rows were gone
    view: Floats | None = None


def generate(layout: Layout, phrases: Phrases, random: Random) -> Generated | None:
    """Return a sentence about the room, or None if this try led nowhere."""
    viewpoint = None
    if random.random() < 0.18:
        x, y = (random.uniform(low, high) for low, high in layout.room.T)
        viewpoint = Viewpoint(np.array([x, y, 1.5]), random.uniform(0, 2 * np.pi))
    room = Setting(layout, random, viewpoint)
    if not len(room.things):
        return None
    pool = max((room.rivals(random.choice(room.things)) for _ in range(2)), key=len)
    if random.random() < 0.25 and (confusable := room.confusable()):
        pool = room.rivals(random.choice(confusable))
    if len(pool) == 1 and random.random() < 0.8:
        return None
    wants_all, any_kind = random.random() < 0.1, random.random() < 0.04
    filters: Sequence[_Maker] = [contact] * 10 + [direction] * 5 + [colour, place] * 2
    filters = [*filters, between, shape, facing, facing, at_end] + [speaker] * (
        22 if viewpoint else 0
    )
    rankings: Sequence[_Maker] = [order] * 11 + [distance] * 8 + [size] * 2
    if any_kind:
        pool, filters, rankings = room.things, [contact], [contact]

    chosen: list[Clause] = []
    absolute = not any_kind
    sure = np.ones(len(pool), bool)
    maker = random.choice(filters if wants_all else [*filters, *rankings])
    bare = random.random() < (0.25 if wants_all else 0.3 if len(pool) == 1 else 0)
    for attempt in range(0 if bare else 9):
        if attempt > 2:
            maker = random.choice(filters if wants_all else [*filters, *rankings])
        clause = maker(room, pool)
        if (
            clause is None
            or not (clause.sure & sure).any()
            or (len(pool) > 1 and clause.possible.all())
        ):
            continue
        if clause.possible.sum() > 1 and (maker in rankings or len(chosen) == 2):
            continue
        if clause.preface and any(other.preface for other in chosen):
            continue
        chosen.append(clause)
        absolute &= maker in (contact, between, direction, shape) or clause.painted
        pool, sure = pool[clause.possible], (clause.sure & sure)[clause.possible]
        if len(pool) == 1 or wants_all:
            break
    if not (chosen or bare) or not sure.all() or (len(pool) > 1 and not wants_all):
        return None

    # People add true things that single nothing out.
    if not wants_all and random.random() < 0.3:
        extra = random.choice([contact, contact, direction])(room, pool)
        if extra is not None and extra.sure.all() and not extra.preface:
            chosen.insert(random.randrange(len(chosen) + 1), extra)
    adjectives: Text = []
    if not wants_all and not any(clause.adjective for clause in chosen) and random.random() < 0.3:
        idle = fill(wording.IDLE_ADJECTIVES, random, Role.ADJECTIVE)
        adjectives = random.choice([idle, *phrases.get(pool[0], [])])

    plural = wants_all and random.random() < 0.8
    name = room.name(pool[0], plural=plural)
    if any_kind:
        name = noun(fill(wording.ANY_THING, random)[0].text, plural=plural)
    article = (
        (wording.ALL if plural else wording.EVERY) if wants_all else "{the|the|the|the|the|a|}"
    )
    words = compose(name, article, adjectives, chosen, random, plural=plural)
    simple = (
        len(chosen) == 1
        and chosen[0].predicate
        and not (chosen[0].adjective or chosen[0].preface or chosen[0].negated or wants_all)
    )
    if simple and random.random() < (0.65 if any_kind else 0.2):
        words = _reordered([] if any_kind else name, adjectives, chosen[0], random)
    elif chosen and not (wants_all or any_kind) and random.random() < 0.08:
        words = _among(words, name, len(room.rivals(pool[0])), random)
    views = [clause.view for clause in chosen if clause.view is not None]
    view = views[0] if len(views) == 1 else None
    absolute &= bool(chosen)
    return Generated(words, room.layout, pool, viewpoint, wants_all, absolute, view)


def _reordered(name: Text, adjectives: Text, clause: Clause, random: Random) -> Text:
    """Put the one clause first, or leave the target without a name."""
    if not name:
        template, word = random.choice([(wording.QUESTION, "what"), (wording.UNNAMED, "one")])
        return fill(template, random, W=_as_target(noun(word)), P=clause.predicate)
    slots = {"J": adjectives, "N": _as_target(name), "P": clause.predicate}
    options = [(wording.PLACE_FIRST, slots)]
    if clause.converse:
        anchor, where = clause.converse
        slots = slots | {"A": anchor}
        if anchor[-1].relation in (Relation.NEAR, Relation.ON):
            options.append((wording.OWNED, slots))
        if where[-1].text == "it":
            options.append((wording.POINTED_AT, slots | {"C": where[:-1]}))
        if clause.predicate[-len(anchor) :] == anchor:
            about_it = [*clause.predicate[: -len(anchor)], Word("it")]
            options.append((wording.LED_TO, slots | {"P": about_it}))
    template, slots = random.choice(options)
    return fill(template, random, Role.OTHER, **slots)


def _as_target(name: Text) -> Text:
    return [*name[:-1], name[-1]._replace(is_target=True)]


def compose(
    name: Text,
    article: str,
    adjectives: Text,
    clauses: list[Clause],
    random: Random,
    *,
    plural: bool = False,
    styles: Sequence[str] = _STYLES,
) -> Text:
    """Join the target's name and its clauses, in one sentence or several."""
    target, style = _as_target(name), random.choice(styles)
    if article in (wording.ALL, wording.EVERY):
        style = "attached"
    preface = [word for clause in clauses for word in clause.preface]
    rest: Text = []
    for clause in clauses:
        if clause.adjective and (
            clause.split
            or not clause.predicate
            or random.random() < (0.9 if clause.adjective is clause.predicate else 0.35)
        ):
            adjectives = clause.adjective + adjectives
            if clause.split:
                rest = clause.predicate + rest
        elif style == "sentences" or (rest and style != "attached"):
            rest += _own_sentence(clause, name, random)
        elif rest:
            rest += fill(
                "{and|and|, and|,|but|and is|, the one} P", random, P=_predicate(clause, random)
            )
        elif style == "attached":
            rest = _attached(clause, name, random, plural)
        else:
            rest = fill(
                "is {||the one|the one that is} P"
                if style == "copula"
                else "{, the one|. the one|, it is the one|. i want the one} P",
                random,
                P=_predicate(clause, random),
            )

    opening = wording.OPENINGS
    if style == "sentences":
        opening = "{||this is|there is|it is|find|i see|there 's|the object is}"
    elif style == "copula":
        opening, article = "", "{the|the|the correct|this}"
    body = fill(f"{opening} {article} J N R", random, J=adjectives, N=target, R=rest)
    if preface:
        body = fill("{V , B|V , B|V B|V . B|B {,|} V}", random, V=preface, B=body)
    return body + fill(wording.ENDINGS if random.random() < 0.08 else "{|.}", random)


def _among(words: Text, name: Text, count: int, random: Random) -> Text:
    """Name the kind up front, and call the target "the one"."""
    head = next(n for n, word in enumerate(words) if word.is_target)
    rivals = _as_target(noun(" ".join(word.text for word in name), plural=True))
    number = fill(NUMBERS[count - 1] if count <= len(NUMBERS) else "many", random)
    rest = [*words[: head + 1 - len(name)], Word("one"), *words[head + 1 :]]
    return fill(wording.AMONG, random, K=number, R=rivals) + rest


def _predicate(clause: Clause, random: Random) -> Text:
    role = clause.predicate[0].role
    return (
        [Word("not", role, negated=True), *clause.predicate] if clause.negated else clause.predicate
    )


def _attached(clause: Clause, name: Text, random: Random, plural: bool) -> Text:
    if clause.stranded and not clause.negated and random.random() < 0.15:
        return clause.stranded
    if clause.converse and random.random() < 0.4:
        anchor, where = clause.converse
        if any(word.relation == Relation.HOLDING for word in anchor) and random.random() < 0.25:
            where = []
        if not clause.negated:
            return fill("{with|with|that has} A C", random, A=anchor, C=where)
        bare = [word for n, word in enumerate(anchor) if n or word.text not in ("a", "the")]
        return fill(
            "{without A|with no B|that does not have A|that has no B} C",
            random,
            A=anchor,
            B=bare,
            C=where,
        )
    if clause.negated and not plural and random.random() < 0.25:
        role = clause.predicate[0].role
        return fill(
            "{,|.|, but} X the {one|one|N} P",
            random,
            X=[Word("not", role, negated=True)],
            N=name,
            P=clause.predicate,
        )
    verb = "are" if plural else "is"
    link = f"{{that {verb}|which {verb}|that 's}}"
    needs_link = clause.predicate[0].role == Role.ADJECTIVE or random.random() < 0.3
    return fill(f"{link} P" if needs_link else "P", random, P=_predicate(clause, random))


def _own_sentence(clause: Clause, name: Text, random: Random) -> Text:
    if clause.converse and not clause.negated and random.random() < 0.35:
        anchor, where = clause.converse
        return fill(
            ". {there is A C|it has A C|A is C|C is A|C there is A}", random, A=anchor, C=where
        )
    subject = "{it is|it is|it is|it 's|the N is|the N is|this N is|its|it sits|placed|}"
    return fill(f". {subject} P", random, N=name, P=_predicate(clause, random))
