"""The couriers' state, as columns. This is the truth; `boundary` decides how much of it a policy sees."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, ScalarViews
from waimai.model.behaviour.acceptance import draw_choosiness
from waimai.model.behaviour.hours import NO_SHIFTS, Shifts, capped_ends, early_ends, planned_shifts
from waimai.model.behaviour.people import People
from waimai.model.behaviour.price_means import starting_means
from waimai.model.compiled import compiled
from waimai.model.config.simulation import SimulationConfig
from waimai.model.roads.city import City
from waimai.model.roads.router import Router


class Choice(IntEnum):
    """What a courier does about their data."""

    SHARE = 0
    WITHHOLD = 1
    STAY_HOME = 2


class ListedCouriers(NamedTuple):
    """The columns of a user's table of couriers. One that is None is drawn from the scenario's settings.

    `start_min` and `end_min` are of each courier's first shift in the run. `later_shifts` holds the others, in order of
    time. They begin within the run, and no two of a courier's overlap.

    On a day of a week, `people` says who they are, and `worked_min` how long each has been online earlier in it.
    """

    node: Ints | None = None
    start_min: Floats | None = None
    end_min: Floats | None = None
    reservation: Floats | None = None
    speed: Floats | None = None
    capacity: Ints | None = None
    choice: Ints | None = None
    id: np.ndarray | None = None
    later_shifts: Shifts = NO_SHIFTS
    people: People | None = None
    worked_min: Floats | None = None


class Fleet:
    """A row for every courier, those at home included. The row is the courier's id."""

    def __init__(self, config: SimulationConfig, city: City, listed: ListedCouriers | None = None) -> None:
        listed = listed or ListedCouriers()
        settings = config.couriers
        count = settings.count
        self.ids = None if listed.id is None else listed.id.tolist()

        # Who they are. Drawn row by row, so that a larger fleet holds the smaller one.
        self.people = listed.people or People(config.seed, np.arange(count))
        draws = self.people.uniform("couriers", 8)
        self.reservation = _listed_or(listed.reservation, np.interp(draws[:, 0], (0, 1), settings.reservation))
        self.speed = _listed_or(listed.speed, np.interp(draws[:, 1], (0, 1), settings.speed))
        capacity = settings.capacity[0] + draws[:, 2] * (np.ptp(settings.capacity) + 1)
        self.capacity = _listed_or(listed.capacity, capacity.astype(int))
        choice = _listed_or(listed.choice, _fixed_choices(config, draws[:, 3]))
        self.choice = allowed_choices(choice, config.privacy.regime)
        self.choosiness = draw_choosiness(config, self.people)

        # When they work: their latest shift to have begun, or else their first. It may end before it was planned to.
        start_min, end_min = planned_shifts(config, draws[:, 4])
        self.shift_start_min = _listed_or(listed.start_min, start_min)
        self.planned_end_min = _listed_or(listed.end_min, end_min)
        self.later_shifts = listed.later_shifts
        if config.week.days and config.week.most_hours:
            self._cap_hours(config, _listed_or(listed.worked_min, np.zeros(count)))
        later = self.later_shifts
        every_start_min = np.append(self.shift_start_min, later.start_min)
        every_end_min = early_ends(config, every_start_min, np.append(self.planned_end_min, later.end_min))
        self.shift_end_min = every_end_min[:count]
        self.later_end_min = every_end_min[count:]
        self.last_trip_end_min = np.zeros(count)
        self.away_until_min = np.zeros(count)  # On a ride of their own, and so out of the market.
        self.self_directed = np.zeros(count, bool)  # Choosing their own rides, and so deaf to the platform's moves.

        # How they have answered.
        self.accepted_mean, self.refused_mean = starting_means(config, self.reservation)
        self.offers = np.zeros(count, int)
        self.offers_at_refused_move = np.full(count, -1)  # The refusal stands until `offers` has grown.
        self.answering_until_min = np.zeros(count)
        self.logged_off_min = np.full(count, np.nan)  # When they gave up for want of fair offers.

        # Where they are. At `since_min` a courier was `to_go` minutes (at speed factor 1) from the junction `node`.
        # While one is served at a stop, `since_min` lies ahead: it is when they will leave.
        self.node = (city.density.scatter(draws[:, 5:]) if listed.node is None else listed.node).astype(int)
        self.to_go = np.zeros(count)
        self.since_min = self.shift_start_min.copy()
        self.target = np.full(count, -1)
        self.leg_speed = self.speed.copy()
        self.at_counter = np.zeros(count, bool)
        self.awaited = np.full(count, -1)  # The order for which they last stepped up to a counter.
        self.counter_free_min = np.zeros(count)  # When that service would be over, were the meal ready.
        self.handover_min = np.zeros(count)  # When the meal changes hands at their latest stop.
        self.usual_handover_min = np.zeros(count)  # When it would, if the service took its usual time.

        # Where they go. The stops still to be reached are `route[done:planned]`, numbered as in the order book.
        self.route = np.zeros((count, 2 * config.most_orders), int)
        self.done = np.zeros(count, int)
        self.planned = np.zeros(count, int)

        self.cells = ScalarViews(self)

    def __len__(self) -> int:
        return len(self.node)

    def _cap_hours(self, config: SimulationConfig, worked_min: Floats) -> None:
        """Cut the planned shifts to what is left of `week.most_hours`."""
        count = len(worked_min)
        later = self.later_shifts
        every_shift = Shifts(
            courier=np.append(np.arange(count), later.courier),
            start_min=np.append(self.shift_start_min, later.start_min),
            end_min=np.append(self.planned_end_min, later.end_min),
        )
        end_min = capped_ends(config, every_shift, 60 * config.week.most_hours - worked_min)
        self.planned_end_min = end_min[:count]
        self.later_shifts = later._replace(end_min=end_min[count:])

    def online(self, minute: float) -> Bools:
        """Whether each is in the market, where the platform can see them."""
        present = (self.choice != Choice.STAY_HOME.value) & (self.away_until_min <= minute)
        return present & (self.shift_start_min <= minute) & (minute < self.shift_end_min)

    def works(self, span: tuple[float, float]) -> Bools:
        """Whether each is on shift for some of a span."""
        return (self.choice != Choice.STAY_HOME) & (self.shift_minutes(span) > 0)

    def shift_minutes(self, span: tuple[float, float]) -> Floats:
        """How many minutes of a span lie in each courier's present shift, and in those after it."""
        later = self.later_shifts
        is_ahead = later.start_min > self.shift_start_min[later.courier]
        courier = np.append(np.arange(len(self)), later.courier[is_ahead])
        start_min = np.maximum(np.append(self.shift_start_min, later.start_min[is_ahead]), span[0])
        end_min = np.minimum(np.append(self.shift_end_min, self.later_end_min[is_ahead]), span[1])
        return np.bincount(courier, np.maximum(end_min - start_min, 0), len(self)).astype(float)

    def last_end_min(self) -> Floats:
        """When each courier's last shift ends."""
        end_min = self.shift_end_min.copy()
        np.maximum.at(end_min, self.later_shifts.courier, self.later_end_min)
        return end_min

    def stop_work(self, couriers: Ints, minute: float, until_min: float) -> None:
        """End these couriers' shifts at `minute`, and call off those that would begin before `until_min`."""
        self.shift_end_min[couriers] = minute
        later = self.later_shifts
        called_off = np.isin(later.courier, couriers) & (minute < later.start_min) & (later.start_min < until_min)
        self.later_end_min[called_off] = later.start_min[called_off]

    def without_stops(self) -> Bools:
        """Whether each has reached every stop of their route."""
        return self.done == self.planned

    def catch_up(self, router: Router, minute: float, rows: slice = slice(None)) -> None:
        """Bring the riders' positions up to `minute`."""
        since_min = self.since_min[rows]
        ridden = np.maximum(minute - since_min, 0) * self.leg_speed[rows]
        router.ride(self.node[rows], self.to_go[rows], self.target[rows], ridden)
        np.maximum(since_min, minute, out=since_min)

    def stops_ahead(self, couriers: Ints) -> Ints:
        """The stops that they have yet to reach, as [courier, stop], padded with -1."""
        width = self.route.shape[1]
        column = self.done[couriers, None] + np.arange(width)
        stops = self.route.take(couriers[:, None] * width + column, mode="clip")
        return np.where(column < self.planned[couriers, None], stops, -1)

    def nodes_ahead(self, couriers: Ints, stops: Ints, stop_node: Ints) -> Ints:
        """[courier, 1 + stop]: the node of each courier, and then of their `stops`, padded with the last."""
        nodes = np.column_stack([self.node[couriers], np.append(stop_node, -1)[stops]])
        last = (stops >= 0).sum(axis=1, keepdims=True)
        return np.take_along_axis(nodes, np.minimum(np.arange(nodes.shape[1]), last), 1)

    def route_with(self, couriers: Ints, orders: Ints, routes: Ints) -> Ints:
        """The stops ahead with new `orders`. `routes` counts as the kernel does: own stops, then each order's two."""
        stops = np.full(routes.shape, -1)
        _name_stops(stops, self.route, self.done, self.planned, couriers, orders, routes)
        return stops

    def replan(self, couriers: Ints, routes: Ints) -> None:
        """Replace the stops ahead with `routes`, which are padded with -1."""
        self.route[couriers] = routes[:, : self.route.shape[1]]
        self.done[couriers] = 0
        self.planned[couriers] = (routes >= 0).sum(axis=1)

    def update_price_means(self, couriers: Ints, wage: Floats, accepted: Bools, step: float) -> None:
        """Move each courier's mean of accepted wages, or of refused ones, a `step` of the way to the latest."""
        for means, answered_so in ((self.accepted_mean, accepted), (self.refused_mean, ~accepted)):
            rows = couriers[answered_so]
            means[rows] += step * (wage[answered_so] - means[rows])


