"""The part of a training that plays episodes. It learns nothing, so it can run wherever the weights are sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch

from waimai.model.core.model import Model
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.features import Frame, sides
from waimai.policies.dispatch.neural.imitation import Lesson, agreement, gather_lessons
from waimai.policies.dispatch.neural.mixes import draw_mix
from waimai.policies.dispatch.neural.policy import Actor, Noise
from waimai.policies.dispatch.neural.rollout import Episode, play_together
from waimai.policies.dispatch.rule import Rule
from waimai.policies.rl.metadata import FIRST_SEED
from waimai.policies.rl.settings import TrainingConfig


class MakeEpisode(Protocol):
    def __call__(self, seed: int, orders_per_hour: float | None = None) -> Model: ...


@dataclass
class RolloutWorker:
    """Each method takes a list of tasks and answers each. Those of one call share their forward passes."""

    actor: Actor
    make_episode: MakeEpisode
    make_teacher: Callable[[], Rule]
    settings: TrainingConfig
    seed: int

    def watch(self, numbers: Sequence[int]) -> list[list[Lesson]]:
        return [
            gather_lessons(self.actor, self._world(number), self.make_teacher(), stream(self.seed, "lessons", number))
            for number in numbers
        ]

    def explore(self, tasks: Sequence[tuple[int, float]]) -> list[Episode]:
        """A task is an episode's number and its ε."""
        noises = [Noise(stream(self.seed, "noise", number), epsilon) for number, epsilon in tasks]
        return play_together(self.actor, [self._world(number) for number, _ in tasks], noises)

    def evaluate(self, seeds: Sequence[int]) -> list[float]:
        """Play the scenario as it is written."""
        models = [self.make_episode(seed) for seed in seeds]
        return [episode.reward for episode in play_together(self.actor, models, [None] * len(models))]

    def agree(self, seeds: Sequence[int]) -> list[dict[str, float | None]]:
        return [
            agreement(self.actor, self.make_episode(seed), self.make_teacher, self.settings.top_k) for seed in seeds
        ]

    def _world(self, number: int) -> Model:
        rng, span = stream(self.seed, "episode", number), self.settings.orders_per_hour
        model = self.make_episode(int(rng.integers(FIRST_SEED, 2**62)), span and float(rng.uniform(*span)))
        if self.settings.mixes and len(model.fleet):
            model.choose(draw_mix(model.fleet.reservation, lambda: self._encode(model), rng))
        return model

    @torch.no_grad()
    def _encode(self, model: Model) -> np.ndarray:
        roster = model.roster()
        everyone, frame = np.arange(len(roster.couriers)), self.actor.frame or Frame.of(roster)
        seen = sides(roster, frame, everyone, everyone[:0], self.actor.device)
        encode = getattr(self.actor.network, "encode_couriers", None)
        return (encode(seen.courier, seen.stops) if encode else seen.courier).cpu().numpy()


Ask = Callable[[Callable[[RolloutWorker, Sequence[Any]], list[Any]], Sequence[Any]], list[Any]]
"""Has one of `RolloutWorker`'s methods answer some tasks, with the network as it now is."""


def moved(value: Any, device: torch.device) -> Any:
    """A player's answer, with its tensors on another device."""
    if isinstance(value, torch.Tensor):
        return value.to(device)
    if isinstance(value, Episode | Lesson):
        return type(value)(**{name: moved(part, device) for name, part in vars(value).items()})
    if isinstance(value, list):
        return [moved(part, device) for part in value]
    return type(value)(*(moved(part, device) for part in value)) if hasattr(value, "_fields") else value
