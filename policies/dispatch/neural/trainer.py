"""Training a network: a warm start if asked for, then critic and pricing episodes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from waimai.model.memory import collection_by_hand
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.learner import Learner
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.updates import learning_rate
from waimai.policies.dispatch.neural.worker import Ask, RolloutWorker
from waimai.policies.rl.curves import Row
from waimai.policies.rl.devices import no_onednn, torch_threads
from waimai.policies.rl.trainer import BaseTrainer


@dataclass
class Trainer(BaseTrainer):
    actor: Actor
    ask: Ask

    def __post_init__(self) -> None:
        self.metadata = self.metadata | {
            "frame": self.actor.frame and asdict(self.actor.frame),
            "acting": self.actor.acting.model_dump(),
        }
        self.learner = Learner(self.actor, self.settings)

    @property
    def total(self) -> int:
        return self.settings.warm_episodes + self.settings.episodes

    @contextmanager
    def torch_context(self) -> Iterator[None]:
        with torch_threads(self.settings.threads), torch.random.fork_rng(devices=[]), collection_by_hand(), no_onednn():
            yield
            gc.collect()

    def is_checkpoint_due(self, first: int) -> bool:
        return super().is_checkpoint_due(first) or self.done == self.settings.warm_episodes

    def _learn(self, numbers: range) -> list[Row]:
        gc.collect()
        torch.manual_seed(int(stream(self.seed, "torch", numbers[0]).integers(2**62)))
        warm = range(numbers.start, min(numbers.stop, self.settings.warm_episodes))
        rows = self._imitate(warm) if warm else self._reinforce(numbers)
        return [row | {"skipped": self.learner.skipped} for row in rows]

    def _imitate(self, numbers: range) -> list[Row]:
        settings, rng = self.settings, stream(self.seed, "updates", numbers[0])
        lessons = [lesson for lessons in self.ask(RolloutWorker.watch, numbers) for lesson in lessons]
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
        episodes = self.ask(RolloutWorker.explore, tasks)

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
        settings, row = self.settings, self.rows[-1]
        seeds = self.worlds("evaluation", settings.evaluation_episodes)
        row["evaluation"] = fmean(self.ask(RolloutWorker.evaluate, seeds))
        if settings.warm_episodes:
            row |= self.ask(RolloutWorker.agree, seeds[:1])[0]

    def _weights(self) -> dict[str, Tensor]:
        return self.actor.network.state_dict()

    def _state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        return self.learner.state()

    def _restore(self, tensors: dict[str, Tensor], numbers: dict[str, Any]) -> None:
        self.learner.restore(tensors, numbers)
