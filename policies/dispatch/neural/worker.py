"""The part of a training that plays episodes. It learns nothing, so it can run wherever the weights are sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from waimai.model.core.model import Model
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.features import Frame, sides
from waimai.policies.dispatch.neural.imitation import Demonstration, collect_demonstrations, measure_agreement
from waimai.policies.dispatch.neural.mixes import draw_mix
from waimai.policies.dispatch.neural.policy import Actor, OfferExploration
from waimai.policies.dispatch.neural.rollout import Episode, play_together
from waimai.policies.dispatch.rule import PricedMatcher
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.settings import TrainingConfig


class MakeModel(Protocol):
    """Makes an episode's model, with the scenario's demand unless `orders_per_hour` is given."""

    def __call__(self, seed: int, orders_per_hour: float | None = None) -> Model: ...


@dataclass
class RolloutWorker:
    """Plays episodes. Each public method takes a list of tasks, and returns a result for each.

    Attributes:
        actor: The network, and how it acts.
        make_model: Makes an episode's model.
        make_teacher: Makes the hand rule that the warm start imitates.
        settings: The scenario's `[train]` table.
        seed: The training's seed.
    """

    actor: Actor
    make_model: MakeModel
    make_teacher: Callable[[], PricedMatcher]
    settings: TrainingConfig
    seed: int

    def demonstrate(self, numbers: Sequence[int]) -> list[list[Demonstration]]:
        """Let the teacher play the training episodes with these numbers."""
        by_episode = []
        for number in numbers:
            rng = stream(self.seed, "lessons", number)  # The stream's name decides its numbers.
            model = self._training_model(number)
            by_episode.append(collect_demonstrations(self.actor, model, self.make_teacher(), rng))
        return by_episode

    def explore(self, tasks: Sequence[tuple[int, float]]) -> list[Episode]:
        """Play training episodes side by side. A task is an episode's number and its ε."""
        explorations = [OfferExploration(stream(self.seed, "noise", number), epsilon) for number, epsilon in tasks]
        models = [self._training_model(number) for number, _ in tasks]
        return play_together(self.actor, models, explorations, self.settings.reward or "quoted")

    def evaluate(self, seeds: Sequence[int]) -> list[float]:
        """Return the reward of the scenario as it is written, for each seed and without exploring."""
        models = [self.make_model(seed) for seed in seeds]
        episodes = play_together(self.actor, models, [None] * len(models))
        return [episode.reward for episode in episodes]

    def measure_agreement(self, seeds: Sequence[int]) -> list[dict[str, float | None]]:
        """Return the network's top-k agreement with the teacher, for each seed."""
        top_k = self.settings.top_k
        return [measure_agreement(self.actor, self.make_model(seed), self.make_teacher(), top_k) for seed in seeds]

    def _training_model(self, number: int) -> Model:
        """The model of a training episode, with its own seed, level of demand and mix of couriers' choices."""
        rng = stream(self.seed, "episode", number)
        seed = draw_seed(rng)
        demand_range = self.settings.orders_per_hour
        orders_per_hour = float(rng.uniform(*demand_range)) if demand_range else None
        model = self.make_model(seed, orders_per_hour)
        if self.settings.mixes and len(model.fleet):
            model.choose(draw_mix(model.fleet.reservation, lambda: self._encode_fleet(model), rng))
        return model

    @torch.no_grad()
    def _encode_fleet(self, model: Model) -> np.ndarray:
        """A vector for each courier: the network's encoding if it has one, and otherwise their features."""
        roster = model.roster()
        frame = self.actor.frame or Frame.of(roster)
        all_couriers = np.arange(len(roster.couriers))
        no_orders = np.arange(0)
        features = sides(roster, frame, all_couriers, no_orders, self.actor.device)
        network = self.actor.network
        if hasattr(network, "encode_couriers"):
            return network.encode_couriers(features.courier, features.stops).cpu().numpy()
        return features.courier.cpu().numpy()


WorkerMethod = Callable[[RolloutWorker, Sequence[Any]], list[Any]]
RunTasks = Callable[[WorkerMethod, Sequence[Any]], list[Any]]
"""Runs one of `RolloutWorker`'s methods on some tasks, with the network as it now is."""


def to_device(result: Any, device: torch.device) -> Any:
    """Return a worker's result with all of its tensors on `device`."""
    if isinstance(result, torch.Tensor):
        return result.to(device)
    if isinstance(result, list):
        return [to_device(part, device) for part in result]
    if isinstance(result, Episode | Demonstration):
        return type(result)(**{name: to_device(part, device) for name, part in vars(result).items()})
    if hasattr(result, "_fields"):  # A named tuple.
        return type(result)(*(to_device(part, device) for part in result))
    return result
