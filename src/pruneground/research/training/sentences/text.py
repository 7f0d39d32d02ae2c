"""Tagged words, and the templates that produce them."""

import re
from random import Random

from pruneground.language.relations import Relation
from pruneground.language.tags import Role, Word

_CHOICE = re.compile(r"\{([^{}]*)\}")


type Text = list[Word]


def fill(template: str, random: Random, role: Role = Role.OTHER, **slots: Text) -> Text:
    """Make the template's choices, give its own words `role`, and put the slots' words in."""
    while "{" in template:
        template = _CHOICE.sub(lambda choice: random.choice(choice[1].split("|")), template)
    return [word for part in template.split() for word in slots.get(part, [Word(part, role)])]


def related(text: Text, relation: Relation, *, nested: bool = False, negated: bool = False) -> Text:
    """Tag the first noun of a noun phrase as an anchor."""
    head = next(place for place, word in enumerate(text) if word.role == Role.NOUN)
    tagged = text[head]._replace(relation=relation, nested=nested, negated=negated)
    return [*text[:head], tagged, *text[head + 1 :]]


def noun(name: str, *, plural: bool = False) -> Text:
    """Return a name's words, with the last one tagged."""
    *first, last = name.split()
    if plural and not last.endswith("s"):
        last = re.sub("(?<=[^aeiou])y$", "ie", re.sub("lf$", "lve", last))
        last += "es" if last.endswith(("ch", "sh", "x")) else "s"
    return [*map(Word, first), Word(last, Role.NOUN)]
