"""Training `value-planner`: play with the present values, and fit them to the virtual couriers' λ-returns."""

import copy
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.dispatch.value_planner.network import NAME, TerminalValueNetwork
from waimai.policies.dispatch.value_planner.returns import Examples
from waimai.policies.rl.actors import Networks
from waimai.policies.rl.buffers import EpisodeReplayBuffer
from waimai.policies.rl.loop import Row
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.targets import polyak_update
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint, merge_groups, select_group

STEPS_PER_EPISODE = 80
RATE_DECAY_EPISODES = 40  # The learning rate is divided by 1 + episodes / this.
# Returns go stale as the values change, so only the latest three quarters of the episodes are kept, within bounds.
FEWEST_KEPT = 4
MOST_KEPT = 48
AVERAGING_STEP = 0.004  # The share of the way that the mean weights move toward the network's at each step.
LEAST_SPREAD = 2.0  # In the planner's unit. A group's loss is divided by this plus the spread of its values.


class Episode(NamedTuple):
    """One episode to play.

    Attributes:
        seed: The simulation's seed.
        instance: The folder of a Grubhub instance, or None for the scenario itself.
        learns: Whether it is for training: virtual couriers follow it, and some real ones may stay home.
    """

    seed: int
    instance: str | None
    learns: bool


class Played(NamedTuple):
    """An episode's reward, and what its virtual couriers found."""

    reward: float
    examples: Examples | None


PlayEpisodes = Callable[[Sequence[Episode], Networks], list[Played]]


class ValuePlannerTrainer(BaseTrainer):
    """Fitted value iteration, on the differences in value within each group of virtual couriers.

    Args:
        context: The settings, seed and folder.
        network: The starting network.
        play: Plays the episodes.
        instances: The folders of the Grubhub instances to play, if any. They are played in turn, in a random order.

    Attributes:
        network: What is fitted, and plays the training episodes.
        mean_network: A running mean of its weights, which is what is evaluated and kept.
    """

    def __init__(
        self, context: TrainingContext, network: TerminalValueNetwork, play: PlayEpisodes, instances: Sequence[str] = ()
    ) -> None:
        super().__init__(context)
        self.network = network.to(self.device)
        self.mean_network = copy.deepcopy(self.network)
        self._play = play
        self._instances = instances
        self._optimizer = Optimizer(self.network.parameters())
        self._replay = EpisodeReplayBuffer(FEWEST_KEPT)

    def learn(self, episodes: range) -> list[Row]:
        """Play the episodes, and take gradient steps on the latest ones."""
        tasks = [Episode(self.episode_seed(number), self._instance("training", number), True) for number in episodes]
        self._replay.capacity = min(max(3 * episodes.stop // 4, FEWEST_KEPT, len(episodes)), MOST_KEPT)
        rows: list[Row] = []
        for reward, examples in self._play(tasks, {NAME: self.network}):
            rows.append({"phase": "value", "reward": reward})
            if examples is not None:
                rows[-1]["explained"] = explained_variance(examples)
                self._replay.add([torch.from_numpy(column).to(self.device) for column in examples])
        if len(self._replay):
            rows[-1]["loss"] = self._update(episodes)
            rows[-1]["skipped"] = self._optimizer.skipped
        return rows

    def evaluate(self) -> Row:
        seeds = self.evaluation_seeds()
        tasks = [Episode(seed, self._instance("evaluation", number), False) for number, seed in enumerate(seeds)]
        return {"evaluation": fmean(played.reward for played in self._play(tasks, {NAME: self.mean_network}))}

    def get_weights(self) -> dict[str, Tensor]:
        return self.mean_network.state_dict()

    def get_state(self) -> Checkpoint:
        groups = {
            "network": self.network.state_dict(),
            "mean_network": self.mean_network.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "replay": self._replay.state_dict(),
        }
        return Checkpoint(merge_groups(groups), {"skipped": self._optimizer.skipped})

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.network.load_state_dict(select_group(checkpoint.tensors, "network"))
        self.mean_network.load_state_dict(select_group(checkpoint.tensors, "mean_network"))
        self._optimizer.load_state_dict(select_group(checkpoint.tensors, "optimizer"))
        self._optimizer.skipped = checkpoint.metadata["skipped"]
        self._replay.load_state_dict(select_group(checkpoint.tensors, "replay"), self.device)

    def _instance(self, purpose: str, number: int) -> str | None:
        if not self._instances:
            return None
        passes_done, position = divmod(number, len(self._instances))
        order = stream(self.seed, f"{purpose} instances", passes_done).permutation(len(self._instances))
        return self._instances[order[position]]

    def _update(self, episodes: range) -> float:
        """Take the gradient steps that follow these episodes, and return their mean loss."""
        rng = stream(self.seed, "updates", episodes.start)
        rate = self.settings.rate / (1 + episodes.start / RATE_DECAY_EPISODES)
        losses = []
        for _ in range(STEPS_PER_EPISODE * len(episodes)):
            features, basis, played_value, target = self._replay.sample(self.settings.batch, rng)
            error = (self.network(features) * basis).sum(dim=-1) - target
            # Returns are noisier where couriers are worth more, and a few shortages must not decide the fit.
            weight = 1 / (LEAST_SPREAD + played_value.std(dim=1))
            loss = (weight * error.var(dim=1)).mean()
            self._optimizer.step(loss, rate)
            polyak_update(self.network, self.mean_network, AVERAGING_STEP)
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()


def explained_variance(examples: Examples) -> float:
    """The share of the returns' variance within groups that the values foresaw, before they were fitted to them."""
    error_variance = (examples.target - examples.value).var(axis=1).mean()
    return float(1 - error_variance / np.maximum(examples.target.var(axis=1).mean(), 1e-9))
