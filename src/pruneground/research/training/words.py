"""Distil word vectors from a sentence encoder, so that unseen words land near known ones."""

from collections import Counter

import numpy as np
import torch

from pruneground.base.output import replacing
from pruneground.language.lexicon import Lexicon
from pruneground.language.words import noun_key, tokenize
from pruneground.research.evaluation.dataset import Dataset
from pruneground.research.training.run import Run

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_WIDTH = 96
_BATCH = 512


def training_words(data: Dataset) -> Counter[str]:
    """Count the words of the training sentences and phrases."""
    texts = [sentence.text for sentence in data.sentences("train")]
    texts += [phrase for *_, phrases in data.phrases() for phrase in phrases]
    return Counter(word for text in texts for word in tokenize(text))


def training_names(data: Dataset) -> set[str]:
    """Return the labels of the training objects."""
    scenes = (data.objects[scene] for scene in data.scenes("train"))
    return {noun_key(item.label) for objects in scenes for item in objects if item.label}


@torch.no_grad()
def train_words(data: Dataset, run: Run, encoder: str = ENCODER) -> None:
    """Write `words.npz`: the encoder's whole words and the data's, with 8-bit vectors."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    words = {word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha()}
    words |= {word for word, count in training_words(data).items() if count >= 8}
    words |= {word for name in Lexicon(training_names(data), {}).names for word in name.split()}
    ordered = sorted(words)

    pooled = []
    for start in range(0, len(ordered), _BATCH):
        run.progress("Distilling word vectors", start / len(ordered))
        batch = tokenizer(ordered[start : start + _BATCH], padding=True, return_tensors="pt")
        mask = batch["attention_mask"][..., None]
        pooled.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    vectors = torch.nn.functional.normalize(torch.cat(pooled)).numpy()
    vectors -= vectors.mean(axis=0)
    vectors = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -_WIDTH:]
    vectors /= vectors.std(axis=1, keepdims=True)
    with replacing(run.output / "words.npz") as file:
        spelling = np.frombuffer(" ".join(ordered).encode(), np.uint8)
        np.savez(
            file, words=spelling, vectors=np.rint(vectors * 32).clip(-127, 127).astype(np.int8)
        )
