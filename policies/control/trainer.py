"""Training a controller: play some episodes, learn from them, and now and then evaluate and checkpoint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.control.experience import Brain, Label, Memory, Steps
from waimai.policies.control.settings import Controlling
from waimai.policies.learning.cards import FIRST_SEED
from waimai.policies.learning.course import STATE, Course
from waimai.policies.learning.curves import Curves
from waimai.policies.learning.policy import torch_threads
from waimai.policies.learning.settings import Training
from waimai.policies.learning.weights import read_tensors, write_tensors

Play = Callable[[Sequence[tuple[int, float | None]]], list[Steps]]
"""Plays each seed with the present network: exploring as at that progress of the training, or with None not at all."""
Reward = Callable[[Tensor], Tensor]
"""From [..., goal] to [...]."""
LAST_RATE_SHARE = 0.1


@dataclass
class ControlTrainer(Course):
    """`latest_reward` is asked anew for every batch, so a reward model may be refitted meanwhile."""

    brain: Brain
    play: Play
    latest_reward: Callable[[], Reward]
    control: Controlling
    settings: Training
    seed: int
    folder: Path
    card: dict[str, Any]
    device: torch.device

    def __post_init__(self) -> None:
        self.rows, self.memory, self.kept = [], Memory(self.control.replay), 0
        self.first: Steps | None = None
        """The first batch, by which rewards are brought to a mean of 0 and a deviation of 1."""
        self.evaluated: list[Tensor] = []
        """Each evaluation's goals, so that the best can be told by a later reward."""

    @property
    def total(self) -> int:
        return self.settings.episodes

    @property
    def best(self) -> dict[str, Any]:
        """The episode whose weights are kept. A later reward may favour an earlier one, but its weights are gone."""
        return self.rows[self.kept]

    def begin(self) -> None:
        self.rows.append({"episode": 0, "phase": "start", "seconds": 0.0})
        self._evaluate()

    def resume(self) -> None:
        tensors, numbers = read_tensors(self.folder / STATE)

        def listed(name: str) -> list[Tensor]:
            return [tensors[f"{name}/{at}"] for at in range(sum(key.startswith(f"{name}/") for key in tensors))]

        self.brain.restore(tensors)
        self.kept = numbers["kept"]
        self.rows, self.memory.added, self.evaluated = numbers["rows"], numbers["added"], listed("evaluated")
        for part in listed("memory"):
            self.memory.columns.append(part.new_zeros(self.memory.capacity, *part.shape[1:], device=self.device))
            self.memory.columns[-1][: len(part)] = part
        self.first = Steps(*(part.to(self.device) for part in listed("first"))) if self.done else None

    def run(self, report: Callable[[Course], None]) -> None:
        every, curves = self.settings.evaluate_every, Curves(self.folder, self.rows)
        began = perf_counter() - self.rows[-1]["seconds"]
        try:
            # Networks this small are quickest on one thread.
            with torch_threads(self.settings.threads or 1), torch.random.fork_rng(devices=[]):
                if not self.done:
                    self._checkpoint(curves)
                while (first := self.done) < self.total:
                    report(self)
                    rows = self._learn(range(first, min(first + self.settings.together, self.total)))
                    self.rows += [row | {"seconds": perf_counter() - began} for row in rows]
                    if self.done // every > first // every or self.done == self.total:
                        self._evaluate()
                        self._checkpoint(curves)
            report(self)
        finally:
            curves.close()

    def _learn(self, numbers: range) -> list[dict[str, Any]]:
        progress, rng = numbers[0] / self.total, stream(self.seed, "updates", numbers[0])
        played = self.play(
            [(int(stream(self.seed, "episode", n).integers(FIRST_SEED, 2**62)), progress) for n in numbers]
        )
        fresh = Steps(*(torch.cat(parts, dim=1).to(self.device) for parts in zip(*played, strict=True)))
        self.first, reward = self.first or fresh, self.latest_reward()
        torch.manual_seed(int(rng.integers(2**62)))
        self.brain.set_rate(self.control.rate * (1 - (1 - LAST_RATE_SHARE) * progress))
        losses = self.brain.learn(
            fresh, self.memory, labeller(reward, self.first), self.control.updates * len(played), rng
        )
        returns = (float(reward(steps.goals.mean(dim=1)).sum()) for steps in played)
        return [
            {"episode": n + 1, "phase": "explore", "reward": got} | losses
            for n, got in zip(numbers, returns, strict=True)
        ]

    def _evaluate(self) -> None:
        seeds = stream(self.seed, "evaluation").integers(FIRST_SEED, 2**62, self.settings.evaluation_episodes).tolist()
        self.evaluated.append(torch.stack([steps.goals.mean(dim=1) for steps in self.play([(s, None) for s in seeds])]))
        rows, reward = [row for row in self.rows[:-1] if "evaluation" in row] + self.rows[-1:], self.latest_reward()
        for row, goals in zip(rows, self.evaluated, strict=True):
            row["evaluation"] = fmean(reward(goals).sum(dim=1).tolist())
        if rows[-1]["evaluation"] > self.best["evaluation"]:
            self.kept = self.done

    def _checkpoint(self, curves: Curves) -> None:
        self.keep(self.brain.network.state_dict())
        tensors = self.brain.state()
        memory = [column[: self.memory.added] for column in self.memory.columns]
        for name, parts in (("memory", memory), ("first", self.first or ()), ("evaluated", self.evaluated)):
            tensors |= {f"{name}/{at}": part for at, part in enumerate(parts)}
        write_tensors(self.folder / STATE, tensors, {"rows": self.rows, "added": self.memory.added, "kept": self.kept})
        curves.write()


def labeller(reward: Reward, reference: Steps) -> Label:
    """What the arriving orders bring is taken off: no lever sways it, and it would drown out what they do."""

    def own(steps: Steps) -> Tensor:
        return reward(steps.goals) - reward(steps.luck)

    mean, deviation = own(reference).mean(), own(reference).std(correction=0).clamp(min=1e-6)
    return lambda steps: (own(steps) - mean) / deviation
