"""The policy `value` in ordinary runs."""

import numpy as np
import pytest
from support import FULLER, assert_same_tables, lifelike_settings

import waimai
from waimai import WaimaiError
from waimai.policies.dispatch.value import candidates
from waimai.policies.dispatch.value.densities import Densities
from waimai.policies.dispatch.value.routes import (
    ROUTE_FEATURES,
    SUMMARY_UNITS,
    RoundArrays,
    RouteSummary,
    describe_routes,
)
from waimai.policies.dispatch.value.settings import ValueSettings

BUSY = FULLER | {"minutes": 15, "couriers.count": 30, "demand.orders_per_hour": 300, "demand.restaurants": 4}


def run(**keys):
    return waimai.run("tiny", "value", settings=BUSY | {"policy": keys})


def market_with_routes():
    model = waimai.make_model("tiny", "random", settings=BUSY | {"couriers.count": 20, "couriers.capacity": 5})
    for _ in range(8):
        model.step()
    market = model.observe()
    assert market.couriers.stops.planned.sum(axis=1).max() >= 4
    return market


def test_its_routes_are_lawful_and_cost_no_more_than_the_kernels():
    market = market_with_routes()
    reservation = np.ones(len(market.couriers))
    jobs, _ = candidates.JobFinder(market, ValueSettings(shortlist=100, lateness=0), reservation).singles()
    own = market.quote(jobs.offers(market, np.ones(len(jobs.courier_row))))  # It checks them.
    kernels = market.quote_pairs(jobs.courier_row, jobs.order_rows[:, 0])

    costs = candidates.route_costs(market, reservation, lateness=0)
    extra_cost = costs.pay[0] * (own.work_min - kernels.work_min) + costs.delay * (own.delay_min - kernels.delay_min)
    assert extra_cost.max() < 1e-3
    assert extra_cost.min() < -1e-2  # Some are better, for reordering the courier's own stops.


def test_the_network_is_told_the_times_that_the_market_plans():
    market = market_with_routes()
    densities = Densities(market)
    densities.update(market)
    jobs = candidates.as_they_are(market, np.arange(len(market.couriers)))
    features = np.empty((len(market.couriers), ROUTE_FEATURES), np.float32)
    describe_routes(features, RoundArrays.of(market), jobs, densities.table, densities.xy_km)
    summary = RouteSummary._make((features[:, : len(SUMMARY_UNITS)] * SUMMARY_UNITS).T)

    stops = market.couriers.stops
    is_dropoff = stops.planned & ~stops.is_pickup
    assert summary.dropoffs == pytest.approx(is_dropoff.sum(axis=1))
    assert summary.delivery_min == pytest.approx(np.where(is_dropoff, stops.eta_min - market.minute, 0).sum(axis=1))
    assert summary.late == pytest.approx((is_dropoff & (stops.eta_min > stops.due_min)).sum(axis=1))


def test_it_passes_the_check_of_a_policy(cli):
    status, output, _ = cli("check", "tiny", "--policy", "value")
    assert status == 0
    assert "No mistakes found" in output


@pytest.mark.parametrize(
    "settings",
    [
        {"rules.route": "trips"},
        {"regulation.equal_pay": True},
        {"regulation.price_floor": 1.2},
        {"privacy.withhold": 1},
        {"couriers.acceptance": "always"},
        {"reward": {"pay": 0, "late": 0, "delay": 0, "lost": 0}},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_it_serves_most_orders_under_other_rules(settings):
    result = waimai.run("tiny", "value", settings=BUSY | settings)
    assert result.summary["delivered"] > 0.8 * result.summary["orders"]
    assert result.offers.price.min() >= settings.get("regulation.price_floor", 0.8) - 1e-6


def test_one_seed_gives_one_result():
    results = [waimai.run("tiny", "value", settings=lifelike_settings(3)) for _ in range(2)]
    assert_same_tables(*results)


def test_in_a_small_futian_it_bundles_and_waits_and_earns_more_than_untrained():
    small = {
        "map": {"generated": True, "extent": [114.04, 22.52, 114.07, 22.545]},
        "minutes": 20,
        "warmup_minutes": 0,
        "cooldown_minutes": 0,
        "demand": {"orders_per_hour": 600, "restaurants": 20},
        "couriers.count": 200,
    }
    whole, unbundled, untrained = (
        waimai.run("futian", "value", settings=small | {"policy.without": without})
        for without in ([], ["bundles"], ["training"])
    )
    assert whole.offers.orders.str.contains(" ").any()
    assert not unbundled.offers.orders.str.contains(" ").any()

    def wait_min(result):
        return (result.orders.accepted_min - result.orders.placed_min).mean()

    assert wait_min(whole) > wait_min(untrained) + 0.5
    assert whole.summary["reward"] > untrained.summary["reward"]


def test_it_takes_any_pricer():
    assert set(run(price=1.2).offers.price) == {1.2}
    assert run(pricer="personal", markup=1.3).offers.price.min() > run(pricer="personal").offers.price.mean()
    assert run(pricer_weights="untrained").offers.price.tolist() != run().offers.price.tolist()
    assert run(pricer_weights="futian").offers.price.tolist() == run().offers.price.tolist()


def test_the_shipped_weights_follow_the_rules():
    for settings, name, other in ((BUSY, "futian", "study"), ({"minutes": 10}, "study", "futian")):
        rewards = {
            weights: waimai.run("tiny", "value", settings=settings | keys).summary["reward"]
            for weights, keys in ((None, {}), (name, {"policy.weights": name}), (other, {"policy.weights": other}))
        }
        assert rewards[None] == rewards[name] != rewards[other]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": "futain"}, "no weights at .*futian"),
        ({"shortlst": 3}, "Policy value .*shortlist"),
        ({"without": "bundles"}, r'a valid list.*\["a"\]'),
        ({"without": ["prices"]}, "without"),
        ({"pricer": "personal", "least_price": 1.0, "markup": "high"}, "markup"),
        ({"pricer": "personal", "pricer_weights": "untrained"}, "pricer_weights is for the pricer learned"),
        ({"without": ["training"], "weights": "study"}, "Leave one out"),
    ],
)
def test_a_mistake_in_its_keys_is_named(keys, message):
    with pytest.raises(WaimaiError, match=message):
        run(**keys)
