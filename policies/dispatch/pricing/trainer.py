"""Training the pricing network alone, under any matcher or planner."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.model.streams import stream
from waimai.policies.dispatch.pricing.curves import NETWORK
from waimai.policies.dispatch.pricing.examples import PricingExamples, pricing_examples
from waimai.policies.dispatch.pricing.learner import PricingLearner
from waimai.policies.dispatch.pricing.pricer import Learned
from waimai.policies.dispatch.rule import PricedMatcher, PricedPlanner
from waimai.policies.rl.actors import Networks
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.loop import Row
from waimai.policies.rl.queries import Asking
from waimai.policies.rl.schedules import cosine_schedule, exponential_schedule
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint, merge_groups
from waimai.policies.rl.worlds import WorldDraw, draw_world

DRAWS_PER_OFFER = 24  # An episode earns the gradient steps that draw so many examples for each of its offers.


class PricingTask(NamedTuple):
    """One episode to play.

    Attributes:
        seed: The simulation's seed.
        explores: Whether prices are varied at random, and the offers are returned as examples.
        world: Its demand and its share of withholders.
    """

    seed: int
    explores: bool = False
    world: WorldDraw = WorldDraw()


class PricingEpisode(NamedTuple):
    """An episode's scored reward, and its examples if it explored."""

    reward: float
    examples: PricingExamples | None


PlayTasks = Callable[[Sequence[PricingTask], Networks], list[PricingEpisode]]


def play_episode(model: Model, policy: PricedMatcher | PricedPlanner, task: PricingTask) -> Asking[PricingEpisode]:
    """Play a new model to its end with a fresh policy whose pricer is `Learned`, asking the network for each round."""
    pricer = policy.pricer
    assert isinstance(pricer, Learned)
    policy.reset()
    if task.explores:
        pricer.exploration = stream(task.seed, "price exploration")
    while model.running:
        market = model.observe()
        proposal = policy.propose(market)
        price: Floats = np.empty(0)
        if proposal.quotes is not None:
            price = yield from pricer.ask_prices(market, proposal.quotes)
        model.apply(policy.decide(market, proposal, price))
    examples = pricing_examples(pricer.history, model) if task.explores and pricer.history else None
    return PricingEpisode(model.ledger.reward(), examples)


class PricingTrainer(BaseTrainer):
    """Plays a batch of episodes at explored prices, and fits the network to the offers made so far.

    Args:
        context: The settings, seed, folder and device.
        network: The network, with its starting weights.
        players: What plays the scenario, and then what plays each of its variants. Batches take them in turn.
    """

    def __init__(self, context: TrainingContext, network: nn.Module, players: Sequence[PlayTasks]) -> None:
        super().__init__(context)
        self.learner = PricingLearner(network, self.device)
        self._networks = {NETWORK: self.learner.network}
        self._players = players

    def learn(self, episodes: range) -> list[Row]:
        turn = episodes.start // self.episodes_per_batch % len(self._players)
        tasks = [self._task(episode, is_variant=turn > 0) for episode in episodes]
        rows = []
        for episode, played in zip(episodes, self._players[turn](tasks, self._networks), strict=True):
            examples = played.examples
            assert examples is not None
            self.learner.add(examples)
            steps = math.ceil(DRAWS_PER_OFFER * len(examples.accepted) / self.settings.batch)
            rng = stream(self.seed, "pricing batches", episode)
            with torch_seed(self.episode_seed(episode)):  # For a user's network that has dropout.
                losses = self.learner.update(steps, self._rate(episode), rng, self.settings.batch)
            rows.append({"phase": "price", "reward": played.reward, "skipped": self.learner.optimizer.skipped} | losses)
        return rows

    def evaluate(self) -> Row:
        tasks = [PricingTask(seed) for seed in self.evaluation_seeds()]
        return {"evaluation": fmean(played.reward for played in self._players[0](tasks, self._networks))}

    def get_weights(self) -> dict[str, Tensor]:
        return merge_groups({NETWORK: self.learner.network.state_dict()})

    def get_state(self) -> Checkpoint:
        return Checkpoint(self.learner.state_dict(), {"skipped": self.learner.optimizer.skipped})

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.learner.load_state_dict(checkpoint.tensors)
        self.learner.optimizer.skipped = checkpoint.metadata["skipped"]

    def _task(self, episode: int, *, is_variant: bool) -> PricingTask:
        """A variant keeps its own demand, for which the scenario's range may be far off."""
        world = draw_world(self.settings, stream(self.seed, "pricing world", episode))
        if is_variant:
            world = world._replace(orders_per_hour=None)
        return PricingTask(self.episode_seed(episode), explores=True, world=world)

    def _rate(self, episode: int) -> float:
        settings = self.settings
        if settings.schedule == "cosine":
            return settings.rate * cosine_schedule(episode, settings.episodes, settings.ramp_share)
        return settings.rate * exponential_schedule(episode, settings.decay, settings.decay_every)
