"""A Bayesian estimate of each courier's reservation value, from what the platform is allowed to see."""

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.views import Couriers, Outcomes, Prior
from waimai.model.threads import one_blas_thread

GRID_SIZE = 61
MIDPOINT_ERROR = 0.35  # The standard error of the midpoint of a sharer's first price means, in `prior.trial_sigma`.
LEAST_LIKELIHOOD = 0.02  # Of any answer, so that one surprise cannot rule a reservation value out.


class ReservationPosterior:
    """A probability distribution over a grid of reservation values, for each courier.

    A sharer's starts from their price means, and is updated by every answer. A withholder's stays the uniform prior.

    Args:
        prior: What is known of couriers in general.
        fleet_size: The number of couriers. Sharers' ids are below it.

    Attributes:
        grid: The reservation values, in reference wages.
        probability: [row, value of `grid`]. A sharer's row is their id, and all withholders have the last.
    """

    def __init__(self, prior: Prior, fleet_size: int) -> None:
        self.grid = np.linspace(*prior.reservation, GRID_SIZE)
        self.probability = np.full((fleet_size + 1, GRID_SIZE), 1 / GRID_SIZE)
        self._prior = prior
        self._withholder_row = fleet_size
        self._seen = np.zeros(fleet_size + 1, bool)
        self._base_wages: Floats = np.empty(0)

    def rows(self, couriers: Couriers) -> Ints:
        """Each courier's row of `probability`."""
        return np.where(couriers.shares, couriers.id, self._withholder_row)

    def mean(self, couriers: Couriers) -> Floats:
        """Each courier's expected reservation value."""
        with one_blas_thread():  # `einsum` rounds otherwise, which changes released results where couriers tie.
            return (self.probability @ self.grid)[self.rows(couriers)]

    def acceptance(self, rows: Ints, wages: Floats) -> Floats:
        """The probability that an offer is accepted, as [one of `rows`, one of `wages`]."""
        with one_blas_thread():
            return self.probability[rows] @ self._prior.curve.at(wages, self.grid[:, None])

    def record_offers(self, base_wages: Floats) -> None:
        """Keep the wages of this round's offers at price 1, as a law or a controller may yet change the prices."""
        self._base_wages = base_wages

    def update(self, market: Market) -> None:
        """Take in the sharers who are new in this round, and the answers to the last round's offers."""
        couriers = market.couriers
        rows = self.rows(couriers)
        self._start_from_price_means(couriers, couriers.shares & ~self._seen[rows])
        self._seen[rows] = True
        if len(market.outcomes) == len(self._base_wages):
            self._observe(market.outcomes)
        self._base_wages = np.empty(0)

    def _start_from_price_means(self, couriers: Couriers, is_new: Bools) -> None:
        """Give new sharers a normal distribution about the midpoint of their means, except after a cold start."""
        if self._prior.trial_sigma is None or not is_new.any():
            return
        midpoint = (couriers.accepted_mean[is_new] + couriers.refused_mean[is_new]) / 2
        half_grid_step = np.ptp(self.grid) / GRID_SIZE / 2
        error = MIDPOINT_ERROR * self._prior.trial_sigma + half_grid_step + 1e-6
        squared_z = ((self.grid - midpoint[:, None]) / error) ** 2
        least = squared_z.min(axis=1, keepdims=True)  # Taken off, so that a whole row cannot underflow to 0.
        self._set(couriers.id[is_new], np.exp((least - squared_z) / 2))

    def _observe(self, outcomes: Outcomes) -> None:
        """Apply Bayes' rule to each sharer's answer."""
        by_sharer = outcomes.courier < self._withholder_row
        if not by_sharer.any():
            return
        wage = outcomes.price * self._base_wages
        acceptance = self._prior.curve.at(wage[by_sharer, None], self.grid).clip(LEAST_LIKELIHOOD, 1 - LEAST_LIKELIHOOD)
        likelihood = np.where(outcomes.accepted[by_sharer, None], acceptance, 1 - acceptance)
        rows = outcomes.courier[by_sharer]
        self._set(rows, self.probability[rows] * likelihood)

    def _set(self, rows: Ints, unnormalised: Floats) -> None:
        self.probability[rows] = unnormalised / unnormalised.sum(axis=1, keepdims=True)
