"""What the platform may believe of each courier's reservation value."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.views import Prior

VALUES = 61
TRIAL_ERROR = 0.35  # Of the midpoint of the starting means, in trial sigmas.
SLIP = 0.02  # The chance allowed for an answer that the curve rules out.


class Beliefs:
    """A sharer's starts from their trial prices, and is updated by every answer. A withholder's stays the prior."""

    def __init__(self, prior: Prior, fleet: int) -> None:
        self.prior, self.values = prior, np.linspace(*prior.reservation, VALUES)
        self.table = np.full((fleet + 1, VALUES), 1 / VALUES)  # The last row serves all withholders.
        self.met = np.zeros(fleet + 1, bool)
        self.offered: Floats = np.empty(0)
        """The wages of the last round's offers at a price of 1. A regulator or a controller may change their prices."""

    def update(self, market: Market) -> Ints:
        """Returns each courier's row of `table`."""
        couriers, outcomes, unknown = market.couriers, market.outcomes, len(self.table) - 1
        rows = np.where(couriers.shares, couriers.id, unknown)
        if self.prior.trial_sigma is not None and (new := couriers.shares & ~self.met[rows]).any():
            midpoint = (couriers.accepted_mean[new] + couriers.refused_mean[new]) / 2
            error = TRIAL_ERROR * self.prior.trial_sigma + np.ptp(self.values) / VALUES / 2 + 1e-6
            distance = ((self.values - midpoint[:, None]) / error) ** 2
            self._set(rows[new], np.exp((distance.min(axis=1, keepdims=True) - distance) / 2))
        self.met[rows] = True
        if len(outcomes) == len(self.offered) and (known := outcomes.courier < unknown).any():
            wage = outcomes.price * self.offered
            chance = self.prior.curve.at(wage[known, None], self.values).clip(SLIP, 1 - SLIP)
            answered = outcomes.courier[known]
            self._set(answered, self.table[answered] * np.where(outcomes.accepted[known, None], chance, 1 - chance))
        self.offered = np.empty(0)
        return rows

    def _set(self, rows: Ints, odds: Floats) -> None:
        self.table[rows] = odds / odds.sum(axis=1, keepdims=True)
