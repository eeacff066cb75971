"""Quoting only a shortlist of pairs changes no decision."""

from pathlib import Path

import numpy as np
import pytest
from support import assert_same_tables, random_settings

import waimai
from waimai.model.market.best_case import least_costs
from waimai.model.market.quoter import Quoter
from waimai.policies.dispatch import shortlist

pytestmark = pytest.mark.filterwarnings("ignore::waimai.WaimaiWarning")

POLICY_KEYS = [{}, {"price": 1.1}, {"pricer": "flat", "minute_cost": 0.4}, {"delay_cost": 0.6, "least_price": 0.3}]


def pickup_first_settings(seed):
    rng = np.random.default_rng(seed)
    settings = random_settings(2 * seed) | {"minutes": 15, "couriers.count": 70, "demand.orders_per_hour": 450}
    settings |= {f"policy.{key}": value for key, value in POLICY_KEYS[seed % len(POLICY_KEYS)].items()}
    choices = {
        "rules.counter_min": [0, 2],
        "rules.door_min": [0, 1.5],
        "rules.offers_en_route": [False, True],
        "demand.preparation_min": [0, 6],
        "pay.per_minute": [0.05, 1],
        "reward.pay": [0.04, 0.3],
        "regulation.price_floor": [0, 1],
    }
    return settings | {key: options[rng.integers(2)] for key, options in choices.items()}


@pytest.mark.parametrize("seed", range(8))
def test_no_quote_has_less_work_or_delay_than_its_bound(seed):
    model = waimai.make_model("tiny", settings=pickup_first_settings(seed))
    for _ in range(5):
        model.step()
        market = model.observe()
        quotes = market.quotes()
        couriers = np.flatnonzero(market.couriers.available)
        least_work = least_costs(market, couriers, np.ones(len(couriers)), 0).T.ravel()
        least_delay = least_costs(market, couriers, np.zeros(len(couriers)), 1).T.ravel()
        assert (least_work <= quotes.work_min).all()
        assert (least_delay <= quotes.delay_min).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_tables_are_those_of_quoting_every_pair(seed, monkeypatch):
    quoted = []
    quote_pairs = Quoter.pairs
    monkeypatch.setattr(Quoter, "pairs", lambda *pairs: quoted.append(len(pairs[1])) or quote_pairs(*pairs))
    every_pair = waimai.run("tiny", settings=pickup_first_settings(seed))
    every_pair_count = sum(quoted)

    quoted.clear()
    monkeypatch.setattr(shortlist, "FEWEST_COURIERS", 1)
    monkeypatch.setattr(shortlist, "IDLE_QUOTED", 2)  # So few that many rounds have to quote again.
    assert_same_tables(waimai.run("tiny", settings=pickup_first_settings(seed)), every_pair)
    assert sum(quoted) != every_pair_count


def test_a_city_without_a_map_still_matches_neighbours(monkeypatch):
    places = np.random.default_rng(0).uniform((39, 121), (39.2, 121.3), (80, 2, 2)).reshape(-1, 4)
    rows = [",".join(map(str, [*trip, 0])) for trip in places]
    Path("orders.csv").write_text("\n".join(["plat,plon,dlat,dlon,minute", *rows]))
    settings = {"map.straight_line": True, "map.scale": "city", "demand.file": "orders.csv", "couriers.count": 400}
    cheap_beats_near = {"couriers.reservation": [0.3, 3], "reward.pay": 0.3, "reward.lost": 100}
    model = waimai.make_model("tiny", settings=settings | cheap_beats_near)
    market, policy = model.observe(), model.policy
    assert market.couriers.available.sum() > shortlist.FEWEST_COURIERS

    offers = policy.dispatch(market)
    monkeypatch.setattr(shortlist, "FEWEST_COURIERS", np.inf)
    assert offers
    assert offers == policy.dispatch(market)
