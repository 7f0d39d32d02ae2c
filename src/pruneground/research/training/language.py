"""The recipe for the parser and the scorer, which are trained together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.base.models import Models
from pruneground.language.description import SPEAKER_NAME, Mention
from pruneground.language.lexicon import Lexicon
from pruneground.language.parser import RELATIONS, Role, find_mentions, parser_inputs
from pruneground.language.relations import view_axes
from pruneground.language.synonyms import ANYTHING
from pruneground.language.vocabulary import Vocabulary
from pruneground.language.words import NUMBERS, ORDINALS, noun_key, ordinal_rank
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.confusions import learn_lexicon
from pruneground.research.training.examples import Example, Examples
from pruneground.research.training.fitting import export, fit, mean_losses, tensors
from pruneground.research.training.networks.committees import Scorers, Taggers
from pruneground.research.training.networks.layers import take
from pruneground.research.training.networks.scorer import Scorer
from pruneground.research.training.networks.tagger import Tagger
from pruneground.research.training.observations import Observations
from pruneground.research.training.run import Run
from pruneground.research.training.sentences import wording
from pruneground.research.training.sentences.text import Word
from pruneground.research.training.words import training_words
from pruneground.stages.builtin.graph import Graph, build_graph
from pruneground.stages.ranking import ALL_MARGIN

STEPS = 5000
_MEMBERS = 3
_BATCH = 64
_LENGTH_GROUPS = 3  # sentences of like length share a pass, which saves padding
_LONGEST = 60  # words
# An example costs more to make than to learn from, so steps draw from a sliding window of them.
_NEW_PER_STEP = 26
_WINDOW = 6000
_WORD_DROPOUT = 0.05
_NOUN_DROPOUT = 0.3
_UNKNOWN_NOUN_SHARE = 0.06


@dataclass
class _Read:
    """An example, ready for the tagger. `targets` are the mentions that may be its target."""

    example: Example
    words: list[str]
    mentions: list[Mention]
    targets: list[int]
    inputs: dict[str, Any]
    graphs: dict[int, Graph] = field(default_factory=dict)


class _Reader(nn.Module):
    def __init__(self, vocabulary: Vocabulary, lexicon: Lexicon, sample: Example) -> None:
        super().__init__()
        self.vocabulary, self.lexicon = vocabulary, lexicon
        self.unfamiliar = [word for word in vocabulary.words if word not in vocabulary.familiar]
        self.tagger = Tagger(vocabulary.inputs([])["vectors"].shape[1], len(vocabulary.familiar))
        mentions = [Mention(range(1), "thing"), Mention(range(1), "thing")]
        self.sample = build_graph(lexicon, sample.layout, mentions, 0).inputs
        widths = (
            self.sample[k].shape[-1] for k in ("nodes", "viewed_nodes", "edges", "viewed_edges")
        )
        self.scorer = Scorer(*widths)

    def read(self, example: Example, random: np.random.Generator) -> _Read:
        tagged = example.words[:_LONGEST]
        words = [self.vocabulary.correct(word.text) for word in tagged]
        mentions = find_mentions(self.lexicon, words)
        listed = list(mentions)
        if example.tagged:
            if Word("one", Role.NOUN, is_target=True) in tagged:
                place = next(place for place, word in enumerate(tagged) if word.is_target)
                mentions.append(Mention(range(place, place + 1), "thing"))
                mentions.sort(key=lambda mention: mention.span.start)
            targets = [n for n, m in enumerate(mentions) if tagged[m.span[-1]].is_target]
        else:
            label = noun_key(example.label)
            fits = np.array(
                [0.01 if m.name in ANYTHING else self.lexicon.fit(m.name, label) for m in mentions]
            )
            targets = np.flatnonzero((fits > 0.02) & (fits >= 0.5 * fits.max(initial=0))).tolist()
            # A later plural is the target's company, as in "a chair, next to other chairs".
            targets = [n for n in targets if n == targets[0] or not mentions[n].plural]

        # Hide some nouns, so that the tagger finds unknown ones by their place in the sentence.
        shown, hinted = list(words), []
        for mention in listed:
            if mention.name != SPEAKER_NAME and random.random() < _UNKNOWN_NOUN_SHARE:
                shown[mention.span[-1]] = random.choice(
                    ["", self.unfamiliar[random.integers(len(self.unfamiliar))]]
                )
            else:
                hinted.append(mention)
        return _Read(
            example, words, mentions, targets, parser_inputs(self.vocabulary, shown, hinted)
        )

    def losses(self, batch: list[_Read]) -> dict[str, Tensor]:
        batch = sorted(batch, key=lambda read: len(read.words))
        size = -(-len(batch) // _LENGTH_GROUPS)
        groups = [self._tag(batch[start : start + size]) for start in range(0, len(batch), size)]
        readings, pointer, roles, relations, flags, wants_all = map(
            torch.cat, zip(*groups, strict=True)
        )
        starts = np.cumsum([0] + [len(read.words) for read in batch])

        pointer_losses, graphs, state_rows, is_target, answers = [], [], [], [], []
        for read, start, logits in zip(
            batch, starts, pointer.split(np.diff(starts).tolist()), strict=False
        ):
            if not read.targets:
                continue
            heads = np.array([mention.span[-1] for mention in read.mentions])
            chances = logits.log_softmax(0)[heads[read.targets]]
            pointer_losses.append(-chances.logsumexp(0))
            target, example = read.targets[int(chances.argmax())], read.example
            if target not in read.graphs:
                read.graphs[target] = build_graph(
                    self.lexicon,
                    example.layout,
                    read.mentions,
                    target,
                    ordinal_rank(read.words),
                    example.viewpoint,
                )
            graph = read.graphs[target]
            right = np.isin(graph.rows[: len(graph.target_fits)], example.answers)
            if right.any() or not len(example.answers):
                graphs.append((graph, len(heads)))
                state_rows.append(start + heads)
                is_target.append(np.arange(len(heads)) == target)
                answers.append((right, example))

        losses = _tag_losses(batch, roles, relations, flags, wants_all)
        losses["target word"] = torch.stack(pointer_losses).mean() * 0.5
        if graphs:
            inputs, first_nodes = _joined(graphs)
            beliefs, _ = self.scorer(
                take(readings, torch.from_numpy(np.concatenate(state_rows))),
                torch.from_numpy(np.concatenate(is_target)).float(),
                **tensors(inputs),
            )
            baselines = torch.tensor([graph.baseline for graph, _ in graphs])
            losses |= _choice_losses(beliefs.logsumexp(1), baselines, first_nodes, answers)
            losses["view"] = _view_loss(beliefs, first_nodes, answers)
        return losses

    def _tag(self, group: list[_Read]) -> list[Tensor]:
        """Run the tagger, and return its outputs without the padding."""
        longest = len(group[-1].words)
        padding = parser_inputs(self.vocabulary, ["."] * longest, [])
        padded = {
            k: np.stack([np.concatenate([r.inputs[k], v[len(r.words) :]]) for r in group])
            for k, v in padding.items()
        }
        inputs = tensors(padded)
        dropout = torch.where(inputs["hints"][..., 0] > 0, _NOUN_DROPOUT, _WORD_DROPOUT)
        inputs["numbers"] *= torch.rand_like(dropout) > dropout
        *by_word, wants_all = self.tagger(**inputs)
        real = np.flatnonzero(np.arange(longest) < np.array([len(r.words) for r in group])[:, None])
        return [
            *(take(output.flatten(0, 1), torch.from_numpy(real)) for output in by_word),
            wants_all,
        ]


def _tag_losses(
    batch: list[_Read], roles: Tensor, relations: Tensor, flags: Tensor, wants_all: Tensor
) -> dict[str, Tensor]:
    words = [word for read in batch for word in read.example.words[:_LONGEST]]
    tagged = torch.tensor([read.example.tagged for read in batch for _ in read.words])
    true_roles = torch.tensor([word.role for word in words])
    nouns = tagged & (true_roles == Role.NOUN)
    true_relations = torch.tensor([RELATIONS.index(word.relation) for word in words])
    true_flags = torch.tensor([(word.nested, word.negated) for word in words]).float()
    # In a real sentence, we know only that familiar words outside the lexicon are rarely things.
    plain = torch.from_numpy(
        np.concatenate([(r.inputs["numbers"] > 0) & (r.inputs["hints"][:, 0] == 0) for r in batch])
    )
    not_noun = -(1 - roles.softmax(1)[:, Role.NOUN] + 1e-4).log()
    by_word = (
        functional.cross_entropy(roles, true_roles, reduction="none") * tagged
        + 0.3 * not_noun * (plain & ~tagged)
        + functional.cross_entropy(relations, true_relations, reduction="none") * nouns
        + functional.binary_cross_entropy_with_logits(flags, true_flags, reduction="none").sum(1)
        * (tagged & (true_roles != Role.OTHER))
    )
    true_all = torch.tensor([read.example.wants_all for read in batch]).float()
    return {
        "tags": by_word.sum() / len(batch) * 0.3,
        "all": functional.binary_cross_entropy_with_logits(wants_all, true_all),
    }


def _joined(graphs: Sequence[tuple[Graph, int]]) -> tuple[dict[str, Any], list[int]]:
    """Join graphs, given with their numbers of mentions. Also return each one's first node."""
    counted_in = {
        "node_mentions": "mentions",
        "link_mentions": "mentions",
        "edge_links": "link_kinds",
        "group_links": "link_kinds",
        "edge_anchors": "nodes",
        "group_subjects": "nodes",
        "edge_groups": "group_links",
    }
    totals = dict.fromkeys(counted_in.values(), 0)
    shifted, first_nodes = [], []
    for graph, mentions in graphs:
        first_nodes.append(totals["nodes"])
        shifted.append(
            graph.inputs | {k: graph.inputs[k] + totals[v] for k, v in counted_in.items()}
        )
        for key in totals:
            totals[key] += mentions if key == "mentions" else len(graph.inputs[key])
    return {
        key: np.concatenate([inputs[key] for inputs in shifted]) for key in shifted[0]
    }, first_nodes


