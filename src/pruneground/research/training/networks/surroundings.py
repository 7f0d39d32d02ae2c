"""The geometry that the scorer sees. Nothing in it changes when the room is turned."""

from typing import NamedTuple

import torch
from torch import Tensor

from pruneground.research.training.networks.layers import soft_log
from pruneground.stages.builtin.inputs import COLUMNS

_SIDES = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
_COLOUR_AXES = torch.tensor([[1 / 3, 3, 0], [1 / 3, -3, 3], [1 / 3, 0, -3]])
_HUES = torch.stack([(angles := torch.arange(10) * torch.pi / 5).cos(), angles.sin()])
_GREYS = torch.tensor([-0.9, 0, 0.65])
# The least difference that tells two rivals apart, for each of the quantities below.
_NOTICEABLE = torch.tensor(
    [0.1, 0.08, 0.06, 0.04, 0.06, 0.06, 0.1, 0.1, 0.1, 0.12, 0.12, 0.12, 0.15, 0.1, 0.12, 0.12]
)


class Surroundings(NamedTuple):
    """For a batch of rooms. In a pair, the first object is the subject, and the second its anchor.

    Attributes:
        nodes: (B, N, F) what each object is like, by itself and among its rivals.
        pairs: (B, N, N, F) how two stand to each other.
        offsets: (B, N, N, 2) from the anchor to the subject, seen from above.
        bearings: The same, about 1 long.
        ways: (B, N, K, 2) directions that a view may be made from. The first is its front.
        together: (B, N, N) 1 for two different objects in one room.
        rivals: (B, N, N) how fully the second counts as one of the first one's kind.
        placed: (B, N, 2) where each is, from the middle of the room.
    """

    nodes: Tensor
    pairs: Tensor
    offsets: Tensor
    bearings: Tensor
    ways: Tensor
    together: Tensor
    rivals: Tensor
    placed: Tensor


def length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(-1, keepdim=True) + 1e-8).sqrt()


def seen(vectors: Tensor, forwards: Tensor) -> Tensor:
    """Return the rightward and forward parts of vectors."""
    (x, y), (ahead_x, ahead_y) = vectors.split(1, -1), forwards.split(1, -1)
    return torch.cat([x * ahead_y - y * ahead_x, x * ahead_x + y * ahead_y], -1)


def standing(ahead: Tensor, rank: Tensor) -> Tensor:
    """Score counts of rivals ahead, so that "second largest" looks just like "largest"."""
    return 3 / (1 + 1.5 * (ahead - rank.view(-1, *[1] * (ahead.dim() - 1))).abs()) - 1


