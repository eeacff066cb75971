"""The best few of each group, such as an order's best couriers."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined

LOWEST_SCORE = -1e300  # Fast arithmetic does not allow for infinities.
BISECTIONS = 20  # Values that are closer than a millionth of the greatest count as equal.


def best_in_groups(group: Ints, score: Floats, group_count: int, count: int) -> Ints:
    """[group, rank]: the indices of each group's `count` highest finite scores, best first and padded with -1."""
    best = np.full((group_count, count), -1)
    best_score = np.full((group_count, count), LOWEST_SCORE)
    # Fresh arrays of one type, so that it is compiled only once.
    _rank_all(best, best_score, np.array(group, np.int64), np.array(score, np.float64))
    return best


@compiled(_nrt=False)
def _rank_all(best: Ints, best_score: Floats, group: Ints, score: Floats) -> None:
    for index in range(len(group)):
        rank_one(best, best_score, group[index], index, score[index])


@inlined
def rank_one(best: Ints, best_score: Floats, group: int, index: int, score: float) -> None:
    """Give an index its place in two [group, rank] tables, if its score is high enough. The lesser ones move down."""
    rank = best.shape[1] - 1
    if score <= best_score[group, rank]:
        return
    while rank and best_score[group, rank - 1] < score:
        best[group, rank] = best[group, rank - 1]
        best_score[group, rank] = best_score[group, rank - 1]
        rank -= 1
    best[group, rank] = index
    best_score[group, rank] = score


def least_in_rows(table: Floats, count: int) -> Ints:
    """[row, `count` or fewer]: the columns of each row's least values, which are 0 or more, in no order.

    Of equal values it takes the first. It is several times as quick as `np.argpartition`.
    """
    table = np.ascontiguousarray(table, np.float32)
    columns = np.empty((len(table), min(count, table.shape[1])), np.int64)
    _select_least(columns, table, table.max(axis=1, initial=0) + 1, np.empty(table.shape[1], np.int64))
    return columns


@compiled(_nrt=False)
def _select_least(columns: Ints, table: Floats, ceiling: Floats, found: Ints) -> None:
    """Bisect for a limit that has enough values under it. To count those needs no branch, unlike sorting them."""
    count = columns.shape[1]
    for row in range(len(table)):
        low = np.float32(0)
        high = ceiling[row]
        under_low = 0
        for _ in range(BISECTIONS):
            middle = (low + high) / np.float32(2)
            under = np.int32(0)
            for column in range(table.shape[1]):
                under = np.int32(under + (table[row, column] < middle))
            if under >= count:
                high = middle
            if under <= count:
                low = middle
                under_low = under
            if under == count:
                break

        found_count = 0
        for column in range(table.shape[1]):
            found[found_count] = column
            found_count += table[row, column] < high
        ties_left = count - under_low
        taken = 0
        for index in range(found_count):
            is_tie = table[row, found[index]] >= low
            if ties_left or not is_tie:
                columns[row, taken] = found[index]
                taken += 1
                ties_left -= is_tie
