"""The training loop: a warm start if asked for, then critic and pricing episodes, with evaluations and checkpoints.

Every random number comes from a stream named by the seed and the episode, so a checkpoint holds no generator's state
and a resumed run matches an unbroken one.
"""

import gc
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import torch

from waimai.model.memory import collection_by_hand
from waimai.model.streams import stream
from waimai.policies.learning.cards import FIRST_SEED
from waimai.policies.learning.course import STATE, Course
from waimai.policies.learning.curves import Curves, Row
from waimai.policies.learning.learner import Learner
from waimai.policies.learning.player import Ask, Player
from waimai.policies.learning.policy import Actor, no_onednn, torch_threads
from waimai.policies.learning.settings import Training
from waimai.policies.learning.updates import learning_rate
from waimai.policies.learning.weights import read_tensors, write_tensors


@dataclass
class Trainer(Course):
    actor: Actor
    ask: Ask
    settings: Training
    seed: int
    folder: Path
    card: dict[str, Any]

    def __post_init__(self) -> None:
        self.card = self.card | {
            "frame": self.actor.frame and asdict(self.actor.frame),
            "acting": self.actor.acting.model_dump(),
        }
        self.learner = Learner(self.actor, self.settings)
        self.rows, self.device = [], self.actor.device

    @property
    def total(self) -> int:
        return self.settings.warm_episodes + self.settings.episodes

    def resume(self) -> None:
        tensors, numbers = read_tensors(self.folder / STATE)
        self.learner.restore(tensors, numbers)
        self.rows = numbers["rows"]

    def begin(self) -> None:
        self.rows.append({"episode": 0, "phase": "start", "seconds": 0.0})
        with torch_threads(self.settings.threads):
            self._evaluate()

    def run(self, report: Callable[[Course], None]) -> None:
        settings, curves = self.settings, Curves(self.folder, self.rows)
        began = perf_counter() - self.rows[-1]["seconds"]
        try:
            with torch_threads(settings.threads), torch.random.fork_rng(devices=[]), collection_by_hand(), no_onednn():
                if not self.done:
                    self._checkpoint(curves)
                while (first := self.done) < self.total:
                    gc.collect()
                    report(self)
                    warm = first < settings.warm_episodes
                    numbers = range(
                        first, min(first + settings.together, settings.warm_episodes if warm else self.total)
                    )
                    torch.manual_seed(int(stream(self.seed, "torch", first).integers(2**62)))
                    rows = self._imitate(numbers) if warm else self._reinforce(numbers)
                    common = {"skipped": self.learner.skipped, "seconds": perf_counter() - began}
                    self.rows += [{"episode": n + 1} | row | common for n, row in zip(numbers, rows, strict=True)]
                    due = self.done // settings.evaluate_every > first // settings.evaluate_every
                    if due or self.done in (settings.warm_episodes, self.total):
                        self._evaluate()
                        self._checkpoint(curves)
                curves.write()
                gc.collect()
                report(self)
        finally:
            curves.close()

    def _imitate(self, numbers: range) -> list[Row]:
        settings, rng = self.settings, stream(self.seed, "updates", numbers[0])
        lessons = [lesson for lessons in self.ask(Player.watch, numbers) for lesson in lessons]
        rate = settings.warm_rate * learning_rate("cosine", numbers[0], settings.warm_episodes, 0.02, 1, 1)
        self.actor.network.train()
        row = {"phase": "warm", "rate": rate} | self.learner.imitate(lessons, rate, rng)
        self.actor.network.eval()
        return [row] * len(numbers)

    def _reinforce(self, numbers: range) -> list[Row]:
        settings, cycle = self.settings, self.settings.critic_episodes + 1
        turns = [number - settings.warm_episodes for number in numbers]
        prices = [turn % cycle == cycle - 1 for turn in turns]
        tasks, rows = [], []
        for number, turn, pricing in zip(numbers, turns, prices, strict=True):
            decayed = settings.epsilon * settings.epsilon_decay ** (turn - turn // cycle)
            epsilon = 0.0 if pricing else max(decayed, min(settings.least_epsilon, settings.epsilon))
            tasks.append((number, epsilon))
            rows.append({"phase": "price" if pricing else "critic", "epsilon": epsilon})
        episodes = self.ask(Player.explore, tasks)

        # Prices go first, while the network is still the one that drew them.
        self.actor.network.train()
        for at in sorted(range(len(episodes)), key=lambda at: not prices[at]):
            learn, rate = (
                (self.learner.learn_prices, settings.price_rate)
                if prices[at]
                else (self.learner.learn_values, settings.rate)
            )
            shape = settings.ramp_share, settings.decay, settings.decay_every
            rate *= learning_rate(settings.schedule, turns[at], settings.episodes, *shape)
            rows[at] |= {"rate": rate, "reward": episodes[at].reward}
            rows[at] |= learn(episodes[at], rate, stream(self.seed, "updates", numbers[at]))
            if len(offered := episodes[at].offers.price):
                rows[at]["price"] = float(offered.mean())
        self.actor.network.eval()
        return rows

    def _evaluate(self) -> None:
        """On the same seeds each time."""
        settings, row = self.settings, self.rows[-1]
        seeds = stream(self.seed, "evaluation").integers(FIRST_SEED, 2**62, settings.evaluation_episodes).tolist()
        row["evaluation"] = fmean(self.ask(Player.evaluate, seeds))
        if settings.warm_episodes:
            row |= self.ask(Player.agree, seeds[:1])[0]

    def _checkpoint(self, curves: Curves) -> None:
        self.keep(self.actor.network.state_dict())
        tensors, numbers = self.learner.state()
        write_tensors(self.folder / STATE, tensors, numbers | {"rows": self.rows})
        curves.write()
