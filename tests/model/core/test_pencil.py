"""Little stories on one street, with times that can be checked by hand. A block is 1 km and 3 minutes."""

import pytest
from support import A, B, C, D, E, finish, street_graph, street_model, write_street

import waimai
from waimai import Move, Offer
from waimai.model.metrics.summary import compute_metrics

FLEXIBLE = {"rules__route": "flexible", "rules__offers_en_route": True, "rules__bundle": 2}


def story(tables, *kinds):
    stops = tables.stops[tables.stops.kind.isin(kinds or ("pickup", "dropoff"))]
    return [(stop.kind, stop.node, round(stop.arrive_min, 4), round(stop.leave_min, 4)) for stop in stops.itertuples()]


def test_one_order_from_offer_to_ledger(tmp_path):
    model = street_model(tmp_path, [(0.5, B, D)])
    model.apply([])
    quotes = model.observe().quotes()
    assert (quotes.pickup_min[0], quotes.work_min[0], quotes.delay_min[0]) == (3, 9, 9)
    assert quotes.reward(1.1)[0] == pytest.approx(3 + 5 * 2 - 0.04 * 9.9 - 9 / 60)
    model.apply([Offer(0, [0], 1.1)])
    tables = finish(model)

    assert story(tables) == [("pickup", B, 4, 4), ("dropoff", D, 10, 10)]
    assert dict(zip(tables.ledger.kind, tables.ledger.amount, strict=True)) == pytest.approx(
        {"pay": -0.04 * 9.9, "revenue": 13, "delay": -9.5 / 60}
    )
    courier = tables.couriers.iloc[0]
    assert (courier.earnings, courier.km, courier.empty_km, courier.engaged_min) == pytest.approx((9.9, 3, 1, 9))


def test_a_second_order_turns_the_courier_at_the_end_of_the_street_being_ridden(tmp_path):
    # At minute 4 the courier is a third of the way from B to C. C at 6, back to B at 9, C at 12, E at 18.
    tables = finish(street_model(tmp_path, [(0, A, E), (4, B, C)]))
    assert story(tables, "divert") == [("divert", C, 6, 6)]
    assert story(tables) == [("pickup", A, 0, 0), ("pickup", B, 9, 9), ("dropoff", C, 12, 12), ("dropoff", E, 18, 18)]
    assert tables.offers.work_min.tolist() == [12, 6]
    assert tables.offers.quoted_reward[1] == pytest.approx(3 + 5 - 0.04 * 6 - (8 + 6) / 60)
    assert tables.couriers.km[0] == 6


def test_an_order_on_the_way_adds_no_work(tmp_path):
    tables = finish(street_model(tmp_path, [(0, A, E), (1, C, D)]))
    assert tables.offers.pay.tolist() == [12, 0]


def test_lateness_counts_from_placement_and_is_charged_once(tmp_path):
    tables = finish(street_model(tmp_path, [(0.5, A, E), (2, B, C), (8, D, E)], rules__late_after_min=12.25))
    assert tables.orders.delivered_min.tolist() == [13, 7, 13]
    assert tables.ledger.query("kind == 'late'").order.tolist() == [0]
    assert tables.offers.quoted_reward.tolist() == pytest.approx([23 - 0.48 - 3 - 12 / 60, 8 - 5 / 60, 8 - 5 / 60])


def test_a_long_delay_costs_more(tmp_path):
    tables = finish(street_model(tmp_path, [(0, A, E)], reward__long_delay_after_min=10))
    assert tables.ledger.amount.sum() == pytest.approx(23 - 0.48 - 12 / 60 - 5 * 2 / 60)
    assert tables.offers.quoted_reward[0] == pytest.approx(tables.ledger.amount.sum())


def test_nobody_bound_for_a_pickup_gets_an_offer_under_the_studys_rules(tmp_path):
    tables = finish(street_model(tmp_path, [(0, E, D), (1, A, B)], reward__lost=7))
    assert tables.orders.status.tolist() == ["delivered", "lost"]
    assert tables.ledger.query("kind == 'lost'")[["minute", "amount"]].values.tolist() == [[6, -7]]


def test_an_order_that_expires_between_rounds_is_never_shown(tmp_path):
    tables = finish(street_model(tmp_path, [(1, A, B), (4, A, B)], rules__dispatch_every=5, rules__lost_after_min=2))
    assert tables.orders.status.tolist() == ["lost", "delivered"]


def test_a_quick_courier_arrives_sooner_for_the_same_pay(tmp_path):
    tables = finish(street_model(tmp_path, [(0, B, D)], couriers__speed=1.5))
    assert (tables.orders.delivered_min[0], tables.offers.pay[0]) == (6, 9)


def test_cooking_counter_and_door(tmp_path):
    cooking = {"demand__preparation_min": 10, "demand__preparation_shape": 1e9}  # Next to no spread.
    model = street_model(tmp_path, [(0, B, C)], rules__counter_min=4, rules__door_min=2, **cooking)
    assert model.observe().quotes().wait_min[0] == pytest.approx(5, abs=0.01)
    tables = finish(model)
    order = tables.orders.iloc[0]
    assert (order.picked_min, order.delivered_min, tables.offers.work_min[0]) == pytest.approx((10, 16, 17), abs=0.01)