def _choice_losses(
    scores: Tensor, baselines: Tensor, first_nodes: list[int], answers: list[tuple[Any, Example]]
) -> dict[str, Tensor]:
    places = np.arange(max(len(right) for right, _ in answers))
    valid = torch.from_numpy(places < np.array([len(right) for right, _ in answers])[:, None])
    truth = torch.from_numpy(
        np.stack([np.pad(right, (0, len(places) - len(right))) for right, _ in answers])
    )
    nodes = torch.from_numpy(np.array(first_nodes)[:, None] + places) * valid
    scores = take(scores, nodes).masked_fill(~valid, -1e4)
    one = -(scores.log_softmax(1) * truth).sum(1)
    margins = scores - scores.amax(1, keepdim=True) + ALL_MARGIN
    each = functional.binary_cross_entropy_with_logits(margins, truth.float(), reduction="none")
    every = (each * valid).sum(1) / valid.sum(1).sqrt()
    choice = torch.where(torch.tensor([e.wants_all for _, e in answers]), every, one)
    present = truth.any(1).float()
    absence = functional.binary_cross_entropy_with_logits(scores.logsumexp(1) - baselines, present)
    return {"choice": 2 * (choice * present).mean(), "absence": absence}


def _view_loss(
    beliefs: Tensor, first_nodes: list[int], answers: list[tuple[Any, Example]]
) -> Tensor:
    """Tie the scorer's views to the true ones, or it may learn a mirrored left and right."""
    nodes, views = [], []
    for first, (right, example) in zip(first_nodes, answers, strict=True):
        if example.view is not None and right.any():
            axes = view_axes(example.viewpoint.heading if example.viewpoint else 0)
            nodes.append(first + right.argmax())
            views.append((axes[:, 1] @ example.view).argmax())
    chances = take(beliefs, torch.tensor(nodes, dtype=torch.int64)).log_softmax(1)
    truth = torch.tensor(views, dtype=torch.int64)
    return functional.nll_loss(chances, truth, reduction="sum") / len(answers)


