"""The geometry that the scorer sees.

Each function returns two arrays: features that hold from anywhere, (rows, F), and features that
depend on which way the speaker looks, (rows, 4 views, F). The scorer weighs the views itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pruneground.geometry.arrays import Floats, Ints, soft_log
from pruneground.geometry.layout import SIDES, Layout, lengths
from pruneground.geometry.viewpoint import Viewpoint
from pruneground.language.relations import betweenness

_HUES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_GREYS = np.array([-0.9, 0, 0.65])
# The least difference that tells two rivals apart, for each quantity in `node_features`.
_NOTICEABLE = np.array(
    [0.1, 0.08, 0.06, 0.04, 0.06, 0.06, 0.1, 0.1, 0.1, 0.12, 0.12, 0.12, 0.15, 0.1, 0.12, 0.12]
)
_NOTICEABLE_OFFSET = 0.14  # metres
_OPPOSITE = np.array([2, 3, 0, 1])
_RIGHTWARD = np.array([3, 0, 1, 2])  # the view that looks along each view's right
_WAYS = np.column_stack([range(4), _OPPOSITE, _RIGHTWARD, _RIGHTWARD[_OPPOSITE]])
_ROLLS = (np.arange(4) - np.arange(4)[:, None]) % 4


@dataclass(frozen=True)
class Shortlist:
    """The rows that a mention might mean, with their `name_fits`.

    `rank` is how many rivals should come before it: 1 for "the second from the left".
    """

    rows: Ints
    fits: Floats
    rank: int = 0

    def standing(self, ahead: Floats) -> Floats:
        """Score counts of rivals ahead, so that "second largest" looks just like "largest".

        The added half is zero without a rank, and can learn to outweigh the pull of the extremes.
        """
        miss = np.abs(ahead - self.rank)
        hit = np.maximum(1 - miss, 0) * 5 if self.rank else np.zeros(miss.shape)
        return np.concatenate([_few(miss), hit], -1)

    @cached_property
    def weights(self) -> Floats:
        """How fully each counts as one of the kind, where the best counts as 1."""
        return ((self.fits[:, 0] + 1e-6) / (self.fits[:, 0].max() + 1e-6)) ** 2

    @cached_property
    def literal_weights(self) -> Floats:
        """The same for a speaker who uses the labels word for word."""
        fits = self.fits @ [0.02, 0.15, 1] + 1e-6
        return fits / fits.max()


def name_prior(fits: Floats) -> Floats:
    """Return the score that objects start from, before the network adds its own."""
    return np.log(fits + 1e-3)


def _standing(steps: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For (K, Q) values, sum the weights in the same column that are over 1 lower, and higher."""
    # Columns are moved far apart so that one search serves them all.
    columns = np.arange(steps.shape[1])
    order = steps.T.argsort(axis=1) * len(columns) + columns[:, None]
    ordered = (steps + columns * 1e6).take(order).ravel()
    running = np.zeros(steps.size + 1)
    (weights + np.zeros(steps.shape)).take(order).cumsum(out=running[1:])
    ends = running[:: len(steps), None]
    lower, higher = np.empty((2, steps.size))
    lower[order] = running[ordered.searchsorted(ordered - 1)].reshape(order.shape) - ends[:-1]
    higher[order] = ends[1:] - running[ordered.searchsorted(ordered + 1)].reshape(order.shape)
    return lower.reshape(steps.shape), higher.reshape(steps.shape)


def _few(counts: Floats) -> Floats:
    """Squash a count, so that none, one and many differ most."""
    return 2 / (1 + counts) - 1


def _each_way(ahead: Floats) -> Floats:
    """From (N, 4) values along each view, return (N, 4, 4): ahead, behind, right and left."""
    return ahead.take(_WAYS, axis=1)


def _turned(vectors: Floats, axes: Floats) -> Floats:
    """Return (N, 4, 2) rightward and forward parts of (N, 2) vectors."""
    return (vectors @ axes.reshape(8, 2).T).reshape(-1, 4, 2)


