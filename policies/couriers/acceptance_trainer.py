"""Training the `learned` acceptance, by double Q-learning on couriers' surplus."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.arrays import Floats
from waimai.model.behaviour.acceptance import Proposals
from waimai.model.core.log import Offers
from waimai.model.core.model import Model
from waimai.model.market.decisions import Move, Offer
from waimai.model.streams import stream
from waimai.policies.couriers.acceptance import SURPLUS_FEATURE, LearnedAcceptance, offer_features
from waimai.policies.couriers.settings import AcceptanceConfig
from waimai.policies.dispatch.neural.paper.rollout import links
from waimai.policies.rl.buffers import EpisodeReplayBuffer
from waimai.policies.rl.loop import Row, TrainingLoop
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.schedules import cosine_schedule
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.targets import double_q_value, polyak_update, td_loss, td_target
from waimai.policies.rl.weights import Checkpoint, merge_groups, select_group

BATCH_SIZE = 512
REPLAY_EPISODES = 10
CHECKPOINT_EVERY = 10
TARGET_TAU = 0.02
EPSILON = 0.1  # The probability that a courier answers at random.

# Some prices are multiplied by a random factor, or couriers would only ever meet the usual ones.
PERTURBED_SHARE = 0.3
PRICE_FACTORS = (0.6, 1.3)


class OfferTransitions(NamedTuple):
    """A row for each offer, with the same courier's next offer. After a courier's last, `discount` is 0."""

    features: Tensor
    accepted: Tensor
    next_features: Tensor
    discount: Tensor


class ExploringAcceptance:
    """Answers some offers at random, and records the features of every offer of one episode."""

    def __init__(self, acceptance: LearnedAcceptance) -> None:
        self.acceptance = acceptance
        self.features_by_round: list[Tensor] = []

    def chance(self, proposals: Proposals) -> Floats:
        """Return the probability that each offer is accepted."""
        features = offer_features(proposals)
        self.features_by_round.append(features)
        return (1 - EPSILON) * self.acceptance.chance_from_features(features) + EPSILON / 2


class AcceptanceTrainer(TrainingLoop):
    """Trains one network on the offers of all couriers.

    Args:
        make_episode: Builds a model, with its dispatch policy, from a seed.
        settings: The `[answers]` table.
        seed: The seed from which all of the training's random numbers follow.
        checkpoint_path: Where the state of an unfinished training is kept.

    Attributes:
        acceptance: What is being trained.
    """

    def __init__(
        self, make_episode: Callable[[int], Model], settings: AcceptanceConfig, seed: int, checkpoint_path: Path
    ) -> None:
        super().__init__(settings.episodes, checkpoint_path, CHECKPOINT_EVERY)
        self.make_episode = make_episode
        self.settings = settings
        self.seed = seed
        self.acceptance = LearnedAcceptance(settings.temperature, seed)
        self.online = self.acceptance.network
        self.target = copy.deepcopy(self.online)
        self.optimizer = Optimizer(self.online.parameters())
        self.buffer = EpisodeReplayBuffer(REPLAY_EPISODES)

    def learn(self, episodes: range) -> list[Row]:
        (episode,) = episodes
        rng = stream(self.seed, "answering", episode)
        self._play_episode(rng)
        if len(self.buffer):
            learning_rate = self.settings.rate * cosine_schedule(episode, self.total_episodes)
            for _ in range(self.settings.steps):
                self._update(OfferTransitions._make(self.buffer.sample(BATCH_SIZE, rng)), learning_rate)
        return [{}]

    def get_state(self) -> Checkpoint:
        groups = {
            "online": self.online.state_dict(),
            "target": self.target.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "buffer": self.buffer.state_dict(),
        }
        return Checkpoint(merge_groups(groups), {})

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.online.load_state_dict(select_group(checkpoint.tensors, "online"))
        self.target.load_state_dict(select_group(checkpoint.tensors, "target"))
        self.optimizer.load_state_dict(select_group(checkpoint.tensors, "optimizer"))
        self.buffer.load_state_dict(select_group(checkpoint.tensors, "buffer"), torch.device("cpu"))

    def _play_episode(self, rng: np.random.Generator) -> None:
        """Play one episode, and add its offers to the replay buffer."""
        model = self.make_episode(draw_seed(rng))
        exploring = ExploringAcceptance(self.acceptance)
        model.acceptance = exploring
        while model.running:
            model.apply([_perturb_price(decision, rng) for decision in model.decide()])
        if exploring.features_by_round:
            self.buffer.add(self._transitions(torch.cat(exploring.features_by_round), model.log.offers()))

    def _transitions(self, features: Tensor, offers: Offers) -> OfferTransitions:
        next_offer, minutes_until_next = links(offers)
        discount = self.settings.discount**minutes_until_next * (next_offer >= 0)
        return OfferTransitions(
            features=features,
            accepted=torch.tensor(offers.accepted).long(),
            next_features=features[next_offer],
            discount=torch.tensor(discount, dtype=torch.float32),
        )

    def _update(self, batch: OfferTransitions, learning_rate: float) -> None:
        with torch.no_grad():
            next_value = double_q_value(self.online(batch.next_features), self.target(batch.next_features))
        reward = batch.accepted * batch.features[:, SURPLUS_FEATURE]
        targets = td_target(reward, batch.discount, next_value)
        loss = td_loss(self.online(batch.features), batch.accepted[:, None], targets[:, None])
        self.optimizer.step(loss, learning_rate)
        polyak_update(self.online, self.target, TARGET_TAU)


def _perturb_price(decision: Offer | Move, rng: np.random.Generator) -> Offer | Move:
    if isinstance(decision, Offer) and rng.random() < PERTURBED_SHARE:
        return replace(decision, price=float(decision.price) * rng.uniform(*PRICE_FACTORS))
    return decision