@compiled(_nrt=False)
def _name_stops(
    stops: Ints, route: Ints, done: Ints, planned: Ints, couriers: Ints, orders: Ints, routes: Ints
) -> None:
    """The compiled part of `Fleet.route_with`."""
    for job in range(len(couriers)):
        courier = couriers[job]
        for position in range(routes.shape[1]):
            stop = routes[job, position]
            new_stop = done[courier] + stop - planned[courier]
            if new_stop >= 0:
                stops[job, position] = 2 * orders[job, new_stop >> 1] + (new_stop & 1)
            elif stop >= 0:
                stops[job, position] = route[courier, done[courier] + stop]


def allowed_choices(choice: Ints, regime: str) -> Ints:
    """Turn the option that a regime forbids into the other way of working."""
    if regime == "consent":
        return choice
    allowed = Choice.WITHHOLD if regime == "ban" else Choice.SHARE
    return np.where(choice == Choice.STAY_HOME, choice, allowed)


def _listed_or(listed: np.ndarray | None, drawn: np.ndarray) -> np.ndarray:
    return drawn if listed is None else listed.copy()


def _fixed_choices(config: SimulationConfig, uniform: Floats) -> Ints:
    """Exact shares, taken from opposite ends of a random order so that changing one leaves the other's couriers."""
    count = len(uniform)
    rank = uniform.argsort().argsort()
    choice = np.where(rank < round(config.privacy.withhold * count), Choice.WITHHOLD, Choice.SHARE)
    choice[rank >= count - round(config.privacy.stay_home * count)] = Choice.STAY_HOME
    return choice
