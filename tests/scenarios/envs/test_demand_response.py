"""The environments, where customers react to the market, so that the order book grows during a run."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import TINY_QUEST

import waimai
from waimai import Levers
from waimai.scenarios.envs.zone_episode import ZoneEpisode
from waimai.scenarios.loading.scenario import prepare_scenario

RESPONSES = """
class Always:
    def chance(self, customers):
        return 1.0

class Impatient:
    def chance(self, customers):
        return 1 / (1 + customers.waiting_orders / 10)
"""
TOWN = {"rules.moves": True, "control.count": 3, "control.levers": ["hold"], "pay.per_hour": 3}
IMPATIENT = TOWN | {"demand.response": "responses.py:Impatient"}


@pytest.fixture(autouse=True)
def responses():
    Path("responses.py").write_text(RESPONSES)


def play(name, settings, choose_action):
    """An episode's observations and rewards."""
    env = gymnasium.make(f"waimai/{name}-v0", scenario="tiny", settings=settings).unwrapped
    observation, _ = env.reset(seed=4)
    observations = []
    rewards = []
    terminated = False
    while not terminated:
        observation, reward, terminated, _, _ = env.step(choose_action(env))
        observations.append(gymnasium.spaces.flatten(env.observation_space, observation))
        rewards.append(reward)
    return np.array(observations), np.array(rewards)


def hold_two_minutes(env):
    return np.full(3, -0.6)


def offer_everything(env):
    return np.ones(env.action_space.shape)


def accept(env):
    return env.actions.index("accept")


@pytest.mark.parametrize(
    ("name", "settings", "choose_action"),
    [("Zones", TOWN, hold_two_minutes), ("Dispatch", TOWN, offer_everything), ("Shift", TINY_QUEST, accept)],
)
def test_customers_who_always_order_give_the_schedules_episode(name, settings, choose_action):
    observations, rewards = play(name, settings, choose_action)
    grown = settings | {"demand.response": "responses.py:Always"}
    grown_observations, grown_rewards = play(name, grown, choose_action)
    assert len(rewards) > 1
    assert grown_observations == pytest.approx(observations)
    assert grown_rewards == pytest.approx(rewards)


def test_the_rewards_add_up_to_the_runs_when_some_customers_leave():
    _, rewards = play("Zones", IMPATIENT, hold_two_minutes)
    usual_orders = waimai.ParallelZones("tiny", settings=IMPATIENT).usual_orders
    result = waimai.run("tiny", "constant", seed=4, settings=IMPATIENT | {"policy.hold_min": 2})
    assert len(result.orders) < len(waimai.run("tiny", seed=4).orders)
    assert rewards.sum() * usual_orders == pytest.approx(result.summary["reward"])


def test_orders_that_a_controller_drives_away_are_not_put_down_to_chance():
    loaded = prepare_scenario("tiny", settings=IMPATIENT)
    orders = []
    baselines = []
    for hold_min in (0, 8):
        episode = ZoneEpisode(loaded, seed=4)
        outcomes = [episode.step(Levers(hold_min=hold_min)) for _ in range(loaded.zone_task.context.steps)]
        orders.append(len(episode.model.book))
        baselines.append(sum(outcome.baseline.sum() for outcome in outcomes))
    assert orders[0] > orders[1]
    assert baselines[0] == baselines[1]
