"""V: what a courier in some state will add to the reward from now on. Only differences within a round mean anything."""

import math
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.compiled import compiled
from waimai.model.market.kernel import CourierStates
from waimai.model.market.market import Market
from waimai.policies.dispatch.estimates import TYPICAL_KM, TYPICAL_WORK_MIN, mean_reservation
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.value.candidates import Moves, as_they_are
from waimai.policies.dispatch.value.densities import SAME_RESTAURANT, Densities
from waimai.policies.dispatch.value.partners import PARTNERS, Partners
from waimai.policies.dispatch.value.routes import ROUTE_FEATURES, RoundArrays, RouteSummary, describe_routes
from waimai.policies.rl.queries import Asking, Query

COURIER_NETWORK = "courier"

MARKET_FEATURES = 7
SLOT_FEATURES = 2
TRAITS = 5
NEW_ORDER_FEATURES = PARTNERS + 3
FIRST_TRAIT = ROUTE_FEATURES + SLOT_FEATURES
FIRST_MARKET_FEATURE = FIRST_TRAIT + TRAITS
FIRST_NEW_ORDER_FEATURE = FIRST_MARKET_FEATURE + MARKET_FEATURES
COURIER_FEATURES = FIRST_NEW_ORDER_FEATURE + NEW_ORDER_FEATURES
HAS_PICKUPS = RouteSummary._fields.index("has_pickups")
LATE_RISK = RouteSummary._fields.index("late_risk")
SLACK = RouteSummary._fields.index("slack_min")

FORESIGHT_MIN = 45.0  # The end of the run or of a shift is not told apart from any later one.
SAVING_UNIT_MIN = 8.0


class CourierValues(NamedTuple):
    """Some states of couriers, a row each: what the network was told, and its answer in the unit of the reward."""

    features: Floats
    value: Floats


class _Couriers(NamedTuple):
    """Real or imagined couriers: their states within the round, their free slots, and their `_traits`."""

    arrays: RoundArrays
    free_slots: Ints
    traits: Floats


def value_unit(market: Market) -> float:
    """The reward that a network's 1 stands for: a tenth of what a typical order is worth."""
    return max((market.revenue(TYPICAL_WORK_MIN, TYPICAL_KM) + market.reward.lost) / 10, 1e-6)


def market_features(market: Market, densities: Densities) -> Floats:
    """What both networks are told of the market as a whole. Counts are for each courier, so any fleet will do."""
    couriers = market.couriers
    left_min = max(market.horizon_min - market.minute, -5)
    _, route_end_min = market._quoter.planned
    features = [
        min(left_min, FORESIGHT_MIN) / 30,
        min(left_min, 12) / 10,
        2 * np.count_nonzero(couriers.idle) / len(couriers),
        np.count_nonzero(couriers.available) / len(couriers),
        math.log1p(3 * len(market.orders) / len(couriers)),
        math.log1p(10 * densities.orders_per_min / len(couriers)),
        route_end_min.sum() / len(couriers) / 20,
    ]
    return np.array(features, np.float32)


