"""The couriers' state, as columns. This is the truth; `boundary` decides how much of it a policy sees."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Cells, Floats, Ints
from waimai.model.behaviour.acceptance import built_in_curves
from waimai.model.behaviour.conditions import early_ends
from waimai.model.config.simulation import SimulationConfig
from waimai.model.roads.city import City
from waimai.model.roads.router import Router
from waimai.model.streams import keyed_uniform, stream

TRIALS = 5  # Accepted and refused trial prices behind the two starting means.


class Choice(IntEnum):
    SHARE = 0
    WITHHOLD = 1
    STAY_HOME = 2


class ListedCouriers(NamedTuple):
    """Listed couriers: where each starts, their shift, and more. What is not listed is drawn."""

    node: Ints | None = None
    start_min: Floats | None = None
    end_min: Floats | None = None
    reservation: Floats | None = None
    speed: Floats | None = None
    capacity: Ints | None = None
    choice: Ints | None = None
    id: np.ndarray | None = None


class Fleet:
    """A row for every courier, those at home included. The row is the courier's id."""

    def __init__(self, config: SimulationConfig, city: City, listed_couriers: ListedCouriers | None = None) -> None:
        settings, count = config.couriers, config.couriers.count
        # Drawn row by row, so a larger fleet holds the smaller one.
        draws = stream(config.seed, "couriers").random((count, 8))
        listed_couriers = listed_couriers or ListedCouriers()
        self.ids = None if listed_couriers.id is None else listed_couriers.id.tolist()
        self.reservation = _or_else(listed_couriers.reservation, np.interp(draws[:, 0], (0, 1), settings.reservation))
        self.speed = _or_else(listed_couriers.speed, np.interp(draws[:, 1], (0, 1), settings.speed))
        capacity = settings.capacity[0] + draws[:, 2] * (np.ptp(settings.capacity) + 1)
        self.capacity = _or_else(listed_couriers.capacity, capacity.astype(int))
        self.choice = allowed_choices(
            _or_else(listed_couriers.choice, _fixed_choices(config, draws[:, 3])), config.privacy.regime
        )
        self.shift_start_min, self.planned_end_min = map(_or_else, listed_couriers[1:3], _shifts(config, draws[:, 4]))
        self.shift_end_min = early_ends(config, self.shift_start_min, self.planned_end_min)
        self.accepted_mean, self.refused_mean = starting_means(config, self.reservation)
        self.offers = np.zeros(count, int)
        self._answer_key = stream(config.seed, "answers").integers(2**62)

        # At `since_min` a courier was `to_go` minutes (at speed factor 1) from the junction `node`.
        # While one is served at a stop, `since_min` lies ahead: it is when they will leave.
        self.node = (
            city.density.scatter(draws[:, 5:]) if listed_couriers.node is None else listed_couriers.node
        ).astype(int)
        self.leg_speed = self.speed.copy()
        self.to_go = np.zeros(count)
        self.since_min = self.shift_start_min.copy()
        self.target = np.full(count, -1)
        self.at_counter = np.zeros(count, bool)
        self.awaited = np.full(count, -1)  # The order last stepped up for, and when that would be over were it ready.
        self.counter_free_min = np.zeros(count)

        # The stops still to be reached are `route[done:planned]`, numbered as in the order book.
        self.route = np.zeros((count, 2 * config.most_orders), int)
        self.done, self.planned = np.zeros(count, int), np.zeros(count, int)

        battery = config.battery
        self.charge_km = battery.range_km * np.interp(
            stream(config.seed, "charges").random(count), (0, 1), battery.charge
        )
        self.away_until_min = np.zeros(count)  # On an errand of their own, and so out of the market.
        self.steering = np.zeros(count, bool)  # Following a quest by a behaviour.
        self.cells = Cells(self)

    def __len__(self) -> int:
        return len(self.node)

    def online(self, minute: float) -> Bools:
        present = (self.choice != Choice.STAY_HOME) & (self.away_until_min <= minute)
        return present & (self.shift_start_min <= minute) & (minute < self.shift_end_min)

    def works(self, span: tuple[float, float]) -> Bools:
        """Whether each is on shift for some of a span."""
        start, end = np.maximum(self.shift_start_min, span[0]), np.minimum(self.shift_end_min, span[1])
        return (self.choice != Choice.STAY_HOME) & (start < end)

    def catch_up(self, router: Router, minute: float) -> None:
        """Bring every rider's position up to `minute`."""
        router.ride(self.node, self.to_go, self.target, np.maximum(minute - self.since_min, 0) * self.leg_speed)
        np.maximum(self.since_min, minute, out=self.since_min)

    def stops_ahead(self, couriers: Ints) -> Ints:
        """[courier, stop], padded with -1."""
        width = self.route.shape[1]
        column = self.done[couriers, None] + np.arange(width)
        stops = self.route.take(couriers[:, None] * width + column, mode="clip")
        return np.where(column < self.planned[couriers, None], stops, -1)

    def places_ahead(self, couriers: Ints, stops: Ints, stop_node: Ints) -> Ints:
        """[courier, 1 + stop]: the node of each, and then of their `stops`, padded with the last."""
        nodes = np.column_stack([self.node[couriers], np.append(stop_node, -1)[stops]])
        last = (stops >= 0).sum(axis=1, keepdims=True)
        return np.take_along_axis(nodes, np.minimum(np.arange(nodes.shape[1]), last), 1)

    def route_with(self, couriers: Ints, orders: Ints, routes: Ints) -> Ints:
        """The stops ahead with new `orders`. `routes` counts as the kernel does: own stops, then each order's two."""
        own = self.stops_ahead(couriers)
        new = (2 * orders[:, :, None] + (0, 1)).reshape(len(orders), 2 * orders.shape[1])
        own_count = (own >= 0).sum(axis=1, keepdims=True)
        column = np.where(routes < own_count, routes, routes - own_count + own.shape[1])
        return np.where(routes >= 0, np.take_along_axis(np.hstack([own, new]), column, 1), -1)

    def replan(self, couriers: Ints, routes: Ints) -> None:
        self.route[couriers] = routes[:, : self.route.shape[1]]
        self.done[couriers], self.planned[couriers] = 0, (routes >= 0).sum(axis=1)

    def answer(self, couriers: Ints, chance: Floats) -> Bools:
        """A courier's n-th offer meets the same luck under every policy."""
        luck = keyed_uniform(self._answer_key, couriers, self.offers[couriers])
        self.offers[couriers] += 1
        return luck < chance

    def move_means(self, couriers: Ints, wage: Floats, accepted: Bools, step: float) -> None:
        for means, answers in ((self.accepted_mean, accepted), (self.refused_mean, ~accepted)):
            means[couriers[answers]] += step * (wage[answers] - means[couriers[answers]])


