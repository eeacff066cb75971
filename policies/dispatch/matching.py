"""Maximum-weight matching of couriers and orders, where leaving either unmatched is worth 0."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from waimai.model.arrays import Floats, Ints
from waimai.model.market.quotes import Quotes

SCORE_STEPS = 2**20


def match(score: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the best matching in a [courier, order] table."""
    cost = (-score).clip(-np.inf, 0)
    rows, columns = linear_sum_assignment(cost)
    worthwhile = score[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def match_sparse(courier: Ints, order: Ints, score: Floats) -> Ints:
    """The numbers of the pairs in the best matching, where few of all pairs are listed, in order of courier."""
    if not len(pair := np.flatnonzero(score > 0)):
        return pair
    courier, order, couriers, orders = courier[pair], order[pair], courier.max() + 1, order.max() + 1
    # Whole numbers, as rounding errors can keep the solver going round; and above 0, which would mean no pair.
    cost = SCORE_STEPS + 1 - np.ceil(score[pair].astype(float) / score[pair].max() * SCORE_STEPS)
    unmatched = np.arange(orders)  # Each order has a column of its own that stands for no courier.
    cells = np.r_[order, unmatched].astype(np.int32), np.r_[courier, couriers + unmatched].astype(np.int32)
    table = csr_array((np.r_[cost, np.full(orders, SCORE_STEPS + 1)], cells), (orders, couriers + orders))
    chosen = min_weight_full_bipartite_matching(table)[1]
    return pair[chosen[order] == courier]


def best_quotes(quotes: Quotes, score: Floats) -> Ints:
    """The numbers of the quotes in the best matching."""
    if quotes.by_neighbourhood:
        return match_sparse(quotes.courier_row, quotes.order_row, score)
    table, number = quotes.as_table(score)
    return number[match(table)]
