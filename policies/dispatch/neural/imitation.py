"""The warm start: learning from the teacher's demonstrations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.policies.dispatch.neural.actor import encode, score_candidates, scores_tables
from waimai.policies.dispatch.neural.demonstrations import Demonstration
from waimai.policies.dispatch.neural.pairs import Pairs, RoundFeatures
from waimai.policies.dispatch.neural.updates import imitation_loss, matching_loss, price_loss
from waimai.policies.rl.loop import Row
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.settings import ActingConfig, TrainingConfig

MATCHING_TEMPERATURE = 0.1  # In the critics' units: a pair that scores this much more is e times as likely.


def imitate(
    network: Any,
    optimizer: Optimizer,
    demonstrations: Sequence[Demonstration],
    acting: ActingConfig,
    settings: TrainingConfig,
    rate: float,
    rng: np.random.Generator,
) -> Row:
    """Step the critics and the price toward the teacher's, at a learning `rate`. Returns figures for the curves."""
    losses = []
    for _ in range(settings.warm_passes):
        shuffled = [demonstrations[index] for index in rng.permutation(len(demonstrations))]
        for first in range(0, len(shuffled), settings.warm_rounds):
            loss = _loss(network, shuffled[first : first + settings.warm_rounds], acting, settings.top_k)
            optimizer.step(loss, rate)
            losses.append(loss.detach())
    return {"imitation_loss": torch.stack(losses).mean().item()} if losses else {}


def _loss(network: Any, demonstrations: Sequence[Demonstration], acting: ActingConfig, top_k: int) -> Tensor:
    tables = _critic_tables(network, demonstrations)
    critic_losses = []
    for table, demonstration in zip(tables, demonstrations, strict=True):
        if demonstration.values is not None:
            critic_losses.append(imitation_loss(table, demonstration.values, top_k))
        elif demonstration.offered is not None:
            logits = (table - demonstration.value_of_waiting) / MATCHING_TEMPERATURE
            loss = matching_loss(logits, demonstration.is_candidate, demonstration.offered)
            critic_losses.append(MATCHING_TEMPERATURE * loss)

    outputs = network.price(Pairs.join([demonstration.priced_pairs for demonstration in demonstrations]))
    prices = torch.cat([demonstration.prices for demonstration in demonstrations])
    return torch.stack(critic_losses).mean() + price_loss(outputs, prices, acting.price_range, acting.deviation_range)


def _critic_tables(network: Any, demonstrations: Sequence[Demonstration]) -> list[Tensor]:
    """The network's [critic, courier, order] for each demonstration."""
    if scores_tables(network):
        rounds = [demonstration.candidates.sides for demonstration in demonstrations]
        return network.critic_tables(network.encode(RoundFeatures.join(rounds)), [sides.shape for sides in rounds])
    tables = []
    for demonstration in demonstrations:
        candidates = demonstration.candidates
        table = candidates.quote.new_zeros(2, *demonstration.is_candidate.shape)
        values = score_candidates(network, encode(network, candidates.sides), candidates)
        table[:, candidates.rows, candidates.columns] = values.T
        tables.append(table)
    return tables
