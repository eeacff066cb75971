"""The goals of a control step."""

import numpy as np
import pytest
from support import FULLER

import waimai
from waimai import Levers
from waimai.model.metrics.inequality import gini
from waimai.policies.zones.settings import GOALS
from waimai.scenarios.envs.zone_episode import ZoneEpisode
from waimai.scenarios.loading.scenario import prepare_scenario

SHORT_OF_COURIERS = FULLER | {
    "control.count": 4,
    "couriers.count": 12,
    "warmup_minutes": 6,
    "pay.per_hour": 3,
    "reward.lost": 5,
    "rules.late_after_min": 18,
}


def play(settings, levers):
    """The whole market's goals and baseline, summed over a run, in money and orders."""
    loaded = prepare_scenario("tiny", settings=settings)
    episode = ZoneEpisode(loaded, seed=3)
    outcomes = [episode.step(levers) for _ in range(loaded.zone_task.context.steps)]
    assert episode.done
    goals = sum(outcome.goals for outcome in outcomes).sum(axis=0)
    baseline = sum(outcome.baseline for outcome in outcomes).sum(axis=0)
    return goals * loaded.zone_task.context.usual_orders, baseline * loaded.zone_task.context.usual_orders


def test_the_steps_goals_add_up_to_the_runs_figures():
    goals, _ = play(SHORT_OF_COURIERS, Levers(price=1.02, hold_min=2))
    result = waimai.run(
        "tiny", "constant", seed=3, settings=SHORT_OF_COURIERS | {"policy": {"price": 1.02, "hold_min": 2}}
    )
    summary = result.summary
    earnings = result.couriers.scored_earnings.to_numpy()
    assert summary["late"] > 0 < summary["lost"]
    wanted = [summary["reward"], -summary["late"], -summary["lost"], summary["pay"], -gini(earnings) * earnings.sum()]
    assert goals == pytest.approx(wanted)


def test_wages_count_as_they_accrue_and_only_once():
    without_orders = {
        "demand.orders_per_hour": 0,
        "rules.moves": True,
        "control.count": 2,
        "couriers.count": 10,
        "pay.per_hour": 12,
    }
    loaded = prepare_scenario("tiny", settings=without_orders)
    episode = ZoneEpisode(loaded, seed=3)
    earnings = [episode.step(Levers()).goals[:, GOALS.index("earnings")] for _ in range(loaded.zone_task.context.steps)]
    # Ten couriers get 1 each in a step of five minutes, and the two zones share that.
    assert np.array(earnings) == pytest.approx(np.full((6, 2), 5))


def test_a_runs_baseline_does_not_depend_on_the_levers():
    goals, baseline = play(SHORT_OF_COURIERS, Levers())
    other_goals, other_baseline = play(SHORT_OF_COURIERS, Levers(price=0.8, hold_min=4))
    assert goals[0] != pytest.approx(other_goals[0])
    assert baseline[0] != 0
    assert baseline == pytest.approx(other_baseline)
