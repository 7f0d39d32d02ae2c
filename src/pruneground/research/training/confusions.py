"""Learn which labels people call by which names: a desk is often "the table"."""

from collections import Counter, defaultdict

from pruneground.language.lexicon import Lexicon, usual_name
from pruneground.language.words import noun_key, tokenize
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.labels import common_labels

_LEAST_ROOMS = 3
_LEAST_FIT = 0.1
_MOST_FIT = 0.7  # an object that bears the name itself always fits better


def learn_lexicon(data: Dataset) -> Lexicon:
    """Count the names in the training phrases and sentences against their objects' labels."""
    labels = {(scene, o.id): o.label for scene in data.scenes("train") for o in data.objects[scene]}
    plain = Lexicon({noun_key(label) for label in labels.values() if label}, {})
    described = [(s.scene, s.target, s.text) for s in data.sentences("train") if not s.relation]
    described += [(scene, id_, text) for scene, id_, texts in data.phrases() for text in texts]
    uses: dict[str, Counter[str]] = defaultdict(Counter)
    totals: Counter[str] = Counter()
    rooms = defaultdict(set)
    for scene, id_, text in described:
        label = usual_name(noun_key(labels.get((scene, id_)) or ""))
        names = [usual_name(name) for _, name in plain.find(tokenize(text))]
        best = max(names, key=lambda name: plain.fit(name, label), default=None)
        # With no name that fits, only a lone name is sure to be the target's.
        if label and best and (len(names) == 1 or plain.fit(best, label)):
            uses[best][label] += 1
            totals[label] += 1
            rooms[best, label].add(scene)

    confusions = {}
    for name, used in uses.items():
        rates = {
            label: n / (totals[label] + 10)
            for label, n in used.items()
            if len(rooms[name, label]) >= _LEAST_ROOMS
        }
        usual_rate = max([0.25, *rates.values()])
        # A name can be acceptable though rarely the first choice, hence the root.
        fits = {
            label: round(min((rate / usual_rate) ** 0.5, _MOST_FIT), 3)
            for label, rate in rates.items()
        }
        confusions[name] = {
            label: fit for label, fit in fits.items() if fit >= _LEAST_FIT and label != name
        }
    counts = Counter(noun_key(label or "") for label in labels.values())
    shares = {label: round(counts[label] / len(labels), 5) for label in common_labels(data)}
    return Lexicon(plain.names, {name: fits for name, fits in confusions.items() if fits}, shares)
