"""An uncertain world: what really happens, and that no policy sees it coming."""

import numpy as np
import pytest
from support import FULLER, A, B, C, D, E, Wild, everything_in, finish, random_settings, street_model

import waimai
from waimai.model.metrics.history import History
from waimai.model.metrics.trajectories import Trajectories

ALL = {
    "conditions.preparation_sigma": 0.4,
    "conditions.riding_sigma": 0.3,
    "conditions.rain": [{"start": "12:05", "end": "12:15"}],
    "conditions.cancel_share": 0.3,
    "conditions.cancel_after_min": 5,
    "conditions.leave_early_share": 0.3,
    "reward.cancelled": 2,
}


@pytest.mark.parametrize(
    ("settings", "minutes"),
    [
        ({"conditions__rain": True, "conditions__rain_speed": 0.5}, 12),
        ({"conditions__rain": [{"start": "12:02", "end": "13:00"}], "conditions__rain_speed": 0.5}, 9),
        ({"conditions__speed_by_hour": [1] * 12 + [2] + [1] * 11}, 3),
    ],
)
def test_a_leg_is_ridden_at_the_speed_of_the_hour_and_weather_that_it_starts_in(tmp_path, settings, minutes):
    model = street_model(tmp_path, [(0, B, C)], **settings)
    assert model.observe().quotes().pickup_min[0] == pytest.approx(3 / model.observe().speed_factor)
    assert finish(model).orders.delivered_min[0] == pytest.approx(minutes)


def test_rain_adds_orders_only_while_it_falls():
    settings = {"minutes": 60, "demand.orders_per_hour": 4000, "couriers.count": 0}
    rain = {"conditions.rain": [{"start": "12:30", "end": "13:00"}], "conditions.rain_demand": 1.5}
    dry, wet = (waimai.make_model("tiny", settings=settings | more).book.placed_min for more in ({}, rain))
    assert (wet[wet < 30] == dry[dry < 30]).all()
    assert (wet >= 30).sum() == pytest.approx(1.5 * (dry >= 30).sum(), rel=0.06)


def test_real_times_scatter_about_the_estimates():
    settings = FULLER | {"couriers.count": 200, "couriers.speed": 1, "demand.orders_per_hour": 2000}
    result = waimai.run(
        "tiny", settings=settings | {"conditions.preparation_sigma": 0.4, "conditions.riding_sigma": 0.2}
    )
    orders, stops = result.orders, result.stops
    cooking = (orders.ready_min - orders.placed_min) / (orders.expected_min - orders.placed_min)
    riding = ((stops.arrive_min - stops.leave_min.shift()) / (3 * stops.km))[stops.km > 0.5]
    assert (cooking.mean(), np.log(cooking).std()) == pytest.approx((1, 0.4), rel=0.07)
    assert (riding.mean(), np.log(riding).std()) == pytest.approx((1, 0.2), rel=0.07)


def test_a_cancellation_stops_a_rider_at_the_next_junction_and_the_pay_stays_paid(tmp_path):
    model = street_model(tmp_path, [(0, D, E)], conditions__cancel_share=1.0, reward__cancelled=2)
    model.book.cancels_min[:] = 3.5
    tables = finish(model)
    assert tables.orders[["status", "cancelled_min"]].to_numpy().tolist() == [["cancelled", 4]]
    assert tables.stops.iloc[-1][["node", "arrive_min"]].tolist() == [C, pytest.approx(6)]
    assert tables.ledger.amount.sum() == pytest.approx(-0.04 * tables.offers.pay.sum() - 2)
    assert tables.couriers.engaged_min[0] == 4


def test_it_is_too_late_to_cancel_a_meal_on_board(tmp_path):
    model = street_model(tmp_path, [(0, A, E)], conditions__cancel_share=1.0)
    model.book.cancels_min[:] = 2
    assert finish(model).orders.status[0] == "delivered"


@pytest.mark.parametrize("policy", [Wild, "rolling"])
@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_every_order_ends_once_and_the_history_follows(policy, seed):
    model, trajectories = waimai.make_model("tiny", policy, settings=random_settings(seed) | ALL), None
    while model.running:
        market, who = model.observe(), model.observed_couriers()
        history, trajectories = History.of_model(model), Trajectories.of_model(model, trajectories)
        assert history.gauges(np.array([model.minute]))["waiting"] == len(market.orders)
        assert not history.holding(model.minute)[0][who][market.couriers.idle].any()
        model.step()
    tables = finish(model)
    delivered = tables.orders[tables.orders.status == "delivered"]
    assert "cancelled" in set(tables.orders.status) <= {"delivered", "lost", "cancelled"}
    for kind in ("pickup", "dropoff"):
        assert sorted(tables.stops.order[tables.stops.kind == kind]) == delivered.order.tolist()
    assert (delivered.picked_min >= delivered.ready_min - 1e-6).all()
    assert (tables.couriers.engaged_min <= tables.couriers.online_min + 1e-6).all()
    assert (tables.offers.minute < model.fleet.shift_end_min[tables.offers.courier]).all()
    assert len(model.agents) == len(model.fleet)


def test_no_market_tells_the_future():
    """Two worlds that part only after minute 12 must look the same until then, counters and all."""

    def seen(change):
        model = waimai.make_model("tiny", "nearest", settings=FULLER | ALL)
        book, fleet = model.book, model.fleet
        for column in (book.collect_min, book.expires_min, book.ready_min):
            column[book.ready_min > 12] += change
        for column in (book.cancels_min, fleet.shift_end_min):
            column[column > 12] += change
        for _ in range(12):
            model.step()
        market = model.observe()
        assert (book.ready_min[fleet.awaited[fleet.awaited >= 0]] > 12).any()
        return everything_in(market), everything_in(market.quotes())

    assert seen(0) == seen(3)