def _or_else(listed: np.ndarray | None, drawn: np.ndarray) -> np.ndarray:
    return drawn if listed is None else listed.copy()


def informative_wage(wage: Floats, config: SimulationConfig) -> Floats:
    """What of a wage goes into the price means: a fixed fee for almost no added work says nothing about the courier."""
    return np.minimum(wage, 2 * config.couriers.reservation[1])


def allowed_choices(choice: Ints, regime: str) -> Ints:
    """Turn the option that a regime forbids into the other way of working."""
    if regime == "consent":
        return choice
    return np.where(choice == Choice.STAY_HOME, choice, Choice.WITHHOLD if regime == "ban" else Choice.SHARE)


def _fixed_choices(config: SimulationConfig, uniform: Floats) -> Ints:
    """Exact shares, taken from opposite ends of a random order so that changing one leaves the other's couriers."""
    rank, count = uniform.argsort().argsort(), len(uniform)
    choice = np.where(rank < round(config.privacy.withhold * count), Choice.WITHHOLD, Choice.SHARE)
    choice[rank >= count - round(config.privacy.stay_home * count)] = Choice.STAY_HOME
    return choice


def _shifts(config: SimulationConfig, uniform: Floats) -> tuple[Floats, Floats]:
    shifts, count = config.couriers.shifts, len(uniform)
    if not shifts:
        return np.zeros(count), np.full(count, np.inf)
    shares = np.cumsum([shift.share for shift in shifts])
    which = np.searchsorted(shares / shares[-1] * count, uniform.argsort().argsort() + 0.5)
    times = np.maximum([[config.minute_of(shift.start), config.minute_of(shift.end)] for shift in shifts], 0.0)
    return times[which, 0], times[which, 1]


def starting_means(config: SimulationConfig, reservation: Floats) -> tuple[Floats, Floats]:
    if config.privacy.cold_start:
        low, high = config.couriers.reservation
        return np.full(len(reservation), high), np.full(len(reservation), low)
    # Drawing trial prices until five are refused could take for ever, so draw from the two conditional laws.
    sigmas = np.linspace(-5, 5, 201)
    trial = reservation[:, None] + config.privacy.trial_sigma * sigmas
    accepts = built_in_curves(config.couriers)["logistic"].at(trial, reservation[:, None])
    luck = stream(config.seed, "trials").random((len(reservation), 2, TRIALS))
    means = []
    for kind, chance in enumerate((accepts, 1 - accepts)):
        below = ((chance + 1e-300) * np.exp(-(sigmas**2) / 2)).cumsum(axis=1)
        drawn = (below[:, None, :] < luck[:, kind, :, None] * below[:, -1, None, None]).sum(axis=2)
        means.append(np.take_along_axis(trial, drawn, axis=1).mean(axis=1))
    return means[0], means[1]
