"""Zones, levers and forecasts."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from support import FULLER, A, B, D, E, assert_same_tables, write_street

import waimai
from waimai import Levers, WaimaiError
from waimai.scenarios.loading.scenario import prepare_scenario

TOWN = FULLER | {"control.count": 4, "couriers.count": 30, "reward.lost": 5}


def context_of(scenario, settings, seed=None):
    return prepare_scenario(scenario, seed=seed, settings=TOWN | settings).zone_task.context


def write_halves(*names):
    boxes = shapely.box(114.03, 22.51, 114.055, 22.55), shapely.box(114.055, 22.51, 114.068, 22.55)
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": box.__geo_interface__}
        for name, box in zip(names, boxes, strict=True)
    ]
    Path("zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return TOWN | {"control.zones": "zones.geojson"}


@pytest.mark.parametrize("dispatcher", ["random", "holding", "lookahead"])
def test_levers_at_rest_leave_any_dispatchers_run_as_it_was(dispatcher):
    Path("mine.toml").write_text(f'extends = "tiny"\npolicy.name = "{dispatcher}"')
    steered = waimai.run("mine.toml", "constant", settings=TOWN | {"control.noise": 0.3}, out="out")
    assert_same_tables(steered, waimai.run("mine.toml", settings=TOWN))
    assert_same_tables(steered, waimai.run("out"))


def test_a_class_goes_above_the_scenarios_dispatcher_too():
    class Still:
        def steer(self, view):
            return Levers()

    holding = waimai.load_scenario("tiny", TOWN, policy="holding")
    assert_same_tables(waimai.run(waimai.load_scenario(holding, policy="surge"), Still), waimai.run(holding))


def test_each_lever_acts_in_its_own_zone():
    settings = write_halves("west", "east") | {
        "control.dispatcher": {"name": "nearest", "price": 1.2},
        "couriers.count": 99,
    }
    roads = waimai.make_model("tiny").city.roads

    def run(**keys):
        result = waimai.run("tiny", "constant", settings=settings | {"policy": keys})
        east = roads.lon[roads.rows(result.orders.pickup_node)] > 114.055
        return result, result.orders.assign(east=east, waited=result.orders.accepted_min - result.orders.placed_min)

    result, orders = run(price=[1, 1.5], hold_min=[4, 0])
    prices = result.offers.groupby(orders.east[result.offers.orders.astype(int)].to_numpy()).price
    assert prices.min().tolist() == prices.max().tolist() == pytest.approx([1.2, 1.8])
    assert orders.waited[~orders.east].min() >= 4 > 1 > orders.waited[orders.east].min()
    assert not (result.stops.kind == "move").any()
    moves = run(pull=[-1, 1])[0].stops.query("kind == 'move'")
    assert len(moves) > 3
    assert (roads.lon[roads.rows(moves.node)] > 114.055).all()


def test_an_order_is_not_held_until_it_is_lost():
    settings = TOWN | {"policy.hold_min": 999, "couriers.acceptance": "always", "couriers.count": 99}
    assert waimai.run("tiny", "constant", settings=settings).summary["lost"] == 0


def test_zones_cover_the_map():
    for kind in ("grid", "clusters"):
        assert np.bincount(context_of("tiny", {"control.zones": kind}).zones.zone_of_node).min() > 25
    zones = context_of("tiny", write_halves("west", "东")).zones
    lon = waimai.make_model("tiny").city.roads.lon
    assert (zones.names, zones.zone_of_node.tolist()) == (["west", "东"], (lon > 114.055).tolist())
    with pytest.raises(WaimaiError, match="two zones are called 'same'"):
        waimai.check("tiny", "surge", settings=write_halves("same", "same"))


def test_a_zone_that_an_earlier_one_covers_is_refused():
    settings = write_halves("west", "east")
    areas = json.loads(Path("zones.geojson").read_text())
    areas["features"][1]["geometry"] = areas["features"][0]["geometry"]
    Path("zones.geojson").write_text(json.dumps(areas))
    with pytest.raises(WaimaiError, match="'east' holds no junction of its own"):
        context_of("tiny", settings)


def test_the_forecast_follows_moving_demand_and_knows_nothing_of_this_day():
    spots = [{"start": "12:15", "end": "12:30", "lon": 114.07, "lat": 22.53, "km": 0.3, "share": 1}]
    settings = write_halves("west", "east") | {"demand.hot_spots": spots}
    forecast, other = (context_of("tiny", settings, seed).forecast for seed in (1, 2))
    assert (forecast == other).all()
    assert forecast.sum(axis=1) == pytest.approx([200 / 12] * 6, rel=0.2)
    assert forecast[3:, 0].max() == 0 < forecast[:3, 0].min()


def test_a_logs_forecast_is_of_its_other_days(tmp_path):
    scenario = write_street(tmp_path, [(0, A, B)])
    with pytest.raises(WaimaiError, match="these orders are of one"):
        context_of(scenario, {})
    days = {"01 12:01": [A], "02 12:07": [E, E, E], "03 12:12": [A], "03 18:00": [A]}
    rows = [(f"2025-03-{time}", node, D) for time, nodes in days.items() for node in nodes]
    pd.DataFrame(rows, columns=["time", "pickup_node", "dropoff_node"]).to_csv("orders.csv", index=False)
    with pytest.warns(waimai.WaimaiWarning, match="left out"):
        forecast = context_of(scenario, {"control.count": 2, "control.zones": "grid"}).forecast
    assert forecast.tolist() == [[0, 0], [0, 1.5], [0.5, 0], [0, 0]]


def test_a_plugin_sees_noisy_counts_and_its_bad_levers_are_named():
    seen = []

    class Mine:
        def steer(self, view):
            seen.append(view.idle)
            return Levers(price=[1, 1] if view.progress else 1)

    for noise in (0, 0.5):
        with pytest.raises(WaimaiError, match="one for each of the 4 zones"):
            waimai.run("tiny", Mine, settings=TOWN | {"control.noise": noise})
    assert seen[0].sum() == 30
    assert (seen[2] != seen[0]).all()
