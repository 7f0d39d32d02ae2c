"""From a data folder to a checkpoint."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import peft
import torch
from accelerate import Accelerator

from pruneground.base.errors import InputError
from pruneground.base.progress import silent
from pruneground.geometry.arrays import Ints
from pruneground.research.training.grounder.crops import Sources, TrainingRoom
from pruneground.research.training.grounder.guidance import Guidance
from pruneground.research.training.grounder.losses import Learner
from pruneground.research.training.grounder.optimising import fit, new_accelerator
from pruneground.research.training.grounder.recipes import Recipe
from pruneground.research.training.grounder.samples import (
    Sample,
    detection_sample,
    grounding_sample,
)
from pruneground.research.training.grounder.small import THINNING, small_checkpoint
from pruneground.research.training.run import Run
from pruneground.stages.options import SceneOptions
from pruneground.stages.spatiallm.checkpoint import Checkpoint
from pruneground.stages.spatiallm.prompts import OPENING, grounding_request

STOCK = "manycore-research/SpatialLM1.1-Qwen-0.5B"
_GUIDED_CLASSES = 120
_ROOMS_IN_MEMORY = 400


def train_grounder(
    data: Path, run: Run, recipe: Recipe, start: str | None, options: SceneOptions
) -> None:
    """Train from the checkpoint `start`, and save in the run's folder. A rerun resumes."""
    if recipe.from_scratch and (start or recipe.lora or recipe.freeze_encoder):
        raise InputError("the small recipe builds its own model, and trains all of it")
    if (run.output / "config.json").exists() and not (run.output / "work").exists():
        raise InputError(f"{run.output} already holds a checkpoint; use a new folder")
    sources = Sources(data, recipe, options)
    given = None if recipe.from_scratch else Checkpoint.load(start or STOCK)
    accelerator = new_accelerator(recipe)
    run = run if accelerator.is_main_process else replace(run, progress=silent)
    with accelerator.main_process_first():
        # Only a digest is stored, since a URL may hold a key.
        settings = [sources.fingerprint(), asdict(recipe), start, sorted(options.items())]
        run.claim(hashlib.sha256(str(settings).encode()).hexdigest())
    paths = _prepared(sources, given.skills.thinning if given else THINNING, run, accelerator)
    room_at = lru_cache(_ROOMS_IN_MEMORY)(TrainingRoom.load)
    classes = Counter(e.text for path in paths for e in room_at(path).entities if e.kind == "Bbox")

    def texts() -> Iterator[str]:
        for room in map(room_at, paths):
            yield OPENING
            for request in room.requests:
                yield from (grounding_request(request.wording), room.entities[request.target].text)

    checkpoint = given or small_checkpoint(texts())
    model, guidance = checkpoint.model, None
    model.point_backbone.requires_grad_(not recipe.freeze_encoder)
    model.point_backbone.set_drop_path(0 if recipe.freeze_encoder else recipe.drop_path)
    if recipe.from_scratch:
        guidance = Guidance(
            model.config.hidden_size,
            model.bins,
            [name for name, _ in classes.most_common(_GUIDED_CLASSES)],
        )
        # The bins' waves are right as they are, and the optimiser's noise would roughen them.
        model.lm_head.weight.register_hook(
            lambda g: g.index_fill(0, torch.arange(model.bins, device=g.device), 0)
        )
    torch.default_generator.manual_seed(0)
    adapted = (
        peft.get_peft_model(
            model.model,
            peft.LoraConfig(r=recipe.lora, lora_alpha=2 * recipe.lora, target_modules="all-linear"),
        )
        if recipe.lora
        else None
    )

    count, sample_of = _samples(paths, room_at, recipe, model.bins)
    steps = run.scaled(recipe.steps or math.ceil(recipe.epochs * count / recipe.batch))
    fit(Learner(checkpoint, guidance), sample_of, steps, recipe, run, accelerator)
    if accelerator.is_main_process:
        if adapted:
            adapted.merge_and_unload()
        categories = tuple(sorted(classes)) if recipe.task == "detection" else None
        skills = replace(
            checkpoint.skills,
            task=recipe.task,
            categories=categories,
            raw_sentences=recipe.raw_sentences,
        )
        replace(checkpoint, skills=skills).save(run.output)
    accelerator.wait_for_everyone()
    accelerator.end_training()


def _prepared(
    sources: Sources, thinning: float | None, run: Run, accelerator: Accelerator
) -> list[Path]:
    """Share out the rooms that are not yet on disk, and return all their files."""
    paths = {name: run.work / f"room-{number}.npz" for number, name in enumerate(sources.paths)}
    own = list(paths)[accelerator.process_index :: accelerator.num_processes]
    for done, name in enumerate(own):
        if not paths[name].exists():
            run.progress("Preparing rooms", done / len(own))
            sources.prepare(name, thinning).save(paths[name])
    accelerator.wait_for_everyone()
    return list(paths.values())


def _samples(
    paths: list[Path], room_at: Callable[[Path], TrainingRoom], recipe: Recipe, bins: int
) -> tuple[int, Callable[[int, np.random.Generator], Sample]]:
    """Return the size of an epoch, and a way to make the sample with each number in the run."""
    detects = recipe.task == "detection"
    items = [
        (path, n) for path in paths for n in range(1 if detects else len(room_at(path).requests))
    ]
    if not items:
        raise InputError(
            f"the train split has no {'scans' if detects else 'sentences about its scans'}"
        )

    @lru_cache(2)
    def order(epoch: int) -> Ints:
        return np.random.default_rng(epoch).permutation(len(items))

    def sample_of(number: int, random: np.random.Generator) -> Sample:
        path, request = items[order(number // len(items))[number % len(items)]]
        room = room_at(path)
        if detects:
            return detection_sample(room, recipe, bins, random)
        return grounding_sample(room, room.requests[request], recipe, bins, random)

    return len(items), sample_of
