"""Logging off and drifting. A block of the street is 1 km and 3 minutes."""

import numpy as np
from support import A, B, C, D, E, finish, street_model

from waimai import Move, Offer
from waimai.model.habits.logging_off import LoggingOff


def impatient(tmp_path, orders, **settings):
    """A courier who puts up with a shortfall of 5 minutes' pay."""
    model = street_model(tmp_path, orders, couriers__reservation=1, couriers__patience_min=5, **settings)
    model.hook(LoggingOff).patience_min[:] = 5
    return model


def test_poor_offers_add_up_until_the_courier_logs_off(tmp_path):
    model = impatient(tmp_path, [(0, A, C)], couriers__acceptance="threshold", reward__logged_off=7)
    model.apply([Offer(0, [0], 0.5)])  # Half of 6 minutes.
    assert len(model.observe().couriers) == 1
    model.apply([Offer(0, [0], 0.5)])
    assert len(model.observe().couriers) == 0
    courier = finish(model).couriers.iloc[0]
    assert (courier.logged_off_min, courier.online_min) == (1, 1)
    assert model.ledger.offer_rewards().tolist() == [0, -7]


def test_one_who_takes_a_poor_offer_delivers_it_and_then_is_gone(tmp_path):
    model = impatient(tmp_path, [(0, A, E), (13, E, D)])
    model.apply([Offer(0, [0], 0.5)])
    assert finish(model).orders.status.tolist() == ["delivered", "lost"]


def test_good_pay_makes_up_for_a_shortfall_but_builds_no_credit(tmp_path):
    model = impatient(tmp_path, [(0, A, C)], couriers__acceptance="threshold")
    model.apply([Offer(0, [0], 0.5)])
    model.apply([Offer(0, [0], 3.0)])
    assert model.hook(LoggingOff).shortfall_min.tolist() == [0]


def test_an_unpaid_move_is_a_poor_offer(tmp_path):
    settings = {"rules__moves": True, "rules__refusable_moves": True, "reward__logged_off": 7, "warmup_minutes": 5}
    model = impatient(tmp_path, [(19, A, C)], **settings)
    model.apply([Move(0, C)])
    assert np.array_equal(model.fleet.logged_off_min, [0])
    assert model.ledger.reward() == -7  # Even in the warm-up.


def rides(tables):
    return tables.stops[tables.stops.kind == "move"][["courier", "node", "arrive_min"]].to_numpy().tolist()


def test_an_idle_courier_rides_back_to_their_restaurant_and_one_without_orders_stays(tmp_path):
    # The door at D is reached at 9. After 2 idle minutes, B is 6 more away.
    tables = finish(street_model(tmp_path, [(0, B, D)], start=(A, E), couriers__drift_after_min=2))
    assert rides(tables) == [[0, B, 17]]
    assert tables.couriers.earnings.tolist() == [9, 0]


def test_a_courier_who_was_sent_somewhere_stays_there(tmp_path):
    model = street_model(tmp_path, [(0, B, D)], couriers__drift_after_min=2, rules__moves=True)
    for _ in range(9):
        model.step()
    model.apply([Move(0, E)])
    assert rides(finish(model)) == [[0, E, 12]]
