"""Couriers who differ, and orders with promises of their own."""

import numpy as np
import pytest
from scipy.special import expit
from support import A, B, C, D, E, finish, street_model

import waimai
from waimai import Offer
from waimai.model.core.offers import make_offers
from waimai.model.market.checks import check_round

WEIGHTS = ("pickup_min", "wait_min", "load", "remote_km")
UTILITY = {"couriers__acceptance": "utility", "couriers__reservation": 1, "couriers__steepness": 10}


def chance(model, offer, choosiness=1.0):
    model.fleet.choosiness[:] = choosiness
    jobs, _ = check_round(model.observe(), [offer])
    return make_offers(model, jobs).chance.item()


def minding(weight):
    return UTILITY | {"couriers__midpoint": 1, "couriers__dislikes": dict.fromkeys(WEIGHTS, 0) | {weight: 0.02}}


def test_the_ride_to_the_pickup_counts_against_a_job(tmp_path):
    model = street_model(tmp_path, [(0, C, D)], **minding("pickup_min"))
    assert chance(model, Offer(0, [0], 1.0)) == pytest.approx(expit(-10 * 0.02 * 6))
    assert chance(model, Offer(0, [0], np.exp(0.02 * 6))) == pytest.approx(0.5, abs=1e-5)
    assert chance(model, Offer(0, [0], np.exp(0.02 * 6 * 2)), choosiness=2) == pytest.approx(0.5, abs=1e-5)


def test_the_wait_at_the_counter_counts(tmp_path):
    model = street_model(tmp_path, [(0, A, B)], demand__preparation_min=8, **minding("wait_min"))
    assert chance(model, Offer(0, [0], 1.0)) == pytest.approx(expit(-10 * 0.02 * model.book.ready_min[0]))


def test_the_load_counts(tmp_path):
    model = street_model(tmp_path, [(0, A, E), (1, B, A)], **minding("load"))
    assert chance(model, Offer(0, [0], 1.0)) == pytest.approx(0.5)
    model.apply([Offer(0, [0], 9.0)])
    assert chance(model, Offer(0, [1], 1.0)) == pytest.approx(expit(-10 * 0.02))


def test_where_the_job_ends_counts(tmp_path):
    model = street_model(tmp_path, [(0, A, B), (0, A, E)], **minding("remote_km"))
    block_km = 1.027  # As the crow flies.
    assert chance(model, Offer(0, [0], 1.0)) == pytest.approx(expit(-0.2 * block_km), abs=1e-3)
    assert chance(model, Offer(0, [1], 1.0)) == pytest.approx(expit(-0.2 * 4 * block_km), abs=1e-3)


def test_the_easygoing_take_any_job_at_a_fair_wage_and_nobody_works_for_nothing(tmp_path):
    model = street_model(tmp_path, [(0, E, A)], couriers__midpoint=0.75, **UTILITY)
    assert [chance(model, Offer(0, [0], price), choosiness=0) for price in (0.7, 0.8)] == [0, 1]
    assert chance(model, Offer(0, [0], 0.0), choosiness=5) < 1e-12


def test_a_share_of_the_fleet_is_easygoing_and_the_rest_differ_widely():
    choosiness = waimai.make_model("tiny", settings={"couriers.count": 5000}).fleet.choosiness
    choosy = choosiness[choosiness > 0]
    assert 1 - len(choosy) / 5000 == pytest.approx(0.31, abs=0.02)
    assert (choosy.mean(), choosy.std()) == pytest.approx((1, 0.5**0.5), abs=0.04)


def test_each_order_is_late_by_its_own_promise(tmp_path):
    promise = {"rules__late_after_min": 2, "rules__promise_per_km": 2.5, "rules__route": "flexible"}
    model = street_model(tmp_path, [(0, A, D), (9, D, C), (12, B, A)], **promise)
    model.step()
    assert model.observe().couriers.stops.due_min[0, 0] == 9.5
    tables = finish(model)
    assert tables.orders.due_min.tolist() == [9.5, 13.5, 16.5]
    assert tables.orders.delivered_min.tolist() == [9, 12, 18]
    assert tables.orders.late.tolist() == [False, False, True]
    assert tables.ledger.order[tables.ledger.kind == "late"].tolist() == [2]


def test_the_clock_for_losing_an_order_can_start_at_its_placement(tmp_path):
    model = street_model(tmp_path, [(1, A, B)], demand__preparation_min=30, rules__lost_from="placed")
    while model.running:
        model.apply([])
    assert (model.book.expires_min.tolist(), finish(model).orders.status.tolist()) == ([6], ["lost"])


def test_slow_counters_and_doors_keep_their_means_and_have_a_long_tail():
    settings = {"demand.orders_per_hour": 40_000, "rules.counter_min": 4, "conditions.counter_sigma": 0.8}
    book = waimai.make_model("tiny", settings=settings).book
    to_handover_min = 2 + book.counter_delay_min
    assert to_handover_min.mean() == pytest.approx(2, rel=0.03)
    assert np.quantile(to_handover_min, 0.99) == pytest.approx(2 * np.exp(0.8 * 2.326 - 0.32), rel=0.08)
    assert to_handover_min.min() > 0
    assert not book.door_delay_min.any()


def test_added_settings_are_saved_only_where_they_differ_so_that_older_work_still_resumes():
    assert "offer_again" not in waimai.load_scenario("tiny").to_toml()
    changed = waimai.load_scenario("tiny", {"rules.offer_again": False, "couriers.dislikes.load": 0.5})
    reloaded = waimai.load_scenario(changed)
    assert (reloaded.rules.offer_again, reloaded.couriers.dislikes.load) == (False, 0.5)
