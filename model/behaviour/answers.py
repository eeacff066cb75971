"""What chance decides about a courier's answer: whether it is yes, and how long it takes.

Each number is keyed by who is asked about what, so it is the same under every policy that makes that offer.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from waimai.model.arrays import Floats, Ints
from waimai.model.config.simulation import SimulationConfig
from waimai.model.streams import keyed_uniform, stream


class AnswerDraws:
    """An offer is accepted if its uniform number is below the chance that the acceptance model gives."""

    def __init__(self, config: SimulationConfig) -> None:
        self._settings = config.couriers
        self._offer_key = stream(config.seed, "answers").integers(2**62)
        self._taste_key, self._move_key, self._time_key = stream(config.seed, "tastes").integers(2**62, size=3)

    def for_offers(self, couriers: Ints, offers_so_far: Ints, orders: Ints) -> Floats:
        """A uniform number for each offer. `orders` is [offer, slot], padded with -1."""
        if self._settings.taste == "per-offer":
            return keyed_uniform(self._offer_key, couriers, offers_so_far)
        # A courier's tastes for a bundle's orders add up, scaled so that the sum is again standard normal.
        holds_order = orders >= 0
        taste = ndtri(keyed_uniform(self._taste_key, couriers[:, None], orders))
        return ndtr((taste * holds_order).sum(axis=1) / np.sqrt(holds_order.sum(axis=1)))

    def for_moves(self, couriers: Ints, offers_so_far: Ints) -> Floats:
        """A uniform number for each move. It stands until their next offer of orders, wherever they are sent."""
        return keyed_uniform(self._move_key, couriers, offers_so_far)

    def minutes_taken(self, couriers: Ints, offers_so_far: Ints) -> Floats:
        """How long each takes to answer an offer of orders."""
        if not self._settings.answer_min:
            return np.zeros(len(couriers))
        return 2 * self._settings.answer_min * keyed_uniform(self._time_key, couriers, offers_so_far)
