"""Maximum-weight matching of couriers and orders, where leaving either unmatched is worth 0."""

import numpy as np
import scipy
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from waimai.model.arrays import Floats, Ints, renumbered
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.augmenting_paths import columns_of_rows

SCORE_STEPS = 2**20  # `match_sparse` rounds scores to this many levels.
PRUNING_PASSES = 5  # Each leaves more couriers with one pair, and later ones hardly any.


def best_quotes(quotes: Quotes, score: Floats) -> Ints:
    """The rows of the quotes in the best matching, given a score for each."""
    if quotes.by_neighbourhood:
        return match_sparse(quotes.courier_row, quotes.order_row, score)
    if quotes._grid is None:
        return match_pairs(quotes.courier_row, quotes.order_row, score)
    table, quote_of_cell = quotes.as_table(score)
    return quote_of_cell[match(table)]


def match(score: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the best matching in a [courier, order] table of scores."""
    cost = (-score).clip(-np.inf, 0)
    rows, columns = scipy.optimize.linear_sum_assignment(cost)  # SciPy imports that slow package on first use.
    worthwhile = score[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def match_pairs(courier: Ints, order: Ints, score: Floats) -> Ints:
    """As `match`, for a list of distinct pairs. Returns the indices of the chosen ones, in order of their couriers."""
    courier, courier_count = renumbered(courier)
    order, order_count = renumbered(order)
    if order_count < courier_count:
        is_matched = columns_of_rows(order, courier, score, (order_count, courier_count))[order] == courier
    else:
        is_matched = columns_of_rows(courier, order, score, (courier_count, order_count))[courier] == order
    chosen = np.flatnonzero(is_matched & (score > 0))
    return chosen[courier[chosen].argsort()]


def match_sparse(courier: Ints, order: Ints, score: Floats) -> Ints:
    """The best matching of a city's pairs, by rounded scores.

    Args:
        courier: Each pair's courier, as a number from 0.
        order: Each pair's order, as a number from 0.
        score: Each pair's score.

    Returns:
        The indices of the chosen pairs, in ascending order.
    """
    pairs = np.flatnonzero(score > 0)
    if not len(pairs):
        return pairs
    # Whole numbers, as rounding errors can keep the solver going round.
    steps = np.ceil(score[pairs].astype(float) / score[pairs].max() * SCORE_STEPS)

    # The solver's time grows with its rows times its columns, even empty ones.
    kept = _undominated(courier[pairs], order[pairs], steps)
    pairs = pairs[kept]
    courier, courier_count = renumbered(courier[pairs])
    order, order_count = renumbered(order[pairs])

    # It must match every order, so each has a column of its own that stands for no courier. A cost of 0 is no pair.
    unmatched_cost = SCORE_STEPS + 1
    every_order = np.arange(order_count)
    rows = np.r_[order, every_order].astype(np.int32)
    columns = np.r_[courier, courier_count + every_order].astype(np.int32)
    costs = unmatched_cost - np.r_[steps[kept], np.zeros(order_count)]
    table = csr_array((costs, (rows, columns)), shape=(order_count, courier_count + order_count))
    _, courier_of_order = min_weight_full_bipartite_matching(table)
    return pairs[courier_of_order[order] == courier]


def _undominated(courier: Ints, order: Ints, score: Floats) -> Ints:
    """The pairs that a best matching may hold: no order takes less than it has with a courier who has no other pair."""
    kept = np.arange(len(score))
    bar = np.zeros(order.max() + 1)
    for _ in range(PRUNING_PASSES):
        is_alone = np.bincount(courier)[courier] == 1
        np.maximum.at(bar, order[is_alone], score[is_alone])
        reaches = np.flatnonzero(score >= bar[order])
        kept, courier, order, score = kept[reaches], courier[reaches], order[reaches], score[reaches]
    return kept
