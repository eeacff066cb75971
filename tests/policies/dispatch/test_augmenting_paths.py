"""The matching of listed pairs is SciPy's of the whole table, even among ties."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from waimai.policies.dispatch.augmenting_paths import columns_of_rows


@pytest.mark.parametrize("levels", [2, 5, 1000])
def test_each_row_gets_the_column_that_scipy_gives_it(levels):
    rng = np.random.default_rng(levels)
    for _ in range(1000):
        rows = rng.integers(0, 12)
        shape = (rows, rows + rng.integers(0, 8))
        table = rng.integers(-1, levels + 1, shape) * (rng.random(shape) < rng.random())
        row, column = rng.permutation(np.argwhere(table)).T
        _, expected = linear_sum_assignment(-table.clip(0))
        assert columns_of_rows(row, column, table[row, column], shape).tolist() == expected.tolist()
