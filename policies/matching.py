"""Maximum-weight matching of couriers and orders, where leaving either unmatched is worth 0."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from waimai.model.arrays import Floats, Ints
from waimai.model.quotes import Quotes


def match(score: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the best matching in a [courier, order] table."""
    cost = (-score).clip(-np.inf, 0)
    rows, columns = linear_sum_assignment(cost)
    worthwhile = score[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def best_quotes(quotes: Quotes, score: Floats) -> Ints:
    """The numbers of the quotes in the best matching."""
    table, number = quotes.as_table(score)
    return number[match(table)]
