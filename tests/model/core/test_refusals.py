"""A refusal stands, and an answer takes time. A block of the street is 1 km and 3 minutes."""

import numpy as np
import pytest
from support import A, B, C, D, E, everything_in, finish, street_model

import waimai
from waimai import Offer

FIRM = {"couriers__acceptance": "threshold", "couriers__reservation": 1, "rules__lost_after_min": 30}
ONCE = FIRM | {"rules__offer_again": False}
BUNDLES = {"rules__route": "flexible", "rules__bundle": 2}
EVEN_ODDS = {"couriers__acceptance": "logistic", "couriers__reservation": 1, "couriers__midpoint": 1}


def offers_until_accepted(tmp_path, seed, taste):
    model = street_model(tmp_path, [(0, A, B)], seed=seed, couriers__taste=taste, rules__lost_after_min=12, **EVEN_ODDS)
    while model.running:
        model.apply([Offer(0, [order], 1.0) for order in model.observe().orders.id])
    return model.log.offers().accepted.tolist()


def test_asking_again_at_the_same_price_gets_the_same_answer(tmp_path):
    answers = {tuple(offers_until_accepted(tmp_path, seed, "per-order")) for seed in range(12)}
    assert answers == {(True,), (False,) * 12}
    assert any(offers_until_accepted(tmp_path, seed, "per-offer") == [False, True] for seed in range(12))


def test_a_higher_price_can_still_change_the_answer(tmp_path):
    seed = next(seed for seed in range(12) if not offers_until_accepted(tmp_path, seed, "per-order")[0])
    model = street_model(tmp_path, [(0, A, B)], seed=seed, couriers__taste="per-order", **EVEN_ODDS)
    model.apply([Offer(0, [0], 1.0)])
    model.apply([Offer(0, [0], 1.5)])
    assert model.log.offers().accepted.tolist() == [False, True]


@pytest.mark.parametrize("size", [1, 3])
def test_standing_tastes_keep_the_chance_that_the_curve_gives(size):
    draws = waimai.make_model("tiny", settings={"couriers.taste": "per-order"}).answer_draws
    couriers = np.arange(20_000)
    orders = np.tile([5, 6, 7][:size] + [-1] * (3 - size), (len(couriers), 1))
    assert (draws.for_offers(couriers, couriers * 0, orders) < 0.2).mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("again", [[0], [1, 0]])
def test_a_refused_order_is_closed_to_that_courier_alone_or_in_a_bundle(tmp_path, again):
    model = street_model(tmp_path, [(0, B, C), (0, B, D)], start=(A, E), **ONCE, **BUNDLES)
    model.apply([Offer(0, [0], 0.5)])
    market = model.observe()
    assert (market.closed.courier.tolist(), market.closed.order.tolist()) == ([0], [0])
    for quotes in (market.quotes(), market.only([0, 1]).quotes()):
        assert list(zip(quotes.courier, quotes.order, strict=True)) == [(0, 1), (1, 0), (1, 1)]
    with pytest.raises(waimai.WaimaiError, match=r"order 0 is closed to this courier.*market\.closed"):
        model.apply([Offer(0, again, 2.0)])
    model.apply([Offer(1, [0], 2.0)])
    assert len(model.observe().closed) == 0


def test_every_order_of_a_refused_bundle_is_closed(tmp_path):
    model = street_model(tmp_path, [(0, B, C), (0, B, D)], **ONCE, **BUNDLES)
    model.apply([Offer(0, [0, 1], 0.5)])
    assert len(model.observe().quotes()) == 0


def withholders_after_a_refusal(tmp_path, then_at):
    """The withholder at A refuses. The two are then put at `then_at`."""
    model = street_model(tmp_path, [(0, B, C)], start=(A, E), privacy__regime="ban", **ONCE)
    couriers = model.observe().couriers
    model.apply([Offer(couriers.id[couriers.node == A].item(), [0], 0.5)])
    model.fleet.node[:] = model.city.roads.rows(then_at)
    return model


def test_closed_pairs_do_not_say_which_withholder_refused(tmp_path):
    for then_at in ((A, E), (E, A)):
        market = withholders_after_a_refusal(tmp_path, then_at).observe()
        assert market.closed.courier.tolist() == market.couriers.id[market.couriers.node == A].tolist()
    side_by_side = withholders_after_a_refusal(tmp_path, (C, C)).observe()
    assert sorted(side_by_side.closed.courier) == sorted(side_by_side.couriers.id)


def test_a_withholder_who_refused_cannot_be_won_over_where_the_market_guesses_wrong(tmp_path):
    model = withholders_after_a_refusal(tmp_path, (E, A))
    couriers = model.observe().couriers
    model.apply([Offer(couriers.id[couriers.node == E].item(), [0], 5.0)])
    assert model.log.offers().courier.tolist() == [0, 0]
    assert not model.log.offers().accepted.any()


def test_a_courier_sets_out_once_they_have_answered(tmp_path):
    order = finish(street_model(tmp_path, [(0, B, D)], couriers__answer_min=0.5)).orders.iloc[0]
    assert 0 < order.accepted_min < 1
    assert (order.picked_min, order.delivered_min) == pytest.approx((order.accepted_min + 3, order.accepted_min + 9))


def test_an_order_and_its_courier_are_tied_up_until_a_refusal_comes(tmp_path):
    model = street_model(tmp_path, [(0, B, D)], couriers__answer_min=10, **FIRM)
    model.apply([Offer(0, [0], 0.5)])
    answered_min = model.fleet.answering_until_min[0]
    assert answered_min > 2
    while model.minute < answered_min:
        market = model.observe()
        assert (len(market.orders), market.couriers.available.tolist()) == (0, [False])
        model.apply([])
    assert len(model.observe().quotes()) == 1


def test_the_market_does_not_show_how_long_a_slow_door_will_take(tmp_path):
    def market_at_the_door(delay_min):
        model = street_model(tmp_path, [(0, A, B)], rules__door_min=4, conditions__door_sigma=0.5)
        model.book.door_delay_min[0] = delay_min
        for _ in range(6):
            model.step()
        return model, model.observe()

    (model, slow), (_, slower) = market_at_the_door(2), market_at_the_door(9)
    assert everything_in(slow) == everything_in(slower)
    assert slow.couriers.leaves_in_min.tolist() == [2]  # As if the meal changed hands now.
    tables = finish(model)
    assert (tables.orders.delivered_min[0], tables.stops.leave_min.max()) == pytest.approx((3 + 2 + 2, 3 + 2 + 4))
