"""Couriers whose draws narrow, until each takes the best mean."""

import numpy as np
import torch
from pydantic import validate_call
from torch import Tensor

from waimai.model.config.sections import Count, Positive, Section
from waimai.model.core.fleet import Choice
from waimai.policies.couriers.earnings import Features, Thompson, pace, surprise

WORKING = slice(0, Choice.STAY_HOME)
KEPT = 128  # Couriers remembered of each episode, for each way of working.
RECALLED = 12  # Episodes in a step.


class Annealed(Thompson):
    """Such couriers would answer a good episode by all coming out, and one lucky withholder by all withholding.

    So the steps learn only who earns more than whom within an episode, from the later half of all episodes so far.
    The level of all earnings moves a small part of the way to each episode's.
    """

    @validate_call(config=Section.model_config)
    def __init__(self, rate: Positive = 4e-4, steps: Count = 3) -> None:
        super().__init__(rate, steps)
        self.overshoots, self.last_shortfall = 0.0, 0.0
        self.memory: list[dict[str, Tensor]] = []

    def fit(self, inputs: Features, target: Tensor, weight: Tensor, progress: float, rng: np.random.Generator) -> None:
        worked = weight[:, WORKING] > 0

        @torch.no_grad()
        def shortfall() -> float:
            return float(((target - self.model(*inputs)[0])[:, WORKING] * worked).sum() / worked.sum().clamp(min=1))

        before = shortfall()
        self._remember(inputs, target, worked, rng)
        for _ in range(self.steps):
            self.stepper.step(self._loss(rng), self.rate * pace(progress) ** 2)
        # Kesten's rule: the part shrinks whenever the level has overshot.
        self.overshoots += before * self.last_shortfall < 0
        self.last_shortfall, part = before, max(0.5 / (1 + self.overshoots) * pace(progress), 0.008)
        self.model.bias[WORKING] += shortfall() - (1 - part) * before
        self.boldness = max(1 - progress / 0.6, 0.0) ** 2
        if progress >= 1:
            self.memory = []

    def state(self) -> dict[str, Tensor]:
        state = {f"memory/{key}": torch.stack([one[key] for one in self.memory]) for key in next(iter(self.memory), ())}
        return (
            super().state()
            | state
            | {"level": torch.tensor([self.overshoots, self.last_shortfall], dtype=torch.float64)}
        )

    def load_state(self, state: dict[str, Tensor]) -> None:
        super().load_state(state)
        self.overshoots, self.last_shortfall = state.get("level", torch.zeros(2)).tolist()
        stacks = {key.removeprefix("memory/"): value for key, value in state.items() if key.startswith("memory/")}
        self.memory = [dict(zip(stacks, one, strict=True)) for one in zip(*stacks.values(), strict=True)]

    def _remember(self, inputs: Features, target: Tensor, worked: Tensor, rng: np.random.Generator) -> None:
        """Rows beyond those who took an option are padding, which `worked` rules out."""
        option = torch.arange(2).repeat_interleave(min(KEPT, len(worked)))
        rows = (torch.tensor(rng.random(worked.shape)) - worked.double()).argsort(dim=0)[:KEPT].T.flatten()
        episode = {
            name: part[rows]
            for name, part in zip(("private", "decile", "encoded"), inputs, strict=True)
            if part is not None
        }
        episode |= {"target": target[rows], "worked": worked[rows] & (option[:, None] == torch.arange(2))}
        self.memory = [*self.memory, episode][-1 - self.lessons // 2 :]

    def _loss(self, rng: np.random.Generator) -> Tensor:
        recalled = [self.memory[at] for at in rng.permutation(len(self.memory))[:RECALLED]]
        rows = {key: torch.cat([one[key] for one in recalled]) for key in recalled[0]}
        mean, deviation = self.model(rows["private"], rows["decile"], rows.get("encoded"))
        error, worked = rows["target"] - mean, rows["worked"].reshape(len(recalled), -1)
        within = error[:, WORKING].reshape(worked.shape)
        within = within - (within * worked).sum(1, keepdim=True) / worked.sum(1, keepdim=True).clamp(min=1)
        return (surprise(within, deviation[:, WORKING].reshape(worked.shape)) * worked).sum() / worked.sum().clamp(
            min=1
        )