class CourierValuer:
    """Asks the courier network about the states that one round's decisions would leave couriers in.

    Args:
        market: The round, which must have couriers.
        densities: Up to date with it.
        reservation: What each courier is expected to ask, in reference wages.

    Attributes:
        unit: The round's `value_unit`.
        market_features: Its `market_features`.
    """

    def __init__(self, market: Market, densities: Densities, reservation: Floats) -> None:
        self.market = market
        self.densities = densities
        self.reservation = reservation
        self.unit = value_unit(market)
        self.market_features = market_features(market, densities)
        self._couriers = _Couriers(RoundArrays.of(market), market.couriers.free_slots, _traits(market, reservation))

    def left_alone(self, courier_row: Ints) -> Asking[CourierValues]:
        """Each courier of the market, if they get nothing in this round. Any but those of `courier_row` has NaN."""
        known = yield from self._ask(self._features(self._couriers, as_they_are(self.market, courier_row)))
        count = len(self.market.couriers)
        alone = CourierValues(np.full((count, COURIER_FEATURES), np.nan, np.float32), np.full(count, np.nan))
        alone.features[courier_row], alone.value[courier_row] = known
        return alone

    def after_jobs(self, jobs: Jobs, partners: Partners) -> Asking[CourierValues]:
        """Each job's courier, just after accepting it."""
        market = self.market
        first_order = jobs.order_rows[:, 0]
        restaurant = market._quoter.order_node[first_order, 0]
        features = self._features(self._couriers, jobs)
        # A route that has only just changed can still take its pick of the orders that are open.
        of_new_orders = features[:, FIRST_NEW_ORDER_FEATURE:]
        of_new_orders[:, :PARTNERS] = partners.savings_beyond(jobs.order_rows) / SAVING_UNIT_MIN
        is_new, age, orders_at_restaurant = of_new_orders[:, PARTNERS:].T
        is_new[:] = 1
        age[:] = (np.log1p(market.minute - market.orders.placed_min) / 2)[first_order]
        orders_at_restaurant[:] = self.densities.table[restaurant, SAME_RESTAURANT]
        return self._ask(features)

    def after_moves(self, moves: Moves) -> Asking[CourierValues]:
        """Each move's courier, as one who will be free at its end once the ride is over."""
        arrays, free_slots, traits = self._couriers
        rows = moves.courier_row
        states = CourierStates._make(column.take(rows, axis=0) for column in arrays.couriers)
        states.node[:] = arrays.order_node[moves.order_row, 0]
        states.to_go[:] = moves.ride_min
        return self._ask_imagined(states, free_slots[rows], traits.take(rows, axis=0))

    def of_median_courier(self, states: CourierStates, free_slots: int) -> Asking[CourierValues]:
        """The round's median courier, in each of some states. It serves the viewer's map, and decides nothing."""
        count = len(states.node)
        traits = np.tile(np.median(self._couriers.traits, axis=0), (count, 1))
        return self._ask_imagined(states, np.full(count, free_slots, self._couriers.free_slots.dtype), traits)

    def _ask_imagined(self, states: CourierStates, free_slots: Ints, traits: Floats) -> Asking[CourierValues]:
        # Read-only like the market's, or numba would compile anew.
        arrays = self._couriers.arrays._replace(couriers=CourierStates._make(map(frozen, states)))
        jobs = as_they_are(self.market, np.arange(len(traits)))
        return self._ask(self._features(_Couriers(arrays, frozen(free_slots), traits), jobs))

    def _features(self, couriers: _Couriers, jobs: Jobs) -> Floats:
        """[job, feature], with zeros for the `NEW_ORDER_FEATURES`."""
        features = np.empty((len(jobs.courier_row), COURIER_FEATURES), np.float32)
        describe_routes(features, couriers.arrays, jobs, self.densities.table, self.densities.xy_km)
        _describe_couriers(features, jobs, couriers.free_slots, couriers.traits, self.market_features)
        return features

    def _ask(self, features: Floats) -> Asking[CourierValues]:
        outputs = yield Query(COURIER_NETWORK, (features,))
        return CourierValues(features, self.unit * outputs.astype(float))


@compiled(_nrt=False)
def _describe_couriers(features: Floats, jobs: Jobs, free_slots: Ints, traits: Floats, of_market: Floats) -> None:
    """Fill the columns that follow the route's."""
    for job, courier in enumerate(jobs.courier_row):
        slots = free_slots[courier]
        for member in range(jobs.order_rows.shape[1]):
            slots -= jobs.order_rows[job, member] >= 0
        features[job, ROUTE_FEATURES] = min(slots, 5) / 2
        features[job, ROUTE_FEATURES + 1] = slots <= 0
        for column in range(TRAITS):
            features[job, FIRST_TRAIT + column] = traits[courier, column]
        for column in range(MARKET_FEATURES):
            features[job, FIRST_MARKET_FEATURE + column] = of_market[column]
        for column in range(FIRST_NEW_ORDER_FEATURE, COURIER_FEATURES):
            features[job, column] = 0


def _traits(market: Market, reservation: Floats) -> Floats:
    """[courier, trait]: what does not depend on the route. Of a withholder, nothing but that they withhold."""
    couriers = market.couriers
    traits = np.zeros((len(couriers), TRAITS), np.float32)
    traits[:, 0] = 6 * (reservation / max(mean_reservation(market), 1e-6) - 1)
    traits[:, 1] = 6 * (market._quoter.states.speed - 1)
    traits[:, 2] = np.where(couriers.shares, couriers.capacity - 3, 0)
    traits.clip(-2, 2, out=traits)
    traits[:, 3] = ~couriers.shares
    traits[:, 4] = 1 - np.fmin(couriers.off_min - market.minute, FORESIGHT_MIN) / FORESIGHT_MIN
    return traits
