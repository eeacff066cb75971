"""A dispatch policy: the order with the earliest deadline gets the courier who can deliver it first.

Compare it with a built-in policy:

    waimai compare tiny --policy nearest --policy examples/policy.py:EarliestDeadline --seeds 5
"""

import numpy as np

from waimai import Market, Offer


class EarliestDeadline:
    """Serves orders by their deadlines, and pays more for those that it is about to lose.

    Each argument is a key of the scenario's `[policy]` table, as in `--set policy.price=1.2`.

    Args:
        price: The usual price of an offer, as a multiple of its base pay.
        last_call_price: The price for an order that is about to expire, where a refusal could lose it.
        last_call_min: How near to its expiry an order must be to get that price, in minutes.
    """

    def __init__(self, price: float = 1.05, last_call_price: float = 1.3, last_call_min: float = 2.0) -> None:
        self.price = price
        self.last_call_price = last_call_price
        self.last_call_min = last_call_min

    def dispatch(self, market: Market) -> list[Offer]:
        """This round's offers: at most one for each courier and for each order."""
        # The quotes are columns, with a row for each pair of an available courier and an open order.
        quotes = market.quotes()
        courier_is_free = np.ones(len(quotes.courier), dtype=bool)

        offers = []
        for order_row in np.argsort(market.orders.due_min, kind="stable"):
            candidates = np.flatnonzero((quotes.order_row == order_row) & courier_is_free)
            if len(candidates) == 0:
                continue
            quickest = candidates[quotes.dropoff_min[candidates].argmin()]
            courier = quotes.courier[quickest]
            courier_is_free &= quotes.courier != courier
            offers.append(Offer(courier, [quotes.order[quickest]], self._price(market, order_row)))
        return offers

    def _price(self, market: Market, order_row: int) -> float:
        minutes_left = market.orders.expires_min[order_row] - market.minute
        return self.last_call_price if minutes_left <= self.last_call_min else self.price
