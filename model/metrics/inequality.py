"""How unequally something is shared out."""

import numpy as np

from waimai.model.arrays import Floats


def gini(values: Floats) -> float | None:
    values = np.sort(values)
    if not values.sum() > 0:
        return None
    return float((2 * np.arange(1, len(values) + 1) - len(values) - 1) @ values / (len(values) * values.sum()))
