import gc
import types

import numpy as np
import pytest
from support import FULLER, everything_in

import waimai
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.fleet import Choice, Fleet
from waimai.model.core.model import Model
from waimai.model.core.order_book import OrderBook

HALF = {"privacy.withhold": 0.5, "privacy.summary": "every-round", "couriers.speed": [0.8, 1.2]}


def seen_after_changing(column, choice, settings):
    model = waimai.make_model("tiny", settings=HALF | settings)
    for _ in range(12):
        model.step()
    if column:
        getattr(model.fleet, column)[model.fleet.choice == choice] *= 1.1
    market = model.observe()
    assert market.couriers.stops.planned[~market.couriers.shares].any()
    assert len(market.quotes())
    return everything_in(market), everything_in(market.quotes()), market.rng.random()


@pytest.mark.parametrize("settings", [{}, FULLER])
@pytest.mark.parametrize("column", ["reservation", "speed", "accepted_mean", "refused_mean"])
def test_a_withholders_private_values_change_nothing_in_the_market(column, settings):
    untouched = seen_after_changing(None, None, settings)
    assert seen_after_changing(column, Choice.WITHHOLD, settings) == untouched
    assert (seen_after_changing(column, Choice.SHARE, settings) == untouched) == (column == "reservation")


def test_withholders_get_fresh_handles_shuffled_rows_and_no_order_ids():
    model, handles, speeds = waimai.make_model("tiny", settings=HALF), [], set()
    for _ in range(10):
        couriers = model.observe().couriers
        hidden = ~couriers.shares
        handles += couriers.id[hidden].tolist()
        speeds.add(tuple(model.fleet.speed[model.observed_couriers()[hidden]]))
        assert np.isnan([couriers.speed[hidden], couriers.capacity[hidden], couriers.accepted_mean[hidden]]).all()
        assert (couriers.stops.order[hidden] == -1).all()
        assert np.isnan(couriers.stops.price[hidden]).all()
        model.step()
    assert len(set(handles)) == len(handles) == 100
    assert len(speeds) == 10


def test_quotes_can_be_asked_for_by_id_among_sharers_and_withholders():
    model = waimai.make_model("tiny", settings=HALF)
    model.apply([])
    market = model.observe()
    for courier in market.couriers.id:
        assert set(market.quotes(couriers=[courier]).courier) == {courier}


def test_ties_on_a_coarse_grid_do_not_go_against_withholders():
    settings = {"couriers.count": 100, "demand.orders_per_hour": 150, "regulation.position_grid_m": 1000}
    settings |= {"privacy.withhold": 0.5, "policy.price": 1.2}
    offers = sum(
        waimai.run("tiny", "nearest", seed=seed, settings=settings).couriers.groupby("choice").offers.sum()
        for seed in range(6)
    )
    assert offers["withhold"] / offers.sum() == pytest.approx(0.5, abs=0.07)


def test_a_market_has_no_path_back_to_the_model():
    model = waimai.make_model("tiny", settings=HALF)
    model.step()
    private = [column for owner in (model.fleet, model.book) for column in vars(owner).values()]
    reached, queue = set(), [model.observe()]
    while queue:
        if id(thing := queue.pop()) in reached or isinstance(thing, type | types.ModuleType | types.FunctionType):
            continue
        reached.add(id(thing))
        assert not isinstance(thing, Model | Fleet | OrderBook | SimulationConfig)
        if isinstance(thing, np.ndarray):
            assert not any(np.shares_memory(thing, column) for column in private if isinstance(column, np.ndarray))
        queue += gc.get_referents(thing)
    assert len(reached) > 100


def test_a_market_cannot_be_written_to():
    model = waimai.make_model("tiny")
    for _ in range(3):
        model.apply([])
    market = model.observe()
    for column in (market.couriers.free_slots, market.orders.revenue, market.quotes().work_min):
        with pytest.raises(ValueError, match="read-only"):
            column[0] = 9


@pytest.mark.parametrize(
    ("regime", "withhold", "counts"),
    [
        ("consent", 0.3, {"share": 10, "withhold": 6, "stay_home": 4}),
        ("ban", 0.3, {"withhold": 16, "stay_home": 4}),
        ("no-regulation", 0, {"share": 16, "stay_home": 4}),
    ],
)
def test_the_shares_are_exact_and_lawful(regime, withhold, counts):
    settings = {"privacy.regime": regime, "privacy.withhold": withhold, "privacy.stay_home": 0.2}
    assert waimai.run("tiny", settings=settings).couriers.choice.value_counts().to_dict() == counts


def test_sharing_all_but_discloses_the_reservation_value_unless_the_start_is_cold():
    def error(**privacy):
        model = waimai.make_model("tiny", settings={"couriers.count": 500, "privacy": privacy})
        couriers = model.observe().couriers
        return np.std((couriers.accepted_mean + couriers.refused_mean) / 2 - model.fleet.reservation)

    assert error() == pytest.approx(0.003, abs=0.0005)
    assert error(cold_start=True) == pytest.approx(0.3 / 12**0.5, rel=0.1)


def test_the_roster_has_every_courier_and_changes_nothing():
    settings = {"privacy.regime": "ban", "privacy.stay_home": 0.3}
    model = waimai.make_model("tiny", settings=settings)
    assert model.roster().couriers.id.tolist() == list(range(20))
    assert everything_in(model.observe()) == everything_in(waimai.make_model("tiny", settings=settings).observe())
