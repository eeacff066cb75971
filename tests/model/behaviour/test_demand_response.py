"""Customers who react to the market."""

from pathlib import Path

import pytest
from support import A, B, C, E, assert_same_tables, finish, random_settings, street_model

import waimai

RESPONSES = """
from dataclasses import dataclass

@dataclass
class Share:
    share: float = 1.0

    def chance(self, customers):
        return self.share

class OnlyIfSomebodyIsFree:
    def chance(self, customers):
        return float(customers.idle_couriers > 0)
"""


@pytest.fixture
def responses():
    Path("responses.py").write_text(RESPONSES)
    return Path("responses.py").resolve()


@pytest.mark.parametrize("seed", range(4))
def test_customers_who_always_order_give_the_schedules_tables(responses, seed):
    settings = random_settings(seed)
    scheduled = waimai.run("tiny", "holding", settings=settings)
    responsive = waimai.run("tiny", "holding", settings=settings | {"demand.response": f"{responses}:Share"})
    assert_same_tables(scheduled, responsive)


def test_a_customer_meets_the_market_as_it_stands(tmp_path, responses):
    # The only courier rides from minute 0 to minute 12.
    orders = [(0, A, E), (5, B, C), (15, E, C)]
    model = street_model(tmp_path, orders, demand__response=f"{responses}:OnlyIfSomebodyIsFree")
    assert finish(model).orders.placed_min.tolist() == [0, 15]


def test_those_who_order_at_a_low_chance_also_order_at_a_higher_one(responses):
    def placed(share, policy):
        settings = {"demand.response": f"{responses}:Share", "demand.response_options.share": share}
        return set(waimai.run("tiny", policy, settings=settings).orders.placed_min)

    assert set() < placed(0.3, "nearest") < placed(0.7, "myopic") < placed(1.0, "nearest")


def test_a_chance_above_one_is_refused(responses):
    settings = {"demand.response": f"{responses}:Share", "demand.response_options.share": 2.0}
    with pytest.raises(waimai.WaimaiError, match="Demand response Share gave a chance that is NaN or outside 0 to 1"):
        waimai.run("tiny", settings=settings)
