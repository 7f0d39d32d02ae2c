"""The recipe for the encoder and the parser, which start from a pretrained MiniLM."""

from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pruneground.base.models import Terms
from pruneground.language.tags import ASKINGS, RELATIONS, Role, Segment
from pruneground.language.vocabulary import Vocabulary
from pruneground.language.words import tokenize
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.confusions import learn_lexicon
from pruneground.research.training.fitting import export, fit, half_precision, padded
from pruneground.research.training.markup import Tagged, written
from pruneground.research.training.networks.text import Encoder, Tagger
from pruneground.research.training.run import Run
from pruneground.research.training.tagged import TaggedSentences

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STEPS = 8000
_BATCH, _GROUPS = 48, 2  # sentences of like length share a pass, which saves padding
_PRETRAINED_PACE = 0.15


def train_words(data: Dataset, run: Run) -> None:
    """Write `encoder.onnx` and `parser.onnx`."""
    from transformers import AutoModel, AutoTokenizer

    numbers, bert = (
        AutoTokenizer.from_pretrained(ENCODER).get_vocab(),
        AutoModel.from_pretrained(ENCODER),
    )
    pieces, lexicon = sorted(numbers, key=numbers.__getitem__), learn_lexicon(data)
    familiar = _familiar_words(data, lexicon.names)
    vocabulary = Vocabulary(pieces, familiar)
    rare = [word for word in pieces[len(pieces) // 3 :] if word.isascii() and word.isalpha()]
    source = TaggedSentences(data, lexicon, [*rare, *(word[::-1] for word in rare[::4])])
    counts = Counter(kind for sentence in source.written for kind in sentence.kinds)
    kinds = sorted(kind for kind, count in counts.items() if count > 1)
    with torch.no_grad():
        named = (torch.from_numpy(vocabulary.pieces(kind.split())[0])[None] for kind in kinds)
        vectors = torch.cat([bert(own).last_hidden_state.mean(1) for own in named])
    torch.manual_seed(0)
    encoder, tagger = Encoder(bert), Tagger(bert, vectors)

    def losses(step: int, random: np.random.Generator) -> dict[str, Tensor]:
        chooser = Random(step)
        batch = sorted(
            (source.draw(chooser) for _ in range(_BATCH)), key=lambda own: len(own[1].words)
        )
        size = _BATCH // _GROUPS
        groups = [
            _losses(batch[n : n + size], vocabulary, encoder, tagger, kinds)
            for n in range(0, _BATCH, size)
        ]
        return {
            name: torch.stack([own[name] for own in groups]).sum() / _BATCH for name in groups[0]
        }

    paces = dict.fromkeys(tagger.layers.parameters(), _PRETRAINED_PACE)
    fit("parser", tagger, losses, run, steps=run.scaled(STEPS), rate=1e-3, paces=paces)
    example = {"pieces": torch.from_numpy(vocabulary.pieces(["a", "chair"])[0])[None]}
    metadata: dict[str, Any] = {"familiar": familiar, "kinds": kinds, "names": lexicon.names}
    metadata |= {"confusions": lexicon.confusions, "shares": lexicon.shares, "terms": run.terms}
    export(
        encoder,
        run.output / "encoder.onnx",
        example,
        {"pieces": [1]},
        {"pieces": pieces, "terms": Terms.OPEN},
        small=True,
    )
    example = {"states": encoder(example["pieces"])}
    export(tagger, run.output / "parser.onnx", example, {"states": [1]}, metadata, small=True)


def _familiar_words(data: Dataset, names: Sequence[str]) -> list[str]:
    """Return the words that typos are mended to, commonest first."""
    counts = Counter(word for s in data.sentences("train") for word in tokenize(s.text))
    own = {w.text for sentence in written() if sentence.asking != "foreign" for w in sentence.words}
    own |= {word for name in names for word in name.split()}
    words = own | {word for word, count in counts.items() if count >= 30}
    return sorted(filter(str.isalpha, words), key=lambda word: (-counts[word], word))


def _losses(
    batch: list[tuple[str, Tagged]],
    vocabulary: Vocabulary,
    encoder: Encoder,
    tagger: Tagger,
    kinds: list[str],
) -> dict[str, Any]:
    """Return each loss, summed over the sentences."""
    sources, sentences = [source for source, _ in batch], [sentence for _, sentence in batch]
    split = [vocabulary.pieces([word.text for word in own.words]) for own in sentences]
    pieces, starts = (padded(column) for column in zip(*split, strict=True))
    padding = torch.where(padded([np.ones(len(own), bool) for own, _ in split]), 0, -1e4)[
        :, None, None
    ]
    with half_precision():
        outputs = tagger(encoder(pieces, padding), padding)
    *by_piece, asking, needed = (own.float() for own in outputs)
    pointers, segments, roles, relations, flags = (
        own.take_along_dim(starts[..., None], 1) for own in by_piece
    )

    # The first row of each sentence stands for the whole.
    truth = padded(
        [
            np.array(
                [[0] * 8]
                + [
                    [
                        1,
                        w.segment,
                        w.role,
                        RELATIONS.index(w.relation),
                        w.nested,
                        w.negated,
                        w.continues,
                        w.is_target,
                    ]
                    for w in own.words
                ]
            )
            for own in sentences
        ]
    )
    is_word, segment, role, relation, *bits, is_head = truth.unbind(-1)
    is_marked = torch.tensor([source in ("written", "labelled") for source in sources])[:, None]
    is_tagged = is_word * (is_marked | torch.tensor([s == "generated" for s in sources])[:, None])
    has_role = is_tagged * (role != Role.OTHER)
    ends_noun = has_role * (role == Role.NOUN) * (1 - bits[2].roll(-1, 1))

    def summed(logits: Tensor, true: Tensor, mask: Tensor) -> Tensor:
        return (functional.cross_entropy(logits.mT, true, reduction="none") * mask).sum()

    bit_losses = functional.binary_cross_entropy_with_logits(
        flags, torch.stack(bits, -1).float(), reduction="none"
    )
    of_bits = torch.stack(
        [
            ends_noun + has_role * (role >= Role.LENGTH),
            ends_noun + has_role * (role != Role.NOUN),
            has_role * (is_marked | (role == Role.NOUN)),
        ],
        -1,
    )
    heads = torch.stack(
        [is_head * (segment == s) for s in (Segment.THING, Segment.DESTINATION)], -1
    )
    heads[:, 0] = heads.sum(1) == 0
    is_word[:, 0] = 1
    chances = pointers.masked_fill(is_word[..., None] == 0, -1e4).log_softmax(1)
    pointed = -chances.masked_fill(heads == 0, -1e4).logsumexp(1)
    pointed[:, 1] *= torch.tensor([source != "commanded" for source in sources])
    asked = torch.tensor([ASKINGS.index(own.asking) if own.asking else -100 for own in sentences])
    # The first kind serves best.
    serving = torch.tensor(
        [
            [1 - 0.06 * own.kinds.index(k) if k in own.kinds else 0.0 for k in kinds]
            for own in sentences
        ]
    )
    kind_losses = functional.binary_cross_entropy_with_logits(needed, serving, reduction="none")
    return {
        "target": pointed.sum(),
        "segments": 0.15 * summed(segments, segment, is_tagged * is_marked + has_role * ~is_marked),
        "roles": 0.3 * summed(roles, role, is_tagged),
        "relations": 0.5 * summed(relations, relation, ends_noun),
        "flags": 0.3 * (bit_losses * of_bits).sum(),
        "asking": functional.cross_entropy(asking, asked, reduction="sum"),
        "kinds": 0.5 * (kind_losses * serving.any(1, keepdim=True)).sum(),
    }
