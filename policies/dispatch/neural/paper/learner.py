"""Everything that changes while a network trains by the paper's algorithm, and the updates that change it."""

import copy
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch

from waimai.policies.dispatch.neural.demonstrations import Demonstration
from waimai.policies.dispatch.neural.imitation import imitate
from waimai.policies.dispatch.neural.pairs import Pairs
from waimai.policies.dispatch.neural.paper.rollout import Episode, links
from waimai.policies.dispatch.neural.policy import PricedPairs
from waimai.policies.dispatch.neural.transitions import OfferTransitions
from waimai.policies.dispatch.neural.updates import PriceBatch, PriceObjective, critic_loss, estimate_advantages
from waimai.policies.rl.buffers import ReplayBuffer, sample_rows
from waimai.policies.rl.loop import Row
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.settings import ActingConfig, TrainingConfig
from waimai.policies.rl.targets import polyak_update
from waimai.policies.rl.weights import Checkpoint, merge_groups, select_group


class PaperLearner:
    """Holds the target network, the replay buffer and an optimizer for each of the three kinds of update.

    Each update takes a learning rate and a random generator, and returns figures for the episode's row.
    """

    def __init__(self, network: Any, acting: ActingConfig, settings: TrainingConfig) -> None:
        self.network = network
        self.acting = acting
        self.settings = settings
        self.device = next(network.parameters()).device
        # Moving the copy lays its LSTMs' weights out as cuDNN wants them.
        self.target = copy.deepcopy(self.network).to(self.device).requires_grad_(False)
        trainable = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self.optimizers = {
            "warm": Optimizer(trainable, muon=True),
            "critic": Optimizer(trainable),
            "price": Optimizer(trainable),
        }
        self.replay_buffer = ReplayBuffer(settings.replay)

    @property
    def skipped(self) -> int:
        """How many steps were skipped for a gradient that was not finite."""
        return sum(optimizer.skipped for optimizer in self.optimizers.values())

    def imitate(self, demonstrations: Sequence[Demonstration], rate: float, rng: np.random.Generator) -> Row:
        """Learn from the teacher, and then copy the network to the target."""
        row = imitate(self.network, self.optimizers["warm"], demonstrations, self.acting, self.settings, rate, rng)
        self.target.load_state_dict(self.network.state_dict())
        return row

    def learn_values(self, episode: Episode, rate: float, rng: np.random.Generator) -> Row:
        """Add the episode to the replay buffer, and step the critics on samples from it."""
        settings = self.settings
        if episode.priced:
            self.replay_buffer.add(self._transitions(episode, episode.priced.pairs).columns())
        if not len(self.replay_buffer):
            return {}
        step_count = max(round(episode.minutes / settings.step_every_min), 1)
        losses = []
        for _ in range(step_count):
            batch = OfferTransitions.from_columns(self.replay_buffer.sample(settings.batch, rng, replace=False))
            loss = critic_loss(self.network, self.target, batch)
            self.optimizers["critic"].step(loss, rate)
            polyak_update(self.network, self.target, settings.target_step)
            losses.append(loss.detach())
        return {"critic_loss": torch.stack(losses).mean().item()}

    def learn_prices(self, episode: Episode, rate: float, rng: np.random.Generator) -> Row:
        """Step the price by PPO, on samples of the episode's own offers."""
        settings = self.settings
        if not episode.priced or not settings.price_steps:
            return {}
        offers = self._price_batch(episode, episode.priced)
        acting = self.acting
        objective = PriceObjective(
            acting.price_range, acting.deviation_range, settings.clip, settings.entropy, settings.kl_weight
        )
        steps = []
        for _ in range(settings.price_steps):
            rows = sample_rows(len(offers.advantage), settings.batch, rng, self.device, replace=False)
            step = objective.step(self.network, self.optimizers["price"], offers.take(rows), rate, settings.most_kl)
            steps.append(step)
        return {
            "price_loss": fmean(step.loss for step in steps),
            "kl": steps[-1].kl,
            "undone": sum(step.undone for step in steps),
            "deviation": offers.deviation.mean().item(),
        }

    def get_state(self) -> Checkpoint:
        """Return everything from which `set_state` carries on exactly."""
        parts = {"network": self.network, "target": self.target, "replay": self.replay_buffer, **self.optimizers}
        tensors = merge_groups({name: part.state_dict() for name, part in parts.items()})
        skipped = {name: optimizer.skipped for name, optimizer in self.optimizers.items()}
        return Checkpoint(tensors, {"skipped": skipped})

    def set_state(self, checkpoint: Checkpoint) -> None:
        """Take up what `get_state` returned."""
        tensors = checkpoint.tensors
        self.network.load_state_dict(select_group(tensors, "network"))
        self.target.load_state_dict(select_group(tensors, "target"))
        self.replay_buffer.load_state_dict(select_group(tensors, "replay"), self.device)
        for name, optimizer in self.optimizers.items():
            optimizer.load_state_dict(select_group(tensors, name))
            optimizer.skipped = checkpoint.metadata["skipped"][name]

    def _transitions(self, episode: Episode, pairs: Pairs) -> OfferTransitions:
        """A transition for each of the episode's offers, which the network saw as `pairs`."""
        next_row, minutes_until = links(episode.offers)
        has_next = next_row >= 0
        return OfferTransitions(
            pairs=pairs,
            next_pairs=pairs.take(torch.from_numpy(next_row).to(self.device)),
            reward=pairs.quote.new_tensor(episode.offer_rewards / self.acting.value_scale),
            discount=pairs.quote.new_tensor(self.settings.discount**minutes_until * has_next),
        )

    def _price_batch(self, episode: Episode, priced: PricedPairs) -> PriceBatch:
        """All of the episode's offers, with their advantages normalised."""
        transitions = self._transitions(episode, priced.pairs)
        next_row, minutes_until = links(episode.offers)
        trace_decay = (self.settings.discount * self.settings.trace) ** minutes_until
        advantage = estimate_advantages(self.network, transitions, next_row, trace_decay)
        normalised = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        return PriceBatch(transitions, priced.mean, priced.deviation, priced.drawn, normalised)
