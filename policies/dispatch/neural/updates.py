"""The losses of a network's updates: twin critics, PPO on the price, and imitation. They need only torch and numpy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from waimai.policies.dispatch.neural.pairs import PairNetwork
from waimai.policies.dispatch.neural.transitions import OfferTransitions
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.targets import td_target

Range = tuple[float, float]

# The shares of the imitation loss that go to the few best pairs of each courier and order, and to all pairs.
TOP_PAIRS_WEIGHT = 0.8
ALL_PAIRS_WEIGHT = 0.2
IMITATION_HUBER_BETA = 0.2

TAUGHT_DEVIATION = 0.02  # Where the price is regressed on a target, its deviation is regressed on this.
PRICE_HUBER_BETA = 0.02
SINKHORN_STEPS = 10
IMPOSSIBLE_LOGIT = -1e4  # Finite, as -inf would make gradients NaN.


def price_distribution(outputs: Tensor, price_range: Range, deviation_range: Range) -> tuple[Tensor, Tensor]:
    """Turn the [pair, 2] of a network's `price` into the mean and standard deviation of each pair's price."""
    shares = outputs.sigmoid()
    return _within(price_range, shares[:, 0]), _within(deviation_range, shares[:, 1])


def price_loss(outputs: Tensor, prices: Tensor, price_range: Range, deviation_range: Range) -> Tensor:
    """Return the loss of regressing the [pair, 2] of a network's `price` on given prices."""
    mean, deviation = price_distribution(outputs, price_range, deviation_range)
    target_deviation = torch.full_like(deviation, TAUGHT_DEVIATION)
    mean_loss = functional.smooth_l1_loss(mean, prices.clamp(*price_range), beta=PRICE_HUBER_BETA)
    return mean_loss + functional.smooth_l1_loss(deviation, target_deviation, beta=PRICE_HUBER_BETA)


def _within(bounds: Range, share: Tensor) -> Tensor:
    low, high = bounds
    return low + (high - low) * share


def critic_loss(network: PairNetwork, target: PairNetwork, batch: OfferTransitions) -> Tensor:
    """Return the TD loss of the twin critics. Each bootstraps from the other's target, which curbs overestimation."""
    with torch.no_grad():
        other_critics_value = batch.reward.new_zeros(len(batch.reward), 2)
        has_next = batch.discount.nonzero()[:, 0]
        if len(has_next):
            next_pairs = batch.next_pairs.map(lambda part: part.index_select(0, has_next))
            other_critics_value[has_next] = target.score(next_pairs).flip(1)
        targets = td_target(batch.reward[:, None], batch.discount[:, None], other_critics_value)
    squared_errors = (network.score(batch.pairs) - targets).square()
    return batch.weights() @ squared_errors.mean(dim=1)


@torch.no_grad()
def estimate_advantages(
    network: PairNetwork, episode: OfferTransitions, next_row: np.ndarray, decay: np.ndarray
) -> Tensor:
    """Generalised advantage estimation: sum the TD errors of the critics' mean along each courier's offers.

    Args:
        network: Gives the critics.
        episode: All the offers of one episode, in order.
        next_row: The row of the same courier's next offer, or -1.
        decay: The factor on the next offer's advantage.
    """
    value = network.score(episode.pairs).mean(dim=1)
    next_value = value[torch.from_numpy(next_row).to(value.device)]
    advantages = (td_target(episode.reward, episode.discount, next_value) - value).tolist()
    for row in reversed(np.flatnonzero(next_row >= 0)):
        advantages[row] += float(decay[row]) * advantages[next_row[row]]
    return value.new_tensor(advantages)


class PriceBatch(NamedTuple):
    """Offers, each with the distribution that its price was drawn from, the unclipped draw, and its advantage."""

    transitions: OfferTransitions
    mean: Tensor
    deviation: Tensor
    drawn: Tensor
    advantage: Tensor

    def take(self, rows: Tensor) -> "PriceBatch":
        """Return the given rows."""
        return PriceBatch(
            self.transitions.take(rows), self.mean[rows], self.deviation[rows], self.drawn[rows], self.advantage[rows]
        )


class PriceStep(NamedTuple):
    """The loss before a step of PPO, the KL divergence after it, and whether that had it undone."""

    loss: float
    kl: float
    undone: bool


