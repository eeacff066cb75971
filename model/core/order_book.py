"""The orders' state, as columns."""

from enum import IntEnum

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, ScalarViews
from waimai.model.behaviour.demand import due_times
from waimai.model.behaviour.demand_process import NewOrders
from waimai.model.config.simulation import SimulationConfig
from waimai.model.market.kernel import LATE_TOLERANCE_MIN
from waimai.model.roads.router import Router


class Status(IntEnum):
    """Where an order stands. From `DELIVERED` on, it has ended."""

    FUTURE = 0
    OPEN = 1
    ACCEPTED = 2
    DELIVERED = 3
    LOST = 4
    CANCELLED = 5


class OrderBook:
    """A row for each order that the demand process has announced, by time of placement. The row is the order's id.

    Order `n` has two stops: its pickup is stop `2n` and its drop-off is stop `2n + 1`. Times are on the run's clock,
    and NaN for what has not happened. The columns are replaced when the book grows, so do not keep them.
    """

    placed_min: Floats
    expected_min: Floats
    """When the platform expects the meal to be ready."""
    ready_min: Floats
    collect_min: Floats
    """The earliest that it may be picked up."""
    cancels_min: Floats
    """When the customer would cancel, or infinity."""
    counter_delay_min: Floats
    """How much longer than usual it will take to change hands at the counter. It may be negative."""
    door_delay_min: Floats
    expires_min: Floats
    due_min: Floats
    pickup: Ints
    dropoff: Ints
    stop_node: Ints
    direct_km: Floats
    direct_min: Floats
    status: Ints
    courier: Ints
    offer: Ints
    """The number of the offer in which it was accepted, or -1."""
    on_offer_until_min: Floats
    """When the answer to its latest offer comes."""
    price: Floats
    accepted_min: Floats
    picked_min: Floats
    delivered_min: Floats
    cancelled_min: Floats
    basket: Floats
    """What the meal is worth. This and the next two are 0 without `[customers]`."""
    tip: Floats
    surplus: Floats
    """How much more its customer would have paid."""

    def __init__(self, orders: NewOrders, router: Router, config: SimulationConfig) -> None:
        self._router = router
        self._config = config
        vars(self).update(self._columns_of(orders))
        self.line = orders.demand.line
        """Each order's line in the user's file, if they came from one."""
        self.ids = _own_ids(orders)
        """The user's own ids of orders and restaurants, which no policy sees."""
        self.ready_is_known = orders.ready_is_known
        self.opened = 0
        """How many orders have been placed so far."""
        self.cells = ScalarViews(self)

    def __len__(self) -> int:
        return len(self.status)

    def add(self, orders: NewOrders) -> None:
        """Append orders that are placed after all those in the book."""
        for name, column in self._columns_of(orders).items():
            setattr(self, name, np.concatenate([getattr(self, name), column]))
        if self.line is not None and orders.demand.line is not None:
            self.line = np.concatenate([self.line, orders.demand.line])
        self.ids = {name: np.concatenate([self.ids[name], ids]) for name, ids in _own_ids(orders).items()}
        vars(self.cells).update(vars(ScalarViews(self)))  # In place, since agents hold `cells`.

    def is_late(self, rows: int | slice | Ints, delivered_min: Floats | float) -> Bools:
        return delivered_min > self.due_min[rows] + LATE_TOLERANCE_MIN

    def seen_ready(self, rows: Ints | slice, minute: float) -> Floats:
        """The platform hears when a meal is ready. Until then it has only what was expected, or "any moment now"."""
        if self.ready_is_known:
            return self.collect_min[rows]
        estimate_min = np.maximum(self.expected_min[rows], minute)
        return np.where(self.ready_min[rows] <= minute, self.collect_min[rows], estimate_min)

    def seen_tip(self, rows: Ints | slice) -> Floats:
        """The tips that the platform and couriers know of before delivery."""
        return self.tip[rows] * (self._config.customers.tip_prompt == "before")

    def _columns_of(self, orders: NewOrders) -> dict[str, np.ndarray]:
        demand = orders.demand
        count = len(orders)
        direct_km = self._router.km(demand.pickup, demand.dropoff)
        not_yet_known = ("price", "accepted_min", "picked_min", "delivered_min", "cancelled_min")
        return {
            "placed_min": demand.placed_min,
            "expected_min": orders.expected_min,
            "ready_min": orders.ready_min,
            "collect_min": orders.ready_min.copy(),
            "cancels_min": orders.cancels_min,
            "counter_delay_min": orders.counter_delay_min,
            "door_delay_min": orders.door_delay_min,
            "expires_min": self._config.rules.expiry_min(demand.placed_min, orders.ready_min),
            "due_min": due_times(self._config, demand, orders.expected_min, direct_km),
            "pickup": demand.pickup,
            "dropoff": demand.dropoff,
            "stop_node": np.column_stack([demand.pickup, demand.dropoff]).ravel(),
            "direct_km": direct_km,
            "direct_min": self._router.minutes(demand.pickup, demand.dropoff),
            "status": np.full(count, Status.FUTURE, np.int8),
            "courier": np.full(count, -1),
            "offer": np.full(count, -1),
            "on_offer_until_min": np.zeros(count),
            **orders.spending._asdict(),
            **{name: np.full(count, np.nan) for name in not_yet_known},
        }


def _own_ids(orders: NewOrders) -> dict[str, np.ndarray]:
    named = {"order_id": orders.demand.order_id, "restaurant_id": orders.demand.restaurant_id}
    return {name: ids for name, ids in named.items() if ids is not None}