def _familiar_words(data: Dataset, lexicon: Lexicon) -> list[str]:
    counts = training_words(data)
    templates = " ".join(str(value) for key, value in vars(wording).items() if key.isupper())
    written = {*re.findall("[a-z]+", templates), *" ".join(lexicon.names).split(), ".", ","}
    written |= {"leftmost", "rightmost", "without", *ORDINALS, *NUMBERS}
    return sorted(written | {w for w, n in counts.items() if n >= 4}, key=lambda w: (-counts[w], w))


def train_language(data: Dataset, run: Run) -> None:
    """Write `parser.onnx` and `scorer.onnx`."""
    models, lexicon = Models(run.output), learn_lexicon(data)
    vocabulary = Vocabulary(models.path("words.npz"), _familiar_words(data, lexicon))
    examples = Examples(data, lexicon, Observations(data, models, run))
    torch.manual_seed(0)
    sample = examples.draw(np.random.default_rng(0))
    readers = [_Reader(vocabulary, lexicon, sample) for _ in range(_MEMBERS)]

    @lru_cache(maxsize=2 * _WINDOW)
    def example(seed: int) -> _Read:
        random = np.random.default_rng([1, seed])
        return readers[0].read(examples.draw(random), random)

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        seeds = step * _NEW_PER_STEP + random.integers(_WINDOW, size=(_MEMBERS, _BATCH))
        batches = ([example(seed) for seed in own] for own in seeds.tolist())
        return mean_losses([*map(_Reader.losses, readers, batches)])

    network = nn.ModuleList(readers)
    fit("scorer", network, losses, run, steps=run.scaled(STEPS), rate=2.5e-3, decay=0.15)
    tagger, scorer = Taggers(r.tagger for r in readers), Scorers(r.scorer for r in readers)

    sentence = tensors(
        {k: v[None] for k, v in parser_inputs(vocabulary, ["a", "chair"], []).items()}
    )
    metadata = {
        "familiar": list(vocabulary.familiar),
        "names": lexicon.names,
        "confusions": lexicon.confusions,
        "shares": lexicon.shares,
    }
    export(tagger, run.output / "parser.onnx", sentence, {k: [1] for k in sentence}, metadata)
    graph = {
        "readings": tagger(*(sentence[k] for k in ("vectors", "numbers", "hints")))[0][0].detach(),
        "is_target": torch.tensor([1.0, 0.0]),
    }
    graph |= tensors(readers[0].sample)
    export(scorer, run.output / "scorer.onnx", graph, {name: [0] for name in graph})
