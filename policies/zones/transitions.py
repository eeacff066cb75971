"""The experience that controllers learn from, and how its rewards are computed.

A transition holds the step's goals and no reward. The reward is computed whenever the transition is used, so old
experience stays valid when a learned reward model is refitted.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class ZoneTransitions(NamedTuple):
    """Control steps, as [step, agent, …] when they are played and as [row, …] when they are sampled.

    Attributes:
        observation: The agent's features before the step.
        action: Its action for each lever, about -1 to 1.
        goals: What the step did for each of `GOALS`.
        baseline: The part of `goals` that does not depend on the agent's actions.
        next_observation: The agent's features after the step.
        done: 1 for the last step of an episode, and otherwise 0.
    """

    observation: Tensor
    action: Tensor
    goals: Tensor
    baseline: Tensor
    next_observation: Tensor
    done: Tensor

    def as_rows(self) -> "ZoneTransitions":
        """From [step, agent, …] to [row, …]."""
        return ZoneTransitions._make(column.flatten(0, 1) for column in self)

    def to(self, device: torch.device) -> "ZoneTransitions":
        return ZoneTransitions._make(column.to(device) for column in self)

    def market_goals(self) -> Tensor:
        """[step, goal] for the whole market, which is the mean over the agents."""
        return self.goals.mean(dim=1)


GoalReward = Callable[[Tensor], Tensor]
"""The reward for some goals: from [..., goal] to [...]."""
TransitionReward = Callable[[ZoneTransitions], Tensor]
"""The reward that an agent learns from, for each transition."""


def side_by_side(episodes: Sequence[ZoneTransitions]) -> ZoneTransitions:
    """Join episodes of one length as if their agents had played in one."""
    return ZoneTransitions._make(torch.cat(columns, dim=1) for columns in zip(*episodes, strict=True))


def with_sibling_baseline(siblings: Sequence[ZoneTransitions]) -> list[ZoneTransitions]:
    """Add to each episode's baseline the mean of what the others gained over theirs in the same step.

    Siblings share a seed, so they meet the same orders, and none can affect another: a leave-one-out baseline.
    """
    gains = [episode.goals - episode.baseline for episode in siblings]
    total_gain = sum(gains)
    other_count = max(len(siblings) - 1, 1)
    return [
        episode._replace(baseline=episode.baseline + (total_gain - gain) / other_count)
        for episode, gain in zip(siblings, gains, strict=True)
    ]


def normalized_reward(reward: GoalReward, reference: ZoneTransitions) -> TransitionReward:
    """The reward for a transition's goals less that for its baseline, which would otherwise drown the levers' effect.

    It is scaled to have a mean of 0 and a standard deviation of 1 on the `reference` transitions.
    """

    def above_baseline(transitions: ZoneTransitions) -> Tensor:
        return reward(transitions.goals) - reward(transitions.baseline)

    reference_rewards = above_baseline(reference)
    mean = reference_rewards.mean()
    deviation = reference_rewards.std(correction=0).clamp(min=1e-6)
    return lambda transitions: (above_baseline(transitions) - mean) / deviation
