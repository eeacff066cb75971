"""The best few of each group, such as an order's best couriers."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled


def best_in_groups(group: Ints, score: Floats, group_count: int, count: int) -> Ints:
    """[group, rank]: the indices of each group's `count` highest scores, best first and padded with -1."""
    # Fresh arrays of one type, so that it is compiled only once.
    return _best_in_groups(np.array(group, np.int64), np.array(score, np.float64), group_count, count)


@compiled
def _best_in_groups(group: Ints, score: Floats, group_count: int, count: int) -> Ints:
    best = np.full((group_count, count), -1)
    for index in range(len(group)):
        row = group[index]
        rank = count
        while rank and (best[row, rank - 1] < 0 or score[best[row, rank - 1]] < score[index]):
            if rank < count:
                best[row, rank] = best[row, rank - 1]
            rank -= 1
        if rank < count:
            best[row, rank] = index
    return best
