"""The loss of one sample."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pruneground.research.training.grounder.guidance import Guidance
from pruneground.research.training.grounder.samples import Sample
from pruneground.stages.spatiallm.checkpoint import Checkpoint
from pruneground.stages.spatiallm.prompts import END, OPENING

_LONGEST = 8192  # tokens of one exchange


class Learner(nn.Module):
    """A model with the extra heads of its training, if it has any."""

    def __init__(self, checkpoint: Checkpoint, guidance: Guidance | None) -> None:
        super().__init__()
        self.network, self.guidance = checkpoint.model, guidance
        self._encode = checkpoint.encode

    def forward(self, sample: Sample, random: np.random.Generator) -> dict[str, Tensor]:
        """Return the cross-entropy of the answers, and any guiding losses.

        All of a sample's exchanges go through the decoder at once. Each sees the points and
        itself, at the positions that it would have alone.
        """
        network, config = self.network, self.network.config.point_config
        shuffles = np.array(
            [random.permutation(len(config["order"])) for _ in config["enc_depths"]]
        )
        features, cells = network.point_backbone(sample.points, shuffles)
        tokens, opening = network.point_proj(features), self._encode(OPENING)
        shared = network.spliced(opening, tokens)

        rows = []  # for each token: its id, exchange, position, and whether it is to be predicted
        for number, (request, answer) in enumerate(sample.exchanges, 1):
            asked = self._encode(request)
            ids = (asked + self._encode(f"{answer}{END}"))[:_LONGEST]
            rows += [
                (token, number, len(shared) + n, n >= len(asked)) for n, token in enumerate(ids)
            ]
        table = torch.tensor(
            [(0, 0, n, False) for n in range(len(shared))] + rows, device=network.device
        )
        ids, exchange, position, is_answer = table.T
        mask = ((exchange == 0) | (exchange == exchange[:, None])).tril()
        inputs: dict[str, Any] = {
            "inputs_embeds": torch.cat([shared, network.model.embed_tokens(ids[len(shared) :])])[
                None
            ],
            "attention_mask": mask[None, None],
            "position_ids": position[None],
            "use_cache": False,
        }
        predicting = is_answer.nonzero()[:, 0] - 1
        answers = ids[predicting + 1]

        def logits() -> Tensor:
            return network.lm_head(network.model(**inputs).last_hidden_state[0, predicting]).float()

        if self.guidance is None:
            return {"answer": functional.cross_entropy(logits(), answers)}
        first_point = opening.index(network.config.point_start_token_id) + 1
        with self.guidance.watching(network) as attention_inputs:
            losses = self.guidance.answer_losses(logits(), answers)
        shares = self.guidance.shares(sample, cells, network.point_backbone.cell).to(network.device)
        numbers = predicting[answers < network.bins]
        wanted = torch.zeros(len(numbers), len(ids), device=network.device)
        targets = torch.tensor(sample.targets, device=network.device)[exchange[numbers] - 1]
        wanted[:, first_point : first_point + len(cells)] = shares[targets]
        losses["attention"] = self.guidance.attention_loss(
            attention_inputs, numbers, mask[numbers], wanted
        )
        return losses | self.guidance.token_losses(network, tokens, sample, cells, shares)
