"""Orders: their columns, and the life of one."""

from collections.abc import Generator
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
import simpy

from waimai.model.arrays import Bools, Cells, Floats, Ints
from waimai.model.behaviour.conditions import cancellations
from waimai.model.behaviour.demand import Demand, draw_ready
from waimai.model.config.simulation import SimulationConfig
from waimai.model.market.kernel import LATE_TOLERANCE_MIN
from waimai.model.roads.router import Router

if TYPE_CHECKING:
    from waimai.model.core.model import Model

Life = Generator[simpy.Event, Any, None]


class Status(IntEnum):
    FUTURE = 0
    OPEN = 1
    ACCEPTED = 2
    DELIVERED = 3
    LOST = 4
    CANCELLED = 5


class OrderBook:
    """A row for every order of the run, future ones included. The row is the order's id.

    Order `n` has two stops: its pickup is stop `2n` and its drop-off is stop `2n + 1`.
    """

    def __init__(self, demand: Demand, router: Router, config: SimulationConfig) -> None:
        count, rules = len(demand.placed_min), config.rules
        self.line = demand.line
        named = {"order_id": demand.order_id, "restaurant_id": demand.restaurant_id}
        self.ids = {name: ids for name, ids in named.items() if ids is not None}
        """The user's own, which no policy sees."""
        self.placed_min = demand.placed_min
        self.expected_min, self.ready_min = draw_ready(config, demand)
        self.collect_min = self.ready_min.copy()  # The earliest that it may be picked up.
        self.cancels_min = cancellations(config, demand.placed_min)
        self.expires_min = self.ready_min + rules.lost_after_min
        self.due_min = demand.placed_min + rules.late_after_min
        self.pickup, self.dropoff = demand.pickup, demand.dropoff
        self.direct_km = router.km(demand.pickup, demand.dropoff)
        self.direct_min = router.minutes(demand.pickup, demand.dropoff)
        self.stop_node = np.column_stack([self.pickup, self.dropoff]).ravel()

        self.status = np.full(count, Status.FUTURE, np.int8)
        self.courier = np.full(count, -1)
        self.price, self.accepted_min, self.picked_min, self.delivered_min, self.cancelled_min = np.full(
            (5, count), np.nan
        )
        self.agents: dict[int, Order] = {}
        self.placed = 0
        self.cells = Cells(self)

    def __len__(self) -> int:
        return len(self.status)

    def is_late(self, rows: int | slice, delivered_min: Floats | float) -> Bools:
        return delivered_min > self.due_min[rows] + LATE_TOLERANCE_MIN

    def seen_ready(self, rows: Ints, minute: float) -> Floats:
        """The platform hears when a meal is ready. Until then it has only what was expected, or "any moment now"."""
        if self.expected_min is self.ready_min:
            return self.collect_min[rows]
        return np.where(
            self.ready_min[rows] <= minute, self.collect_min[rows], np.maximum(self.expected_min[rows], minute)
        )


class Order(mesa.Agent):
    """In the model from the first round after its placement until it is lost, cancelled or delivered."""

    def __init__(self, model: "Model", row: int) -> None:
        super().__init__(model)
        self.row = row
        self.ended = model.clock.event()
        model.book.agents[row] = self
        model.clock.process(self.live(model.clock, model.book.cells))

    @property
    def status(self) -> Status:
        return Status(self.model.book.status[self.row])

    def deliver(self, minute: float) -> None:
        """Written down here, because a quick delivery finds the order's process still asleep."""
        book = self.model.book.cells
        book.delivered_min[self.row], book.status[self.row] = minute, Status.DELIVERED
        self.ended.succeed()

    def cancel(self, minute: float) -> None:
        book = self.model.book.cells
        if book.courier[self.row] >= 0:
            self.model.couriers[book.courier[self.row]].give_up(self.row, minute)
        book.cancelled_min[self.row], book.status[self.row] = minute, Status.CANCELLED
        self.ended.succeed()

    def live(self, clock: simpy.Environment, book: Cells) -> Life:
        row = self.row
        if book.courier[row] < 0:  # Nobody took it at once, so it is cooked, and waits as long as it can.
            yield clock.timeout(max(book.expires_min[row] - clock.now, 0.0))
        if book.courier[row] < 0 and not self.ended.triggered:
            book.status[row] = Status.LOST
        else:
            yield self.ended
        del self.model.book.agents[row]
        self.remove()


def place_orders(model: "Model") -> None:
    """Open the orders placed since the last round. Nobody looks in between, so they need no event each."""
    book, now = model.book, model.clock.now
    first, book.placed = book.placed, int(book.placed_min.searchsorted(now))
    book.status[first : book.placed] = np.where(book.expires_min[first : book.placed] < now, Status.LOST, Status.OPEN)
    for row in range(first, book.placed):
        Order(model, row)


def cancel_orders(model: "Model") -> None:
    """Word of a cancellation comes with the next round. It is too late once a courier has stepped up to the counter."""
    book = model.book
    alive = (book.status == Status.OPEN.value) | (book.status == Status.ACCEPTED.value)
    for row in np.flatnonzero(alive & (book.cancels_min <= model.minute) & np.isnan(book.picked_min)).tolist():
        book.agents[row].cancel(model.minute)
