"""Couriers who choose by Thompson sampling on a shared model of what each option earns."""

from collections.abc import Callable

import numpy as np
import torch
from pydantic import validate_call
from torch import Tensor, nn
from torch.nn import functional

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Count, Positive, Section
from waimai.model.core.fleet import Choice
from waimai.model.market.market import Market
from waimai.policies.couriers.workforce import Workforce
from waimai.policies.dispatch.attention.network import Inputs, Mlp
from waimai.policies.dispatch.neural.updates import learning_rate
from waimai.policies.rl.optimizer import Optimizer

Encode = Callable[[Market], Tensor]
Features = tuple[Tensor, Tensor, Tensor | None]
PRIVATE = ("x", "y", "speed", "capacity", "reservation", "shift_start", "shift")
DECILES, RANK, WIDTH = 10, 4, 64
RESET_EVERY = 10  # Episodes, through the first half of the training.
LEAST_DEVIATION = 0.01


class EarningsModel(nn.Module):
    """The platform's frozen encoders (`encoded` numbers wide), or else its own, plus one adapter for each decile."""

    def __init__(self, encoded: int) -> None:
        super().__init__()
        self.inputs = Inputs(PRIVATE, lambda name: name in ("x", "y", "speed", "capacity"), waves=8, shortest=0.4)
        self.encoder = nn.Identity() if encoded else Mlp(self.inputs.size, WIDTH, gated=True)
        self.down = nn.Parameter(torch.randn(DECILES, len(PRIVATE), RANK) / 2)
        self.up = nn.Parameter(torch.zeros(DECILES, RANK, encoded or WIDTH))
        self.head = nn.Sequential(Mlp(encoded or WIDTH, WIDTH), nn.Linear(WIDTH, 2 * len(Choice)))
        nn.init.zeros_(self.head[1].get_parameter("weight"))

    @property
    def bias(self) -> Tensor:
        """The last layer's: three for the means, then three for the deviations."""
        return self.head[1].get_parameter("bias").data

    def forward(self, private: Tensor, decile: Tensor, encoded: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each option's mean and deviation."""
        shared = self.encoder(self.inputs(private)) if encoded is None else encoded
        adapted = torch.einsum("cf,cfr,crw->cw", private, self.down[decile], self.up[decile])
        mean, deviation = self.head(adapted + shared).chunk(2, dim=1)
        return mean, functional.softplus(deviation) + LEAST_DEVIATION


class Thompson:
    """Each courier draws earnings for every option, and takes the best draw that is allowed."""

    @validate_call(config=Section.model_config)
    def __init__(self, rate: Positive = 1e-4, steps: Count = 10) -> None:
        self.rate, self.steps = rate, steps
        self._last: tuple[Workforce, Features] | None = None

    def prepare(self, encode: Encode | None, roster: Market) -> None:
        self.encode, self.model = encode, EarningsModel(encode(roster).shape[1] if encode else 0)
        self.stepper = Optimizer(self.model.parameters())
        self.boldness, self.lessons = 1.0, 0

    @torch.no_grad()
    def expect(self, workforce: Workforce) -> tuple[Floats, Floats]:
        """[courier, option] means and deviations, in money."""
        mean, deviation = (part.double().numpy() * _unit(workforce) for part in self.model(*self._inputs(workforce)))
        mean[:, Choice.STAY_HOME] += workforce.outside  # The model learns only how far off the known figure is.
        return mean, deviation

    def choose(self, workforce: Workforce, rng: np.random.Generator) -> Ints:
        mean, deviation = self.expect(workforce)
        drawn = mean + self.boldness * deviation * rng.standard_normal(mean.shape)
        return np.where(workforce.allowed, drawn, -np.inf).argmax(axis=1)

    def learn(
        self, workforce: Workforce, choice: Ints, earnings: Floats, progress: float, rng: np.random.Generator
    ) -> None:
        """A few steps on one episode. `progress` is the share of the training that is done with it."""
        inputs, unit = self._inputs(workforce), _unit(workforce)
        # Everybody knows what staying home would have brought; the other options only those who took them.
        known = (
            np.eye(len(Choice))[choice] + np.eye(len(Choice))[Choice.STAY_HOME] * (choice != Choice.STAY_HOME)[:, None]
        )
        weight = torch.tensor(known / np.maximum(known.sum(axis=0), 1), dtype=torch.float32)
        target = torch.tensor(earnings[:, None] / unit * [1, 1, 0], dtype=torch.float32)
        if not self.lessons:  # Start from the first episode's figures, which so slow a rate would be long in reaching.
            mean = (weight * target).sum(dim=0)
            deviation = (weight * (target - mean).square()).sum(dim=0).sqrt().clamp(LEAST_DEVIATION, 20)
            self.model.bias[:] = torch.cat([mean, deviation.expm1().log()])
        self.lessons += 1
        self.fit(inputs, target, weight, progress, rng)

    def fit(self, inputs: Features, target: Tensor, weight: Tensor, progress: float, rng: np.random.Generator) -> None:
        """`target` and `weight` are [courier, option]; an option's weights add up to 1."""
        for _ in range(self.steps):
            mean, deviation = self.model(*inputs)
            self.stepper.step((weight * surprise(target - mean, deviation)).sum(), self.rate * pace(progress))
        if self.lessons % RESET_EVERY == 0 and progress <= 0.5:  # Keeps each decile trying things anew.
            adapter = self.lessons // RESET_EVERY % DECILES
            self.model.down.data[adapter] = torch.tensor(rng.standard_normal((len(PRIVATE), RANK)) / 2)
            self.model.up.data[adapter] = 0

    def state(self) -> dict[str, Tensor]:
        state = {f"model/{key}": value for key, value in self.model.state_dict().items()}
        state |= {f"stepper/{key}": value for key, value in self.stepper.state().items()}
        return state | {"counts": torch.tensor([self.boldness, self.lessons], dtype=torch.float64)}

    def load_state(self, state: dict[str, Tensor]) -> None:
        def part(group: str) -> dict[str, Tensor]:
            return {key.removeprefix(group): value for key, value in state.items() if key.startswith(group)}

        self.model.load_state_dict(part("model/"))
        self.stepper.load_state(part("stepper/"))
        self.boldness, self.lessons = state["counts"][0].item(), int(state["counts"][1])

    def _inputs(self, workforce: Workforce) -> Features:
        if not self._last or self._last[0] is not workforce:
            self._last = workforce, self._features(workforce)
        return self._last[1]

    def _features(self, workforce: Workforce) -> Features:
        roster = workforce.roster
        couriers, (low, high) = roster.couriers, roster.prior.reservation
        private = (
            couriers.x_km / roster.radius_km,
            couriers.y_km / roster.radius_km,
            5 * (couriers.speed - 1),
            couriers.capacity / roster.prior.capacity[1],
            (2 * workforce.reservation - low - high) / max(high - low, 0.1),
            workforce.shift_start_min / roster.horizon_min,
            workforce.shift_min / roster.horizon_min,
        )
        encoded = self.encode(roster) if self.encode else None
        return torch.tensor(np.column_stack(private), dtype=torch.float32), torch.tensor(workforce.decile), encoded


def surprise(error: Tensor, deviation: Tensor) -> Tensor:
    """The Gaussian negative log-likelihood."""
    return deviation.log() + (error / deviation).square() / 2


def pace(progress: float) -> float:
    return learning_rate("cosine", progress, 1, 0.0, 1, 1)


def _unit(workforce: Workforce) -> float:
    """The model's 1 is the whole run at the reference wage."""
    return workforce.roster.prior.reference_wage * workforce.roster.horizon_min
