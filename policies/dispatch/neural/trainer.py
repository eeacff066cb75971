"""Training a network: a warm start by imitation if asked for, and then critic episodes and pricing episodes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from statistics import fmean

import torch
from torch import Tensor

from waimai.model.memory import collection_by_hand
from waimai.model.streams import stream
from waimai.policies.dispatch.neural.learner import Learner
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.rollout import Episode
from waimai.policies.dispatch.neural.worker import RolloutWorker, RunTasks
from waimai.policies.rl.devices import no_onednn, torch_threads
from waimai.policies.rl.loop import Row
from waimai.policies.rl.schedules import cosine_schedule, exponential_schedule
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint

IMITATION_WARMUP_SHARE = 0.02


class NetworkTrainer(BaseTrainer):
    """Decides what each episode is for and at what rate it is learned from. `Learner` makes the updates.

    Episodes are numbered from the first of the warm start.

    Args:
        context: The settings, seed and folder.
        actor: The network, and how it acts.
        run_tasks: Has the episodes played.
    """

    def __init__(self, context: TrainingContext, actor: Actor, run_tasks: RunTasks) -> None:
        super().__init__(context)
        self.total_episodes = self.settings.warm_episodes + self.settings.episodes
        frame = asdict(actor.frame) if actor.frame else None
        self.metadata = self.metadata | {"frame": frame, "acting": actor.acting.model_dump()}
        self.network = actor.network
        self.learner = Learner(actor, self.settings)
        self._run_tasks = run_tasks

    @contextmanager
    def torch_context(self) -> Iterator[None]:
        with torch_threads(self.settings.threads), torch.random.fork_rng(devices=[]), collection_by_hand(), no_onednn():
            yield
            gc.collect()

    def is_checkpoint_due(self, done_before: int) -> bool:
        """The end of the warm start is a checkpoint too."""
        return super().is_checkpoint_due(done_before) or self.episodes_done == self.settings.warm_episodes

    def learn(self, episodes: range) -> list[Row]:
        gc.collect()
        # A user's network may draw random numbers, as dropout does.
        torch.manual_seed(int(stream(self.seed, "torch", episodes.start).integers(2**62)))
        warm_episodes = range(episodes.start, min(episodes.stop, self.settings.warm_episodes))
        rows = self._imitate(warm_episodes) if warm_episodes else self._reinforce(episodes)
        return [row | {"skipped": self.learner.skipped} for row in rows]

    def evaluate(self) -> Row:
        seeds = self.evaluation_seeds()
        row = {"evaluation": fmean(self._run_tasks(RolloutWorker.evaluate, seeds))}
        if self.settings.warm_episodes:
            row |= self._run_tasks(RolloutWorker.measure_agreement, seeds[:1])[0]
        return row

    def get_weights(self) -> dict[str, Tensor]:
        return self.network.state_dict()

    def get_state(self) -> Checkpoint:
        return self.learner.get_state()

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.learner.set_state(checkpoint)

    def _imitate(self, episodes: range) -> list[Row]:
        settings = self.settings
        by_episode = self._run_tasks(RolloutWorker.demonstrate, episodes)
        demonstrations = [demonstration for episode in by_episode for demonstration in episode]
        rate = settings.warm_rate * cosine_schedule(episodes.start, settings.warm_episodes, IMITATION_WARMUP_SHARE)
        rng = stream(self.seed, "updates", episodes.start)
        with self._training_mode():
            losses = self.learner.imitate(demonstrations, rate, rng)
        return [{"phase": "warm", "rate": rate} | losses for _ in episodes]

    def _reinforce(self, episodes: range) -> list[Row]:
        tasks = [(number, self._epsilon(number)) for number in episodes]
        played = dict(zip(episodes, self._run_tasks(RolloutWorker.explore, tasks), strict=True))
        # Prices go first, while the network is still the one that drew them.
        update_order = sorted(episodes, key=lambda number: not self._is_pricing(number))
        with self._training_mode():
            rows = {number: self._update(number, played[number]) for number in update_order}
        return [rows[number] for number in episodes]

    def _update(self, number: int, episode: Episode) -> Row:
        """Learn from one episode, and return its row."""
        rng = stream(self.seed, "updates", number)
        if self._is_pricing(number):
            phase = "price"
            rate = self.settings.price_rate * self._rate_factor(number)
            losses = self.learner.learn_prices(episode, rate, rng)
        else:
            phase = "critic"
            rate = self.settings.rate * self._rate_factor(number)
            losses = self.learner.learn_values(episode, rate, rng)
        row = {"phase": phase, "epsilon": self._epsilon(number), "rate": rate, "reward": episode.reward} | losses
        if len(episode.offers.price):
            row["price"] = float(episode.offers.price.mean())
        return row

    def _is_pricing(self, number: int) -> bool:
        """Whether it is a pricing episode. One follows each run of `critic_episodes`."""
        since_warm_start = number - self.settings.warm_episodes
        return since_warm_start % (self.settings.critic_episodes + 1) == self.settings.critic_episodes

    def _epsilon(self, number: int) -> float:
        """The rate of exploration, which decays with each critic episode. Pricing episodes explore only prices."""
        settings = self.settings
        if self._is_pricing(number):
            return 0.0
        since_warm_start = number - settings.warm_episodes
        pricing_episodes_done = since_warm_start // (settings.critic_episodes + 1)
        critic_episodes_done = since_warm_start - pricing_episodes_done
        decayed = settings.epsilon * exponential_schedule(critic_episodes_done, settings.epsilon_decay)
        return max(decayed, min(settings.least_epsilon, settings.epsilon))

    def _rate_factor(self, number: int) -> float:
        settings = self.settings
        since_warm_start = number - settings.warm_episodes
        if settings.schedule == "cosine":
            return cosine_schedule(since_warm_start, settings.episodes, settings.ramp_share)
        return exponential_schedule(since_warm_start, settings.decay, settings.decay_every)

    @contextmanager
    def _training_mode(self) -> Iterator[None]:
        self.network.train()
        try:
            yield
        finally:
            self.network.eval()