def _colour_bins(colours: Floats) -> Floats:
    """Share each colour among dark and bright hues and three greys, for words to pick from."""
    red_green, green_blue = colours[:, 1:2], colours[:, 2:]
    across, up = red_green + green_blue / 2, green_blue * 0.87
    vividness = np.tanh(np.hypot(across, up) / 1.6)
    hues = np.exp(5 * (np.cos(np.arctan2(up, across) - _HUES) - 1)) * vividness
    bright = np.clip(colours[:, :1] + 0.5, 0, 1)
    greys = np.exp(-(((colours[:, :1].clip(-0.9, 0.65) - _GREYS) / 0.45) ** 2)) * (1 - vividness)
    return np.hstack([hues * bright, hues * (1 - bright), greys]) * 4


def node_features(
    layout: Layout, axes: Floats, lists: Sequence[Shortlist], viewpoint: Viewpoint | None
) -> tuple[Floats, Floats]:
    """Describe each object by itself, and against the others on its shortlist."""
    rows = np.concatenate([shortlist.rows for shortlist in lists])
    fits = np.concatenate([shortlist.fits for shortlist in lists])
    sides, off_center = layout.sides[rows] + 0.02, layout.off_center[rows]
    colours, walls = layout.colours[rows], layout.wall_gaps[rows]
    logs = np.log(sides)
    sight = (
        0 * off_center if viewpoint is None else layout.centers[rows, :2] - viewpoint.position[:2]
    )
    quantities = np.column_stack(
        [
            logs.sum(axis=1),
            logs[:, 0] + logs[:, 1],
            logs[:, 0],
            logs[:, 2],
            layout.centers[rows, 2],
            layout.high[rows, 2],
            colours,
            lengths(off_center),
            layout.corner_gaps[rows],
            walls.min(axis=1),
            logs[:, 0] - logs[:, 1],
            lengths(sight),
        ]
    )
    starts = np.cumsum([0] + [len(shortlist.rows) for shortlist in lists])
    among = [
        _among_rivals(layout, axes, shortlist, quantities[start : start + len(shortlist.rows)])
        for shortlist, start in zip(lists, starts, strict=False)
    ]
    shared = [
        name_prior(fits[:, :1]),  # the network reads it from the first column
        fits,
        soft_log(quantities[:, 9:], 0.3) - 1.5,
        logs + 0.7,
        logs[:, 2:] - logs[:, :1],
        soft_log(layout.low[rows, 2:], 0.1) - 1,
        quantities[:, 4:6].clip(-1, 4) - 0.8,
        colours * 1.5,
        soft_log(colours[:, 1:], 0.2),
        _colour_bins(colours) * ~np.isnan(layout.rgb[rows, :1]),
        np.isnan(layout.rgb[rows, :1]),
        np.nan_to_num(layout.squareness[rows, None] * 2 - 1),
        np.log(layout.scores[rows, None] + 0.05),
        _surroundings(layout, rows),
        _fronts(layout, rows),
        np.concatenate([features for features, _ in among]),
    ]

    placed = _turned(off_center, axes)
    wall_ahead = walls[:, (axes[:, 1] @ SIDES.T).argmax(axis=1)]
    extents = _turned((layout.high - layout.low)[rows, :2], np.abs(axes))
    speaker = np.zeros((len(rows), 4, 4))
    if viewpoint is not None:
        speaker[..., 0], speaker[:, 0, 1] = 1, 2
        speaker[..., 2:] = _turned(sight / (lengths(sight)[:, None] + 0.05), axes) * 2
    viewed = [
        soft_log(placed, 1),
        placed / (lengths(off_center)[:, None, None] + 0.3),
        soft_log(_each_way(wall_ahead), 0.3) - 1.5,
        np.log((extents[..., :1] + 0.1) / (extents[..., 1:] + 0.1)),
        speaker,
        _turned(layout.facings[rows], axes) * 2,
        np.concatenate([features for _, features in among]),
    ]
    return np.concatenate(shared, -1, dtype=np.float32), np.concatenate(
        viewed, -1, dtype=np.float32
    )


