"""A narrow model with a tokenizer of its own, which a CPU can train from nothing."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from pruneground.stages.spatiallm.checkpoint import Checkpoint, Skills
from pruneground.stages.spatiallm.grids import CURVES
from pruneground.stages.spatiallm.model import SpatialConfig, SpatialLm
from pruneground.stages.spatiallm.prompts import END, POINT_MARKERS

BINS = 1280
THINNING = 0.06  # metres
_WORDS = 900
_PERIODS = np.geomspace(10, 2 * BINS, 32)  # bins


def small_checkpoint(texts: Iterable[str]) -> Checkpoint:
    """Return an untrained model whose tokenizer has these texts' common words."""
    tokenizer = _tokenizer(texts)
    start, pad, end = map(tokenizer.token_to_id, POINT_MARKERS)
    config = SpatialConfig.from_dict(
        {
            "vocab_size": tokenizer.get_vocab_size(),
            "hidden_size": 128,
            "intermediate_size": 256,
            "num_hidden_layers": 4,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "rope_theta": 1e6,
            "initializer_range": 0.04,
            "tie_word_embeddings": True,
            "eos_token_id": tokenizer.token_to_id(END),
            "point_backbone": "sonata",
            "projector": "mlp",
            "point_start_token_id": start,
            "point_token_id": pad,
            "point_end_token_id": end,
            # It goes straight to 10 cm voxels, where there are few enough for a CPU.
            "point_config": {
                "in_channels": 6,
                "order": list(CURVES),
                "stride": [4, 2, 2],
                "enc_depths": [0, 1, 2, 2],
                "enc_channels": [16, 32, 64, 128],
                "enc_num_head": [1, 1, 2, 4],
                "enc_patch_size": [32, 32, 64, 256],
                "mlp_ratio": 2,
                "mask_token": True,
                "enc_mode": True,
                "num_bins": BINS,
            },
        }
    )
    torch.default_generator.manual_seed(0)
    model = SpatialLm(config)
    for module in (*model.point_backbone.modules(), *model.point_proj.modules()):
        getattr(module, "reset_parameters", lambda: None)()
    # The numbers come first, as waves. Near bins are then alike, which is slow to learn.
    angles = 2 * np.pi * np.arange(BINS)[:, None] / _PERIODS
    embeddings = model.model.embed_tokens.weight.data.normal_(std=0.12)
    embeddings[:BINS] = 0.25 * torch.from_numpy(
        np.c_[np.sin(angles), np.cos(angles), np.ones((BINS, 4)), np.zeros((BINS, 60))]
    )
    return Checkpoint(model, tokenizer, Skills(thinning=THINNING))


def _tokenizer(texts: Iterable[str]) -> Tokenizer:
    """Each bin and each common word is one token, and other words are spelt in bytes."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    counts = Counter(word for text in texts for word, _ in splitter.pre_tokenize_str(text))
    common = sorted(counts, key=lambda word: (-counts[word], word))[:_WORDS]
    tokens = dict.fromkeys([*map(str, range(BINS)), *sorted(splitter.alphabet()), *common])
    tokenizer = Tokenizer(models.BPE({t: n for n, t in enumerate(tokens)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", END, *POINT_MARKERS])
    return tokenizer
