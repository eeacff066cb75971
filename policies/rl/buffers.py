"""A replay memory on the training device."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor


class ReplayBuffer:
    """Columns of rows, of which the newest `capacity` are kept."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: list[Tensor] = []

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, columns: Sequence[Tensor]) -> None:
        parts = [part[-self.capacity :] for part in columns]
        self.columns = self.columns or [part.new_zeros(self.capacity, *part.shape[1:]) for part in parts]
        rows = (self.added + torch.arange(len(parts[0]), device=parts[0].device)) % self.capacity
        for column, part in zip(self.columns, parts, strict=True):
            column[rows] = part
        self.added += len(rows)

    def take(self, rows: Tensor) -> list[Tensor]:
        return [column[rows] for column in self.columns]

    def sample(self, count: int, rng: np.random.Generator) -> list[Tensor]:
        return self.take(torch.from_numpy(rng.integers(len(self), size=count)).to(self.columns[0].device))

    def state(self) -> dict[str, Tensor]:
        columns = {str(at): column[: len(self)] for at, column in enumerate(self.columns)}
        return columns | {"added": torch.tensor(self.added)}

    def restore(self, state: Mapping[str, Tensor], device: torch.device) -> None:
        self.columns, self.added = [], 0
        if columns := [state[str(at)].to(device) for at in range(len(state) - 1)]:
            self.add(columns)
        self.added = int(state["added"])
