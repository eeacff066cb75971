"""The pairs, partners and bundles that `value` weighs, against plain lists of them."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from support import FULLER

import waimai
from waimai.model.market import kernel
from waimai.model.market.views import ClosedPairs
from waimai.policies.dispatch.jobs import Jobs, closed_couriers
from waimai.policies.dispatch.value import candidates
from waimai.policies.dispatch.value.courier_values import LATE_RISK
from waimai.policies.dispatch.value.densities import Densities
from waimai.policies.dispatch.value.insertion import RouteCosts, cheapest_insertions
from waimai.policies.dispatch.value.nearest import nearest_pairs
from waimai.policies.dispatch.value.partners import ALLOWANCE_MIN, NEARBY_ORDERS, PARTNERS, find_partners
from waimai.policies.dispatch.value.routes import ROUTE_FEATURES, RoundArrays, describe_routes
from waimai.policies.dispatch.value.settings import ValueSettings


@pytest.fixture(scope="module")
def market():
    """Some couriers have routes, several orders wait, and a fifth of all pairs are closed."""
    busy = {
        "couriers.count": 25,
        "couriers.capacity": [1, 4],
        "rules.queue": 1,
        "demand.orders_per_hour": 300,
        "demand.restaurants": 4,
    }
    model = waimai.make_model("tiny", "random", settings=FULLER | busy)
    for _ in range(5):
        model.step()
    model.apply([])
    market = model.observe()
    assert 6 < len(market.orders) < NEARBY_ORDERS
    courier, order = (np.random.default_rng(0).random((len(market.couriers), len(market.orders))) < 0.2).nonzero()
    return replace(market, closed=ClosedPairs(market.couriers.id[courier], market.orders.id[order]))


def test_an_order_is_paired_with_its_nearest_couriers_unless_it_is_closed_to_them(market):
    every_order = np.arange(len(market.orders))
    found = nearest_pairs(market, every_order, 8, closed_couriers(market, every_order))

    quoter = market._quoter
    available = np.flatnonzero(market.couriers.available)
    minutes = kernel.reach(quoter.table, quoter.states, available, quoter.order_node[:, 0].copy())
    nearest = available[minutes.argsort(kind="stable")[:, :8]]
    pairs = [(courier, order) for order, couriers in enumerate(nearest) for courier in couriers]
    is_closed = [market.closed.holds(market.couriers.id[courier], market.orders.id[order]) for courier, order in pairs]
    expected = sorted(pair for pair, closed in zip(pairs, is_closed, strict=True) if not closed)
    assert sorted(zip(*found, strict=True)) == expected


def routes_that_fit(market, courier):
    """Each way to put one order into a courier's route without overloading them, padded with -1."""
    states = market._quoter.states
    own = states.stops[courier]
    loading = np.where([*states.stop_is_pickup[courier, :own], True, False], 1, -1)
    for pickup_at, door_at in combinations(range(own + 2), 2):
        route = list(range(own))
        route.insert(pickup_at, own)
        route.insert(door_at, own + 1)
        if loading[route].cumsum().max() <= states.room[courier]:
            yield route + [-1] * (states.stop_node.shape[1] - own)


def late_risk(market, jobs):
    densities = Densities(market)
    densities.update(market)
    features = np.empty((len(jobs.courier_row), ROUTE_FEATURES), np.float32)
    describe_routes(features, RoundArrays.of(market), jobs, densities.table, densities.xy_km)
    return features[:, LATE_RISK]


