"""A matcher: it scores pairs, and waimai prices them and offers the best matching.

Try it:  waimai run tiny --policy matcher.py:Matcher --set policy.pricer=flat
"""

import numpy as np

from waimai import Market, Quotes


class Matcher:
    """The immediate reward, with a bonus for orders that have waited."""

    def __init__(self, bonus_per_min: float = 0.5) -> None:
        self.bonus_per_min = bonus_per_min

    def score(self, market: Market, quotes: Quotes, price: np.ndarray) -> np.ndarray:
        """A score for each quote. A pair that scores 0 or less is never offered."""
        waited_min = market.minute - market.orders.placed_min[quotes.order_row]
        return quotes.reward(price) + market.reward.lost + self.bonus_per_min * waited_min
