"""A courier who keeps getting poor offers stops work for the day."""

from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.core.hooks import RoundHook
from waimai.model.core.log import Moves
from waimai.model.core.offers import PendingOffers
from waimai.model.streams import stream

if TYPE_CHECKING:
    from waimai.model.core.model import Model


class LoggingOff(RoundHook):
    """Each offer below a courier's reservation value adds to their shortfall, whether they take it or not.

    The shortfall is in minutes of pay: 20 minutes of work at 90% of the reservation value add 2. Pay above that value
    makes up for it, once it is accepted, down to 0. A courier whose shortfall passes their own patience takes no more
    offers, and delivers what they have.
    """

    def __init__(self, model: "Model") -> None:
        self.model = model
        count = len(model.fleet)
        rng = stream(model.config.seed, "patience")
        self.patience_min = rng.exponential(model.config.couriers.patience_min, count)
        self.shortfall_min = np.zeros(count)

    def after_answers(self, offers: PendingOffers, accepted: Bools) -> None:
        self._weigh(offers.couriers, offers.true_quotes.work_min, offers.true_wage, accepted)

    def after_moves(self, moves: Moves) -> None:
        if self.model.config.rules.refusable_moves:
            self._weigh(moves.courier, moves.ride_min, moves.wage, moves.accepted)

    def _weigh(self, couriers: Ints, work_min: Floats, wage: Floats, accepted: Bools) -> None:
        fleet = self.model.fleet
        short_min = work_min * (1 - wage / fleet.reservation[couriers])
        short_min = np.where(accepted, short_min, np.maximum(short_min, 0))
        self.shortfall_min[couriers] = np.maximum(self.shortfall_min[couriers] + short_min, 0)

        leaving = couriers[self.shortfall_min[couriers] > self.patience_min[couriers]]
        fleet.logged_off_min[leaving] = fleet.shift_end_min[leaving] = self.model.minute
