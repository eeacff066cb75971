"""Who has refused which order, where `rules.offer_again` is off, and how much of that the platform is shown."""

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, find_rows
from waimai.model.market.views import ClosedPairs, Couriers

REFUSAL = np.dtype([("courier", int), ("order", int), ("shares", bool), ("x_km", float), ("y_km", float)])
"""The true courier, and where the platform saw them as they refused."""

DISTANCES_AT_ONCE = 1_000_000


class Refusals:
    """The refusals of orders that are still open.

    To show which of this round's withholders refused an order would link their new id to an old one. So the platform is
    shown only a guess that it could make itself: whichever withholders now stand nearest to where it saw the refusal.
    Where the guess is wrong, `has_refused` still keeps the offer from the courier.
    """

    def __init__(self) -> None:
        self._refusals = np.empty(0, REFUSAL)

    def add(self, couriers: Ints, orders: Ints, seen: Couriers, seen_row: Ints) -> None:
        """Note refused offers. `orders` is [offer, slot], padded with -1, and `seen_row` indexes the market's table."""
        offer, slot = (orders >= 0).nonzero()
        new = np.empty(len(offer), REFUSAL)
        new["courier"] = couriers[offer]
        new["order"] = orders[offer, slot]
        for column in ("shares", "x_km", "y_km"):
            new[column] = getattr(seen, column)[seen_row[offer]]
        self._refusals = np.concatenate([self._refusals, new])

    def keep_only(self, is_open: Bools) -> None:
        """Forget the orders that are open no longer. `is_open` has a value for each in the book."""
        if len(self._refusals):
            self._refusals = self._refusals[is_open[self._refusals["order"]]]

    def has_refused(self, couriers: Ints, orders: Ints) -> Bools:
        """Whether each of these true couriers has refused any order in their row of `orders`."""
        truth = ClosedPairs(self._refusals["courier"].copy(), self._refusals["order"].copy())
        return np.any(truth.holds(couriers[:, None], orders) & (orders >= 0), axis=1)

    def shown(self, couriers: Couriers, orders: Ints) -> ClosedPairs:
        """The closed pairs among a market's couriers and the ids of its orders."""
        if not len(self._refusals):
            return ClosedPairs.none()
        _, is_open = find_rows(orders, self._refusals["order"])
        refusals = self._refusals[is_open]
        of_sharers = refusals[refusals["shares"]]
        _, is_online = find_rows(couriers.id, of_sharers["courier"])
        of_sharers = of_sharers[is_online]
        of_withholders = refusals[~refusals["shares"]]
        refusal, guessed_id = _nearest_withholders(of_withholders["x_km"], of_withholders["y_km"], couriers)
        return ClosedPairs(
            courier=np.append(of_sharers["courier"], guessed_id),
            order=np.append(of_sharers["order"], of_withholders["order"][refusal]),
        )


def _nearest_withholders(x_km: Floats, y_km: Floats, couriers: Couriers) -> tuple[Ints, Ints]:
    """Pairs of a place's number and the id of a withholder who is nearest to it. Several may be equally near."""
    if not len(x_km):
        return np.empty(0, int), np.empty(0, int)
    rows = np.flatnonzero(~couriers.shares)
    withholders_x_km, withholders_y_km = couriers.x_km[rows], couriers.y_km[rows]
    pairs = []
    for places in np.array_split(np.arange(len(x_km)), 1 + len(x_km) * len(rows) // DISTANCES_AT_ONCE):
        km = np.hypot(withholders_x_km - x_km[places, None], withholders_y_km - y_km[places, None])
        place, nearest = (km == km.min(axis=1, keepdims=True, initial=np.inf)).nonzero()
        pairs.append((places[place], nearest))
    place, nearest = np.concatenate(pairs, axis=1)
    return place, couriers.id[rows[nearest]]
