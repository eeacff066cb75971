"""An idle courier who is left alone rides back to where they have been getting orders."""

from collections import defaultdict, deque
from typing import TYPE_CHECKING

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.core.hooks import RoundHook
from waimai.model.core.log import Moves
from waimai.model.core.offers import PendingOffers
from waimai.model.streams import keyed_uniform, stream

if TYPE_CHECKING:
    from waimai.model.core.model import Model

REMEMBERED_JOBS = 5


class Drifting(RoundHook):
    """Once after each trip, a courier rides to the restaurant of one of their latest jobs, chosen at random.

    The ride is unpaid, and they take offers on the way. One who goes where the platform sends them stays there.
    """

    def __init__(self, model: "Model") -> None:
        self.model = model
        self._key = stream(model.config.seed, "drifting").integers(2**62)
        self._restaurants: dict[int, deque[int]] = defaultdict(lambda: deque(maxlen=REMEMBERED_JOBS))
        self._may_drift = np.zeros(len(model.fleet), bool)

    def before_round(self) -> None:
        model, fleet = self.model, self.model.fleet
        is_free = fleet.online(model.minute) & fleet.without_stops() & ~fleet.self_directed
        is_free &= fleet.since_min <= model.minute  # Else they are still at their last door.
        has_waited = fleet.last_trip_end_min + model.config.couriers.drift_after_min <= model.minute
        couriers = np.flatnonzero(self._may_drift & is_free & has_waited)
        self._may_drift[couriers] = False

        uniform = keyed_uniform(self._key, couriers, fleet.offers[couriers])
        for courier, draw in zip(couriers.tolist(), uniform.tolist(), strict=True):
            restaurants = self._restaurants[courier]
            model.couriers[courier].send(restaurants[int(draw * len(restaurants))])

    def after_answers(self, offers: PendingOffers, accepted: Bools) -> None:
        couriers = offers.couriers[accepted]
        pickups = self.model.book.pickup[offers.orders[accepted, 0]]
        for courier, pickup in zip(couriers.tolist(), pickups.tolist(), strict=True):
            self._restaurants[courier].append(pickup)
        self._may_drift[couriers] = True

    def after_moves(self, moves: Moves) -> None:
        self._may_drift[moves.courier[moves.accepted]] = False
