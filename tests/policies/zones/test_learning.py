"""The parts of a controller's training that can be checked with a pencil."""

import numpy as np
import torch

from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.zones.agent import Experience
from waimai.policies.zones.dqn import BranchingQNetwork, DqnAgent
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.transitions import ZoneTransitions, normalized_reward, with_sibling_baseline


def transitions(**columns):
    return ZoneTransitions(**dict.fromkeys(ZoneTransitions._fields) | columns)


def test_siblings_are_judged_against_the_others_mean():
    played = [
        transitions(goals=torch.tensor(goals), baseline=torch.tensor(baseline))
        for goals, baseline in [(9.0, 1.0), (5.0, 3.0), (4.0, 0.0)]
    ]
    assert [float(one.goals - one.baseline) for one in with_sibling_baseline(played)] == [8 - 3, 2 - 6, 4 - 5]
    assert with_sibling_baseline(played[:1])[0].baseline == 1


def test_dqns_target_is_the_mean_over_branches_of_the_double_q_value():
    agent = DqnAgent(1, 2, ControlConfig(discount=0.5), torch.device("cpu"))
    agent.online = lambda _: torch.tensor([[[0.0, 1], [5, 2]]] * 2)
    agent.target = lambda _: torch.tensor([[[9.0, 2], [4, 8]]] * 2)
    batch = transitions(done=torch.tensor([0.0, 1]))
    assert agent.targets(batch, torch.ones(2)).tolist() == [1 + 0.5 * (2 + 4) / 2, 1]


def test_all_branches_share_one_value():
    values = BranchingQNetwork(inputs=3, branches=4, levels=5, width=8)(torch.rand(6, 3)).mean(dim=2)
    assert values.allclose(values[:, :1], atol=1e-6)


def test_old_experience_is_given_the_present_reward():
    goals = torch.eye(5)[:2, None]
    played = ZoneTransitions(goals, goals, goals, 0 * goals, goals, torch.zeros(2, 1))
    replay = ReplayBuffer(9)
    replay.add(played.as_rows())

    def sample_rewarding(goal):
        reward = normalized_reward(lambda goals: goals[..., goal], played)
        return Experience(played, replay, reward, np.random.default_rng(0)).sample(8)

    sample, first = sample_rewarding(0)
    _, second = sample_rewarding(1)
    assert first.tolist() == (-second).tolist() == (2 * sample.goals[:, 0] - 1).tolist()
