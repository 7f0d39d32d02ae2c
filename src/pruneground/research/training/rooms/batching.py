"""Join patched rooms into a batch, each varied anew."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pruneground.perception.detection.patches import spread_columns

_OF_THINGS = ("corners", "labels")


def batched(rooms: Sequence[Mapping[str, Tensor]], shift: int) -> dict[str, Tensor]:
    """Put the patches of all the rooms in one list, and pad the things to (rooms, most things).

    "room" is each patch's room, and "places" (rooms, most patches) lists each room's patches,
    followed by -1.
    """
    batch = {key: torch.cat([own[key] for own in rooms]) for key in rooms[0].keys() - _OF_THINGS}
    batch |= {key: pad_sequence([own[key] for own in rooms], True) for key in _OF_THINGS}
    device, sizes = batch["areas"].device, [len(own["areas"]) for own in rooms]
    counts = torch.tensor(sizes, device=device)
    starts, numbers = counts.cumsum(0) - counts, torch.arange(len(rooms), device=device)
    room = numbers.repeat_interleave(counts, output_size=sum(sizes))
    columns, nearby = torch.arange(max(sizes), device=device), batch.pop("nearby")
    around = torch.stack([nearby[:, own] for own in spread_columns(shift)])
    return _varied(
        batch
        | {
            "room": room,
            "members": (room[:, None] == numbers).float(),
            "places": torch.where(columns < counts[:, None], starts[:, None] + columns, -1),
            "touching": batch["touching"] + starts[room, None],
            "around": around + starts[room, None],
        }
    )


def _varied(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Mirror, swap and stretch the axes, and change the light."""
    room, (count, things) = batch["room"], batch["labels"].shape

    def normal(*shape: int) -> Tensor:
        return torch.randn(count, *shape, device=room.device)

    axes, is_upright = torch.eye(3, device=room.device), torch.arange(3, device=room.device) == 2
    turn = torch.where(normal(1, 1) > 0, axes, torch.cat([axes[:2].flip(0), axes[2:]]))
    turn = turn * torch.where(is_upright | (normal(1, 3) > 0), 1, -1)
    stretch = 0.04 * normal(1, 1) + normal(1, 3) * torch.where(is_upright, 0.02, 0.05)
    matrix, lift = turn * stretch.exp(), 0.02 * normal(1, 1) * is_upright

    def moved(corners: Tensor, rooms: Tensor | slice) -> Tensor:
        low, high = (_times(own, matrix[rooms]) + lift[rooms] for own in corners.split(3, -1))
        return torch.cat([torch.minimum(low, high), torch.maximum(low, high)], -1)

    low, high = moved(torch.cat([batch["low"], batch["high"]], 1)[:, None], room)[:, 0].split(3, 1)
    light = 0.15 * normal(1, 1) + 0.04 * normal(1, 3)
    tints = (light + 0.08 * normal(things, 1) + 0.02 * normal(things, 3)).exp()
    contrast, is_coloured = (0.25 * normal(1)).exp()[room], (normal(1) < 1.6)[room]
    colours, seams = batch["colours"] * is_coloured, batch["seams"]
    colours[:, :3] = (colours[:, :3] * tints[room, batch["owners"][:, 0]]).clamp(max=1)
    colours[:, 3:4] *= contrast
    seams[..., 3] *= contrast * is_coloured
    return batch | {
        "centers": (_times(batch["centers"][:, None], matrix[room]) + lift[room])[:, 0],
        "low": low,
        "high": high,
        "spreads": _times(matrix[room].mT, _times(batch["spreads"], matrix[room])),
        "facings": _times(turn[room].mT, _times(batch["facings"], turn[room])),
        "areas": batch["areas"] * (0.12 * normal()).exp()[room],
        "colours": colours,
        "corners": moved(batch["corners"], slice(None)),
    }


def _times(one: Tensor, other: Tensor) -> Tensor:
    """Multiply matrices exactly: a GPU's own product would round positions to millimetres."""
    return (one[..., None] * other[:, None]).sum(2)
