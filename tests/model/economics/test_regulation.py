import numpy as np
import pytest
from support import A, B, C, D, E, Wild, finish, random_settings, street_model

import waimai
from waimai import Offer


def wild(seed, **regulation):
    return waimai.run("tiny", Wild, settings=random_settings(seed) | {"regulation": regulation})


@pytest.mark.parametrize("seed", range(4))
def test_no_offer_breaks_the_floor(seed):
    price = wild(seed, price_floor=1.1).offers.price
    assert price.min() == 1.1 < price.max()


def test_equal_pay_levels_like_work_up_and_leaves_other_work_alone(tmp_path):
    model = street_model(tmp_path, [(0, A, B), (0, A, C), (0, A, E)], start=(A, A, A), regulation__equal_pay=True)
    model.apply([Offer(0, [0], 0.9), Offer(1, [1], 1.2), Offer(2, [2], 0.7)])  # 3, 6 and 12 minutes.
    assert model.observe().outcomes.price.tolist() == [1.2, 1.2, 0.7]
    assert finish(model).offers.pay.tolist() == pytest.approx([3.6, 7.2, 8.4])


@pytest.mark.parametrize("seed", range(4))
def test_the_guarantee_tops_up_exactly_those_who_fall_short(seed):
    free, guaranteed = wild(seed), wild(seed, hourly_guarantee=65)
    due = 65 * free.couriers.online_min / 60
    assert guaranteed.couriers.earnings.tolist() == pytest.approx(np.maximum(free.couriers.earnings, due).tolist())
    assert guaranteed.summary["pay"] == pytest.approx(guaranteed.couriers.scored_earnings.sum())
    extra = guaranteed.summary["pay"] - free.summary["pay"]
    assert guaranteed.summary["reward"] == pytest.approx(free.summary["reward"] - 0.04 * extra)


def test_a_guarantee_by_pencil(tmp_path):
    tables = finish(street_model(tmp_path, [(0, B, D)], regulation__hourly_guarantee=60, pay__per_hour=6))
    assert tables.ledger.groupby("kind").paid.sum()[["pay", "wage", "top_up"]].tolist() == pytest.approx([9, 2, 9])


def test_on_a_coarse_grid_the_quote_fixes_the_pay_and_the_courier_feels_the_true_work(tmp_path):
    # The cell that holds D and E has its middle beyond E, so a courier at D is seen at E.
    threshold = {"couriers__acceptance": "threshold", "couriers__reservation": 1}
    model = street_model(tmp_path, [(0, E, D)], start=(D,), regulation__position_grid_m=5000, **threshold)
    assert (model.observe().couriers.node[0], model.observe().quotes().work_min[0]) == (E, 3)
    model.apply([Offer(0, [0], 1.5)])
    model.apply([Offer(0, [0], 2.0)])
    tables = finish(model)
    assert tables.offers[["pay", "work_min", "accepted"]].values.tolist() == [[4.5, 6, False], [6, 6, True]]
    assert tables.orders.delivered_min[0] == 7


def test_noise_has_its_size_and_cannot_be_averaged_away():
    model = waimai.make_model("tiny", settings={"couriers.count": 500, "regulation.position_noise_m": 200})
    seen = model.observe().couriers
    assert np.std(seen.x_km - model.city.roads.xy_km[model.fleet.node, 0]) == pytest.approx(0.2, rel=0.15)
    model.apply([])
    assert model.observe().couriers.node.tolist() == seen.node.tolist()