def test_a_bundle_from_one_counter_shares_its_service(tmp_path):
    model = street_model(tmp_path, [(0, B, D), (0, B, C)], rules__counter_min=2, rules__door_min=1, **FLEXIBLE)
    model.apply([Offer(0, [0, 1])])
    tables = finish(model)
    assert story(tables) == [("pickup", B, 3, 5), ("pickup", B, 5, 5), ("dropoff", C, 8, 9), ("dropoff", D, 12, 13)]
    assert tables.offers[["orders", "work_min"]].values.tolist() == [["0 1", 13]]


def test_a_flexible_route_drops_off_before_the_next_pickup_and_the_studys_does_not(tmp_path):
    orders = [(0, A, B), (1, D, E)]
    assert finish(street_model(tmp_path, orders, **FLEXIBLE)).orders.delivered_min.tolist() == [3, 12]
    assert finish(street_model(tmp_path, orders)).orders.delivered_min.tolist() == [21, 12]


def test_a_given_route_is_followed_and_quoted(tmp_path):
    model = street_model(tmp_path, [(0, A, D), (1, B, C)], **FLEXIBLE)
    model.step()
    offer = Offer(0, [1], stops=[0, ("pickup", 1), ("dropoff", 1)])
    assert model.observe().quote([offer, Offer(0, [1])]).work_min.tolist() == [9, 0]
    model.apply([offer])
    assert finish(model).orders.delivered_min.tolist() == [9, 18]


def test_a_moving_courier_is_unpaid_and_takes_offers_on_the_way(tmp_path):
    model = street_model(tmp_path, [(4, D, E)], rules__moves=True)
    model.apply([Move(0, E)])
    tables = finish(model)
    assert story(tables) == [("pickup", D, 9, 9), ("dropoff", E, 12, 12)]
    assert tables.couriers[["earnings", "empty_km"]].values.tolist() == [[8, 3]]


def test_a_shift_limits_offers_but_not_deliveries(tmp_path):
    shifts = [{"start": "12:03", "end": "12:05", "share": 1}]
    tables = finish(street_model(tmp_path, [(0, A, E), (6, C, D)], couriers__shifts=shifts, pay__per_hour=60))
    assert tables.orders.status.tolist() == ["delivered", "lost"]
    assert (tables.orders.delivered_min[0], tables.couriers.online_min[0], tables.couriers.earnings[0]) == (15, 12, 24)


def test_only_orders_between_warm_up_and_cool_down_are_scored(tmp_path):
    scenario = write_street(tmp_path, [(0, A, B), (10, B, D), (31, D, E)])
    result = waimai.run(scenario, settings={"warmup_minutes": 10, "cooldown_minutes": 5})
    offer = result.offers.iloc[1]
    assert result.orders.scored.tolist() == [False, True, False]
    assert (result.summary["orders"], result.summary["pay"]) == (1, offer.pay)
    assert result.summary["study_reward"] == pytest.approx(offer.quoted_reward * 0.9 ** (offer.minute - 10))


@pytest.mark.parametrize(
    ("settings", "pay"), [({"pay__per_order": 2, "pay__per_km": 3}, 17), ({"pay__minimum": 20}, 20)]
)
def test_base_pay(tmp_path, settings, pay):
    assert finish(street_model(tmp_path, [(0, B, D)], **settings)).offers.pay[0] == pay


def test_the_price_means_move_toward_each_answer(tmp_path):
    couriers = {"couriers__acceptance": "threshold", "couriers__reservation": [0.8, 1.2]}
    model = street_model(tmp_path, [(0, B, D)], privacy__cold_start=True, **couriers)
    model.apply([Offer(0, [0], 0.5)])
    assert model.observe().outcomes.accepted.tolist() == [False]
    model.apply([Offer(0, [0], 1.4)])
    seen = model.observe().couriers
    assert (seen.refused_mean[0], seen.accepted_mean[0]) == pytest.approx((0.8 - 0.05 * 0.3, 1.2 + 0.05 * 0.2))


def test_one_way_streets_and_speeds_by_class(tmp_path):
    graph = street_graph()
    graph.remove_edge(B, A)
    graph.add_edge(E, A, length=4000.0, highway="primary_link")
    graph.add_edge(B, A, length=10.0, highway="motorway")
    scenario = write_street(tmp_path, [(0, B, A)], graph)
    order = waimai.run(scenario, settings={"map.speed_kmh": {"default": 20, "primary": 30}}).orders.iloc[0]
    assert (order.direct_km, order.direct_min) == (7, 9 + 8)


def test_work_after_a_strict_shift_is_not_counted_as_time_online(tmp_path):
    shifts = [{"start": "12:00", "end": "12:05", "share": 1.0}]
    model = street_model(tmp_path, [(1, A, E)], couriers__shifts=shifts, rules__strict_shifts=True)
    assert compute_metrics(model, finish(model))["utilisation"] == pytest.approx(4 / 5)
