"""The training loop: a warm start if asked for, then critic and pricing episodes, with evaluations and checkpoints.

Every random number comes from a stream named by the seed and the episode, so a checkpoint holds no generator's state
and a resumed run matches an unbroken one.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any, Protocol

import numpy as np
import torch

from waimai.model.memory import collection_by_hand
from waimai.model.model import Model
from waimai.model.streams import stream
from waimai.policies.couriers.mixes import draw_mix
from waimai.policies.learning.course import FIRST_SEED, STATE, Course
from waimai.policies.learning.curves import Curves, Row
from waimai.policies.learning.features import Frame, sides
from waimai.policies.learning.imitation import agreement, gather_lessons
from waimai.policies.learning.learner import Learner
from waimai.policies.learning.policy import Actor, Noise, torch_threads
from waimai.policies.learning.rollout import Episode, play_together
from waimai.policies.learning.settings import Training
from waimai.policies.learning.updates import learning_rate
from waimai.policies.learning.weights import read_tensors, write_tensors
from waimai.policies.rule import Rule


class MakeEpisode(Protocol):
    def __call__(self, seed: int, orders_per_hour: float | None = None) -> Model: ...


@dataclass
class Trainer(Course):
    actor: Actor
    make_episode: MakeEpisode
    make_teacher: Callable[[], Rule]
    settings: Training
    seed: int
    folder: Path
    card: dict[str, Any]

    def __post_init__(self) -> None:
        self.actor.frame = self.actor.frame or Frame.of(self.make_episode(0).roster())
        self.card = self.card | {"frame": asdict(self.actor.frame), "acting": self.actor.acting.model_dump()}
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
            with torch_threads(settings.threads), torch.random.fork_rng(devices=[]), collection_by_hand(), _no_onednn():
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
        models = [self._world(number) for number in numbers]
        lessons = gather_lessons(self.actor, models, [self.make_teacher() for _ in numbers], rng)
        rate = settings.warm_rate * learning_rate("cosine", numbers[0], settings.warm_episodes, 0.02, 1, 1)
        self.actor.network.train()
        row = {"phase": "warm", "rate": rate} | self.learner.imitate(lessons, rate, rng)
        self.actor.network.eval()
        return [row] * len(numbers)

    def _reinforce(self, numbers: range) -> list[Row]:
        settings, cycle = self.settings, self.settings.critic_episodes + 1
        turns = [number - settings.warm_episodes for number in numbers]
        prices = [turn % cycle == cycle - 1 for turn in turns]
        episodes, rows = [], []
        for number, turn, pricing in zip(numbers, turns, prices, strict=True):
            decayed = settings.epsilon * settings.epsilon_decay ** (turn - turn // cycle)
            epsilon = 0.0 if pricing else max(decayed, min(settings.least_epsilon, settings.epsilon))
            episodes.append(Episode(self._world(number), Noise(stream(self.seed, "noise", number), epsilon)))
            rows.append({"phase": "price" if pricing else "critic", "epsilon": epsilon})
        play_together(self.actor, episodes)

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
            rows[at] |= {"rate": rate, "reward": episodes[at].reward()}
            rows[at] |= learn(episodes[at], rate, stream(self.seed, "updates", numbers[at]))
            if len(offered := episodes[at].model.log.offers().price):
                rows[at]["price"] = float(offered.mean())
        self.actor.network.eval()
        return rows

    def _world(self, number: int) -> Model:
        rng, span = stream(self.seed, "episode", number), self.settings.orders_per_hour
        model = self.make_episode(int(rng.integers(FIRST_SEED, 2**62)), span and float(rng.uniform(*span)))
        if self.settings.mixes and len(model.fleet):
            model.choose(draw_mix(model.fleet.reservation, lambda: self._encode(model), rng))
        return model

    @torch.no_grad()
    def _encode(self, model: Model) -> np.ndarray:
        roster = model.roster()
        everyone, frame = np.arange(len(roster.couriers)), self.actor.frame or Frame.of(roster)
        seen = sides(roster, frame, everyone, everyone[:0], self.actor.device)
        encode = getattr(self.actor.network, "encode_couriers", None)
        return (encode(seen.courier, seen.stops) if encode else seen.courier).cpu().numpy()

    def _evaluate(self) -> None:
        """Play the scenario as it is written, on the same seeds each time."""
        settings, row = self.settings, self.rows[-1]
        seeds = stream(self.seed, "evaluation").integers(FIRST_SEED, 2**62, settings.evaluation_episodes).tolist()
        episodes = [Episode(self.make_episode(seed)) for seed in seeds]
        play_together(self.actor, episodes)
        row["evaluation"] = fmean(episode.reward() for episode in episodes)
        if settings.warm_episodes:
            row |= agreement(self.actor, self.make_episode(seeds[0]), self.make_teacher, settings.top_k)

    def _checkpoint(self, curves: Curves) -> None:
        self.keep(self.actor.network.state_dict())
        tensors, numbers = self.learner.state()
        write_tensors(self.folder / STATE, tensors, numbers | {"rows": self.rows})
        curves.write()


@contextmanager
def _no_onednn() -> Iterator[None]:
    """oneDNN builds and keeps a kernel for every shape, and no two rounds have the same: that is slow, and piles up."""
    onednn: Any = torch.backends.mkldnn
    usual, onednn.enabled = onednn.enabled, False
    try:
        yield
    finally:
        onednn.enabled = usual