@dataclass
class PriceObjective:
    """PPO's clipped objective, with an entropy bonus and a penalty on the KL divergence from the old distribution."""

    price_range: Range
    deviation_range: Range
    clip_range: float
    entropy_weight: float
    kl_weight: float

    def loss(self, network: PairNetwork, batch: PriceBatch) -> tuple[Tensor, Tensor]:
        """Return the loss, and the KL divergence by itself."""
        outputs = network.price(batch.transitions.pairs)
        new = Normal(*price_distribution(outputs, self.price_range, self.deviation_range), validate_args=False)
        old = Normal(batch.mean, batch.deviation, validate_args=False)
        ratio = (new.log_prob(batch.drawn) - old.log_prob(batch.drawn)).exp()
        gain = torch.minimum(
            ratio * batch.advantage, ratio.clamp(1 - self.clip_range, 1 + self.clip_range) * batch.advantage
        )
        weights = batch.transitions.weights()
        kl = weights @ kl_divergence(old, new)
        return self.kl_weight * kl - weights @ (gain + self.entropy_weight * new.entropy()), kl

    def step(
        self, network: PairNetwork, optimizer: Optimizer, batch: PriceBatch, rate: float, max_kl: float
    ) -> PriceStep:
        """Take one step. If the KL divergence then passes `max_kl`, undo it and double `kl_weight`."""
        before = optimizer.snapshot()
        loss, _ = self.loss(network, batch)
        optimizer.step(loss, rate)
        with torch.no_grad():
            _, kl = self.loss(network, batch)
        undone = not kl.item() <= max_kl  # Also true of NaN.
        if undone:
            optimizer.restore(before)
            self.kl_weight *= 2
        return PriceStep(loss.item(), kl.item(), undone)


def imitation_loss(critics: Tensor, teacher_values: Tensor, top_k: int) -> Tensor:
    """Return the loss of regressing the critics on a teacher's values.

    A matching turns on the few best pairs of each courier and each order. Those pairs, by the teacher's values or by
    the network's, therefore carry most of the weight.

    Args:
        critics: The network's values, as [critic, courier, order].
        teacher_values: As [courier, order], with -inf for a pair that the teacher did not score.
        top_k: How many of each courier's and each order's pairs count as the best.
    """
    is_scored = teacher_values.isfinite()
    network_values = critics.detach().mean(dim=0).masked_fill(~is_scored, -torch.inf)
    is_top = torch.zeros_like(is_scored)
    for table in (teacher_values, network_values):
        for axis in (0, 1):
            best = table.topk(min(top_k, table.shape[axis]), dim=axis)
            is_top.scatter_(axis, best.indices, True)
    is_top &= is_scored
    weight = TOP_PAIRS_WEIGHT * is_top / is_top.sum() + ALL_PAIRS_WEIGHT * is_scored / is_scored.sum()
    targets = teacher_values.masked_fill(~is_scored, 0).expand_as(critics)
    errors = functional.smooth_l1_loss(critics, targets, reduction="none", beta=IMITATION_HUBER_BETA)
    return (weight * errors.mean(dim=0)).sum()


def matching_loss(logits: Tensor, is_candidate: Tensor, offered: Tensor) -> Tensor:
    """Return the cross-entropy, for each offer, of a teacher's matching under the network's soft matching.

    In a soft matching, each courier's probabilities of each order and of none sum to 1, and so do each order's.
    Sinkhorn's iteration finds it. A courier who is passed over because a better one was there thus costs nothing.

    Args:
        logits: The network's scores, as [critic, courier, order]. Staying unmatched has the logit 0.
        is_candidate: Which pairs may be matched, as [courier, order].
        offered: Which of them the teacher matched.
    """
    logits = logits.masked_fill(~is_candidate, IMPOSSIBLE_LOGIT)
    # The logarithms of the probabilities of staying unmatched.
    order_unmatched = torch.zeros_like(logits[:, :1])
    for _ in range(SINKHORN_STEPS):
        courier_unmatched = -functional.softplus((logits + order_unmatched).logsumexp(dim=2, keepdim=True))
        order_unmatched = -functional.softplus((logits + courier_unmatched).logsumexp(dim=1, keepdim=True))
    matched = logits + courier_unmatched + order_unmatched
    log_likelihood = (
        (matched * offered).sum()
        + (courier_unmatched * ~offered.any(dim=1, keepdim=True)).sum()
        + (order_unmatched * ~offered.any(dim=0, keepdim=True)).sum()
    )
    return -log_likelihood / (len(logits) * offered.sum())


def top_k_agreement(network_scores: np.ndarray, teacher_scores: np.ndarray, top_k: int) -> np.ndarray:
    """Say for each order whether the teacher's best courier is in the network's `top_k`. Both are [courier, order]."""
    orders = np.arange(teacher_scores.shape[1])
    score_of_teachers_best = network_scores[teacher_scores.argmax(axis=0), orders]
    return (network_scores > score_of_teachers_best).sum(axis=0) < top_k