def _surroundings(layout: Layout, rows: Ints) -> Floats:
    """Count, whatever their kinds, the things on each object, under it, and beside it."""
    sizes = layout.high - layout.low + 0.02
    gaps = layout.gaps(rows[:, None], np.arange(len(layout)))
    x, y, z = gaps.transpose(2, 0, 1)
    shared = np.maximum(0.02 - x, 0) * np.maximum(0.02 - y, 0)
    footprints, lift = sizes[:, 0] * sizes[:, 1], layout.low[:, 2] - layout.low[rows, 2:]
    touching = z < 0.12
    kinds = [
        touching & (lift > 0.2) & (shared > footprints / 2),
        touching & (lift < -0.2) & (shared > footprints[rows, None] / 2),
        (x < 0.3) & (y < 0.3) & (z < 0.3) & (np.abs(lift) < 0.2),
    ]
    return _few(np.stack(kinds, axis=1) @ layout.scores**2)


def _fronts(layout: Layout, rows: Ints) -> Floats:
    """Say how surely each object has a front, and where that points in the room."""
    facings, off_center = layout.facings[rows], layout.off_center[rows]
    towards = facings @ SIDES.T
    walls = soft_log(layout.wall_gaps[rows], 0.3) - 1.5
    return np.column_stack(
        [
            lengths(facings) * 2 - 1,
            _as_seen(facings, _unit(off_center)) * 2,
            (np.maximum(towards, 0).take(_ROLLS, axis=1) * walls[:, None]).sum(axis=2),
        ]
    )


def _unit(vectors: Floats) -> Floats:
    return vectors / (lengths(vectors)[:, None] + 0.05)


def _as_seen(vectors: Floats, forwards: Floats) -> Floats:
    """Return the rightward and forward parts of (N, 2) vectors, each along its own direction."""
    (x, y), (ahead_x, ahead_y) = vectors.T, forwards.T
    return np.column_stack([x * ahead_y - y * ahead_x, x * ahead_x + y * ahead_y])


def _among_rivals(
    layout: Layout, axes: Floats, kind: Shortlist, quantities: Floats
) -> tuple[Floats, Floats]:
    weights, places = kind.weights, layout.off_center[kind.rows]
    shares = weights / weights.sum()
    others = weights * (1 - np.eye(len(weights)))
    apart = lengths(places[:, None] - places)
    middle = shares @ places
    loneliness = np.where(others > 0.2, apart, 4).min(axis=1)
    steps = np.column_stack([quantities, loneliness, lengths(places - middle)]) / _NOTICEABLE
    lower, higher = _standing(steps, weights[:, None])
    company = others * np.exp(-(apart**2) / 2)
    shared = [
        kind.standing(lower),
        kind.standing(higher),
        soft_log(steps - shares @ steps, 2) * (kind.rank == 0),
        np.full((len(weights), 1), 2 * (kind.rank > 0)),
        np.log(np.column_stack([weights, kind.literal_weights]) + 0.01) / 2,
        layout.facings[kind.rows] @ (shares @ layout.facings[kind.rows])[:, None] * 2,
        np.column_stack(
            [_few(others.sum(axis=1)), _few(company.sum(axis=1)), np.log(loneliness + 0.1)]
        ),
    ]

    along = places @ axes[:, 1].T
    beyond = _each_way(_standing(along / _NOTICEABLE_OFFSET, weights[:, None])[1])
    offsets = along.T[:, None] - along.T[:, :, None]
    in_line = others * (np.abs(offsets[_RIGHTWARD]) < 0.35) * (apart < 4)
    further = offsets > _NOTICEABLE_OFFSET
    beyond_in_line = _each_way((further * in_line).sum(axis=2).T)
    from_middle = _turned(places - middle, axes)
    spread = np.sqrt(np.einsum("k,kvd->vd", shares, from_middle**2)) + 0.1
    of_kind = np.column_stack([np.log(spread[:, 0] / spread[:, 1]), soft_log(axes @ middle, 0.7)])
    viewed = [
        kind.standing(beyond),
        kind.standing(beyond_in_line),
        _few(_each_way((further * company).sum(axis=2).T)),
        _few(np.abs(beyond[..., 2:3] - beyond[..., 3:])),
        from_middle / spread * (kind.rank == 0),
        np.broadcast_to(of_kind, (len(weights), 4, 3)),
    ]
    return np.concatenate(shared, -1), np.concatenate(viewed, -1)


