"""The `thompson` chooser: Thompson sampling on one earnings network that all couriers share."""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import validate_call
from torch import Tensor

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Count, Positive, Section
from waimai.model.core.fleet import Choice
from waimai.model.market.market import Market
from waimai.policies.couriers.choice.context import DECILES, ChoiceContext
from waimai.policies.couriers.choice.earnings import (
    MIN_DEVIATION,
    CourierFeatures,
    EarningsNetwork,
    earnings_unit,
    gaussian_nll,
    private_features,
)
from waimai.policies.rl.optimizer import Optimizer
from waimai.policies.rl.schedules import cosine_schedule
from waimai.policies.rl.weights import merge_groups, select_group

Encode = Callable[[Market], Tensor]
"""Gives a row of numbers for each courier of a roster."""

RESET_EVERY = 10  # Episodes between resets of an adapter.
RESET_UNTIL = 0.5  # The share of the training after which no adapter is reset.
MAX_INITIAL_DEVIATION = 20


class ThompsonSampling:
    """Each courier draws earnings for every alternative, and takes the allowed one with the highest draw.

    Call `prepare` before anything else.

    Args:
        rate: The learning rate at the start. It falls to 0 along a cosine.
        steps: Gradient steps after each episode.

    Attributes:
        noise_scale: A factor on the deviation of the draws. At 0, each courier takes the highest mean.
        episodes_learned: How many episodes it has learned from.
    """

    @validate_call(config=Section.model_config)
    def __init__(self, rate: Positive = 1e-4, steps: Count = 10) -> None:
        self.rate = rate
        self.steps = steps
        self.noise_scale = 1.0
        self.episodes_learned = 0
        self._cached_context: ChoiceContext | None = None

    def prepare(self, encode: Encode | None, roster: Market) -> None:
        """Build the network, on top of the platform's encoders if `encode` is given. Any `roster` will do."""
        self.encode = encode
        encoded_width = encode(roster).shape[1] if encode else 0
        self.network = EarningsNetwork(encoded_width)
        self.optimizer = Optimizer(self.network.parameters())

    @torch.no_grad()
    def predict(self, context: ChoiceContext) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of earnings, each as [courier, alternative] and in money."""
        scaled_mean, scaled_deviation = self.network(self._features(context))
        unit = earnings_unit(context)
        mean = scaled_mean.double().numpy() * unit
        mean[:, Choice.STAY_HOME] += context.outside  # The network predicts only the difference from this known figure.
        return mean, scaled_deviation.double().numpy() * unit

    def choose(self, context: ChoiceContext, rng: np.random.Generator) -> Ints:
        """Return an alternative for each courier."""
        mean, deviation = self.predict(context)
        drawn = mean + self.noise_scale * deviation * rng.standard_normal(mean.shape)
        return np.where(context.allowed, drawn, -np.inf).argmax(axis=1)

    def learn(
        self, context: ChoiceContext, choice: Ints, earnings: Floats, progress: float, rng: np.random.Generator
    ) -> None:
        """Learn from one episode.

        Args:
            context: The episode's couriers.
            choice: The alternative that each took.
            earnings: What each got, in money.
            progress: The share of the training that is done, this episode included.
            rng: The episode's random numbers.
        """
        targets, weights = _training_targets(choice, earnings / earnings_unit(context))
        if self.episodes_learned == 0:
            self._initialise_bias(targets, weights)
        self.episodes_learned += 1
        self.fit(self._features(context), targets, weights, progress, rng)

    def fit(
        self, features: CourierFeatures, targets: Tensor, weights: Tensor, progress: float, rng: np.random.Generator
    ) -> None:
        """Take the gradient steps for one episode. `targets` and `weights` are [courier, alternative]."""
        for _ in range(self.steps):
            mean, deviation = self.network(features)
            loss = (weights * gaussian_nll(targets - mean, deviation)).sum()
            self.optimizer.step(loss, self.rate * cosine_schedule(progress, 1))

        # Resetting the adapters in turn makes each decile try the alternatives again.
        if self.episodes_learned % RESET_EVERY == 0 and progress <= RESET_UNTIL:
            self.network.reset_adapter(self.episodes_learned // RESET_EVERY % DECILES, rng)

    def state(self) -> dict[str, Tensor]:
        """Return all that is needed to choose, and to carry on learning."""
        state = merge_groups({"model": self.network.state_dict(), "stepper": self.optimizer.state_dict()})
        state["counts"] = torch.tensor([self.noise_scale, self.episodes_learned], dtype=torch.float64)
        return state

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Take up what `state` returned."""
        self.network.load_state_dict(select_group(state, "model"))
        self.optimizer.load_state_dict(select_group(state, "stepper"))
        self.noise_scale = state["counts"][0].item()
        self.episodes_learned = int(state["counts"][1])

    def _initialise_bias(self, targets: Tensor, weights: Tensor) -> None:
        """Start from the first episode's means and deviations, which a low learning rate would be slow to reach."""
        mean = (weights * targets).sum(dim=0)
        variance = (weights * (targets - mean).square()).sum(dim=0)
        deviation = variance.sqrt().clamp(MIN_DEVIATION, MAX_INITIAL_DEVIATION)
        inverse_softplus = deviation.expm1().log()
        self.network.output_bias[:] = torch.cat([mean, inverse_softplus])

    def _features(self, context: ChoiceContext) -> CourierFeatures:
        """Cached, because one episode's features serve to choose, to measure the error, and to learn."""
        if context is not self._cached_context:
            encoded = self.encode(context.roster) if self.encode else None
            self._cached_features = CourierFeatures(private_features(context), torch.tensor(context.decile), encoded)
            self._cached_context = context
        return self._cached_features


def _training_targets(choice: Ints, scaled_earnings: Floats) -> tuple[Tensor, Tensor]:
    """[courier, alternative]: what the network should predict, and weights that add up to 1 for each alternative.

    Only those who took a way of working know what it earns. Everybody knows what staying home is worth, so there the
    difference to predict is 0.
    """
    is_known = np.eye(len(Choice))[choice]
    is_known[:, Choice.STAY_HOME] = 1
    weights = is_known / np.maximum(is_known.sum(axis=0), 1)
    is_work = np.arange(len(Choice)) != Choice.STAY_HOME
    targets = scaled_earnings[:, None] * is_work
    return torch.tensor(targets, dtype=torch.float32), torch.tensor(weights, dtype=torch.float32)
