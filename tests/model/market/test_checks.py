"""Decisions that break the rules."""

import math

import pytest
from support import A, B, C, D, E, finish, street_model

from waimai import Move, Offer, WaimaiError

ORDERS = [(0, A, E), (1, B, C), (1, B, D), (9, C, D)]
FLEXIBLE = {"rules__route": "flexible", "rules__bundle": 2, "rules__moves": True, "couriers__capacity": 2}
BOTH = [("pickup", 1), ("dropoff", 1)]


@pytest.mark.parametrize(
    ("decisions", "settings", "message"),
    [
        ([Offer(1, [0])], {}, "order 0 is not open"),
        ([Offer(1, [3])], {}, "order 3 is not open"),
        ([Offer(0, [1]), Offer(1, [1])], {}, "already taken by an offer this round"),
        ([Offer(1, [1]), Offer(1, [2])], {}, "already has a decision"),
        ([Offer(7, [1])], {}, "courier 7 is not in this round's market"),
        ([Offer(1.0, [1])], {}, "whole-number id"),
        ([Offer(1, 1)], {}, r"Write orders=\[order\]"),
        ([Offer(1, [])], {}, "this has 0"),
        ([Offer(1, [1, 2])], {}, "rules.bundle = 1"),
        ([Offer(0, [1]), Offer(1, [2], math.nan)], {}, "the price is nan"),
        ([Offer(1, [1], -1.0)], {}, "the price is -1"),
        ([Offer(1, [1], math.inf)], {}, "the price is inf"),
        ([Offer(0, [1])], {"couriers__capacity": 1}, "this courier is full"),
        ([Offer(0, [1, 2])], FLEXIBLE, "room for 1 more"),
        ([Offer(1, [1], stops=BOTH)], {}, "these rules fix the route"),
        ([Offer(0, [1], stops=BOTH)], FLEXIBLE, "must hold each of"),
        ([Offer(1, [1], stops=BOTH[::-1])], FLEXIBLE, "comes after its drop-off"),
        ([Offer(0, [1], stops=[*BOTH, 0])], FLEXIBLE | {"couriers__capacity": 1, "rules__queue": 1}, "over capacity"),
        ([Move(1, C)], {}, "rules.moves = true"),
        ([Move(0, C)], FLEXIBLE, "this courier is working"),
        ([Move(1, 999)], FLEXIBLE, "Node 999 is not on the map"),
        ([Move(1, 10**30)], FLEXIBLE, f"Node {10**30} is not on the map"),
        ([Offer(0, [1]), Offer(2**63, [2])], {}, f"courier {2**63} is not in this round's market"),
        ([Offer(0, [1]), Offer(1, ["2"])], {}, "courier=1.*the order must be a whole-number id, not '2'"),
        ([Offer(0, [1]), Offer(1, [2], None)], {}, "courier=1.*the price is None"),
        ([Offer(1, [1, 1])], FLEXIBLE, "order 1 is already taken"),
        ([Offer(1, [1]), Move(1, C)], FLEXIBLE, "Move.*already has a decision"),
        ([(1, 1)], {}, "not an Offer or a Move"),
        (None, {}, r"Return \[\] to do nothing"),
    ],
)
def test_a_bad_decision_is_named_and_nothing_takes_effect(tmp_path, decisions, settings, message):
    model = street_model(tmp_path, ORDERS, start=(A, E), **settings)
    model.step()
    with pytest.raises(WaimaiError, match=f"at minute 1, made a bad decision.*{message}"):
        model.apply(decisions)
    assert (model.round, model.log.offers().minute.tolist()) == (1, [0])


def test_asking_about_what_is_not_there(tmp_path):
    model = street_model(tmp_path, ORDERS)
    market = model.observe()
    with pytest.raises(WaimaiError, match="order 3 is not open"):
        market.quotes(orders=[3])
    with pytest.raises(WaimaiError, match="takes courier ids, not bool"):
        market.quotes(couriers=market.couriers.idle)
    with pytest.raises(WaimaiError, match="takes rows"):
        market.quote_pairs([0], [-1])
    finish(model)
    with pytest.raises(WaimaiError, match="The run is over"):
        model.step()
