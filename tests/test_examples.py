"""The files in examples/ do what they say, with public names only."""

import ast
import runpy

import numpy as np
import pytest
from support import ROOT, A, B, C, D, E, write_street

import waimai

EXAMPLES = ROOT / "examples"
POLICY = f"{EXAMPLES / 'policy.py'}:EarliestDeadline"
PAY_SCHEME = f"{EXAMPLES / 'pay_scheme.py'}:DistanceBands"
for_each_example = pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)


def waimai_names_in(code):
    """What a program takes from waimai: `name` for a top-level name, and `module.name` for any other."""
    names = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.Attribute):
            names.add(ast.unparse(node))
    return {name.removeprefix("waimai.") for name in names if name.startswith("waimai.")}


@for_each_example
def test_an_example_uses_only_public_names(path):
    top_level_names = {name.split(".")[0] for name in waimai_names_in(path.read_text("utf-8"))}
    assert top_level_names <= set(dir(waimai))


def test_the_use_of_a_submodule_is_noticed():
    code = "import waimai.maps\nfrom waimai.model import text\nfrom waimai import run\nwaimai.cli"
    assert waimai_names_in(code) == {"maps", "model.text", "run", "cli"}


@for_each_example
def test_the_readme_lists_every_example(path):
    assert f"]({path.name})" in (EXAMPLES / "README.md").read_text("utf-8")


def test_the_policy_passes_the_checks():
    assert waimai.check("tiny", POLICY)["trials"]


def test_the_policy_gives_the_most_urgent_order_its_quickest_courier():
    policy = runpy.run_path(str(EXAMPLES / "policy.py"))["EarliestDeadline"]()
    model = waimai.make_model("tiny", settings={"couriers.count": 3, "demand.orders_per_hour": 600})
    while len((market := model.observe()).orders.id) <= 3:
        model.apply([])

    offers = policy.dispatch(market)

    by_deadline = market.orders.id[np.argsort(market.orders.due_min, kind="stable")]
    assert [offer.orders[0] for offer in offers] == by_deadline[:3].tolist()
    assert len({offer.courier for offer in offers}) == 3
    quotes = market.quotes(orders=[by_deadline[0]])
    assert offers[0].courier == quotes.courier[quotes.dropoff_min.argmin()]


def test_the_policy_raises_its_price_for_an_order_that_is_about_to_expire(tmp_path):
    # At a price of 0.5 the courier refuses, so the order waits for its last call.
    settings = {"couriers.acceptance": "threshold", "policy.price": 0.5, "rules.lost_after_min": 5}
    offers = waimai.run(write_street(tmp_path, [(0, B, C)]), POLICY, settings=settings).offers
    assert offers.minute.tolist() == [0, 1, 2, 3]
    assert offers.price.tolist() == [0.5, 0.5, 0.5, 1.3]
    assert offers.accepted.tolist() == [False, False, False, True]


@pytest.mark.parametrize(("dropoff", "pay"), [(B, 5 + 2 * 1), (E, 5 + 2 * 4 + 1.5 * 2.5)])
def test_the_pay_scheme_pays_more_for_each_km_of_a_long_trip(tmp_path, dropoff, pay):
    scenario = write_street(tmp_path, [(0, A, dropoff)])
    result = waimai.run(scenario, settings={"pay.scheme": PAY_SCHEME, "policy.price": 1})
    assert result.summary["pay"] == pytest.approx(pay)


def test_the_analysis_splits_delivery_times_by_phase_and_trip(tmp_path):
    analysis = runpy.run_path(str(EXAMPLES / "analysis.py"))
    result = waimai.run(write_street(tmp_path, [(0, B, C), (19, A, D)]))

    table = analysis["minutes_by_trip_length"](result)

    assert table.orders.to_dict() == {"medium": 1, "long": 1}
    assert table.to_door_min.tolist() == pytest.approx([3, 9])  # A block takes 3 minutes.
    assert table.drop(columns="orders").sum(axis=1).mean() == pytest.approx(result.summary["delivery_min"])


def test_the_analysis_accounts_for_all_pay():
    analysis = runpy.run_path(str(EXAMPLES / "analysis.py"))
    result = waimai.run("tiny", settings={"privacy.withhold": 0.25, "privacy.stay_home": 0.25})

    table = analysis["earnings_by_choice"](result)

    assert table.couriers.to_dict() == {"share": 10, "withhold": 5}
    assert table.earnings.sum() == pytest.approx(result.summary["pay"])
    fleet_mean = np.average(table.earnings_per_hour, weights=table.couriers)
    assert fleet_mean == pytest.approx(result.summary["earnings_per_hour"])
