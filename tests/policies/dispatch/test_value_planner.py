"""`value-planner`: its terminal values, what they are learned from, and its training."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from support import FULLER, ROOT, A, B, C, D, E, assert_same_tables, lifelike_settings, street_model

import waimai
from waimai import WaimaiError
from waimai.policies.dispatch.planning.routes import initial_plan
from waimai.policies.dispatch.planning.terminal import COEFFICIENTS, basis
from waimai.policies.dispatch.value_planner.demand import RecentDemand
from waimai.policies.dispatch.value_planner.features import make_outlook, place_features
from waimai.policies.dispatch.value_planner.marginal import marginal_costs
from waimai.policies.dispatch.value_planner.network import load_network
from waimai.policies.rl.queries import answer_alone
from waimai.policies.rl.weights import read_tensors
from waimai.scenarios.data.grubhub import FILES

# The only cost is 1 for each minute until an order is delivered.
DELAY_ONLY = {
    "policy__name": "value-planner",
    "policy__urgency": 0,
    "policy__busy": 0,
    "policy__scarcity": 0,
    "reward__delay": 1,
    "reward__pay": 0,
    "reward__late": 0,
    "reward__lost": 100,
}
NOTHING_SAVED = -1  # As a feature.
QUICK = {"train.together": 1, "train.batch": 32, "train.evaluation_episodes": 1}


def plan_with_values(model, values):
    """Plan the present round. `values` has one for each open order's door, and then for each courier's place."""
    coefficients = np.outer(values, np.ones(COEFFICIENTS))
    return answer_alone(model.policy.planner.plan_round(model.observe()), lambda _: [coefficients])


def write_instance(name, minutes=40, couriers=3, late_order=()):
    """One restaurant with an order every third minute, ready in four. Couriers start up to 20 minutes away."""
    rng = np.random.default_rng(0)
    orders = [f"o{minute} {rng.integers(1, 900)} 0 {minute} r1 {minute + 4}" for minute in range(0, minutes, 3)]
    rows = {
        "restaurants.txt": ["r1 0 0", "r2 2000 0"],
        "orders.txt": [*orders, *late_order],
        "couriers.txt": [f"c{number} {2000 // (number + 1)} 0 0 {minutes + 20}" for number in range(couriers)],
        "instance_parameters.txt": ["100 4 4 40 90 10 15"],
    }
    Path(name).mkdir()
    for file, header in FILES.items():
        lines = ["\t".join(header), *(row.replace(" ", "\t") for row in rows[file])]
        Path(name, file).write_text("\n".join(lines) + "\n")
    return name


@pytest.mark.parametrize(("value_at_b", "courier"), [(0, 0), (2.9, 0), (3.1, 1)])
def test_the_nearer_courier_is_kept_if_their_place_is_worth_more_than_the_delay(tmp_path, value_at_b, courier):
    # B is 3 minutes from the restaurant at C, and E is 6.
    model = street_model(tmp_path, [(0, C, D)], start=(B, E), **DELAY_ONLY)
    [offer] = plan_with_values(model, [0, value_at_b, 0]).decisions
    assert offer.courier == courier


def test_a_value_is_its_coefficients_size_at_first_and_nothing_after_the_shift():
    free_min = np.array([0.0, 60.0, 20.0, 30.0])
    off_min = np.array([1e9, 1e9, 25.0, 30.0])
    at_once, in_an_hour, nearly_off, off = basis(free_min, off_min).sum(axis=1)
    assert at_once == pytest.approx(1)
    assert at_once > in_an_hour > nearly_off > off == 0


def test_an_orders_marginal_cost_counts_what_its_courier_would_do_instead(tmp_path):
    # The courier at A takes the order at A, which leaves the one at B to the courier at E: 9 minutes away, not 3.
    model = street_model(tmp_path, [(0, A, B), (0, B, A)], start=(A, E), couriers__capacity=1, **DELAY_ONLY)
    planned = plan_with_values(model, [0, 0, 0, 0])
    assert planned.plan.courier.tolist() == [0, 1]
    costs_before = planned.plan.cost.copy()
    costs, handover_min = marginal_costs(planned.problem, planned.plan, np.arange(2))
    assert handover_min == pytest.approx([3, 12], abs=1e-3)
    assert costs == pytest.approx([3 + 6, 12], abs=1e-3)
    assert planned.plan.cost == pytest.approx(costs_before)


def test_untrained_it_is_rolling_with_that_policys_preset():
    settings = FULLER | {"minutes": 15, "presets.rolling.urgency": 2, "policy.busy": 0.3}
    rolling = waimai.run("tiny", "rolling", settings=settings)
    assert_same_tables(rolling, waimai.run("tiny", "value-planner", settings=settings | {"policy.trained": False}))
    assert not rolling.offers.equals(waimai.run("tiny", "value-planner", settings=settings).offers)


@pytest.mark.parametrize("seed", range(4))
def test_it_runs_and_trains_in_any_market(seed):
    settings = lifelike_settings(seed) | QUICK
    assert waimai.run("tiny", "value-planner", settings=settings).summary["delivered"]
    waimai.train("tiny", "value-planner", out="trained", episodes=1, settings=settings, workers=1)
    last_layer = read_tensors(Path("trained/latest.safetensors")).tensors["last.weight"]
    assert last_layer.isfinite().all()
    assert last_layer.any()


def test_a_courier_saves_delay_only_where_no_other_is_nearer(tmp_path):
    # The only site is the restaurant at C. The couriers are 3 and 6 minutes from it, and neither is their own rival.
    model = street_model(tmp_path, [(0, C, D)], start=(B, E), **DELAY_ONLY)
    market = model.observe()
    demand = RecentDemand()
    demand.update(market)
    problem = model.policy.planner._build_problem(market, np.arange(1))
    outlook = make_outlook(problem, initial_plan(problem), demand)
    features = place_features(problem.travel_min, outlook, problem.node.astype(int), np.arange(2))
    against_first, against_second = features[:, 8:10].T
    assert against_first[0] > against_first[1] == NOTHING_SAVED
    assert against_second[0] > against_second[1] > NOTHING_SAVED


def test_an_order_that_is_yet_to_be_placed_changes_no_value():
    def first_features(instance):
        model = waimai.make_model(instance, "value-planner")
        for _ in range(10):
            model.step()
        return next(model.policy.planner.plan_round(model.observe())).inputs[0]

    plain = first_features(write_instance("plain"))
    with_more = first_features(write_instance("more", late_order=["far 5000 0 200 r2 205"]))
    np.testing.assert_array_equal(plain, with_more)


def test_it_learns_that_a_courier_is_worth_more_near_the_restaurant_and_free_soon():
    waimai.train(write_instance("day", 90), "value-planner", out="trained", episodes=4, settings=QUICK, workers=1)
    state = read_tensors(Path("trained/state.safetensors")).tensors
    features = state["replay/0"].flatten(0, 1)
    with torch.no_grad():
        coefficients = load_network(Path("trained/latest.safetensors"))(features).numpy()
    values = coefficients @ basis(np.array([0.0, 30.0]), np.array([60.0, 60.0])).T
    ride_to_sites = features[:, 0].numpy()
    near = values[ride_to_sites == ride_to_sites.min()].mean(axis=0)
    far = values[ride_to_sites == ride_to_sites.max()].mean(axis=0)
    assert near[0] > far[0]
    assert near[0] > near[1]


def test_training_over_instances_resumes_exactly_and_its_folder_is_a_policy():
    write_instance("day0", 20)
    write_instance("day1", 30, couriers=4)
    settings = QUICK | {"train.instances": ["day*"]}
    waimai.train("day0", "value-planner", out="whole", episodes=2, settings=settings, workers=1)
    for episodes in (1, 2):
        resume = episodes == 2
        waimai.train(
            "day0", "value-planner", out="parts", episodes=episodes, settings=settings, resume=resume, workers=1
        )
    whole = read_tensors(Path("whole/state.safetensors")).tensors
    torch.testing.assert_close(read_tensors(Path("parts/state.safetensors")).tensors, whole, rtol=0, atol=0)
    assert waimai.grubhub("day1", "whole", workers=1)["instances"][0]["undelivered_share"] == 0


def test_each_instance_is_played_with_the_changed_settings_and_at_first_as_by_rolling():
    days = [write_instance("day0", 20), write_instance("day1", 30, couriers=4)]
    changed = {"reward.delay": 2, "policy.busy": 0.3}
    settings = QUICK | changed | {"train.instances": ["day*"], "train.mixes": False, "train.together": 2}
    waimai.train("day0", "value-planner", out="trained", episodes=2, settings=settings, workers=1)
    rewards = pd.read_csv("trained/curves.csv").reward.dropna()
    assert sorted(rewards) == sorted(waimai.run(day, settings=changed).summary["reward"] for day in days)


def test_mistakes_are_named():
    with pytest.raises(WaimaiError, match="matches no instance"):
        waimai.train(write_instance("day"), "value-planner", settings={"train.instances": ["night*"]})
    with pytest.raises(WaimaiError, match="needs a Grubhub instance"):
        waimai.train("tiny", "value-planner", settings={"train.instances": ["day"]})
    with pytest.warns(waimai.WaimaiWarning, match="only value-planner"):
        waimai.train("day", "lookahead", episodes=0, settings=QUICK | {"train.instances": ["day"]}, workers=1)
    other_weights = str(ROOT / "policies/dispatch/lookahead/weights.safetensors")
    with pytest.raises(WaimaiError, match="not value-planner's"):
        waimai.run("tiny", "value-planner", settings={"policy.weights": other_weights})
    with pytest.raises(WaimaiError, match="reads no weights"):
        waimai.run("tiny", "value-planner", settings={"policy.weights": other_weights, "policy.trained": False})
