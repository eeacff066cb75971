"""The best few of each group, such as an order's best couriers."""

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined

NO_LIMIT = 1e30  # Fast arithmetic does not allow for infinities.
EQUAL_WITHIN = 1e-5  # Minutes or km that are closer than this count as equal.


def best_in_groups(group: Ints, score: Floats, group_count: int, count: int) -> Ints:
    """[group, rank]: the indices of each group's `count` highest finite scores, best first and padded with -1."""
    best = np.full((group_count, count), -1)
    best_score = np.full((group_count, count), -NO_LIMIT)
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
    """[row, `count` or fewer]: the columns of each row's least values, in no order.

    The values must be finite, and 0 or more. Of equal ones it takes the first. `np.argpartition` is far slower.
    """
    table = np.ascontiguousarray(table, np.float32)
    columns = np.empty((len(table), min(count, table.shape[1])), np.int64)
    _select_least(columns, table, np.empty(table.shape[1], np.int64))
    return columns


def nearest_points(origins_km: ArrayLike, points_km: ArrayLike, count: int) -> Ints:
    """As `least_in_rows`, of the distances from each origin to each point. Both are [east or north, place]."""
    origins, points = (np.array(places, np.float32, order="C") for places in (origins_km, points_km))
    point_count = points.shape[1]
    nearest = np.empty((origins.shape[1], min(count, point_count)), np.int64)
    _select_nearest(nearest, origins, points, np.empty((1, point_count), np.float32), np.empty(point_count, np.int64))
    return nearest


@compiled(fastmath=True, _nrt=False)
def _select_nearest(nearest: Ints, origins_km: Floats, points_km: Floats, km: Floats, found: Ints) -> None:
    for origin in range(len(nearest)):
        for point in range(points_km.shape[1]):
            east_km = points_km[0, point] - origins_km[0, origin]
            north_km = points_km[1, point] - origins_km[1, origin]
            km[0, point] = np.sqrt(east_km * east_km + north_km * north_km)
        _select_least(nearest[origin : origin + 1], km, found)


@compiled(_nrt=False)
def _select_least(columns: Ints, table: Floats, found: Ints) -> None:
    """Find a limit that has just enough values under it. To count those needs no branch, unlike sorting them."""
    count = columns.shape[1]
    limit = np.float32(1)
    for row in range(len(table) if count else 0):
        # The last row's limit is a good guess. It is doubled until it is high enough, and then the range is halved.
        low, high = np.float32(0), np.float32(NO_LIMIT)
        under_low = np.int32(0)
        while high - low > EQUAL_WITHIN * (1 + low):
            under = np.int32(0)
            for column in range(table.shape[1]):
                under = np.int32(under + (table[row, column] < limit))
            if under >= count:
                high = limit
            if under <= count:
                low = limit
                under_low = under
            limit = min((low + high) / np.float32(2), np.float32(2) * limit + np.float32(0.1))

        found_count = 0
        for column in range(table.shape[1]):
            found[np.uint64(found_count)] = column
            found_count += table[row, column] < high
        ties_left = count - under_low
        taken = 0
        for index in range(found_count):
            is_tie = table[row, found[index]] >= low
            if ties_left or not is_tie:
                columns[row, taken] = found[index]
                taken += 1
                ties_left -= is_tie
