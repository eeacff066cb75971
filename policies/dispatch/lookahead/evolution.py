"""Training `lookahead` by an evolution strategy, on the reward of whole runs.

One order's reward depends on who else shares its trip, so credit handed to single offers teaches the wrong thing. Here
each world is played twice, with the weights moved opposite ways, and the difference in reward points uphill.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.dispatch.lookahead.values import Weights
from waimai.policies.rl.curves import Row
from waimai.policies.rl.metadata import FIRST_SEED
from waimai.policies.rl.trainer import BaseTrainer

VARIED = 0.15  # The share of worlds that get another level of demand, and the share in which some withhold.
MOST_DIFFERENCE = 0.04  # Of the costs: one wild pair must not decide a step.


class Trial(NamedTuple):
    """Without `orders_per_hour` or `withhold`, the world is as the scenario has it."""

    weights: Weights
    seed: int
    orders_per_hour: float | None = None
    withhold: float | None = None
    evaluates: bool = False


Play = Callable[[Sequence[Trial]], list[tuple[float, float]]]
"""Each trial's reward, and the scale by which a difference in reward is judged."""


@dataclass
class Evolver(BaseTrainer):
    start: Weights
    play: Play

    def __post_init__(self) -> None:
        self.point = torch.cat([torch.from_numpy(part).flatten() for part in self.start.values()]).to(self.device)
        self.mean = self.point.clone()
        """A running mean of the points, which is what is evaluated and kept."""

    def _learn(self, numbers: range) -> list[Row]:
        """A pair of episodes for each of the `numbers`, so far as the total allows."""
        first, pairs = numbers[0], min(len(numbers), -(-(self.total - numbers[0]) // 2))
        settings, rng = self.settings, stream(self.seed, "evolution", first)
        ways = torch.from_numpy(rng.choice(np.array([-1, 1], np.float32), (pairs, len(self.point)))).to(self.device)
        points = self.point + settings.spread * torch.stack([ways, -ways], dim=1)
        worlds = [self._world(rng) for _ in range(pairs)]
        trials = [
            Trial(self._named(point), *config) for pair, config in zip(points, worlds, strict=True) for point in pair
        ]
        reward, scale = ways.new_tensor(self.play(trials)).reshape(pairs, 2, 2).unbind(dim=2)
        difference = ((reward[:, 0] - reward[:, 1]) / scale.mean(dim=1).clamp(min=1e-9)).clamp(
            -MOST_DIFFERENCE, MOST_DIFFERENCE
        )
        self.point += settings.evolution_rate * difference @ ways / (1 + first / 200) ** 0.5
        self.mean.lerp_(self.point, min(3 * 2 * pairs / (first + 2 * pairs), 1.0))
        return [{"phase": "evolve", "reward": one} for one in reward.flatten().tolist()]

    def _world(self, rng: np.random.Generator) -> tuple[int, float | None, float | None]:
        span, (busier, private) = self.settings.orders_per_hour, rng.random(2) < VARIED
        rate = float(rng.uniform(*span)) if span and busier else None
        return (
            int(rng.integers(FIRST_SEED, 2**62)),
            rate,
            float(rng.random()) if private and self.settings.mixes else None,
        )

    def _named(self, point: Tensor) -> Weights:
        parts = point.cpu().split([part.size for part in self.start.values()])
        return {
            name: part.numpy().reshape(like.shape).copy()
            for (name, like), part in zip(self.start.items(), parts, strict=True)
        }

    def _evaluate(self) -> None:
        seeds = self.worlds("evaluation", self.settings.evaluation_episodes)
        trials = [Trial(self._named(self.mean), seed, evaluates=True) for seed in seeds]
        self.rows[-1]["evaluation"] = fmean(reward for reward, _ in self.play(trials))

    def _weights(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(part) for name, part in self._named(self.mean).items()}

    def _state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return {"point": self.point, "mean": self.mean}, {}

    def _restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None:
        self.point, self.mean = tensors["point"].to(self.device), tensors["mean"].to(self.device)
