"""The life of one courier."""

from typing import TYPE_CHECKING, NamedTuple

import mesa
import numpy as np
import simpy

from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.fleet import Choice
from waimai.model.core.log import KIND_NUMBER, Stop, pack_stop
from waimai.model.market import kernel

if TYPE_CHECKING:
    from waimai.model.core.model import Model

NO_STOP = -1
_collect = getattr(kernel.collect, "py_func", kernel.collect)  # One call is quicker uncompiled.


class OwnRide(NamedTuple):
    """A ride that a courier makes for themselves, such as to swap a battery. `kind` is that of the stop at its end."""

    node: int
    kind: str
    stay_min: float
    chosen_min: float


class Service(NamedTuple):
    """The scenario's settings for counters and doors, which are quicker to read from here."""

    counter_min: float
    door_min: float
    same_counter_m: float
    same_door_m: float

    @classmethod
    def of(cls, config: SimulationConfig) -> "Service":
        rules, conditions = config.rules, config.conditions
        return cls(rules.counter_min, rules.door_min, conditions.same_counter_m, conditions.same_door_m)


class Courier(mesa.Agent):
    """Waits, rides, collects and hands over. The state that policies ask about is in the fleet's columns.

    `go_on`, `arrive` and `_leave` follow each other in a circle. A leg is one SimPy timeout, and so is a service that
    takes time. They call the courier back, which costs half of what resuming and interrupting a SimPy process would.
    `Fleet.catch_up` moves riders along their legs' edges whenever somebody looks.

    A stop is a number, as in the order book: `stop >> 1` is its order, and `stop & 1` says whether it is the drop-off.
    """

    def __init__(self, model: "Model", row: int) -> None:
        super().__init__(model)
        self.row = row
        self.clock = model.clock
        self.fleet = model.fleet.cells
        self.book = model.book.cells
        self.log = model.log
        self.hooks = model.hooks
        self.agenda = model.agenda
        self.service = model.service
        self.speed_varies = bool(model.traffic or model.hooks)
        self.destination: int | None = None  # Where to ride once no stop is left.
        self.own_ride: OwnRide | None = None
        self.engaged_since: float | None = None
        self.served_until = 0.0  # When they left their last stop, or will leave the present one.
        self.works = False  # Known once the clock has started.
        self.waiting = True
        self.riding = False
        self.arrive_min = 0.0  # When their latest leg ends.
        self.arrival: simpy.Timeout | None = None  # Its event, while that is on the clock.
        self.stop = NO_STOP  # The one that they are riding to, or are served at.

    def start_shift(self) -> None:
        """Called as the clock starts, when everybody has chosen whether to work."""
        fleet, row = self.fleet, self.row
        start = fleet.shift_start_min[row]
        end = min(fleet.shift_end_min[row], self.model.config.end_min)
        if fleet.choice[row] == Choice.STAY_HOME or start >= end:
            fleet.shift_end_min[row] = 0.0
            return
        self._record_stop("start", -1, fleet.node[row], start, start)
        self.served_until = start
        self.works = True
        if self.destination is not None:
            self.send(self.destination)

    def go_on(self) -> None:
        """Set out for the next stop, or else for the destination, or else wait to be sent somewhere."""
        fleet, row = self.fleet, self.row
        done = fleet.done[row]
        if done < fleet.planned[row]:
            self.stop = fleet.route[row, done]
            target = self.book.stop_node[self.stop]
        elif self.destination is not None:
            self.stop = NO_STOP
            target = self.destination
        else:
            self.waiting = True
            return
        self.arrive_min = self._set_out(target)
        self.riding = True
        self.agenda.add_arrival(self)

    def arrive(self, arrival: simpy.Event) -> None:
        """End a leg, and be served there."""
        fleet, row = self.fleet, self.row
        arrive = self.arrive_min
        node = fleet.target[row]
        self.riding = False
        self.arrival = None
        fleet.node[row] = node
        fleet.to_go[row] = 0.0
        fleet.since_min[row] = arrive
        fleet.target[row] = -1

        leave = self._end_ride(node, arrive) if self.stop == NO_STOP else self._serve(node, arrive)
        if leave > arrive:
            self.clock.timeout(max(leave - self.clock.now, 0.0)).callbacks.append(self._leave)  # It is never cut short.
        else:
            self._leave(arrival)

    def take_on(self, minute: float) -> None:
        """Follow the route in the fleet's columns, to which an accepted offer has added."""
        if self.engaged_since is None:
            self.engaged_since = minute
        self.send(None)

    def drop_order(self, order: int, minute: float) -> None:
        """Take a cancelled order off the route. With nothing else to do, a rider stops at the next junction."""
        fleet = self.model.fleet
        rows = np.array([self.row])
        kept = [stop for stop in fleet.stops_ahead(rows)[0].tolist() if stop >= 0 and stop >> 1 != order]
        padding = [-1] * (fleet.route.shape[1] - len(kept))
        fleet.replan(rows, np.array([kept + padding]))
        if kept:
            self.send(None)
            return
        if self.riding:
            self.send(self.fleet.node[self.row])
        if self.served_until <= minute:
            self._end_trip(minute)

    def ride_for_self(self, node: int, kind: str = "move", stay_min: float = 0.0) -> None:
        """Leave the market to ride to `node` and stay there for a while. Accepted orders are delivered first."""
        self.own_ride = OwnRide(node, kind, stay_min, self.model.minute)
        self.fleet.away_until_min[self.row] = np.inf
        self.send(node)

    def send(self, node: int | None) -> None:
        """Make the courier look at their route again, and ride on to `node` after it, unless they have a ride to make.

        A waiting courier sets out, a riding one turns, and one who is being served finishes first.
        """
        self.destination = node if self.own_ride is None else self.own_ride.node
        if self.riding or (self.waiting and self.works):
            self.riding = self.waiting = False
            self.agenda.add_departure(self)

    def come_back(self, minute: float, node: int | None) -> None:
        """Begin a later shift: at `node`, or else where they stand. One who is still under way just goes on."""
        if not self.waiting:
            return
        fleet, row = self.fleet, self.row
        if minute > self.served_until:
            self._record_stop("wait", -1, fleet.node[row], self.served_until, minute)
        if node is not None:
            fleet.node[row] = node
        self._record_stop("start", -1, fleet.node[row], minute, minute)
        fleet.since_min[row] = self.served_until = minute
        fleet.at_counter[row] = False

    def _leave(self, _: simpy.Event) -> None:
        if self.stop != NO_STOP and self.stop & 1:
            fleet, row = self.fleet, self.row
            self.model.orders[self.stop >> 1].deliver(fleet.handover_min[row])
            if fleet.done[row] == fleet.planned[row]:
                self._end_trip(self.served_until)
        self.go_on()

    def _set_out(self, target: int) -> float:
        """Ride from where the courier really is, first to the end of the present street. Returns the arrival time."""
        fleet, row = self.fleet, self.row
        node = fleet.node[row]
        since = fleet.since_min[row]
        speed = fleet.leg_speed[row]
        former_target = fleet.target[row]
        at_junction = since + fleet.to_go[row] / speed
        if former_target < 0:
            if since > self.served_until:
                self._record_stop("wait", -1, node, self.served_until, since)
        elif former_target != target and at_junction > self.served_until + 1e-9:
            self._record_stop("divert", -1, node, at_junction, at_junction)
            self.served_until = at_junction
        if self.speed_varies and former_target != target:
            speed = fleet.leg_speed[row] = fleet.speed[row] * self._speed_factor(target, since)
            fleet.to_go[row] = (at_junction - since) * speed  # The present street takes as long as it would have.
        fleet.target[row] = target
        return at_junction + self.model.minutes_to[target, node] / speed

    def _speed_factor(self, target: int, minute: float) -> float:
        """The factor on their own speed for a leg."""
        traffic = self.model.traffic
        factor = traffic.factor(self.row, target, minute) if traffic else 1.0
        for hook in self.hooks:
            factor = hook.leg_speed_factor(self.row, target, factor)
        return factor

    def _end_ride(self, node: int, arrive: float) -> float:
        """Arrive from a ride that was for no order. Returns the time of leaving."""
        self.destination = None
        ride, self.own_ride = self.own_ride, None
        if ride is None:
            self._record_stop("move", -1, node, arrive, arrive)
            self.served_until = arrive
            return arrive
        leave = arrive + ride.stay_min
        self.log.own_rides.append((self.row, max(ride.chosen_min, self.served_until), leave))
        self._record_stop(ride.kind, -1, node, arrive, leave)
        self.fleet.since_min[self.row] = self.fleet.away_until_min[self.row] = self.served_until = leave
        return leave

    def _serve(self, node: int, arrive: float) -> float:
        """Step up to a counter or a door. Returns the time of leaving."""
        fleet, row = self.fleet, self.row
        order = self.stop >> 1
        is_pickup = not self.stop & 1
        leave = self._serve_counter(order, arrive) if is_pickup else self._serve_door(order, arrive)
        self._record_stop("pickup" if is_pickup else "dropoff", order, node, arrive, leave)
        fleet.done[row] += 1
        fleet.at_counter[row] = is_pickup
        fleet.since_min[row] = self.served_until = leave
        return leave

    def _serve_counter(self, order: int, arrive: float) -> float:
        """Half of the counter time comes before the handover, and half after. Returns the time of leaving."""
        fleet, book, row = self.fleet, self.book, self.row
        counter_min = self.service.counter_min
        nearby_m = self.service.same_counter_m
        same_counter = fleet.at_counter[row] and arrive == self.served_until
        if nearby_m and self._is_like_stop_nearby(-1, nearby_m):
            picked = max(arrive, book.collect_min[order])
            leave = picked + counter_min / 2
        else:
            delay_min = 0.0 if same_counter else book.counter_delay_min[order]
            picked, leave = _collect(arrive + delay_min, book.collect_min[order], counter_min / 2, same_counter)
        if nearby_m and self._is_like_stop_nearby(+1, nearby_m):
            leave = picked
        book.picked_min[order] = picked
        fleet.handover_min[row] = -np.inf if same_counter else picked
        fleet.usual_handover_min[row] = max(arrive + counter_min / 2, book.collect_min[order])
        fleet.awaited[row] = order
        fleet.counter_free_min[row] = arrive if same_counter else arrive + counter_min
        return leave

    def _serve_door(self, order: int, arrive: float) -> float:
        """Half of the door time comes before the handover, and half after. Returns the time of leaving."""
        fleet, row = self.fleet, self.row
        door_min = self.service.door_min
        nearby_m = self.service.same_door_m
        before_min = door_min / 2
        delay_min = self.book.door_delay_min[order]
        if nearby_m and self._is_like_stop_nearby(-1, nearby_m):
            door_min -= before_min
            before_min = delay_min = 0.0
        if nearby_m and self._is_like_stop_nearby(+1, nearby_m):
            door_min = before_min
        fleet.handover_min[row] = arrive + delay_min + before_min
        fleet.usual_handover_min[row] = arrive + before_min
        return arrive + delay_min + door_min

    def _is_like_stop_nearby(self, step: int, metres: float) -> bool:
        """Whether the stop before the present one (-1), or the one after it (+1), is of its kind and so near."""
        fleet, row = self.fleet, self.row
        position = fleet.done[row] + step
        if not 0 <= position < fleet.planned[row]:
            return False
        other = fleet.route[row, position]
        if other & 1 != fleet.route[row, fleet.done[row]] & 1:
            return False
        return bool(1000 * self.model.city.roads.straight_km(fleet.node[row], self.book.stop_node[other]) < metres)

    def _end_trip(self, minute: float) -> None:
        if self.engaged_since is not None:
            self.log.trips.append((self.row, min(self.engaged_since, minute), minute))
            self.fleet.last_trip_end_min[self.row] = minute
            self.engaged_since = None

    def _record_stop(self, kind: str, order: int, node: int, arrive: float, leave: float) -> None:
        self.log.packed_stops += pack_stop(self.row, KIND_NUMBER[kind], order, node, arrive, leave)
        for hook in self.hooks:
            hook.on_stop(Stop(self.row, kind, order, node, arrive, leave))
