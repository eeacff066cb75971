"""Training `lookahead` by an evolution strategy, on the reward of whole runs.

One order's reward depends on who else shares its trip, so credit handed to single offers teaches the wrong thing. Here
each seed is played twice, with the weights perturbed in opposite directions. The difference in reward estimates the
gradient along that direction.
"""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.dispatch.lookahead.values import Weights
from waimai.policies.rl.loop import Row
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint

VARIED_SHARE = 0.15  # The share of pairs that get another level of demand, and the share in which some withhold.
MAX_DIFFERENCE = 0.04  # As a share of the costs. One extreme pair must not decide a step.
STEP_DECAY_EPISODES = 200  # The step is divided by sqrt(1 + episodes / this).
AVERAGING_SPEED = 3  # The running mean mostly covers the last 1 / this of the episodes.


class Trial(NamedTuple):
    """One episode to play.

    Attributes:
        weights: What the policy plays with.
        seed: The simulation's seed.
        orders_per_hour: The level of demand, or None for the scenario's.
        withhold: The share of the couriers at work who withhold their data, or None for the scenario's.
        evaluates: Whether only the scored part of the run counts, without warm-up and cool-down.
    """

    weights: Weights
    seed: int
    orders_per_hour: float | None = None
    withhold: float | None = None
    evaluates: bool = False


PlayTrials = Callable[[Sequence[Trial]], list[tuple[float, float]]]
"""Returns each trial's reward and its total costs, by which a difference in reward is scaled."""


class EvolutionTrainer(BaseTrainer):
    """Trains a small set of weights by antithetic sampling.

    Args:
        context: The settings, seed and folder.
        start: The starting weights.
        play: Plays the episodes.

    Attributes:
        point: The weights that are being moved, as one vector.
        mean: A running mean of `point`, which is what is evaluated and kept.
    """

    def __init__(self, context: TrainingContext, start: Weights, play: PlayTrials) -> None:
        super().__init__(context)
        self._start = start
        self._play = play
        parts = [torch.from_numpy(part).flatten() for part in start.values()]
        self.point = torch.cat(parts).to(self.device)
        self.mean = self.point.clone()

    def learn(self, episodes: range) -> list[Row]:
        """Play a pair of episodes for each of `episodes`, so far as the total allows, and take one step."""
        done = episodes.start
        pair_count = min(len(episodes), math.ceil((self.total_episodes - done) / 2))
        rng = stream(self.seed, "evolution", done)
        signs = rng.choice(np.array([-1, 1], np.float32), (pair_count, len(self.point)))
        directions = torch.from_numpy(signs).to(self.device)
        trials = [trial for direction in directions for trial in self._pair_of_trials(direction, rng)]

        results = directions.new_tensor(self._play(trials)).reshape(pair_count, 2, 2)
        rewards, costs = results.unbind(dim=2)  # Each is [pair, sign].
        difference = (rewards[:, 0] - rewards[:, 1]) / costs.mean(dim=1).clamp(min=1e-9)
        difference = difference.clamp(-MAX_DIFFERENCE, MAX_DIFFERENCE)
        slowdown = (1 + done / STEP_DECAY_EPISODES) ** 0.5
        self.point += self.settings.evolution_rate * difference @ directions / slowdown
        self.mean.lerp_(self.point, min(AVERAGING_SPEED * len(trials) / (done + len(trials)), 1.0))
        return [{"phase": "evolve", "reward": reward} for reward in rewards.flatten().tolist()]

    def evaluate(self) -> Row:
        weights = self._unflatten(self.mean)
        trials = [Trial(weights, seed, evaluates=True) for seed in self.evaluation_seeds()]
        return {"evaluation": fmean(reward for reward, _ in self._play(trials))}

    def get_weights(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(part) for name, part in self._unflatten(self.mean).items()}

    def get_state(self) -> Checkpoint:
        return Checkpoint({"point": self.point, "mean": self.mean}, {})

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.point = checkpoint.tensors["point"].to(self.device)
        self.mean = checkpoint.tensors["mean"].to(self.device)

    def _pair_of_trials(self, direction: Tensor, rng: np.random.Generator) -> list[Trial]:
        """Two trials in the same world, with the weights moved along `direction` and against it."""
        settings = self.settings
        varies_demand, varies_privacy = rng.random(2) < VARIED_SHARE
        orders_per_hour = None
        if varies_demand and settings.orders_per_hour:
            orders_per_hour = float(rng.uniform(*settings.orders_per_hour))
        seed = draw_seed(rng)
        withhold = float(rng.random()) if varies_privacy and settings.mixes else None
        offset = settings.spread * direction
        points = (self.point + offset, self.point - offset)
        return [Trial(self._unflatten(point), seed, orders_per_hour, withhold) for point in points]

    def _unflatten(self, point: Tensor) -> Weights:
        parts = point.cpu().split([part.size for part in self._start.values()])
        return {
            name: part.numpy().reshape(start.shape).copy()
            for (name, start), part in zip(self._start.items(), parts, strict=True)
        }
