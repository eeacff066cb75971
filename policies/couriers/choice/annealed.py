"""The `annealed` chooser: Thompson sampling whose draws narrow, until each courier takes the highest mean."""

import numpy as np
import torch
from pydantic import validate_call
from torch import Tensor

from waimai.model.config.sections import Count, Positive, Section, Share
from waimai.model.core.fleet import Choice
from waimai.policies.couriers.choice.earnings import CourierFeatures, gaussian_nll
from waimai.policies.couriers.choice.thompson import ThompsonSampling
from waimai.policies.rl.buffers import EpisodeReplayBuffer
from waimai.policies.rl.schedules import cosine_schedule
from waimai.policies.rl.weights import merge_groups, select_group

WAYS_OF_WORKING = 2  # Sharing and withholding.
WORKING = slice(0, Choice.STAY_HOME)  # Their columns.
COURIERS_STORED = 128  # Of each episode, for each way of working.
EPISODES_PER_BATCH = 12
ANNEALING_SHARE = 0.6  # The share of the training over which the draws narrow to nothing.
FIRST_LEVEL_STEP = 0.5
REPLAY_GROUP = "memory"  # What stored files call the replay buffer's tensors.


class AnnealedThompsonSampling(ThompsonSampling):
    """Thompson sampling that settles in an equilibrium.

    Couriers who take the highest mean, and learn from one episode at a time, would overreact together: all would come
    out after a good episode, and all would withhold after one withholder did well. So learning has two parts.

    - Gradient steps learn only who earns more than whom within an episode, from the later half of all episodes so far.
    - The level of all earnings moves a small share of the way to each episode's.

    Args:
        rate: The learning rate at the start. It falls to 0 along the square of a cosine.
        steps: Gradient steps after each episode.
        min_level_step: The least share of the way that the level moves. A short training needs a larger one, or the
            level lags behind the earnings.

    Attributes:
        buffer: One row for each episode, which holds a sample of its couriers.
        column_names: Of the buffer's columns.
        overshoots: How often the error of the level has changed its sign.
        last_level_error: That error at the start of the last episode's learning.
    """

    @validate_call(config=Section.model_config)
    def __init__(self, rate: Positive = 4e-4, steps: Count = 3, min_level_step: Share = 0.008) -> None:
        super().__init__(rate, steps)
        self.min_level_step = min_level_step
        self.buffer = EpisodeReplayBuffer(1)
        self.column_names: list[str] = []
        self.overshoots = 0.0
        self.last_level_error = 0.0

    def fit(
        self, features: CourierFeatures, targets: Tensor, weights: Tensor, progress: float, rng: np.random.Generator
    ) -> None:
        worked = weights[:, WORKING] > 0
        rate_factor = cosine_schedule(progress, 1)
        error_before = self._level_error(features, targets, worked)

        self._store(_sample_couriers(features, targets, worked, rng))
        for _ in range(self.steps):
            self.optimizer.step(self._within_episode_loss(rng), self.rate * rate_factor**2)

        # Undo whatever the gradient steps did to the level, and remove only a share of the error that it had before.
        level_step = self._next_level_step(error_before, rate_factor)
        error_after = self._level_error(features, targets, worked)
        self.network.output_bias[WORKING] += error_after - (1 - level_step) * error_before

        self.noise_scale = max(1 - progress / ANNEALING_SHARE, 0.0) ** 2
        if progress >= 1:  # A finished training's file need not hold the buffer.
            self._clear_buffer()

    def state(self) -> dict[str, Tensor]:
        columns = dict(zip(self.column_names, self.buffer.columns, strict=True))
        level = torch.tensor([self.overshoots, self.last_level_error], dtype=torch.float64)
        return super().state() | merge_groups({REPLAY_GROUP: columns}) | {"level": level}

    def load_state(self, state: dict[str, Tensor]) -> None:
        """Also takes the state of a `ThompsonSampling`, which has neither a level nor a buffer."""
        super().load_state(state)
        self.overshoots, self.last_level_error = state.get("level", torch.zeros(2)).tolist()
        self._clear_buffer()
        columns = select_group(state, REPLAY_GROUP)
        for episode in zip(*columns.values(), strict=True):
            self._store(dict(zip(columns, episode, strict=True)))

    def _clear_buffer(self) -> None:
        self.buffer = EpisodeReplayBuffer(1)
        self.column_names = []

    def _store(self, episode: dict[str, Tensor]) -> None:
        """Add an episode to the buffer, and keep the later half of all episodes so far."""
        self.column_names = sorted(episode)
        self.buffer.capacity = self.episodes_learned // 2 + 1
        self.buffer.add([episode[name][None] for name in self.column_names])

    @torch.no_grad()
    def _level_error(self, features: CourierFeatures, targets: Tensor, worked: Tensor) -> float:
        """How much more those who worked earned, on average, than the network predicts."""
        mean, _ = self.network(features)
        errors = (targets - mean)[:, WORKING]
        return float((errors * worked).sum() / worked.sum().clamp(min=1))

    def _next_level_step(self, level_error: float, rate_factor: float) -> float:
        """The share of the level's error to remove. By Kesten's rule, it shrinks whenever the level has overshot."""
        if level_error * self.last_level_error < 0:
            self.overshoots += 1
        self.last_level_error = level_error
        return max(FIRST_LEVEL_STEP / (1 + self.overshoots) * rate_factor, self.min_level_step)

    def _within_episode_loss(self, rng: np.random.Generator) -> Tensor:
        """The loss on some stored episodes, with each episode's mean error taken out of its errors."""
        episodes = torch.from_numpy(rng.permutation(len(self.buffer))[:EPISODES_PER_BATCH])
        columns = zip(self.column_names, self.buffer.take(episodes), strict=True)
        batch = {name: column.flatten(0, 1) for name, column in columns}
        mean, deviation = self.network(CourierFeatures(batch["private"], batch["decile"], batch.get("encoded")))

        by_episode = (len(episodes), -1)
        worked = batch["worked"].reshape(by_episode)
        errors = (batch["target"] - mean)[:, WORKING].reshape(by_episode)
        episode_mean_error = (errors * worked).sum(1, keepdim=True) / worked.sum(1, keepdim=True).clamp(min=1)
        losses = gaussian_nll(errors - episode_mean_error, deviation[:, WORKING].reshape(by_episode))
        return (losses * worked).sum() / worked.sum().clamp(min=1)


def _sample_couriers(
    features: CourierFeatures, targets: Tensor, worked: Tensor, rng: np.random.Generator
) -> dict[str, Tensor]:
    """A random block of couriers for each way of working, under the names that a stored file has for the columns.

    Where too few worked in that way, the block is padded with other couriers, whose `worked` is false.
    """
    sort_keys = torch.tensor(rng.random(worked.shape)) - worked.double()  # Those who worked in that way come first.
    blocks = sort_keys.argsort(dim=0)[:COURIERS_STORED].T
    rows = blocks.flatten()
    is_own_block = torch.eye(WAYS_OF_WORKING, dtype=torch.bool).repeat_interleave(blocks.shape[1], dim=0)
    sample = {
        "private": features.private[rows],
        "decile": features.decile[rows],
        "target": targets[rows],
        "worked": worked[rows] & is_own_block,
    }
    if features.encoded is not None:
        sample["encoded"] = features.encoded[rows]
    return sample
