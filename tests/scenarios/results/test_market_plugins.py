"""Results, unfinished results and `check`, where customers react to the market or a user's component books money."""

import codecs
from pathlib import Path

import pandas as pd
import pytest
from support import assert_same_tables

import waimai
from waimai import WaimaiError
from waimai.scenarios.results import partial

PLUGINS = """
import random
from dataclasses import dataclass

import waimai

@dataclass
class Half:
    from_min: float = 0
    breaks_min: float = 1e9

    def chance(self, customers):
        assert customers.minute.max() < self.breaks_min
        return 0.5 * (customers.minute >= self.from_min)

class Erratic:
    def chance(self, customers):
        return [random.random() for _ in customers.minute]

@dataclass
class Tip:
    kind: str | None = None
    event: str = "delivered"
    amount: float = 2.0

    def quote(self, jobs):
        return None

    @property
    def settles(self):
        return [self.event]

    def settle(self, events):
        return waimai.Money(tip=self.amount, kind=self.kind)
"""
HALF = {"demand.response": "plugins.py:Half"}
TIPS = {"economics.tips.component": "plugins.py:Tip"}


class FailsFrom:
    def __init__(self, minute):
        self.minute = minute

    def score(self, market, quotes, price):
        assert market.minute < self.minute or not len(market.orders)
        return quotes.reward(price)


@pytest.fixture(autouse=True)
def _plugins(_in_an_empty_folder):
    Path("plugins.py").write_text(PLUGINS)


def test_a_run_with_both_is_saved_rerun_and_audited():
    result = waimai.run("tiny", settings=HALF | TIPS, out="out")
    assert 0 < len(result.orders) < len(waimai.run("tiny").orders)
    assert result.ledger.query("kind == 'tips'").paid.sum() == 2 * result.summary["delivered"]
    assert_same_tables(waimai.load_result("out"), result)
    assert_same_tables(waimai.run("out"), result)
    assert waimai.audit("out").choices.working.tolist() == [20]


def test_a_run_in_which_no_customer_orders_reads_back():
    result = waimai.run("tiny", settings=HALF | {"demand.response_options.from_min": 1e9}, out="out")
    assert result.summary["orders"] == 0
    assert_same_tables(waimai.load_result("out"), result)


@pytest.mark.parametrize(("kind", "cell"), [("小费", "小费"), ("=1+1", "'=1+1"), ("NA", "NA"), ("007", "007")])
def test_a_users_kind_of_entry_is_safe_in_a_spreadsheet_and_reads_back(kind, cell):
    waimai.run("tiny", settings=TIPS | {"economics.tips.kind": kind, "minutes": 5}, out="out")
    written = Path("out/ledger.csv").read_bytes()
    assert f",{cell},".encode() in written
    assert written.startswith(codecs.BOM_UTF8) == (not kind.isascii())
    assert kind in set(waimai.load_result("out").ledger.kind)


def test_a_run_that_breaks_off_leaves_each_finished_order_once_though_the_book_grew(monkeypatch):
    monkeypatch.setattr(partial, "EVERY_SECONDS", 0)
    settings = HALF | {"demand.response_options.from_min": 3}  # The first rows are written from an empty book.
    with pytest.raises(WaimaiError, match="AssertionError"):
        waimai.run("tiny", FailsFrom, settings=settings | {"policy.minute": 20}, out="out")
    orders = pd.read_csv("out.unfinished/orders.csv").sort_values("order")
    offers = pd.read_csv("out.unfinished/offers.csv", dtype={"orders": str})

    whole = waimai.run("tiny", FailsFrom, settings=settings | {"policy.minute": 1e9})
    broke_min = whole.offers.minute[whole.offers.minute >= 20].min()
    delivered = whole.orders[whole.orders.delivered_min <= broke_min]
    assert len(delivered) > 5
    assert orders.order.tolist() == delivered.order.tolist()
    assert orders.delivered_min.tolist() == pytest.approx(delivered.delivered_min.tolist())
    pd.testing.assert_frame_equal(offers, whole.offers[whole.offers.minute < broke_min], check_dtype=False)


def test_a_sweep_runs_again_the_cells_of_a_component_that_has_changed():
    Path("grid.toml").write_text('scenario = "tiny"\nseeds = 1\nsettings.economics.tips.component = "plugins.py:Tip"')
    waimai.sweep("grid.toml")
    assert waimai.sweep("grid.toml").summary["kept"] == 1
    Path("plugins.py").write_text(PLUGINS.replace("2.0", "30.0"))
    assert waimai.sweep("grid.toml").summary["kept"] == 0


def test_check_counts_the_customers_and_tries_the_plugins(cli):
    report = waimai.check("tiny", settings=HALF | TIPS)
    assert report["orders"] == len(waimai.run("tiny").orders)
    assert "no orders" in report["trials"]
    _, printed, _ = cli("check", "tiny", "--set", "demand.response=plugins.py:Half")
    assert f"up to {report['orders']} orders" in printed


def test_check_waits_for_the_first_order():
    late_orders = HALF | {"minutes": 40, "demand.response_options.from_min": 30}
    with pytest.raises(WaimaiError, match=r"^Policy .*AssertionError"):
        waimai.check("tiny", FailsFrom, settings=late_orders | {"policy.minute": 0})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (HALF | {"demand.response_options.breaks_min": 5}, "Demand response Half.*AssertionError"),
        ({"demand.response": "plugins.py:Erratic"}, "The cause may also be demand.response"),
        (TIPS | {"economics.tips.event": "lost"}, 'In the trial "nearly every offer is refused".*has no courier'),
    ],
)
def test_check_finds_a_plugins_mistake_under_a_built_in_policy(settings, message):
    with pytest.raises(WaimaiError, match=message):
        waimai.check("tiny", settings=settings)
