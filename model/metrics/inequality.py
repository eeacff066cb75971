"""How unequally something is shared out."""

import numpy as np

from waimai.model.arrays import Floats


def gini(values: Floats) -> float | None:
    """The Gini coefficient: 0 if all are equal, and near 1 if one has everything. None if there is nothing to share."""
    values = np.sort(values)
    if not values.sum() > 0:
        return None
    count = len(values)
    rank = np.arange(1, count + 1)
    return float((2 * rank - count - 1) @ values / (count * values.sum()))
