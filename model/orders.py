"""Orders: their columns, and the life of one."""

from collections.abc import Generator
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import mesa
import numpy as np
import simpy

from waimai.model.arrays import Cells, Floats
from waimai.model.demand import Demand
from waimai.model.roads.router import Router
from waimai.model.settings import Rules

if TYPE_CHECKING:
    from waimai.model.model import Model

Life = Generator[simpy.Event, Any, None]


class Status(IntEnum):
    FUTURE = 0
    OPEN = 1
    ACCEPTED = 2
    DELIVERED = 3
    LOST = 4


class OrderBook:
    """A row for every order of the run, future ones included. The row is the order's id.

    Order `n` has two stops: its pickup is stop `2n` and its drop-off is stop `2n + 1`.
    """

    def __init__(self, demand: Demand, preparation_min: Floats, router: Router, rules: Rules) -> None:
        count = len(demand.placed_min)
        self.line = demand.line
        self.placed_min = demand.placed_min
        self.ready_min = demand.placed_min + preparation_min
        self.expires_min = self.ready_min + rules.lost_after_min
        self.due_min = demand.placed_min + rules.late_after_min
        self.pickup, self.dropoff = demand.pickup, demand.dropoff
        self.direct_km = router.km(demand.pickup, demand.dropoff)
        self.direct_min = router.minutes(demand.pickup, demand.dropoff)
        self.stop_node = np.column_stack([self.pickup, self.dropoff]).ravel()
        self.stop_min = np.column_stack([self.ready_min, self.due_min]).ravel()

        self.status = np.full(count, Status.FUTURE, np.int8)
        self.courier = np.full(count, -1)
        self.price, self.accepted_min, self.picked_min, self.delivered_min = np.full((4, count), np.nan)
        self.agents: dict[int, Order] = {}
        self.placed = 0
        self.cells = Cells(self)

    def __len__(self) -> int:
        return len(self.status)


class Order(mesa.Agent):
    """In the model from the first round after its placement until it is lost or delivered."""

    def __init__(self, model: "Model", row: int) -> None:
        super().__init__(model)
        self.row = row
        self.delivered = model.clock.event()
        model.book.agents[row] = self
        model.clock.process(self.live(model.clock, model.book.cells))

    @property
    def status(self) -> Status:
        return Status(self.model.book.status[self.row])

    def deliver(self, minute: float) -> None:
        """Written down here, because a quick delivery finds the order's process still asleep."""
        book = self.model.book.cells
        book.delivered_min[self.row], book.status[self.row] = minute, Status.DELIVERED
        self.delivered.succeed()

    def live(self, clock: simpy.Environment, book: Cells) -> Life:
        row = self.row
        if book.courier[row] < 0:  # Nobody took it at once, so it is cooked, and waits as long as it can.
            yield clock.timeout(max(book.expires_min[row] - clock.now, 0.0))
        if book.courier[row] < 0:
            book.status[row] = Status.LOST
        else:
            yield self.delivered
        del self.model.book.agents[row]
        self.remove()


def place_orders(model: "Model") -> None:
    """Open the orders placed since the last round. Nobody looks in between, so they need no event each."""
    book, now = model.book, model.clock.now
    first, book.placed = book.placed, int(book.placed_min.searchsorted(now))
    book.status[first : book.placed] = np.where(book.expires_min[first : book.placed] < now, Status.LOST, Status.OPEN)
    for row in range(first, book.placed):
        Order(model, row)
