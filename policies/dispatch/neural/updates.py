"""The update steps: twin critics, PPO on the price, and imitation. They need only torch and numpy."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal, kl_divergence
from torch.nn import functional

from waimai.policies.dispatch.neural.transitions import Transitions
from waimai.policies.rl.optimizer import Optimizer

Range = tuple[float, float]


def price_law(outputs: Tensor, price_range: Range, deviation_range: Range) -> tuple[Tensor, Tensor]:
    (low, high), (least, most) = price_range, deviation_range
    share = outputs.sigmoid()
    return low + (high - low) * share[:, 0], least + (most - least) * share[:, 1]


def learning_rate(schedule: str, done: float, total: int, ramp_share: float, decay: float, every: int) -> float:
    """The factor on the starting rate after `done` of `total` episodes."""
    if schedule == "exponential":
        return decay ** (done // every)
    ramp = ramp_share * total
    if done < ramp:
        return min((done + 1) / ramp, 1.0)
    return (1 + math.cos(math.pi * (done - ramp) / max(total - ramp, 1e-9))) / 2


def critic_loss(network: Any, target: Any, batch: Transitions) -> Tensor:
    """Each critic chases the reward plus the other target critic's value of the courier's next offer."""
    with torch.no_grad():
        goal = batch.reward[:, None] + batch.discount[:, None] * target.score(batch.following).flip(1)
    return batch.weights() @ (network.score(batch.pairs) - goal).square().mean(dim=1)


@torch.no_grad()
def follow(target: torch.nn.Module, network: torch.nn.Module, step: float) -> None:
    torch._foreach_lerp_(list(target.parameters()), list(network.parameters()), step)
    for kept, current in zip(target.buffers(), network.buffers(), strict=True):
        kept.copy_(current)


@torch.no_grad()
def advantages(network: Any, episode: Transitions, following: np.ndarray, decay: np.ndarray) -> Tensor:
    """The mean critic's TD errors, summed along each courier's offers. `following` is the next one's row, or -1."""
    value = network.score(episode.pairs).mean(dim=1)
    next_value = value[torch.from_numpy(following).to(value.device)]
    total = (episode.reward + episode.discount * next_value - value).tolist()
    for row, after, factor in reversed(list(zip(range(len(total)), following.tolist(), decay.tolist(), strict=True))):
        if after >= 0:
            total[row] += factor * total[after]
    return value.new_tensor(total)


class Priced(NamedTuple):
    """Offers with the law that each price was drawn from, the unclipped draw, and how it turned out."""

    transitions: Transitions
    mean: Tensor
    deviation: Tensor
    drawn: Tensor
    advantage: Tensor

    def take(self, rows: Tensor) -> "Priced":
        return Priced(self.transitions.take(rows), *(part[rows] for part in self[1:]))


@dataclass
class PriceObjective:
    price_range: Range
    deviation_range: Range
    clip: float
    entropy: float
    kl_weight: float

    def loss(self, network: Any, batch: Priced) -> tuple[Tensor, Tensor]:
        """PPO's clipped loss with a KL penalty, and the KL itself."""
        outputs = network.price(batch.transitions.pairs)
        new = Normal(*price_law(outputs, self.price_range, self.deviation_range), validate_args=False)
        old = Normal(batch.mean, batch.deviation, validate_args=False)
        ratio = (new.log_prob(batch.drawn) - old.log_prob(batch.drawn)).exp()
        gain = torch.minimum(ratio * batch.advantage, ratio.clamp(1 - self.clip, 1 + self.clip) * batch.advantage)
        weights = batch.transitions.weights()
        kl = weights @ kl_divergence(old, new)
        return self.kl_weight * kl - weights @ (gain + self.entropy * new.entropy()), kl

    def step(self, network: Any, stepper: Optimizer, batch: Priced, rate: float, most_kl: float) -> tuple[float, float]:
        """One step, undone if it takes the policy too far. Returns the loss and the KL after it."""
        before = stepper.snapshot()
        loss, _ = self.loss(network, batch)
        stepper.step(loss, rate)
        with torch.no_grad():
            kl = self.loss(network, batch)[1].item()
        if not kl <= most_kl:
            stepper.restore(before)
            self.kl_weight *= 2
        return loss.item(), kl


def imitation_loss(critics: Tensor, taught: Tensor, top_k: int) -> Tensor:
    """Regress [critic, courier, order] on a rule's [courier, order], where -inf marks a pair that it did not score.

    A matching turns on the few best pairs of each courier and each order, so those, by the rule's lights or the
    network's, carry most of the weight.
    """
    scored = taught.isfinite()
    believed = critics.detach().mean(dim=0).masked_fill(~scored, -torch.inf)
    contested = torch.zeros_like(scored)
    for table in (taught, believed):
        for axis in (0, 1):
            contested.scatter_(axis, table.topk(min(top_k, table.shape[axis]), dim=axis).indices, True)
    contested &= scored
    weight = 0.8 * contested / contested.sum() + 0.2 * scored / scored.sum()
    error = functional.smooth_l1_loss(
        critics, taught.masked_fill(~scored, 0).expand_as(critics), reduction="none", beta=0.2
    )
    return (weight * error.mean(dim=0)).sum()


def top_k_agreement(believed: np.ndarray, taught: np.ndarray, top_k: int) -> np.ndarray:
    """For each order, whether the rule's best courier is among the network's `top_k`."""
    favourite = believed[taught.argmax(axis=0), np.arange(taught.shape[1])]
    return (believed > favourite).sum(axis=0) < top_k
