"""The trainer of `sac`, `ppo` and `dqn`."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.streams import stream
from waimai.policies.rl.buffers import ReplayBuffer
from waimai.policies.rl.loop import Row
from waimai.policies.rl.schedules import linear_schedule
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import Checkpoint, merge_groups, select_group
from waimai.policies.zones.agent import Experience, ZoneAgent, ZoneExploration
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.transitions import (
    GoalReward,
    ZoneTransitions,
    normalized_reward,
    side_by_side,
    with_sibling_baseline,
)

FINAL_RATE_SHARE = 0.1  # The learning rate falls to this share of `control.rate`.
AGENT_GROUP = "brain"  # What a checkpoint calls the agent's tensors.
REPLAY_GROUP = "memory"  # What it calls the replay buffer's.
STORED_COLUMN_NAMES = ("seen", "action", "goals", "luck", "after", "last")
"""What a checkpoint calls the fields of `ZoneTransitions`."""


class Rollout(NamedTuple):
    """An episode to play.

    Attributes:
        seed: The simulation's seed.
        episode: Its number in the training. Without one it is an evaluation, in which the agent does not explore.
        progress: The share of the training that is done, from 0 to 1.
    """

    seed: int
    episode: int | None = None
    progress: float = 1.0

    def exploration(self) -> ZoneExploration | None:
        """Episodes that share a seed explore differently, as each has a random stream of its own."""
        if self.episode is None:
            return None
        return ZoneExploration(stream(self.seed, "exploring", self.episode), self.progress)


class ControllerTrainer(BaseTrainer):
    """Plays a batch of episodes in groups that share a seed, and has the agent learn from them.

    Args:
        context: What every trainer is given.
        control: The `[control]` table.
        agent: The learning algorithm.
        play: Plays episodes with the agent's present weights, and returns each one's transitions.
        load_reward: Gives the reward. It is called anew for every batch and every evaluation, so a reward model may
            be refitted during the training.
    """

    def __init__(
        self,
        context: TrainingContext,
        control: ControlConfig,
        agent: ZoneAgent,
        play: Callable[[Sequence[Rollout]], list[ZoneTransitions]],
        load_reward: Callable[[], GoalReward],
    ) -> None:
        super().__init__(context)
        self.control = control
        self.agent = agent
        self._play = play
        self._load_reward = load_reward
        self._replay = ReplayBuffer(control.replay)
        self._first_batch: ZoneTransitions | None = None  # Rewards are normalised on it.
        self._evaluation_goals: list[Tensor] = []  # [episode, step, goal] of each evaluation.
        self._best_episode = 0

    @property
    def best(self) -> Row:
        """The row whose weights are kept. A refitted reward may favour an earlier one, but those weights are gone."""
        return self.rows[self._best_episode]

    def learn(self, episodes: range) -> list[Row]:
        progress = episodes.start / self.total_episodes
        played = self._play_in_sibling_groups(episodes, progress)
        latest = side_by_side(played).to(self.device)
        if self._first_batch is None:
            self._first_batch = latest
        if self.agent.off_policy:
            self._replay.add(latest.as_rows())

        reward = self._load_reward()
        rng = stream(self.seed, "updates", episodes.start)
        torch.manual_seed(int(rng.integers(2**62)))
        losses = self.agent.learn(
            Experience(latest, self._replay, normalized_reward(reward, self._first_batch), rng),
            gradient_steps=self.control.updates * len(played),
            learning_rate=self.control.rate * linear_schedule(progress, FINAL_RATE_SHARE),
        )
        returns = [float(reward(episode.market_goals()).sum()) for episode in played]
        return [{"phase": "explore", "reward": episode_return} | losses for episode_return in returns]

    def evaluate(self) -> Row:
        """Play the evaluation's seeds. Earlier evaluations are scored again, so all are compared under one reward."""
        played = self._play([Rollout(seed) for seed in self.evaluation_seeds()])
        goals = torch.stack([episode.market_goals() for episode in played])
        reward = self._load_reward()

        earlier_rows = [row for row in self.rows if "evaluation" in row]
        for row, earlier_goals in zip(earlier_rows, self._evaluation_goals, strict=True):
            row["evaluation"] = _mean_return(reward, earlier_goals)
        self._evaluation_goals.append(goals)

        evaluation = _mean_return(reward, goals)
        if earlier_rows and evaluation > self.best["evaluation"]:
            self._best_episode = self.episodes_done
        return {"evaluation": evaluation}

    def get_weights(self) -> Mapping[str, Tensor]:
        return self.agent.network.state_dict()

    def get_state(self) -> Checkpoint:
        groups = {AGENT_GROUP: self.agent.state_dict(), REPLAY_GROUP: self._replay.state_dict()}
        if self._first_batch is not None:
            groups["first"] = dict(zip(STORED_COLUMN_NAMES, self._first_batch, strict=True))
        tensors = merge_groups(groups) | {"evaluated": torch.stack(self._evaluation_goals)}
        return Checkpoint(tensors, {"kept": self._best_episode})

    def set_state(self, checkpoint: Checkpoint) -> None:
        tensors = checkpoint.tensors
        self.agent.load_state_dict(select_group(tensors, AGENT_GROUP))
        self._replay.load_state_dict(select_group(tensors, REPLAY_GROUP), self.device)
        first_batch = select_group(tensors, "first")
        if first_batch:
            self._first_batch = ZoneTransitions._make(first_batch[name] for name in STORED_COLUMN_NAMES).to(self.device)
        self._evaluation_goals = list(tensors["evaluated"])
        self._best_episode = checkpoint.metadata["kept"]

    def _play_in_sibling_groups(self, episodes: range, progress: float) -> list[ZoneTransitions]:
        """Split the episodes into groups of at least `control.siblings`, each of which plays its first one's seed."""
        group_count = max(len(episodes) // self.control.siblings, 1)
        groups = [group.tolist() for group in np.array_split(episodes, group_count)]
        rollouts = []
        for group in groups:
            seed = self.episode_seed(group[0])
            rollouts += [Rollout(seed, episode, progress) for episode in group]
        played = dict(zip(episodes, self._play(rollouts), strict=True))

        with_baselines = []
        for group in groups:
            with_baselines += with_sibling_baseline([played[episode] for episode in group])
        return with_baselines


def _mean_return(reward: GoalReward, goals: Tensor) -> float:
    """The mean over episodes of the sum of their rewards. `goals` is [episode, step, goal]."""
    return fmean(reward(goals).sum(dim=1).tolist())
