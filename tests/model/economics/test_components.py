"""Users' own components, and the ledger as a learner reads it. A block of the street is 1 km and 3 minutes."""

from pathlib import Path

import numpy as np
import pytest
from support import ROOT, A, B, C, D, E, Wild, finish, random_settings, street_model

import waimai
from waimai import Offer
from waimai.model.metrics.summary import compute_metrics

FEE = f"{ROOT / 'examples' / 'fee.py'}:LongDistanceFee"
TIP = """
import waimai

class Tip:
    settles = ["delivered"]

    def quote(self, jobs):
        return waimai.Money(tip=3.0 * jobs.orders)

    def settle(self, events):
        return waimai.Money(tip=3.0)
"""
BAD = """
import waimai

class Bad:
    settles = {settles}

    def quote(self, jobs):
        return None

    def settle(self, events):
        return {answer}
"""


def component(source, name):
    Path("mine.py").write_text(source)
    return {"economics__mine__component": f"{Path('mine.py').resolve()}:{name}"}


def test_the_example_fee_is_quoted_and_settled_alike(tmp_path):
    model = street_model(tmp_path, [(0, A, D), (10, D, E)], economics__far__component=FEE, economics__far__fee=4)
    quotes = model.observe().quotes()
    assert quotes.earnings(1.0).tolist() == [9 + 2]
    assert quotes.reward(1.0)[0] == pytest.approx(3 + 5 * 3 - 0.04 * 9 - 9 / 60 + 4 - 0.04 * 2)
    tables = finish(model)

    far = tables.ledger[tables.ledger.kind == "far"]
    assert (far.order.tolist(), far.minute.tolist(), far.paid.tolist()) == ([0], [9], [2])
    assert far.amount.tolist() == pytest.approx([4 - 0.04 * 2])
    assert tables.couriers.earnings[0] == pytest.approx(9 + 2 + 3)
    assert compute_metrics(model, tables)["pay"] == pytest.approx(9 + 2 + 3)


def test_a_tip_makes_a_poor_offer_worth_taking_and_costs_the_platform_nothing(tmp_path):
    def answer(**settings):
        model = street_model(
            tmp_path, [(0, A, C)], couriers__acceptance="threshold", couriers__reservation=1, **settings
        )
        model.apply([Offer(0, [0], 0.5)])
        return model, model.observe().outcomes.accepted.item()

    assert not answer()[1]
    model, accepted = answer(**component(TIP, "Tip"))
    assert accepted
    tables = finish(model)
    assert tables.ledger[tables.ledger.kind == "mine"][["amount", "paid"]].to_numpy().tolist() == [[0, 3]]
    metrics = compute_metrics(model, tables)
    assert (metrics["pay"], metrics["earnings_per_hour"]) == pytest.approx((3, 6 * 3))


def test_a_pricer_lowers_the_price_by_what_a_tip_adds(tmp_path):
    quotes = street_model(tmp_path, [(0, A, C)], **component(TIP, "Tip")).observe().quotes()
    assert quotes.price_for(1.0).tolist() == pytest.approx([0.5])


def test_pay_counts_toward_a_guarantee_and_a_tip_does_not(tmp_path):
    def top_up(**settings):
        ledger = finish(street_model(tmp_path, [(0, A, D)], regulation__hourly_guarantee=60, **settings)).ledger
        return ledger.paid[ledger.kind == "top_up"].sum()

    assert top_up() == pytest.approx(20 - 9)
    assert top_up(**component(TIP, "Tip")) == pytest.approx(20 - 9)
    assert top_up(economics__far__component=FEE) == pytest.approx(20 - 9 - 1)


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("2.0", r"must return waimai.Money"),
        ("waimai.Money(float('nan'))", r"NaN or infinite `platform`"),
        ("waimai.Money([1, 2, 3])", r"one number, or one for each of the 1 rows"),
        ("waimai.Money(1, kind='revenue')", r"built-in kind"),
        ("1 / 0", r"division by zero"),
    ],
)
def test_a_mistake_in_a_component_is_named_in_the_round_that_meets_it(tmp_path, answer, complaint):
    model = street_model(tmp_path, [(0, A, C)], **component(BAD.format(settles='["accepted"]', answer=answer), "Bad"))
    with pytest.raises(waimai.WaimaiError, match=rf"(?s)economics\.mine: Bad\.settle\(\).*{complaint}"):
        model.step()


@pytest.mark.parametrize(
    ("settles", "complaint"),
    [("None", "must list the kinds"), ('"delivered"', "must list the kinds"), ('["deliverd"]', "mean .?delivered")],
)
def test_a_component_must_say_which_events_it_books(tmp_path, settles, complaint):
    with pytest.raises(waimai.WaimaiError, match=complaint):
        street_model(tmp_path, [(0, A, C)], **component(BAD.format(settles=settles, answer=None), "Bad"))


def test_an_offers_reward_is_what_was_settled_for_it(tmp_path):
    # The second order delays the first by 6 minutes. The quotes charge that to the second, and the ledger to the first.
    model = street_model(tmp_path, [(0, A, E), (4, B, C)])
    finish(model)
    first = 3 + 5 * 4 - 0.04 * 12 - 18 / 60
    second = 3 + 5 * 1 - 0.04 * 6 - 8 / 60
    assert model.ledger.offer_rewards().tolist() == pytest.approx([first, second])


@pytest.mark.parametrize("seed", range(4))
def test_the_ledger_only_grows_and_reading_it_changes_nothing(seed):
    settings = random_settings(seed) | {"economics.far.component": FEE, "regulation.hourly_guarantee": 20}
    model = waimai.make_model("tiny", Wild, settings=settings)
    seen = model.ledger.booked().copy()
    while model.running:
        model.step()
        assert np.array_equal(model.ledger.booked()[: len(seen)], seen)
        assert model.ledger.running_reward() == pytest.approx(model.ledger.reward())
        seen = model.ledger.booked().copy()
    assert len(seen) > 0
    assert model.ledger.reward() == waimai.run("tiny", Wild, settings=settings).summary["reward"]
