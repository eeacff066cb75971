"""The loop of every trainer: learn from some episodes, and now and then evaluate and checkpoint.

Every random number comes from a stream named by the seed and the episode, so a checkpoint holds no generator's state
and a resumed run matches an unbroken one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.rl.curves import Curves, Row
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.metadata import FIRST_SEED
from waimai.policies.rl.settings import TrainingConfig
from waimai.policies.rl.weights import read_tensors, write_tensors

STATE = "state.safetensors"


@dataclass
class BaseTrainer(ABC):
    """`metadata` says how to rebuild the policy, and goes into every weights file. There is a row for each episode."""

    settings: TrainingConfig
    seed: int
    folder: Path
    metadata: dict[str, Any]
    device: torch.device
    rows: list[Row] = field(init=False, default_factory=list)

    @property
    def done(self) -> int:
        return self.rows[-1]["episode"] if self.rows else 0

    @property
    def total(self) -> int:
        return self.settings.episodes

    @property
    def best(self) -> Row:
        return max((row for row in self.rows if "evaluation" in row), key=lambda row: row["evaluation"])

    def begin(self) -> None:
        """Evaluate the starting weights, and write nothing: a policy that cannot play fails here."""
        self.rows.append({"episode": 0, "phase": "start", "seconds": 0.0})
        with self._at_work():
            self._evaluate()

    def resume(self) -> None:
        tensors, numbers = read_tensors(self.folder / STATE)
        self.rows = numbers["rows"]
        self._restore(tensors, numbers)

    def run(self, report: Callable[["BaseTrainer"], None]) -> None:
        curves, began = Curves(self.folder, self.rows), perf_counter() - self.rows[-1]["seconds"]
        try:
            with self._at_work():
                if not self.done:
                    self._checkpoint(curves)
                while (first := self.done) < self.total:
                    report(self)
                    rows = self._learn(range(first, min(first + self.settings.together, self.total)))
                    seconds = perf_counter() - began
                    self.rows += [
                        {"episode": at} | row | {"seconds": seconds} for at, row in enumerate(rows, first + 1)
                    ]
                    if self._is_due(first):
                        self._evaluate()
                        self._checkpoint(curves)
                curves.write()
            report(self)
        finally:
            curves.close()

    def worlds(self, purpose: str, count: int) -> list[int]:
        """Seeds that are the same each time, and that nobody reports on."""
        return stream(self.seed, purpose).integers(FIRST_SEED, 2**62, count).tolist()

    def world_of(self, episode: int) -> int:
        return int(stream(self.seed, "episode", episode).integers(FIRST_SEED, 2**62))

    @abstractmethod
    def _learn(self, numbers: range) -> list[Row]:
        """Play about these episodes, and learn from them."""

    @abstractmethod
    def _evaluate(self) -> None:
        """Give the last row an `evaluation`."""

    @abstractmethod
    def _weights(self) -> Mapping[str, Tensor]: ...

    @abstractmethod
    def _state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Tensors and plain numbers from which `_restore` carries on exactly."""

    @abstractmethod
    def _restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None: ...

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        """Small networks are quickest on one thread."""
        with torch_threads(self.settings.threads or 1), torch.random.fork_rng(devices=[]):
            yield

    def _is_due(self, first: int) -> bool:
        every = self.settings.evaluate_every
        return self.done // every > first // every or self.done >= self.total

    def _checkpoint(self, curves: Curves) -> None:
        """The state follows the weights: it is what a resume trusts."""
        row, weights = self.rows[-1], self._weights()
        metadata = self.metadata | {"episode": self.done, "evaluation": row["evaluation"]}
        for name in ("latest", "best") if self.best is row else ("latest",):
            write_tensors(self.folder / f"{name}.safetensors", weights, metadata)
        tensors, numbers = self._state()
        write_tensors(self.folder / STATE, tensors, numbers | {"rows": self.rows})
        curves.write()
