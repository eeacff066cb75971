"""Routing by labels, candidates by neighbourhood, and sparse matching."""

import numpy as np
import pandas as pd
import pytest
from support import FULLER, assert_same_tables, needs_data

import waimai
from waimai import WaimaiError
from waimai.model import threads
from waimai.policies.dispatch.matching import match, match_sparse
from waimai.scenarios.results import partial as journal

CITY = {"map.scale": "city"}


@needs_data
def test_on_futian_the_labels_give_the_tables_times_and_routes():
    table, labels = (waimai.make_model("study-peak", "myopic", settings=scale).city.router for scale in ({}, CITY))
    nodes = np.arange(len(table.roads.ids))
    assert (table.city_scale, labels.city_scale) == (False, True)
    for ends in ((nodes[:, None], nodes[::41]), (nodes[::41], nodes[:, None])):
        np.testing.assert_allclose(labels.minutes(*ends), table.minutes(*ends), rtol=3e-7)
    np.testing.assert_allclose(labels.km(nodes, nodes[::-1]), table.km(nodes, nodes[::-1]), rtol=1e-5)


@needs_data
def test_on_futian_the_reward_is_within_a_hundredth_of_exact_matchings():
    exact, pruned = (waimai.run("study-peak", "myopic", seed=5, settings=scale).summary for scale in ({}, CITY))
    assert pruned["reward"] == pytest.approx(exact["reward"], rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_matching_is_as_good_as_dense(seed):
    rng = np.random.default_rng(seed)
    score = rng.normal(1, 2, rng.integers(1, 40, 2)).round(seed % 3)  # With ties.
    score[rng.random(score.shape) < 0.7] = -np.inf
    courier, order = np.isfinite(score).nonzero()
    chosen = match_sparse(courier, order, score[courier, order])
    assert len(set(courier[chosen])) == len(set(order[chosen])) == len(chosen)
    assert score[courier, order][chosen].sum() == pytest.approx(score[match(score)].sum(), abs=1e-3)


def test_a_hot_spot_gets_enough_couriers_and_a_quiet_one_few():
    model = waimai.make_model("tiny")
    hot, quiet = model.city.roads.ids[[0, -1]]
    rows = {"pickup_node": [hot] * 150 + [quiet], "dropoff_node": quiet, "minute": 0}
    pd.DataFrame(rows).to_csv("rush.csv", index=False)
    model = waimai.make_model("tiny", settings=CITY | {"demand.file": "rush.csv", "couriers.count": 900})
    candidates = np.bincount(model.observe().quotes().order_row)
    assert candidates.min() == 24
    assert candidates.max() < 300
    assert len(model.decide()) == 151


@pytest.mark.parametrize("policy", ["holding", "lookahead", "value"])
def test_other_policies_do_about_as_well_at_city_scale(policy):
    busy = FULLER | {"couriers.count": 150, "demand.orders_per_hour": 900, "privacy.withhold": 0.3}
    exact, pruned = (waimai.run("tiny", policy, settings=busy | scale) for scale in ({}, CITY))
    assert pruned.summary["reward"] == pytest.approx(exact.summary["reward"], rel=0.02)
    assert_same_tables(waimai.run("tiny", policy, settings=busy | CITY), pruned)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"couriers.count": 10**7}, "less than or equal to 500000"),
        ({"map.junctions": 10**8}, "less than or equal to 2000000"),
        ({"demand.orders_per_hour": 10**7, "minutes": 600}, "over 20,000,000 orders"),
        ({"map.junctions": 30_000, "map.scale": "district"}, 'Set map.scale = "city"'),
    ],
)
def test_what_is_too_large_is_refused(settings, message):
    with pytest.raises(WaimaiError, match=message):
        waimai.run("tiny", settings=settings)


def test_a_run_that_breaks_off_leaves_the_rows_so_far(monkeypatch, tmp_path):
    class Breaks:
        def score(self, market, quotes, price):
            assert market.minute < 20
            return quotes.reward(price)

    monkeypatch.setattr(journal, "EVERY_SECONDS", 0)
    with pytest.raises(WaimaiError, match="AssertionError"):
        waimai.run("tiny", Breaks, out="out")
    kept = {
        name: pd.read_csv(f"out.unfinished/{name}.csv", dtype={"orders": str}) for name in ("orders", "offers", "stops")
    }
    whole = waimai.run("tiny", out="out")
    pd.testing.assert_frame_equal(kept["offers"], whole.offers[whole.offers.minute < 20], check_dtype=False)
    assert set(kept["orders"].order) == set(whole.orders.order[whole.orders.delivered_min <= 20])
    assert len(kept["stops"].merge(whole.stops, on=["courier", "kind", "node"]).drop_duplicates("arrive_min_x")) > 50
    assert not (tmp_path / "out.unfinished").exists()


def test_threads_give_the_tables_of_one(monkeypatch):
    settings = CITY | {"minutes": 8}
    alone = waimai.run("tiny", settings=settings)
    monkeypatch.setattr(threads, "LEAST_ROWS", 2)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    parts = []
    threads.in_parts(parts.append, 7)
    assert sorted(parts) == [slice(0, 2), slice(2, 4), slice(4, 7)]
    assert_same_tables(waimai.run("tiny", settings=settings), alone)