def surroundings(objects: Tensor, kinds: Tensor, fits: Tensor, rank: Tensor) -> Surroundings:
    """`fits` is (B, N, 3): how well each object fits the target's name."""
    low, high, sides, rgb, squareness, facing, score, walls, placed, room, is_speaker, is_real = (
        objects.split([*COLUMNS.values()], -1)
    )
    centers, sizes, logs = (low + high) / 2, high - low + 0.02, (sides + 0.02).log()
    places = torch.arange(objects.shape[1], device=objects.device)
    together = (
        (room == room.transpose(1, 2))
        * (places != places[:, None])
        * is_real
        * is_real.transpose(1, 2)
    )
    offsets = centers[:, :, None] - centers[:, None]
    gaps = torch.maximum(low[:, :, None], low[:, None]) - torch.minimum(
        high[:, :, None], high[:, None]
    )
    clear, overlap = gaps.relu(), (0.02 - gaps).relu()
    distances = torch.cat(
        [length(offsets[..., :2]), length(offsets), length(clear[..., :2]), length(clear)], -1
    )
    bearings = offsets[..., :2] / (distances[..., :1] + 0.05)

    def weight(values: Tensor) -> Tensor:
        return (values + 1e-6) / (values.amax(1, keepdim=True) + 1e-6)

    # A literal speaker uses the labels word for word, so that "doors" is no rival of "door".
    wanted, literal = (
        weight(fits[..., :1]) ** 2,
        weight(fits @ fits.new_tensor([[0.02], [0.15], [1]])),
    )
    alike = kinds @ kinds.transpose(1, 2) * score.transpose(1, 2)
    is_wanted = (wanted * 10).clamp(max=1)
    rivals = (is_wanted * wanted.transpose(1, 2) + (1 - is_wanted) * alike) * together
    namesakes = (is_wanted * literal.transpose(1, 2) + (1 - is_wanted) * alike) * together

    has_colour = (rgb[..., :1] >= 0).float()
    colours = (
        (rgb.relu() + 0.08).log() @ _COLOUR_AXES.to(rgb) + rgb.new_tensor([0.7, 0, 0])
    ) * has_colour
    corner = length(torch.minimum(walls[..., :2], walls[..., 2:]))
    to_speaker = is_speaker.transpose(1, 2)
    company = rivals.sum(2, keepdim=True)
    from_rivals = (rivals[..., None] * offsets[..., :2]).sum(2) / (company + 1)
    loneliness = (distances[..., 0] + 4 * (rivals < 0.2)).amin(2, keepdim=True).clamp(max=4)
    measures = [
        logs.sum(-1, keepdim=True),
        logs[..., :2].sum(-1, keepdim=True),
        logs[..., ::2],
        centers[..., 2:],
        high[..., 2:],
        colours,
    ]
    measures += [
        length(placed),
        corner,
        walls.amin(-1, keepdim=True),
        logs[..., :1] - logs[..., 1:2],
    ]
    measures += [
        (distances[..., 0] * to_speaker).sum(2, keepdim=True),
        loneliness,
        length(from_rivals),
    ]
    quantities = torch.cat(measures, -1)
    steps = (quantities[:, :, None] - quantities[:, None]) / _NOTICEABLE.to(rgb)
    lower = (rivals[:, :, None] @ (3 * steps - 2).sigmoid())[:, :, 0]
    higher = (rivals[:, :, None] @ (-3 * steps - 2).sigmoid())[:, :, 0]
    lead = (rivals[:, :, None] @ steps)[:, :, 0] / (company + 0.3)
    inward, walled = -placed / (length(placed) + 0.3), (-6 * walls).softmax(-1) @ _SIDES.to(walls)
    to_rivals = -from_rivals / (length(from_rivals) + 0.2)
    nodes = [
        (fits[..., :1] + 1e-3).log() / 3, fits, wanted, literal, (score + 0.05).log(),
        is_speaker * 3, soft_log(quantities[..., 9:], 0.3) - 1.5,
        logs + 0.7, logs[..., 2:] - logs[..., :1],
        soft_log(low[..., 2:], 0.1) - 1, quantities[..., 4:6].clamp(-1, 4) - 0.8,
        colours * 1.5, soft_log(colours[..., 1:], 0.2), _colour_bins(colours) * has_colour,
        has_colour, (squareness * 2 - 1) * (squareness >= 0), length(facing) * 2 - 1,
        seen(facing, inward) * 2, seen(facing, walled) * 2,
        seen(to_rivals, inward), seen(to_rivals, walled),
        standing(lower, rank), standing(higher, rank), soft_log(lead, 2), soft_log(company, 1) - 1,
        (rank[:, None] > 0) * 2 * is_real,
    ]  # fmt: skip

    # How many of the subject's rivals are nearer to the anchor, and farther from it.
    further = distances[:, :, None, :, 1::2] - distances[:, None, :, :, 1::2]
    is_other = together[:, None, :, :, None]
    by_centre = (further[..., :1] / 0.004).sigmoid() * is_other
    by_gap = (further[..., 1:] / 0.02).sigmoid() * is_other
    weights = torch.stack([rivals, namesakes], 2)
    nearer = torch.cat([weights @ by_centre[..., 0], weights @ by_gap[..., 0]], 2).transpose(2, 3)
    totals = (weights @ together[:, None]).transpose(2, 3)
    farther = torch.cat([totals, totals], -1) - nearer
    nearer_anchors = (
        ((distances[..., 3:] - distances[..., 3][:, :, None]) / 0.04).sigmoid()
        * rivals[:, None]
        * together[:, :, None]
    ).sum(-1, keepdim=True)
    heights = torch.cat([low[..., 2:], high[..., 2:]], -1)
    rises = (heights[:, :, None, :, None] - heights[:, None, :, None]).flatten(3)
    own, other = sizes[:, :, None], sizes[:, None]
    reach = offsets[..., :2].abs() / (other[..., :2] / 2 + 0.1)
    is_long_in_x = other[..., :1] > other[..., 1:2]
    covered = [(overlap / size)[..., :1] * (overlap / size)[..., 1:2] for size in (own, other)]
    by_one_wall = [torch.maximum(walls[:, :, None], w[:, None]) for w in (walls, walls.roll(2, -1))]
    outlooks = facing[:, None], facing[:, :, None], -inward[:, None], walled[:, None]
    pairs = [
        soft_log(distances, 0.15) - 2, soft_log(distances[..., ::3], 3) * 2 - 1,
        soft_log(rises, 0.15) / 1.5, soft_log(offsets[..., 2:], 0.3),
        *(soft_log(pick(gaps[..., :2], -1, True), 0.2) for pick in (torch.amin, torch.amax)),
        *(2 * area for area in covered),
        2 * covered[0] * (overlap / own)[..., 2:], 2 * covered[1] * (overlap / other)[..., 2:],
        soft_log(torch.where(is_long_in_x, reach, reach.flip(-1)), 1) - 1,
        (quantities[:, :, None, :1] - quantities[:, None, :, :1]) / 3,
        *(soft_log(gap.amin(-1, keepdim=True), 0.3) - 1 for gap in by_one_wall),
        length(colours[:, :, None] - colours[:, None]), rivals[..., None] * 2,
        *(seen(bearings, way) * 2 for way in outlooks),
        seen(facing[:, :, None], facing[:, None]) * 2,
        standing(nearer, rank), standing(farther, rank), 2 / (1 + nearer_anchors) - 1,
    ]  # fmt: skip
    heading = (facing * is_speaker).sum(1, keepdim=True).expand_as(facing)
    ways = torch.stack([facing, inward, walled, to_rivals, heading], 2)
    return Surroundings(
        torch.cat(nodes, -1),
        torch.cat(pairs, -1),
        offsets[..., :2],
        bearings,
        ways,
        together,
        rivals,
        placed,
    )


def _colour_bins(colours: Tensor) -> Tensor:
    """Share each colour among dark and bright hues and three greys, for words to pick from."""
    brightness, red_green, green_blue = colours.split(1, -1)
    hue = torch.cat([red_green + green_blue / 2, green_blue * 0.87], -1)
    vividness, bright = (length(hue) / 1.6).tanh(), (brightness + 0.5).clamp(0, 1)
    hues = (5 * (hue / length(hue) @ _HUES.to(hue) - 1)).exp() * vividness
    greys = (-(((brightness.clamp(-0.9, 0.65) - _GREYS.to(hue)) / 0.45) ** 2)).exp() * (
        1 - vividness
    )
    return torch.cat([hues * bright, hues * (1 - bright), greys], -1) * 4