def edge_features(
    layout: Layout, axes: Floats, subjects: Ints, anchors: Ints, speaker: int | None
) -> tuple[Floats, Floats]:
    """Describe how each subject row stands to its anchor row, which may be the `speaker`'s."""
    offset, gaps = (
        layout.centers[subjects] - layout.centers[anchors],
        layout.gaps(subjects, anchors),
    )
    sizes = layout.high - layout.low + 0.02
    own, other = sizes[subjects], sizes[anchors]
    clear, overlap = np.maximum(gaps, 0), np.maximum(0.02 - gaps, 0)
    distances = np.column_stack(
        [lengths(offset[:, :2]), lengths(offset), lengths(clear[:, :2]), lengths(clear)]
    )
    heights = np.column_stack([layout.low[:, 2], layout.high[:, 2]])
    rises = (heights[subjects, :, None] - heights[anchors, None]).reshape(-1, 4)
    reach = np.abs(offset[:, :2]) / (other[:, :2] / 2 + 0.1)
    walls = np.maximum(layout.wall_gaps[subjects], layout.wall_gaps[anchors])
    facing_walls = np.maximum(layout.wall_gaps[subjects], layout.wall_gaps[anchors][:, _OPPOSITE])
    turned, extents = _turned(offset[:, :2], axes), _turned(other[:, :2], np.abs(axes))
    bearings = turned / (distances[:, :1, None] + 0.05)
    across, fronts = offset[:, :2], layout.facings
    # As the anchor sees it, as the subject does, and as someone in the middle of the room does.
    frames = (fronts[anchors], fronts[subjects], _unit(layout.off_center[anchors]))
    framed = np.hstack([_as_seen(across, forwards) for forwards in frames])
    shared = [
        framed / (distances[:, :1] + 0.05) * 2,
        soft_log(framed, 0.5),
        _as_seen(fronts[subjects], fronts[anchors]) * 2,
        lengths(fronts[anchors])[:, None] * 2 - 1,
        bearings[:, 0] * (anchors == speaker)[:, None] * 4,
        soft_log(distances, 0.15) - 2,
        soft_log(distances[:, ::3], 3) * 2 - 1,
        soft_log(rises, 0.15) / 1.5,
        soft_log(offset[:, 2:], 0.3),
        soft_log(np.sort(gaps[:, :2]), 0.2),
        *(np.cumprod(overlap / size, axis=1)[:, 1:] * 2 for size in (own, other)),
        soft_log(np.where(other[:, :1] > other[:, 1:2], reach, reach[:, ::-1]), 1) - 1,
        np.log(own / other).sum(axis=1, keepdims=True) / 3,
        np.log(layout.sides[anchors] + 0.05) + 0.3,
        soft_log(np.column_stack([walls.min(axis=1), facing_walls.min(axis=1)]), 0.3) - 1,
        lengths(layout.colours[subjects] - layout.colours[anchors])[:, None],
        (subjects == anchors)[:, None] * 3,
    ]
    viewed = [
        soft_log(turned, 0.5),
        bearings * 1.5,
        soft_log(turned / (extents / 2 + 0.1), 1),
        soft_log(np.abs(turned) - extents / 2, 0.4),
        np.log((extents[..., :1] + 0.1) / (extents[..., 1:] + 0.1)),
    ]
    return np.concatenate(shared, -1), np.concatenate(viewed, -1)


