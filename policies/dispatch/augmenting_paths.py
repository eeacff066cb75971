"""The exact best matching of listed pairs, by shortest augmenting paths (the method of Jonker and Volgenant).

Rows join the matching one at a time. Each takes the cheapest path that ends at a free column, moving matched rows to
other columns on its way. Potentials on rows and columns keep the steps' costs from being negative, so the search is
Dijkstra's. A pair that is not listed costs 0, and stands for no match.

The time goes with the listed pairs, and not with rows times columns. But for rounding in double
precision, ties are settled as SciPy's `linear_sum_assignment` settles them on the whole table, since released results
depend on that: see `_comes_before`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.compiled import compiled, inlined

_step = partial(inlined, fastmath=False)  # Ties need exact sums, and infinity must compare.


class _Pairs(NamedTuple):
    """The listed pairs. Each row's are linked, from its `first` through each one's `next`, until -1."""

    row: Ints
    column: Ints
    cost: Floats
    first: Ints
    next: Ints


class _Matching(NamedTuple):
    """The matching so far, with -1 for a row or a column that is free."""

    column_of_row: Ints
    row_of_column: Ints
    row_potential: Floats
    column_potential: Floats


class _Search(NamedTuple):
    """Working space for one row's search, with an entry for each column.

    Attributes:
        distance: The cost of the cheapest known path to it, or infinity.
        from_row: The row from which that path comes to it.
        reached: The columns that have a path, as far as the search has counted them.
        queue: The columns, from the last to the first. One that is settled changes places with the last unsettled one.
        place: Where it is in `queue`.
    """

    distance: Floats
    from_row: Ints
    reached: Ints
    queue: Ints
    place: Ints


def columns_of_rows(row: Ints, column: Ints, score: Floats, shape: tuple[int, int]) -> Ints:
    """Each row's column in the matching of greatest total score. A row with no worthwhile pair gets a spare column.

    Args:
        row: Each pair's row. No pair may be listed twice.
        column: Each pair's column.
        score: Each pair's score. One of 0 or less is as if it were not listed.
        shape: The number of rows, and that of columns, which is no less.
    """
    rows, columns = shape
    cost = np.negative(score, dtype=float)
    pairs = _Pairs(row.astype(int), column.astype(int), cost, np.full(rows, -1), np.empty(len(cost), int))
    matching = _Matching(np.full(rows, -1), np.full(columns, -1), np.zeros(rows), np.zeros(columns))
    search = _Search(
        distance=np.full(columns, np.inf),
        from_row=np.empty(columns, int),
        reached=np.empty(columns, int),
        queue=np.arange(columns - 1, -1, -1),
        place=np.arange(columns - 1, -1, -1),
    )
    _match_rows(pairs, matching, search)
    return matching.column_of_row


@compiled(_nrt=False)
def _match_rows(pairs: _Pairs, matching: _Matching, search: _Search) -> None:
    for pair in range(len(pairs.cost)):
        if pairs.cost[pair] < 0:
            pairs.next[pair] = pairs.first[pairs.row[pair]]
            pairs.first[pairs.row[pair]] = pair

    columns = len(search.queue)
    for start in range(len(pairs.first)):
        end, reached_count, unsettled = _shortest_path(pairs, matching, search, start)

        length = search.distance[end]
        matching.row_potential[start] += length
        for place in range(unsettled, columns):
            settled = search.queue[place]
            slack = length - search.distance[settled]
            matching.row_potential[matching.row_of_column[settled]] += slack
            matching.column_potential[settled] -= slack

        while end >= 0:  # Each row on the path takes the column that it leads to, and frees its own for the one before.
            row = search.from_row[end]
            matching.row_of_column[end] = row
            end, matching.column_of_row[row] = matching.column_of_row[row], end

        for index in range(reached_count):
            _forget(search, search.reached[index])
        for moved in range(columns - unsettled):  # The first columns gave the settled ones their places in the queue.
            _forget(search, moved)


@_step
def _shortest_path(pairs: _Pairs, matching: _Matching, search: _Search, start: int) -> tuple[int, int, int]:
    """Returns the free column at the path's end, how many columns were reached, and how many are left unsettled."""
    unsettled = len(search.queue)
    reached_count = np.int64(0)
    row = start
    row_distance = 0.0
    # The cheapest path that leaves a row on it without a match, and that row.
    unmatched_distance = np.inf
    unmatched_row = start

    while True:
        pair = pairs.first[row]
        while pair >= 0:
            column = pairs.column[pair]
            distance = row_distance + pairs.cost[pair] - matching.row_potential[row] - matching.column_potential[column]
            if distance < unmatched_distance and search.place[column] < unsettled:
                reached_count = _reach(search, reached_count, column, distance, row)
            pair = pairs.next[pair]
        if row_distance - matching.row_potential[row] < unmatched_distance:
            unmatched_distance = row_distance - matching.row_potential[row]
            unmatched_row = row

        nearest = np.int64(-1)
        for index in range(reached_count):
            column = search.reached[index]
            if search.place[column] < unsettled and (nearest < 0 or _comes_before(matching, search, column, nearest)):
                nearest = column
        if nearest < 0 or unmatched_distance <= search.distance[nearest]:
            nearest = _last_free_column(matching, search, unsettled)
            reached_count = _reach(search, reached_count, nearest, unmatched_distance, unmatched_row)

        row = matching.row_of_column[nearest]
        if row < 0:
            return nearest, reached_count, unsettled  # type: ignore[return-value]
        row_distance = search.distance[nearest]
        unsettled -= 1
        _swap_into(search, nearest, unsettled)


@_step
def _reach(search: _Search, reached_count: int, column: int, distance: float, row: int) -> int:
    """Note a path to a column, if it is the cheapest yet. Returns how many columns are reached then."""
    if distance >= search.distance[column]:
        return reached_count
    if search.distance[column] == np.inf:
        search.reached[reached_count] = column
        reached_count += 1
    search.distance[column] = distance
    search.from_row[column] = row
    return reached_count


@_step
def _last_free_column(matching: _Matching, search: _Search, unsettled: int) -> int:
    place = unsettled - 1
    while matching.row_of_column[search.queue[place]] >= 0:
        place -= 1
    return search.queue[place]


@_step
def _swap_into(search: _Search, column: int, place: int) -> None:
    other = search.queue[place]
    search.queue[search.place[column]] = other
    search.place[other] = search.place[column]
    search.queue[place] = column
    search.place[column] = place


@_step
def _comes_before(matching: _Matching, search: _Search, column: int, other: int) -> bool:
    """The nearer column comes first. Of equally near ones, the last free one in the queue, or else the first there."""
    if search.distance[column] != search.distance[other]:
        return search.distance[column] < search.distance[other]
    is_free = matching.row_of_column[column] < 0
    if is_free != (matching.row_of_column[other] < 0):
        return is_free
    return is_free == (search.place[column] > search.place[other])


@_step
def _forget(search: _Search, column: int) -> None:
    """Leave a column as it was before the search."""
    search.distance[column] = np.inf
    search.place[column] = len(search.queue) - 1 - column
    search.queue[search.place[column]] = column
