"""The part of a training that plays episodes. It holds no network, and asks for the outputs that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from waimai.model.core.model import Model
from waimai.model.market.protocols import Policy
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.actor import NetworkQuery
from waimai.policies.dispatch.neural.demonstrations import Demonstration, collect_demonstrations, measure_agreement
from waimai.policies.dispatch.neural.mixes import draw_mix
from waimai.policies.dispatch.neural.observations import Observer
from waimai.policies.dispatch.neural.policy import ask_action
from waimai.policies.rl.queries import AnyAsking
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.settings import TrainingConfig


class MakeModel(Protocol):
    """Makes an episode's model, with the scenario's demand unless `orders_per_hour` is given."""

    def __call__(self, seed: int, orders_per_hour: float | None = None) -> Model: ...


@dataclass
class RolloutWorker:
    """Plays episodes. Each method is a generator that yields `NetworkQuery`s.

    Attributes:
        observer: Makes the network's inputs.
        make_model: Makes an episode's model.
        make_teacher: Makes the policy that the warm start imitates.
        settings: The scenario's `[train]` table.
        seed: The training's seed.
    """

    observer: Observer
    make_model: MakeModel
    make_teacher: Callable[[], Policy]
    settings: TrainingConfig
    seed: int

    def demonstrate(self, number: int) -> AnyAsking[list[Demonstration]]:
        """Let the teacher play the training episode with this number."""
        rng = stream(self.seed, "lessons", number)  # The stream's name decides its numbers.
        model = yield from self.training_model(number)
        return collect_demonstrations(self.observer, model, self.make_teacher(), rng)

    def evaluate(self, seed: int) -> AnyAsking[float]:
        """Return the reward of the scenario as it is written, without exploring."""
        model = self.make_model(seed)
        while model.running:
            action = yield from ask_action(self.observer, self.observer.observe(model.observe()))
            model.apply(action.offers if action else [])
        return model.ledger.reward()

    def measure_agreement(self, seed: int) -> AnyAsking[dict[str, float | None]]:
        """Return the network's top-k agreement with the teacher."""
        return measure_agreement(self.observer, self.make_model(seed), self.make_teacher(), self.settings.top_k)

    def training_model(self, number: int) -> AnyAsking[Model]:
        """Return the model of a training episode, with its own seed, level of demand and mix of couriers' choices."""
        rng = stream(self.seed, "episode", number)
        seed = draw_seed(rng)
        demand_range = self.settings.orders_per_hour
        orders_per_hour = float(rng.uniform(*demand_range)) if demand_range else None
        model = self.make_model(seed, orders_per_hour)
        if self.settings.mixes and len(model.fleet):
            roster = model.roster()
            all_couriers = np.arange(len(roster.couriers))
            no_orders = np.arange(0)
            encodings = yield NetworkQuery("encodings", self.observer.sides(roster, all_couriers, no_orders))
            model.choose(draw_mix(model.fleet.reservation, encodings.numpy, rng))
        return model


PlayOne = Callable[[RolloutWorker, Any], AnyAsking[Any]]
"""Plays one episode with a worker, given a task such as its number. It may be a method of `RolloutWorker`."""


class PlayAll(Protocol):
    """Has an episode played for each task with the network as it now is, and also calls `meanwhile`.

    The results are on the network's device. With `learn` they stay on the CPU, and it is called with each task and its
    result, in their order. It may change the network, unseen by these episodes.
    """

    def __call__(
        self,
        play_one: PlayOne,
        tasks: Sequence[Any],
        meanwhile: Callable[[], None] | None = None,
        learn: Callable[[Any, Any], None] | None = None,
    ) -> list[Any]: ...
