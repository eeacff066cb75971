"""Moves as offers. A block of the street is 1 km and 3 minutes."""

import pytest
from support import A, C, D, E, finish, street_model

import waimai
from waimai import Move
from waimai.model.metrics.summary import compute_metrics

FIRM = {"couriers__acceptance": "threshold", "couriers__reservation": 1, "couriers__reference_wage": 0.5}
REFUSABLE = FIRM | {"rules__moves": True, "rules__refusable_moves": True}


def test_a_paid_move_is_taken_and_booked_and_an_unpaid_one_is_refused(tmp_path):
    model = street_model(tmp_path, [(19, E, D)], start=(A, A), **REFUSABLE)
    model.apply([Move(0, C, price=1.2), Move(1, C)])
    assert model.observe().outcomes.refused_moves.tolist() == [1]
    tables = finish(model)

    moves = tables.stops[tables.stops.kind == "move"]
    assert moves[["courier", "node", "arrive_min"]].to_numpy().tolist() == [[0, C, 6]]
    entry = tables.ledger[tables.ledger.kind == "move"].iloc[0]
    assert (entry.courier, entry.paid, entry.amount) == pytest.approx((0, 1.2 * 0.5 * 6, -0.04 * 3.6))
    metrics = compute_metrics(model, tables)
    assert (metrics["moves"], metrics["moves_refused"]) == (2, 1)
    assert metrics["pay"] == pytest.approx(3.6 + tables.offers.pay[tables.offers.accepted].sum())


def test_without_the_rule_an_unpaid_move_is_obeyed(tmp_path):
    model = street_model(tmp_path, [(19, E, D)], rules__moves=True, **FIRM)
    model.apply([Move(0, C)])
    tables = finish(model)
    assert "move" in set(tables.stops.kind)
    assert "move" not in set(tables.ledger.kind)


def test_a_refused_move_is_not_won_by_asking_again(tmp_path):
    def answers(seed):
        settings = REFUSABLE | {"couriers__acceptance": "logistic", "couriers__midpoint": 1}
        model = street_model(tmp_path, [(19, E, D)], seed=seed, **settings)
        for node in (C, D, E, C, D, E):
            model.apply([Move(0, node, price=1.0)])
        return {moves.accepted.item() for moves in model.log.moves}

    assert {frozenset(answers(seed)) for seed in range(10)} == {frozenset([True]), frozenset([False])}


def test_a_move_cannot_be_used_to_find_a_couriers_price_for_nothing(tmp_path):
    model = street_model(tmp_path, [(19, E, D)], **REFUSABLE)
    for price in (1.2, 0.9, 1.2):
        model.apply([Move(0, A, price)])
    assert [moves.accepted.item() for moves in model.log.moves] == [True, False, False]
    assert model.ledger.booked()["paid"].tolist() == pytest.approx([1.2 * 0.5])


def test_a_move_needs_a_sound_price(tmp_path):
    model = street_model(tmp_path, [(19, E, D)], **REFUSABLE)
    with pytest.raises(waimai.WaimaiError, match=r"Move\(courier=0, node=103\): the price is -1"):
        model.apply([Move(0, C, price=-1)])