def test_an_order_is_put_in_where_its_quote_and_the_risk_of_lateness_cost_least(market):
    every_order = np.arange(len(market.orders))
    courier_row, order_row = nearest_pairs(market, every_order, 25, closed_couriers(market, every_order))
    own_stops = market._quoter.states.stops[courier_row]
    assert own_stops.max() >= 4
    ways = [(pair, route) for pair, courier in enumerate(courier_row) for route in routes_that_fit(market, courier)]
    pair, routes = map(np.array, zip(*ways, strict=True))
    assert len(routes) < ((own_stops + 1) * (own_stops + 2) // 2).sum()  # Some would overload their courier.
    every_way, quotes = Jobs(courier_row[pair], order_row[pair, None], routes).quoted(market)
    costs = RouteCosts(np.random.default_rng(0).uniform(0.8, 1.2, len(market.couriers)), 0.4, 9.0)
    added_risk = late_risk(market, every_way) - late_risk(market, candidates.as_they_are(market, every_way.courier_row))
    cost = quotes.by_courier(costs.pay) * quotes.work_min + costs.delay * quotes.delay_min + costs.late * added_risk
    least_cost = np.full(len(courier_row), np.inf)
    np.minimum.at(least_cost, pair, cost)

    pairs = Jobs(courier_row, order_row[:, None].copy(), np.empty((0, 0), int))
    found = cheapest_insertions(RoundArrays.of(market), costs, pairs, 1)
    assert found.added_cost == pytest.approx(least_cost, abs=1e-3)
    way = np.arange(len(pair))
    is_found = routes[way, found.pickup_at[pair]] == own_stops[pair]
    is_found &= routes[way, found.door_at[pair] + 1] == own_stops[pair] + 1
    assert cost[is_found] == pytest.approx(least_cost, abs=1e-3)


@pytest.fixture
def meals_that_wait():
    """Under `trips`, the quoting kernel takes them all to be ready just now."""
    model = waimai.make_model("tiny", settings={"rules.route": "trips", "demand.orders_per_hour": 300})
    for _ in range(3):
        model.apply([])
    return model.observe()


@pytest.mark.parametrize("which", ["market", "meals_that_wait"])
def test_an_orders_partners_are_those_with_which_a_trip_saves_most(request, which):
    market = request.getfixturevalue(which)
    orders = market.orders
    counter_min = market.rules.counter_min
    pickup, door = orders.pickup_node, orders.dropoff_node
    saving_min = np.zeros((len(orders), len(orders)))
    for pair in permutations(range(len(orders)), 2):
        first, second = sorted(pair, key=lambda order: orders.ready_min[order])
        ride_min = market.travel_min(pickup[first], pickup[second])
        cooking_min = orders.ready_min[second] - max(orders.ready_min[first], market.minute)
        trip_min = max(ride_min + counter_min * (ride_min > 0), cooking_min)
        trip_min += market.travel_min(pickup[second], door[[first, second]]).min()
        trip_min += market.travel_min(door[first], door[second])
        saving_min[pair] = max(orders.direct_min[[first, second]].sum() + counter_min + ALLOWANCE_MIN - trip_min, 0)

    partners = find_partners(market)
    assert partners.saving_min[:-1] == pytest.approx(-np.sort(-saving_min)[:, :PARTNERS], abs=1e-4)
    order, rank = (partners.order_row >= 0).nonzero()
    assert saving_min[order, partners.order_row[order, rank]] == pytest.approx(
        partners.saving_min[order, rank], abs=1e-4
    )


@pytest.fixture
def bundles_within(market, monkeypatch):
    """Gives a finder, and the pairs of orders that it lists when all jobs grow, and all have one budget."""
    monkeypatch.setattr(candidates, "GROWN_JOBS", 100)
    monkeypatch.setattr(candidates, "LARGEST_BUNDLE", 2)
    finder = candidates.JobFinder(market, ValueSettings(shortlist=100, lateness=0), np.ones(len(market.couriers)))
    singles, _ = finder.singles()
    orders = market.orders
    waiting = orders.revenue - market.reward.delay * (market.minute - orders.placed_min)  # No order adds anything.

    def list_bundles(budget):
        surplus = np.full(len(singles.courier_row), budget)
        return finder, finder.bundles(singles, surplus, find_partners(market), waiting, unit=0).jobs

    return list_bundles


def test_each_open_bundle_of_partners_is_listed_once(market, bundles_within):
    _, jobs = bundles_within(1e6)
    partners = find_partners(market).order_row
    expected = [
        (courier, *pair)
        for courier in np.flatnonzero(market.couriers.available & (market.couriers.free_slots >= 2))
        for pair in combinations(range(len(market.orders)), 2)
        if pair[0] in partners[pair[1]] or pair[1] in partners[pair[0]]
        if not market.closed.holds(market.couriers.id[courier], market.orders.id[list(pair)]).any()
    ]
    assert sorted(zip(jobs.courier_row, *np.sort(jobs.order_rows[:, :2]).T, strict=True)) == expected


def test_a_bundle_is_left_out_only_if_its_last_order_adds_more_than_its_budget(market, bundles_within):
    finder, every = bundles_within(1e6)
    every = every.take(np.flatnonzero(market.couriers.idle[every.courier_row]))
    quotes = every.quoted(market).quotes
    alone = market.quote_pairs(every.courier_row, every.order_rows[:, 0])
    costs = finder.costs
    added = costs.pay[0] * (quotes.work_min - alone.work_min) + costs.delay * (quotes.delay_min - alone.delay_min)

    budget = added.mean()
    _, kept = bundles_within(budget)
    kept = kept.take(np.flatnonzero(market.couriers.idle[kept.courier_row]))
    expected = every.take(np.flatnonzero(added < budget))
    assert len(kept.courier_row) > 5
    assert [column.tolist() for column in kept] == [column.tolist() for column in expected]
