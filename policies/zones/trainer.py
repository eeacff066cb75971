"""Training a controller: play some episodes, learn from them, and now and then evaluate and checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.rl.trainer import BaseTrainer
from waimai.policies.rl.weights import group_of, joined
from waimai.policies.zones.experience import Label, Memory, Steps, ZoneAgent
from waimai.policies.zones.settings import ControlConfig

Exploring = tuple[int, float]
"""The episode's number, and the progress of the training."""
Play = Callable[[Sequence[tuple[int, Exploring | None]]], list[Steps]]
"""Plays each seed with the present network: exploring, or with None not at all."""
Reward = Callable[[Tensor], Tensor]
"""From [..., goal] to [...]."""
LAST_RATE_SHARE = 0.1


@dataclass
class ControlTrainer(BaseTrainer):
    """`latest_reward` is asked anew for every batch, so a reward model may be refitted meanwhile."""

    brain: ZoneAgent
    play: Play
    latest_reward: Callable[[], Reward]
    control: ControlConfig

    def __post_init__(self) -> None:
        self.memory, self.kept = Memory(self.control.replay), 0
        self.first: Steps | None = None
        """The first batch, by which rewards are brought to a mean of 0 and a deviation of 1."""
        self.evaluated: list[Tensor] = []
        """Each evaluation's goals, so that the best can be told by a later reward."""

    @property
    def best(self) -> dict[str, Any]:
        """The episode whose weights are kept. A later reward may favour an earlier one, but its weights are gone."""
        return self.rows[self.kept]

    def _learn(self, numbers: range) -> list[dict[str, Any]]:
        progress, rng = numbers[0] / self.total, stream(self.seed, "updates", numbers[0])
        groups = [group.tolist() for group in np.array_split(numbers, max(len(numbers) // self.control.siblings, 1))]
        days = iter(self.play([(self.world_of(group[0]), (n, progress)) for group in groups for n in group]))
        played = [steps for group in groups for steps in against_each_other([next(days) for _ in group])]
        fresh = Steps(*(torch.cat(parts, dim=1).to(self.device) for parts in zip(*played, strict=True)))
        self.first, reward = self.first or fresh, self.latest_reward()
        torch.manual_seed(int(rng.integers(2**62)))
        self.brain.set_rate(self.control.rate * (1 - (1 - LAST_RATE_SHARE) * progress))
        losses = self.brain.learn(
            fresh, self.memory, labeller(reward, self.first), self.control.updates * len(played), rng
        )
        returns = (float(reward(steps.goals.mean(dim=1)).sum()) for steps in played)
        return [{"phase": "explore", "reward": got} | losses for got in returns]

    def _evaluate(self) -> None:
        seeds = self.worlds("evaluation", self.settings.evaluation_episodes)
        self.evaluated.append(torch.stack([steps.goals.mean(dim=1) for steps in self.play([(s, None) for s in seeds])]))
        rows, reward = [row for row in self.rows[:-1] if "evaluation" in row] + self.rows[-1:], self.latest_reward()
        for row, goals in zip(rows, self.evaluated, strict=True):
            row["evaluation"] = fmean(reward(goals).sum(dim=1).tolist())
        if rows[-1]["evaluation"] > self.best["evaluation"]:
            self.kept = self.done

    def _weights(self) -> dict[str, Tensor]:
        return self.brain.network.state_dict()

    def _state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        groups = {"brain": self.brain.state(), "memory": self.memory.state()}
        groups["first"] = self.first._asdict() if self.first else {}
        return joined(groups) | {"evaluated": torch.stack(self.evaluated)}, {"kept": self.kept}

    def _restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None:
        self.brain.restore(group_of(tensors, "brain"))
        self.memory.restore(group_of(tensors, "memory"), self.device)
        self.kept, self.evaluated = numbers["kept"], list(tensors["evaluated"])
        if first := group_of(tensors, "first"):
            self.first = Steps(**{name: part.to(self.device) for name, part in first.items()})


def against_each_other(siblings: list[Steps]) -> list[Steps]:
    """What the others got in the same step of the same day counts as luck: an episode's own levers cannot sway it."""
    total, others = sum(steps.goals - steps.luck for steps in siblings), max(len(siblings) - 1, 1)
    return [one._replace(luck=one.luck + (total - (one.goals - one.luck)) / others) for one in siblings]


def labeller(reward: Reward, reference: Steps) -> Label:
    """What the arriving orders bring is taken off: no lever sways it, and it would drown out what they do."""

    def own(steps: Steps) -> Tensor:
        return reward(steps.goals) - reward(steps.luck)

    mean, deviation = own(reference).mean(), own(reference).std(correction=0).clamp(min=1e-6)
    return lambda steps: (own(steps) - mean) / deviation
