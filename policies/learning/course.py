"""What every trainer has: a row for each episode, and its latest and best weights in a folder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from waimai.policies.learning.curves import Row
from waimai.policies.learning.settings import Training
from waimai.policies.learning.weights import write_tensors

STATE = "state.safetensors"


class Course(ABC):
    """`card` says how to rebuild the policy, and goes into every weights file."""

    settings: Training
    seed: int
    folder: Path
    card: dict[str, Any]
    device: torch.device
    rows: list[Row]

    @property
    def done(self) -> int:
        return self.rows[-1]["episode"] if self.rows else 0

    @property
    def best(self) -> Row:
        return max((row for row in self.rows if "evaluation" in row), key=lambda row: row["evaluation"])

    @property
    @abstractmethod
    def total(self) -> int:
        """Episodes."""

    @abstractmethod
    def begin(self) -> None:
        """Evaluate the starting weights, and write nothing: a policy that cannot play fails here."""

    @abstractmethod
    def resume(self) -> None: ...

    @abstractmethod
    def run(self, report: Callable[["Course"], None]) -> None: ...

    def keep(self, weights: Mapping[str, torch.Tensor]) -> None:
        """Write the weights that were just evaluated. The state must follow them: it is what a resume trusts."""
        row = self.rows[-1]
        card = self.card | {"episode": self.done, "evaluation": row["evaluation"]}
        for name in ("latest", "best") if self.best is row else ("latest",):
            write_tensors(self.folder / f"{name}.safetensors", weights, card)
