"""The life of one courier."""

from typing import TYPE_CHECKING

import mesa
import numpy as np
import simpy

from waimai.model.core.fleet import Choice
from waimai.model.core.orders import Life
from waimai.model.market import kernel

if TYPE_CHECKING:
    from waimai.model.core.model import Model

_collect = getattr(kernel.collect, "py_func", kernel.collect)  # One call is quicker uncompiled.


class Courier(mesa.Agent):
    """Waits, rides, collects and hands over. The state that policies ask about is in the fleet's columns.

    A leg is one SimPy timeout; `Fleet.catch_up` moves riders along its edges whenever somebody looks.
    """

    def __init__(self, model: "Model", row: int) -> None:
        super().__init__(model)
        self.row = row
        self.clock, self.fleet, self.book, self.log = model.clock, model.fleet.cells, model.book.cells, model.log
        self.paced = bool(model.traffic)  # Whether a leg may be ridden at other than their own speed.
        self.sent_to: int | None = None
        self.engaged_since: float | None = None
        self.served_until = 0.0
        self.riding = False
        self.call: simpy.Event | None = None
        self.process = self.clock.process(self.live())

    def live(self) -> Life:
        clock, fleet, row = self.clock, self.fleet, self.row
        start, end = fleet.shift_start_min[row], min(fleet.shift_end_min[row], self.model.config.end_min)
        if fleet.choice[row] == Choice.STAY_HOME or start >= end:
            fleet.shift_end_min[row] = 0.0
            return
        self.note("start", -1, fleet.node[row], start, start)
        self.served_until = start
        while True:
            stop = fleet.route[row, fleet.done[row]] if fleet.done[row] < fleet.planned[row] else None
            target = self.sent_to if stop is None else self.book.stop_node[stop]
            if target is None:
                self.call = clock.event()
                yield self.call
                continue

            arrive = self.set_out(target)
            try:
                yield clock.timeout(max(arrive - clock.now, 0.0))
            except simpy.Interrupt:
                continue
            self.riding = False
            fleet.node[row], fleet.to_go[row], fleet.since_min[row], fleet.target[row] = target, 0.0, arrive, -1

            if stop is None:
                self.sent_to = None
            if (leave := self.end_ride(target, arrive) if stop is None else self.serve(stop, arrive)) > arrive:
                yield clock.timeout(max(leave - clock.now, 0.0))  # Nothing cuts this short.
            if stop is not None and stop & 1:
                self.hand_over(stop >> 1, arrive, leave)

    def take_on(self, minute: float) -> None:
        """The route in the fleet's columns has changed."""
        if self.engaged_since is None:
            self.engaged_since = minute
        self.send(None)

    def give_up(self, order: int, minute: float) -> None:
        """A cancelled order leaves the route. With nothing else to do, a rider stops at the next junction."""
        fleet, row = self.model.fleet, np.array([self.row])
        kept = [stop for stop in fleet.stops_ahead(row)[0].tolist() if stop >= 0 and stop >> 1 != order]
        fleet.replan(row, np.array([kept + [-1] * (fleet.route.shape[1] - len(kept))]))
        if kept or self.riding:
            self.send(None if kept else self.fleet.node[self.row])
        if not kept and self.served_until <= minute and self.engaged_since is not None:
            self.log.trips.append((self.row, self.engaged_since, minute))
            self.engaged_since = None

    def send(self, node: int | None) -> None:
        """A waiting courier is called, a riding one is interrupted, and one being served finishes first."""
        self.sent_to = node
        if self.riding:
            self.riding = False
            self.process.interrupt()
        elif self.call:
            self.call.succeed()
            self.call = None

    def set_out(self, target: int) -> float:
        """Ride from where the courier really is, first to the end of the present street. Returns the arrival time."""
        fleet, row = self.fleet, self.row
        node, since, speed, former = fleet.node[row], fleet.since_min[row], fleet.leg_speed[row], fleet.target[row]
        at_junction = since + fleet.to_go[row] / speed
        if former < 0:
            if since > self.served_until:
                self.note("wait", -1, node, self.served_until, since)
        elif former != target and at_junction > self.served_until + 1e-9:
            self.note("divert", -1, node, at_junction, at_junction)
            self.served_until = at_junction
        if self.paced and former != target:
            speed = fleet.leg_speed[row] = fleet.speed[row] * self.pace(target, since)
            fleet.to_go[row] = (at_junction - since) * speed  # The present street takes as long as it would have.
        fleet.target[row], self.riding = target, True
        return at_junction + self.model.minutes_to[target, node] / speed

    def pace(self, target: int, minute: float) -> float:
        """The factor on their own speed for a leg."""
        return self.model.traffic.factor(self.row, target, minute) if self.model.traffic else 1.0

    def note(self, kind: str, order: int, node: int, arrive: float, leave: float) -> None:
        self.log.stops.append((self.row, kind, order, node, arrive, leave))

    def end_ride(self, node: int, arrive: float) -> float:
        """One that was for no order. Returns the time of leaving."""
        self.note("move", -1, node, arrive, arrive)
        self.served_until = arrive
        return arrive

    def serve(self, stop: int, arrive: float) -> float:
        """Step up to a counter or a door. Returns the time of leaving."""
        fleet, book, row, rules = self.fleet, self.book, self.row, self.model.config.rules
        order, is_pickup = stop >> 1, not stop & 1
        if is_pickup:
            same_counter = fleet.at_counter[row] and arrive == self.served_until
            ready = book.collect_min[order]
            book.picked_min[order], leave = _collect(arrive, ready, rules.counter_min / 2, same_counter)
            fleet.awaited[row], fleet.counter_free_min[row] = order, arrive + rules.counter_min * (not same_counter)
        else:
            leave = arrive + rules.door_min
        self.note("pickup" if is_pickup else "dropoff", order, fleet.node[row], arrive, leave)
        fleet.done[row] += 1
        fleet.at_counter[row], fleet.since_min[row], self.served_until = is_pickup, leave, leave
        return leave

    def hand_over(self, order: int, arrive: float, leave: float) -> None:
        self.model.book.agents[order].deliver(arrive + self.model.config.rules.door_min / 2)
        if self.fleet.done[self.row] == self.fleet.planned[self.row] and self.engaged_since is not None:
            self.log.trips.append((self.row, self.engaged_since, leave))
            self.engaged_since = None
