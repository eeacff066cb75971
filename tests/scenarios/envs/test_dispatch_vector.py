"""The last info of `waimai/Dispatch-v0`, and its vector environment."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import waimai
from waimai import WaimaiError

# Too few couriers, so that some orders wait and are lost.
KEYWORDS = {"scenario": "tiny", "settings": {"minutes": 4, "couriers.count": 3}, "orders": 6, "nearest": 3}
QUOTED_REWARD = 6


def nearest_first(observation):
    scores = 1 / (1 + observation["pairs"][..., 0])
    return np.stack([scores, np.zeros_like(scores)], axis=-3)


def test_decisions_lead_back_to_the_cells_that_were_offered():
    env = gymnasium.make("waimai/Dispatch-v0", **KEYWORDS)
    observation, _ = env.reset(seed=1)
    pairs, orders, total, terminated = [], [], 0.0, False
    while not terminated:
        pairs.append(observation["pairs"])
        orders.append(np.append(env.unwrapped.quotes.order, -1)[env.unwrapped.cells])
        observation, reward, terminated, _, info = env.step(nearest_first(observation))
        total += reward
        assert bool(info) == terminated

    decisions, summary = info["decisions"], info["summary"]
    cells = (decisions.step, decisions.order_slot, decisions.courier_slot)
    assert decisions.order_slot.any()
    assert decisions.courier_slot.any()
    assert np.stack(orders)[cells].tolist() == decisions.order.tolist()
    quoted = 10 * np.stack(pairs)[cells][:, QUOTED_REWARD]
    assert quoted[decisions.accepted] == pytest.approx(decisions.quoted_reward[decisions.accepted], abs=1e-4)
    assert (summary["seed"], summary["offers"]) == (1, len(decisions))
    assert summary["reward"] == pytest.approx(total)
    lost_cost = summary["lost"] * waimai.load_scenario("tiny").reward.lost
    assert decisions.settled_reward.sum() - lost_cost == pytest.approx(total)
    assert not np.allclose(decisions.settled_reward, decisions.quoted_reward)


def test_it_steps_and_resets_as_gymnasiums_own_vector_environment_does():
    keywords = KEYWORDS | {"settings": {"minutes": 4, "couriers.count": 1, "demand.orders_per_hour": 50}}
    ours = waimai.DispatchVectorEnv(num_envs=2, workers=1, **keywords)
    theirs = gymnasium.make_vec("waimai/Dispatch-v0", 2, "sync", **keywords)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"]
    observations, _ = ours.reset(seed=5)
    np.testing.assert_equal(observations, theirs.reset(seed=5)[0])

    ends = []
    while len(ends) < 3:
        actions = nearest_first(observations)
        *our_step, our_infos = ours.step(actions)
        *their_step, their_infos = theirs.step(actions)
        np.testing.assert_equal(our_step, their_step)
        observations, _, terminated, _ = our_step
        for copy in np.flatnonzero(terminated):
            ends.append(tuple(terminated))
            pd.testing.assert_frame_equal(our_infos["decisions"][copy], their_infos["decisions"][copy])
            assert our_infos["summary"]["reward"][copy] == their_infos["summary"]["reward"][copy]
    assert {(True, False), (False, True)} & set(ends)  # The episodes ended at different steps.

    our_reset, their_reset = (envs.reset(options={"reset_mask": np.array([False, True])}) for envs in (ours, theirs))
    np.testing.assert_equal(our_reset, their_reset)


def test_mistakes_are_named_and_spare_the_episodes():
    with pytest.raises(WaimaiError, match="num_envs: give a whole number"):
        waimai.DispatchVectorEnv(num_envs=0)
    with pytest.raises(WaimaiError, match="DispatchVectorEnv, nearest"):
        waimai.DispatchVectorEnv(nearest=0)
    with waimai.DispatchVectorEnv(num_envs=2, **KEYWORDS) as envs:
        actions = np.zeros((2, 2, 6, 3))
        with pytest.raises(WaimaiError, match=r"Call reset\(\)"):
            envs.step(actions)
        envs.reset()
        with pytest.raises(WaimaiError, match=r"in the shape \(2, 2, 6, 3\)"):
            envs.step(actions[0])
        with pytest.raises(WaimaiError, match="or a list of 2"):
            envs.reset(seed=[1])
        with pytest.raises(WaimaiError, match="only option of reset"):
            envs.reset(options={"mask": [True, True]})
        envs.step(actions)
    with pytest.raises(WaimaiError, match=r"Call reset\(\)"):
        envs.step(actions)
