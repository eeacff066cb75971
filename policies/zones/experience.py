"""What controllers learn from. It holds each step's goals and no reward, which is put on whenever it is read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from waimai.policies.rl.buffers import ReplayBuffer


class Steps(NamedTuple):
    """[step, agent, …] as played, or [row, …] as sampled. `luck` is the part of the `goals` that no lever sways."""

    seen: Tensor
    action: Tensor
    goals: Tensor
    luck: Tensor
    after: Tensor
    last: Tensor


Label = Callable[[Steps], Tensor]
"""The steps' rewards, by the present goals or the latest reward model."""


class Memory(ReplayBuffer):
    def remember(self, steps: Steps) -> None:
        self.add([part.flatten(0, 1) for part in steps])

    def recall(self, count: int, rng: np.random.Generator) -> Steps:
        return Steps(*self.sample(count, rng))


class ZoneAgent(ABC):
    """An algorithm. Every agent of a controller shares its one `network`."""

    network: nn.Module
    optimisers: list[torch.optim.Optimizer]

    @abstractmethod
    def act(self, seen: Tensor, rng: np.random.Generator | None, progress: float) -> Tensor:
        """[agent, lever], about -1 to 1. With `rng` it explores, as suits that `progress` of the training."""

    @abstractmethod
    def learn(
        self, fresh: Steps, memory: Memory, label: Label, updates: int, rng: np.random.Generator
    ) -> dict[str, float]:
        """Returns its losses."""

    def set_rate(self, rate: float) -> None:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate

    def state(self) -> dict[str, Tensor]:
        tensors = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for place, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{number}/{place}/{name}": tensor for name, tensor in moments.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        self.network.load_state_dict({name: tensors[f"network/{name}"] for name in self.network.state_dict()})
        for number, optimiser in enumerate(self.optimisers):
            state: dict[int, dict[str, Tensor]] = {}
            for key in (key for key in tensors if key.startswith(f"optimiser/{number}/")):
                *_, place, name = key.split("/")
                state.setdefault(int(place), {})[name] = tensors[key]
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
