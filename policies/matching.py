"""Maximum-weight matching of couriers and orders, where leaving either unmatched is worth 0."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from waimai.model.arrays import Floats, Ints
from waimai.model.quotes import Quotes


def match(score: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the best matching in a [courier, order] table."""
    rows, columns = linear_sum_assignment(np.maximum(score, 0), maximize=True)
    worthwhile = score[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def as_table(quotes: Quotes, values: Floats) -> tuple[Floats, Ints, Ints, Ints]:
    """Lay out a value for each quote as [courier, order], with -inf where there is no quote.

    Also returns the market's row for each row and column, and the quote's number in each cell.
    """
    courier, order = quotes.courier_row, quotes.order_row
    if len(courier) and len(courier) % (width := int(np.searchsorted(courier, courier[0], side="right"))) == 0:
        couriers, orders = courier.reshape(-1, width), order.reshape(-1, width)
        if (couriers[:, 0] == couriers[:, -1]).all() and (orders == orders[0]).all():
            return values.reshape(-1, width), couriers[:, 0], orders[0], np.arange(len(courier)).reshape(-1, width)
    (couriers, row), (orders, column) = np.unique(courier, return_inverse=True), np.unique(order, return_inverse=True)
    table, number = np.full((len(couriers), len(orders)), -np.inf), np.zeros((len(couriers), len(orders)), int)
    table[row, column], number[row, column] = values, np.arange(len(courier))
    return table, couriers, orders, number


def best_quotes(quotes: Quotes, score: Floats) -> Ints:
    """The numbers of the quotes in the best matching."""
    table, _, _, number = as_table(quotes, score)
    return number[match(table)]
