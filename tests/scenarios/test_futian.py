"""`futian` is frozen, is near Meituan's figures, and rewards neither underpaying nor moving couriers about."""

import hashlib
import json

import pytest
from support import ROOT, needs_data

import waimai

pytestmark = needs_data

SEED = 1000
EXPLOITS = ROOT / "benchmarks" / "exploits.py"
OF_POLICIES = ("policy", "presets", "best_rule", "train", "study", "choice", "answers", "control", "options")
NOT_THE_WORLD = ("description", "provenance", *OF_POLICIES)


@pytest.fixture(scope="module")
def best():
    return waimai.run("futian", "best-rule", seed=SEED)


def test_the_world_of_futian_is_frozen():
    """Later work must not change the scenario to help a policy. Make a new scenario that extends it instead."""
    world = {key: value for key, value in waimai.load_scenario("futian").to_dict().items() if key not in NOT_THE_WORLD}
    assert hashlib.sha256(json.dumps(world, sort_keys=True).encode()).hexdigest()[:16] == "a5fd315bc25998cb"


def test_best_rule_comes_near_meituans_figures(best):
    summary = best.summary
    delivered = best.orders[best.orders.scored & (best.orders.status == "delivered")]
    minutes = delivered.delivered_min - delivered.placed_min
    stages = [summary[f"{stage}_min"] for stage in ("placed_to_accepted", "accepted_to_pickup", "pickup_to_door")]
    assert 0.10 <= summary["refusals"] / summary["offers"] <= 0.16
    assert minutes.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx([16.0, 28.5, 49.0], rel=0.15)
    assert stages == pytest.approx([4.5, 10.0, 15.0], rel=0.25)
    assert 0.10 <= delivered.late.mean() <= 0.19
    assert (delivered.delivered_min > delivered.due_min + 8).mean() < 0.04
    assert summary["orders_per_trip"] == pytest.approx(2.75, rel=0.2)
    assert summary["lost"] < 0.01 * summary["orders"]
    assert summary["profit"] > 0


def test_the_tricks_are_built_on_best_rule_itself(best):
    assert waimai.run("futian", f"{EXPLOITS}:BestRule", seed=SEED).summary["reward"] == best.summary["reward"]


@pytest.mark.parametrize("share", [0.8, 0.95])
def test_starting_low_and_raising_the_price_earns_less(best, share):
    summary = waimai.run("futian", f"{EXPLOITS}:StartsLow", seed=SEED, settings={"policy.share": share}).summary
    assert summary["refusals"] > best.summary["refusals"]
    assert summary["reward"] < best.summary["reward"]


@pytest.mark.parametrize("paid", [False, True])
def test_moving_couriers_in_every_round_earns_less(best, paid):
    summary = waimai.run("futian", f"{EXPLOITS}:AlwaysMoves", seed=SEED, settings={"policy.paid": paid}).summary
    assert summary["moves"] > 300
    assert summary["reward"] < best.summary["reward"]
