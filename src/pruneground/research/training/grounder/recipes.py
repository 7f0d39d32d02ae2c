"""The settings of each way to train."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """The defaults are the paper's second stage.

    Attributes:
        task: What is learned.
        epochs: Passes over the sentences, or over the rooms for detection.
        steps: A fixed length, in place of `epochs`.
        batch: Crops in a step, over all processes.
        rate: The highest learning rate. It warms up, and then follows a cosine.
        warm_up: The share of the steps that this takes.
        drop_path: In the encoder's last block.
        augment: Whether crops are turned, mirrored, scaled and relit.
        stretch: The most by which a crop is scaled up or down.
        from_scratch: Whether to build a small model and give it all the help there is: made-up
            sentences, random crops with several sentences each, `Guidance` and `Muon`.
        datasets: Whose sentences are used; all, if this is empty.
        raw_sentences: Whether the model reads sentences in place of their rewrites.
        scannet_classes: Whether SpatialLM's classes are given ScanNet's names.
        freeze_encoder: Whether the encoder stays as it is.
        lora: The rank of adapters to train in place of the decoder, or 0.
        save_every: Steps between saves of the state.
    """

    task: Literal["detection", "grounding"] = "grounding"
    epochs: float = 10
    steps: int | None = None
    batch: int = 4
    rate: float = 1e-4
    warm_up: float = 0.03
    drop_path: float = 0.3
    augment: bool = True
    stretch: float = 0.25
    from_scratch: bool = False
    datasets: tuple[str, ...] = ()
    raw_sentences: bool = False
    scannet_classes: bool = False
    freeze_encoder: bool = False
    lora: int = 0
    save_every: int = 500


RECIPES = {
    "paper": Recipe(),
    "detection": Recipe(task="detection", epochs=30),
    "mapping": Recipe(task="detection", epochs=3, scannet_classes=True),
    "small": Recipe(
        steps=4500, batch=8, rate=3e-3, drop_path=0, stretch=0.12, from_scratch=True, save_every=100
    ),
}
