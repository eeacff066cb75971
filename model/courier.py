"""The life of one courier."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import mesa
import simpy

from waimai.model import kernel
from waimai.model.fleet import Choice
from waimai.model.orders import Life

if TYPE_CHECKING:
    from waimai.model.model import Model

_collect = getattr(kernel.collect, "py_func", kernel.collect)  # One call is quicker uncompiled.


class Courier(mesa.Agent):
    """Waits, rides, collects and hands over. The state that policies ask about is in the fleet's columns.

    A leg is one SimPy timeout; `Fleet.catch_up` moves riders along its edges whenever somebody looks.
    """

    def __init__(self, model: "Model", row: int) -> None:
        super().__init__(model)
        self.row = row
        self.clock, self.fleet, self.book, self.log = model.clock, model.fleet, model.book, model.log
        self.sent_to: int | None = None
        self.engaged_since: float | None = None
        self.served_until = 0.0
        self.being_served = False
        self.process = self.clock.process(self.live())

    def live(self) -> Life:
        fleet, row = self.fleet, self.row
        start = fleet.shift_start_min.item(row)
        if fleet.choice[row] == Choice.STAY_HOME or start >= min(fleet.shift_end_min[row], self.model.world.end_min):
            fleet.shift_end_min[row] = 0
            return
        self.log.stops.append((row, "start", -1, fleet.node.item(row), start, start))
        self.served_until = start
        while True:
            try:
                if fleet.done.item(row) < fleet.planned.item(row):
                    stop = fleet.route.item(row, fleet.done.item(row))
                    arrive = yield from self.ride(self.book.stop_node.item(stop))
                    yield from self.serve(stop, arrive)
                elif (node := self.sent_to) is not None:
                    arrive = yield from self.ride(node)
                    self.log.stops.append((row, "move", -1, node, arrive, arrive))
                    self.sent_to, self.served_until = None, arrive
                else:
                    yield self.clock.event()
            except simpy.Interrupt:
                continue

    def take_on(self, minute: float) -> None:
        """The route in the fleet's columns has changed."""
        self.sent_to = None
        if self.engaged_since is None:
            self.engaged_since = minute
        if not self.being_served:
            self.process.interrupt()

    def send(self, node: int) -> None:
        self.sent_to = node
        self.process.interrupt()

    def ride(self, target: int) -> Generator[simpy.Event, None, float]:
        """Ride from where the courier really is, first to the end of the present street. Returns the arrival time."""
        fleet, row = self.fleet, self.row
        node, since, speed = fleet.node.item(row), fleet.since_min.item(row), fleet.speed.item(row)
        at_junction = since + fleet.to_go.item(row) / speed
        if (former := fleet.target.item(row)) < 0:
            if since > self.served_until:
                self.log.stops.append((row, "wait", -1, node, self.served_until, since))
        elif former != target and at_junction > self.served_until + 1e-9:
            self.log.stops.append((row, "divert", -1, node, at_junction, at_junction))
            self.served_until = at_junction
        fleet.target[row] = target
        arrive = at_junction + self.model.minutes_to.item(target, node) / speed
        yield self.clock.timeout(max(arrive - self.clock.now, 0))
        fleet.node[row], fleet.to_go[row], fleet.since_min[row], fleet.target[row] = target, 0.0, arrive, -1
        return arrive

    def serve(self, stop: int, arrive: float) -> Life:
        """Collect a meal or hand one over. Nothing cuts this short."""
        fleet, book, row, rules = self.fleet, self.book, self.row, self.model.world.rules
        order, is_pickup = stop // 2, stop % 2 == 0
        if is_pickup:
            same_counter = fleet.at_counter.item(row) and arrive == self.served_until
            book.picked_min[order], leave = _collect(
                arrive, book.ready_min.item(order), rules.counter_min / 2, same_counter
            )
        else:
            leave = arrive + rules.door_min
        self.log.stops.append((row, "pickup" if is_pickup else "dropoff", order, fleet.node.item(row), arrive, leave))
        fleet.done[row] += 1
        fleet.at_counter[row], fleet.since_min[row], self.served_until = is_pickup, leave, leave
        if leave > arrive:
            self.being_served = True
            yield self.clock.timeout(max(leave - self.clock.now, 0))
            self.being_served = False
        if not is_pickup:
            book.agents[order].hand_over(arrive + rules.door_min / 2)
            if fleet.done.item(row) == fleet.planned.item(row) and self.engaged_since is not None:
                self.log.trips.append((row, self.engaged_since, leave))
                self.engaged_since = None