def link_features(
    layout: Layout,
    axes: Floats,
    subjects: Shortlist,
    anchors: Shortlist,
    chosen: Ints,
    beside: Sequence[Shortlist | None],
) -> tuple[Floats, Floats]:
    """Compare each subject with its rivals, as seen from each of its (K, A) `chosen` anchors.

    `beside` holds the mentions before and after the anchor: the other end of a "between".
    """
    own = np.arange(len(chosen))[:, None]
    here, there = layout.centers[subjects.rows], layout.centers[anchors.rows]
    gap = lengths(np.maximum(layout.gaps(subjects.rows[:, None], anchors.rows), 0))
    offset = here[:, None] - there
    apart = lengths(offset)
    distinct = subjects.rows[:, None] != anchors.rows
    rivals = (subjects.weights[:, None] * distinct)[..., None]
    namesakes = (subjects.literal_weights[:, None] * distinct)[..., None]

    count = len(here)
    distances = np.stack([apart, lengths(offset[..., :2]), gap], axis=-1)
    steps = np.concatenate([distances / 0.05, distances / 0.01], axis=-1)
    weights = np.concatenate([rivals, namesakes], axis=-1).repeat(3, axis=-1).reshape(count, -1)
    closer, farther = (c.reshape(steps.shape) for c in _standing(steps.reshape(count, -1), weights))
    least = np.where(rivals > 0.5, distances, 10).min(axis=0)
    most = np.where(rivals > 0.5, distances, 0).max(axis=0)
    closer_anchors = _standing(gap.T / 0.1, anchors.weights[:, None] * distinct.T)[0].T
    shared = [
        subjects.standing(closer[own, chosen]),
        subjects.standing(farther[own, chosen]),
        (soft_log((distances - least)[own, chosen], 0.3) - 1) * (subjects.rank == 0),
        (soft_log((most - distances)[own, chosen], 0.3) - 1) * (subjects.rank == 0),
        _few(closer_anchors[own, chosen, None]),
        np.log(np.column_stack([anchors.weights, anchors.literal_weights])[chosen] + 0.01) / 2,
        _few((anchors.weights * distinct * (gap < 0.3)).sum(axis=1))[own + 0 * chosen, None],
        *(_between(layout, here, there[chosen], other) for other in (*beside, anchors)),
    ]

    # "The left pillow on the bed" ranks the pillows on that bed only.
    along = (here[:, :2] @ axes[:, 1].T)[:, None] + np.zeros((len(there), 1))
    weights = rivals * np.exp(-np.maximum(gap - least[:, 2] - 0.15, 0) * 4)[..., None] + 0 * along
    beyond = _standing(along.reshape(count, -1) / _NOTICEABLE_OFFSET, weights.reshape(count, -1))[1]
    beyond = _each_way(beyond.reshape(along.shape)[own, chosen].reshape(-1, 4))
    return np.concatenate(shared, -1).reshape(chosen.size, -1), subjects.standing(beyond)


def _between(layout: Layout, here: Floats, there: Floats, other: Shortlist | None) -> Floats:
    """Return (K, A, 3): how squarely each subject lies between its anchor and the best `other`."""
    if other is None:
        return np.zeros((*there.shape[:2], 3))
    far = layout.centers[other.rows, :2]
    costs = (lengths(here[:, None, :2] - far) + 0.5) / (other.weights + 1e-6)
    nearest = costs.argsort()[:, None, :6]
    points, one, far = here[:, None, None, :2], there[:, :, None, :2], far[nearest]
    doubt, span = 1 - np.sqrt(other.weights[nearest]), lengths(far - one)
    straight = betweenness(points, one, far) - doubt
    detour = lengths(points - one) + lengths(points - far) - span + doubt
    off_middle = lengths(points - (one + far) / 2) / (span + 0.1) + doubt
    best = [
        straight.max(axis=2) * 2,
        1.5 - soft_log(detour.min(axis=2), 0.15),
        1 - soft_log(off_middle.min(axis=2), 0.3),
    ]
    return np.stack(best, axis=-1)
