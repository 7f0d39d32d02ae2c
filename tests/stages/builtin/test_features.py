import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pruneground.stages.builtin.features import _standing


@given(st.integers(1, 12), st.integers(1, 5), st.integers(0, 1000))
def test_standing_agrees_with_comparing_every_pair(count, columns, seed):
    random = np.random.default_rng(seed)
    steps, weights = random.normal(0, 3, (count, columns)), random.random((count, columns))
    lower, higher = _standing(steps, weights)
    differences = steps[None] - steps[:, None]
    assert np.allclose(lower, ((differences < -1) * weights).sum(axis=1))
    assert np.allclose(higher, ((differences > 1) * weights).sum(axis=1))
