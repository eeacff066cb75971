"""examples/courier_behaviour.py, used from outside the package through the setting `quest.behaviour`."""

import pytest
from support import ROOT, A, B, E, edges, finish, street_model

PUNCTUAL = f"{ROOT / 'examples' / 'courier_behaviour.py'}:Punctual"


def play(folder, behaviour, orders, **settings):
    """One courier starts at A, and wins by a delivery on time unless one is late first. A block takes 3 minutes."""
    quest = {
        "quest.edges": edges("start: on_time -> goal", "any: late -> dead"),
        "quest.bonus": 7,
        "quest.followers": 1,
        "quest.behaviour": behaviour,
    }
    return finish(street_model(folder, orders, **quest | settings))


@pytest.mark.parametrize(
    ("behaviour", "first_accepted", "bonus"), [("accept-all", True, 0), (PUNCTUAL, False, 7)], ids=["all", "punctual"]
)
def test_a_punctual_courier_refuses_the_order_that_would_lose_the_quest(tmp_path, behaviour, first_accepted, bonus):
    # The first order takes 12 minutes and is late after 10. The second takes 3.
    tables = play(tmp_path, behaviour, [(0, A, E), (10, A, B)], rules__late_after_min=10, rules__lost_after_min=3)
    assert tables.offers.accepted.iloc[0] == first_accepted
    assert tables.ledger.query("kind == 'bonus'").paid.sum() == bonus


@pytest.mark.parametrize(("late_after_min", "accepted"), [(13, False), (15, True)])
def test_a_punctual_courier_wants_two_minutes_to_spare(tmp_path, late_after_min, accepted):
    tables = play(tmp_path, PUNCTUAL, [(0, A, E)], rules__late_after_min=late_after_min)
    assert tables.offers.accepted.iloc[0] == accepted


@pytest.mark.parametrize(("charge", "accepted"), [(0.2, False), (0.3, True)])
def test_a_punctual_courier_leaves_to_swap_below_eight_km(tmp_path, charge, accepted):
    battery = {"range_km": 30, "charge": [charge, charge], "stations": 1}
    tables = play(tmp_path, PUNCTUAL, [(0, A, B)], battery=battery)
    assert tables.offers.accepted.iloc[0] == accepted
