import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pruneground.stages.builtin.pruner import _worth_keeping


@given(st.integers(1, 7), st.integers(0, 1000))
def test_no_other_choice_of_boxes_is_worth_more(count, seed):
    random = np.random.default_rng(seed)
    low = random.uniform(0, 5, (count, 2))
    high, beliefs = low + random.uniform(0.1, 1.5, (count, 2)), random.dirichlet(np.ones(count))

    def worth(kept):
        sides = np.maximum(high[kept].max(axis=0) - low[kept].min(axis=0), 1)
        return beliefs[kept].sum() - 0.03 * sides.prod()

    chosen = _worth_keeping(low, high, beliefs, np.arange(count) == 0, 0.03)
    subsets = ((bits >> np.arange(count)) % 2 == 1 for bits in range(1, 2**count, 2))
    assert chosen[0] and worth(chosen) >= max(map(worth, subsets)) - 1e-9
