"""`rolling` and `lookahead`."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import FULLER, A, B, C, D, E, assert_same_tables, finish, needs_data, random_settings, street_model

import waimai
from waimai import WaimaiError
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.evolution import EvolutionTrainer
from waimai.policies.dispatch.planning.rolling import Rolling
from waimai.policies.dispatch.planning.routes import INFEASIBLE, initial_plan
from waimai.policies.dispatch.planning.search import search
from waimai.policies.dispatch.planning.terminal import COEFFICIENTS
from waimai.policies.dispatch.posterior import ReservationPosterior
from waimai.policies.dispatch.pricers import Personal
from waimai.policies.dispatch.rule import PricedPlanner
from waimai.policies.rl.settings import TrainingConfig
from waimai.policies.rl.trainer import TrainingContext

BUSY = FULLER | {"reward.pay": 1, "reward.lost": 10, "couriers.count": 40, "demand.orders_per_hour": 300}
STREET = {"policy__name": "rolling", "rules__route": "flexible", "rules__bundle": 3, "rules__offers_en_route": True}


class Reversing(Rolling):
    def propose(self, market):
        decisions = super().propose(market)
        decisions.reverse()
        return decisions


class Unbundling(Rolling):
    def propose(self, market):
        decisions = super().propose(market)
        for offer in decisions:
            if isinstance(offer, waimai.Offer):
                del offer.orders[1:]
                offer.stops = None
        return decisions


class WithArrays(Rolling):
    def propose(self, market):
        decisions = super().propose(market)
        for offer in decisions:
            if isinstance(offer, waimai.Offer):
                offer.orders = np.array(offer.orders)
        return decisions


@pytest.mark.parametrize("planner", [Reversing, Unbundling, WithArrays])
def test_a_planner_that_edits_rollings_offers_gets_each_its_own_price(planner):
    model = waimai.make_model("tiny", "rolling", settings=BUSY)
    offered = 0
    for _ in range(12):
        market = model.observe()
        decisions = PricedPlanner(planner(), Personal()).dispatch(market)
        offers = [decision for decision in decisions if isinstance(decision, waimai.Offer)]
        assert [offer.price for offer in offers] == Personal().price(market, market.quote(offers)).tolist()
        offered = max(offered, len(offers))
        model.apply(decisions)
    assert offered > 1


def test_two_orders_along_one_street_go_as_a_bundle(tmp_path):
    tables = finish(street_model(tmp_path, [(0, A, E), (0, A, D)], start=(A, B), reward__pay=1, **STREET))
    assert tables.offers.orders.str.split().map(len).tolist() == [2]
    assert sorted(tables.orders.delivered_min) == pytest.approx([9, 12])


def test_a_courier_is_sent_ahead_and_offered_the_order_only_when_it_is_ready(tmp_path):
    model = street_model(tmp_path, [(0, C, D)], rules__moves=True, policy__roam_min=0, policy__horizon_min=30, **STREET)
    for column in (model.book.ready_min, model.book.collect_min):
        column[:] = 15
    model.book.expires_min[:] = 20
    tables = finish(model)
    assert tables.offers[["minute", "work_min"]].to_numpy().tolist() == [[15, pytest.approx(3)]]
    assert tables.orders.delivered_min[0] == pytest.approx(18)


def test_more_steps_never_make_a_plan_worse_and_every_route_stays_whole():
    model = waimai.make_model("tiny", "rolling", settings=BUSY)
    for _ in range(12):
        model.step()
    market = model.observe()
    problem = model.policy.planner._build_problem(market, np.arange(len(market.orders)))
    totals = []
    for steps in (0, 50, 2000):
        plan = initial_plan(problem)
        search(problem, plan, np.full(len(market.orders), -1), 5, steps, 1)
        totals.append(plan.cost.sum() + problem.order_value[plan.courier < 0].sum())
        for order in np.flatnonzero(plan.courier >= 0):
            route = plan.route[plan.courier[order], : plan.length[plan.courier[order]]].tolist()
            assert route.index(2 * order) < route.index(2 * order + 1)
        assert plan.length.sum() == problem.accepted_stops.sum() + 2 * (plan.courier >= 0).sum()
    assert INFEASIBLE > totals[0] >= totals[1] >= totals[2] < totals[0]


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_on_an_insertions_cost_changes_no_plan(seed):
    """The bound is not used where routes have terminal values, even if those are all 0."""
    rng = np.random.default_rng(seed)
    rules = {"rules.route": "trips" if seed % 4 == 0 else "flexible", "rules.moves": bool(seed % 2)}
    model = waimai.make_model("tiny", "rolling", seed=seed, settings=BUSY | rules | {"policy.waiting": seed % 3})
    for _ in range(20):
        model.step()
        market = model.observe()
        problem = model.policy.planner._build_problem(market, np.arange(len(market.orders)))
        trip_cost, spare_credit = rng.uniform(-1, 1, (2, len(market.couriers))) * [[2], [0.1]]
        problem = problem._replace(trip_cost=trip_cost, spare_credit=spare_credit.astype(np.float32))
        no_values = np.zeros((len(market.orders) + len(market.couriers), COEFFICIENTS))
        costs = []
        for variant in (problem, problem._replace(terminal=no_values)):
            plan = initial_plan(variant)
            search(variant, plan, np.full(len(market.orders), -1), 10, 5 * len(market.orders), seed)
            costs.append(plan.cost)
        assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize("policy", ["rolling", "lookahead"])
def test_they_keep_every_rule_in_any_market_and_repeat_themselves(policy):
    assert waimai.check("tiny", policy, settings=FULLER)["trials"]
    for seed in range(10):
        assert waimai.run("tiny", policy, settings=random_settings(seed)).summary["delivered"]


@pytest.mark.parametrize("every", [1, 5])
def test_no_more_orders_are_lost_than_myopic_loses_while_couriers_stand_idle(every):
    settings = {"couriers.count": 60, "rules.dispatch_every": every, "policy.price": 1.4}
    lost = [
        sum(waimai.run("tiny", name, seed=seed, settings=settings).summary["lost"] for seed in range(4))
        for name in ("rolling", "myopic")
    ]
    assert lost[0] <= lost[1] + 1


def test_under_strict_shifts_nothing_is_offered_that_must_be_refused():
    shifts = [{"start": "12:00", "end": "12:15", "share": 0.5}, {"start": "12:00", "end": "13:00", "share": 0.5}]
    settings = FULLER | {"rules.strict_shifts": True, "couriers.acceptance": "always", "couriers.shifts": shifts}
    assert (
        sum(waimai.run("tiny", "rolling", seed=seed, settings=settings).summary["refusals"] for seed in range(6)) <= 1
    )


def test_lookahead_takes_a_fixed_price_and_an_ablation_keeps_the_users_keys():
    def minutes(urgency):
        keys = {"price": 1.2, "without": ["holding"], "urgency": urgency}
        runs = [waimai.run("tiny", "lookahead", seed=seed, settings={"policy": keys}) for seed in range(4)]
        assert set(runs[0].offers.price) == {1.2}
        return np.mean([run.summary["delivery_min"] for run in runs])

    assert minutes(0) > minutes(10) + 0.5


def test_lookahead_raises_its_price_as_an_orders_time_runs_out(tmp_path):
    settings = {"couriers__acceptance": "logistic", "reward__pay": 1, "reward__per_order": 30, "privacy__withhold": 1}
    model = street_model(tmp_path, [(0, A, D)], **STREET | settings | {"policy__name": "lookahead"})
    model.fleet.reservation[:] = 5
    prices = finish(model).offers.price
    assert prices.is_monotonic_increasing
    assert prices.iloc[0] < 1.05 < 1.12 < prices.iloc[-1]


def test_lookahead_holds_an_offer_back_while_the_courier_rides_for_nothing(tmp_path):
    """The ride to the restaurant takes 6 minutes, and the order is lost after 8."""
    settings = {"couriers__acceptance": "logistic", "reward__pay": 1, "reward__per_order": 30, "rules__moves": True}
    settings |= {"policy__name": "lookahead", "policy__trying_min": 20, "rules__lost_after_min": 8}
    offers = finish(street_model(tmp_path, [(0, C, D)], **STREET | settings)).offers
    assert offers.minute.min() >= 5
    assert offers.work_min[offers.accepted].item() <= 4


def test_the_posterior_closes_in_on_a_sharer_from_a_cold_start():
    model = waimai.make_model("tiny", "lookahead", settings=BUSY | {"privacy.cold_start": True, "minutes": 120})
    truth = model.fleet.reservation
    prior = ReservationPosterior(model.observe().prior, 40)
    finish(model)

    def error(posterior):
        return np.abs(posterior.probability[:40] @ posterior.grid - truth).mean()

    assert error(model.policy.planner._posterior) < error(prior) / 3


def test_evolution_climbs_a_known_hill(tmp_path):
    def play(trials):
        return [(-sum(((part - 0.8) ** 2).sum() for part in trial.weights.values()), 2000.0) for trial in trials]

    context = TrainingContext(TrainingConfig(episodes=400, evaluate_every=400), 0, tmp_path, {}, "cpu")
    evolver = EvolutionTrainer(context, values.zero_weights(), play)
    evolver.begin()
    evolver.run(lambda _: None)
    assert evolver.rows[0]["evaluation"] < -20 < -2.5 < evolver.best["evaluation"]


def test_a_training_resumes_exactly_and_its_folder_is_a_policy():
    settings = BUSY | {"minutes": 10, "train.together": 2, "train.evaluate_every": 4, "train.evaluation_episodes": 1}
    waimai.train("tiny", "lookahead", out="whole", episodes=8, settings=settings | {"train.threads": 2})
    for episodes in (4, 8):
        waimai.train("tiny", "lookahead", out="parts", episodes=episodes, settings=settings, resume=episodes == 8)
    whole, parts = (values.load(Path(name, "latest.safetensors")) for name in ("whole", "parts"))
    assert all((whole[name] == parts[name]).all() and whole[name].any() for name in whole)
    assert json.loads(Path("parts/evaluation.json").read_text())["episodes"] == 8
    by_key = waimai.run("tiny", "lookahead", settings=BUSY | {"policy.weights": "parts/latest.safetensors"})
    assert_same_tables(waimai.run("tiny", "parts/latest.safetensors", settings=BUSY), by_key)
    with pytest.raises(WaimaiError, match="not lookahead's"):
        waimai.train(
            "tiny",
            "lookahead",
            out="other",
            start_from=values.SHIPPED.parents[1] / "attention/weights/study.safetensors",
        )


@needs_data
def test_in_shenzhen_lookahead_beats_rolling_which_beats_holding():
    rewards = [
        waimai.run("shenzhen", policy, seed=50).summary["reward"] for policy in ("holding", "rolling", "lookahead")
    ]
    assert rewards == sorted(rewards)
