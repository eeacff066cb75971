"""Choosing a round's decisions by their scores, and what each courier and each order contributes to the total.

With bundles, the best choice is a set packing. It is made a matching by first settling which orders go together: a
*lot* is an order, or the orders of a bundle that scores more than they do apart. A place to move to is a lot too.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.market.quotes import job_sizes, sum_over_orders
from waimai.policies.dispatch.matching import match_pairs

MOST_SWEEPS = 30


class Options(NamedTuple):
    """The decisions to choose from, a row each.

    Attributes:
        courier_row: Who would get it.
        items: [option, member]: what it uses up, padded with -1. An item is an order's row, or above those, a place.
        score: What it adds to the reward, over leaving its courier alone and its orders waiting.
    """

    courier_row: Ints
    items: Ints
    score: Floats


class Contributions(NamedTuple):
    """How much lower the best total score would be without each courier, and without each item."""

    courier: Floats
    item: Floats


def choose(options: Options, item_count: int) -> Ints:
    """The rows of the options to take. No two share a courier or an item."""
    worthwhile = np.flatnonzero(options.score > 0)
    options = Options._make(column.take(worthwhile, axis=0) for column in options)
    lots = _Lots(options, item_count)
    chosen = lots.rows[match_pairs(*lots.edges)]

    # A lot that lost its bundle's courier to another has had one order served at most, so the rest try again.
    is_busy = np.zeros(options.courier_row.max(initial=0) + 1, bool)
    is_busy[options.courier_row[chosen]] = True
    is_served = np.zeros(item_count + 1, bool)  # The last takes the padding.
    is_served[options.items[chosen]] = True
    rest = np.flatnonzero(lots.is_single & ~is_busy[options.courier_row] & ~is_served[options.items[:, 0]])
    if len(rest):
        matched = match_pairs(options.courier_row[rest], options.items[rest, 0], options.score[rest])
        chosen = np.append(chosen, rest[matched])
    return worthwhile[chosen]


def contributions(options: Options, courier_count: int, item_count: int, lost_with_courier: Floats) -> Contributions:
    """Find each one's marginal contribution. In a matching, that is the highest dual price that it can have.

    Args:
        options: The round's.
        courier_count: How many couriers there are.
        item_count: How many items.
        lost_with_courier: For each option, how much less its orders' waiting would be worth without its courier.
    """
    lots = _Lots(options, item_count)
    courier, lot, score = lots.edges
    chosen = match_pairs(courier, lot, score)
    is_chosen = np.zeros(len(score), bool)
    is_chosen[chosen] = True

    # Without its courier, a lot can still be served order by order, or wait.
    fallback = np.zeros(item_count)
    rows = lots.rows[chosen]
    apart = lots.score_apart_without_courier(rows)
    fallback[lot[chosen]] = np.where(apart > 0, apart, -lost_with_courier[rows])
    of_courier = _highest_duals(courier, lot, score, is_chosen, courier_count, fallback)
    of_lot = _highest_duals(lot, courier, score, is_chosen, item_count, np.zeros(courier_count))

    lot_apart = np.bincount(lots.lot_of_item, lots.best_single, item_count)
    others_apart = lot_apart[lots.lot_of_item] - lots.best_single
    return Contributions(of_courier, np.maximum(of_lot[lots.lot_of_item] - others_apart, 0))


class _Lots:
    """Groups items into lots, greedily by what each bundle scores over its orders apart.

    Attributes:
        is_single: Whether each option uses up only one item.
        best_single: Each item's best score by itself, or 0.
        lot_of_item: A lot has the number of one of its items.
        rows: Of the options that lie within one lot, each courier's best for each lot.
        edges: Their couriers, lots and scores.
    """

    def __init__(self, options: Options, item_count: int) -> None:
        self._options = options
        self.is_single = job_sizes(options.items) == 1
        self.best_single = np.zeros(item_count)
        np.maximum.at(self.best_single, options.items[:, 0], options.score * self.is_single)

        synergy = options.score - sum_over_orders(self.best_single, options.items)
        bundles = np.flatnonzero(~self.is_single & (synergy > 0))
        self.lot_of_item = np.arange(item_count)
        grouped: set[int] = set()
        for padded in options.items[bundles[np.argsort(-synergy[bundles])]].tolist():
            members = [item for item in padded if item >= 0]
            if grouped.isdisjoint(members):
                grouped.update(members)
                for member in members:
                    self.lot_of_item[member] = members[0]

        self.rows = np.flatnonzero(_are_best_within_lots(options, self.lot_of_item))
        self.edges = (
            options.courier_row[self.rows],
            self.lot_of_item[options.items[self.rows, 0]],
            options.score[self.rows],
        )

    def score_apart_without_courier(self, rows: Ints) -> Floats:
        """For each bundle among these options, what its orders score apart with other couriers. For the rest, 0."""
        options = self._options
        courier_of_item = np.full(len(self.best_single) + 1, -1)  # The last takes the padding.
        courier_of_item[options.items[rows]] = options.courier_row[rows, None]
        is_other = self.is_single & (options.courier_row != courier_of_item[options.items[:, 0]])
        best_other = np.zeros(len(courier_of_item))
        np.maximum.at(best_other, options.items[is_other, 0], options.score[is_other])
        return best_other[options.items[rows]].sum(axis=1) * ~self.is_single[rows]


@compiled
def _are_best_within_lots(options: Options, lot_of_item: Ints) -> Bools:
    """Which options lie within one lot, and are their courier's best that do in that lot."""
    courier_row, items, score = options
    is_best = np.zeros(len(score), np.bool_)
    # Each lot's options so far are a linked list, of their numbers from 1.
    latest = np.zeros(len(lot_of_item), np.int64)
    earlier = np.zeros(len(score) + 1, np.int64)
    for option in range(len(score)):
        lot = lot_of_item[items[option, 0]]
        is_best[option] = True
        for member in range(1, items.shape[1]):
            is_best[option] &= items[option, member] < 0 or lot_of_item[items[option, member]] == lot
        other = latest[lot] if is_best[option] else 0
        while other:
            if courier_row[other - 1] == courier_row[option]:
                is_best[option if score[option] <= score[other - 1] else other - 1] = False
            other = earlier[other]
        if is_best[option]:
            earlier[option + 1] = latest[lot]
            latest[lot] = option + 1
    return is_best


@compiled
def _highest_duals(side: Ints, other: Ints, score: Floats, is_chosen: Bools, count: int, least_price: Floats) -> Floats:
    """The highest dual prices of one side of a best matching. They go with the lowest of the other side.

    The other side's prices start at `least_price`, and each rises until no rival would pay more for it.
    """
    price = least_price.copy()
    dual = np.zeros(count)
    is_matched = np.zeros(len(price), np.bool_)
    for edge in range(len(score)):
        is_matched[other[edge]] |= is_chosen[edge]

    for _ in range(MOST_SWEEPS):
        for edge in range(len(score)):
            if is_chosen[edge]:
                dual[side[edge]] = max(score[edge] - price[other[edge]], 0.0)
        has_risen = False
        for edge in range(len(score)):
            bid = score[edge] - dual[side[edge]]
            if is_matched[other[edge]] and not is_chosen[edge] and bid > price[other[edge]] + 1e-6:
                price[other[edge]] = bid
                has_risen = True
        if not has_risen:
            break
    return dual
