"""Connecting a user's `DispatchAgent` and its `AgentTrainer` to a scenario."""

from collections.abc import Callable, Sequence
from functools import partial
from inspect import isclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.streams import stream
from waimai.policies.dispatch.agents.agent import AgentActor, AgentQuery, DispatchAgent, grid_options, make_agent
from waimai.policies.dispatch.agents.options import GridOptions
from waimai.policies.dispatch.agents.rollout import Rollout
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.queries import AnyAsking
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.envs.dispatch_episode import DispatchEpisode
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import Weights
from waimai.scenarios.training.player import EpisodePlayer
from waimai.scenarios.training.plugins import PluginTrainerFactory
from waimai.scenarios.training.policy_episodes import PolicyEpisodes

Played = tuple[dict[str, np.ndarray], dict[str, Any]]
"""A rollout on its way from a worker: its arrays by name, and its summary."""


class AgentTrainerFactory(PluginTrainerFactory):
    """Trains a user's `DispatchAgent` with the `AgentTrainer` that it names.

    Attributes:
        player: Plays the episodes of the trainer that was last made.
    """

    def check_policy_class(self) -> None:
        policy_class = self.entry.load_factory()
        if not (isclass(policy_class) and issubclass(policy_class, DispatchAgent)):
            raise WaimaiError(
                f"{self.entry.name} names an AgentTrainer, which trains only a subclass of waimai.DispatchAgent. "
                "Subclass that, or make the trainer a waimai.PolicyTrainer."
            )

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        seed = self.loaded.scenario.seed
        context = self.plugin_context(folder, device)
        agent = make_agent(self.entry.load_factory(), self.policy_keys(weights), seed).to(device)
        episodes = AgentEpisodes(self.loaded, pool, agent, device)
        self.player = episodes.player
        with torch_seed(seed), plugin_error(f"Trainer {self.trainer_class.__name__}, on being built,"):
            return self.trainer_class(context, agent, episodes)


class AgentEpisodes(PolicyEpisodes):
    """Plays the episodes that an `AgentTrainer` asks for.

    Args:
        loaded: The scenario.
        pool: The workers.
        agent: The agent that is trained.
        device: Where it is.
    """

    def __init__(self, loaded: LoadedScenario, pool: Pool, agent: DispatchAgent, device: torch.device) -> None:
        super().__init__(loaded, pool, agent, agent)
        self.player = EpisodePlayer(loaded, pool, device, AgentActor)
        self._agent = agent
        self._device = device

    def explore(self, seeds: Sequence[int]) -> list[Rollout]:
        """Play a training episode for each seed."""
        return [_on_device(played, self._device) for played in self._play(_explore, seeds)]

    def evaluate(self, seeds: Sequence[int]) -> list[float]:
        """Return the reward for each seed, without exploring."""
        return self._play(_evaluate, seeds)

    def _play(self, episode_function: Callable[..., AnyAsking[Any]], seeds: Sequence[int]) -> list[Any]:
        with_options = partial(episode_function, grid_options(self._agent))
        return self.player.play(with_options, seeds, {"agent": self._agent})


def _evaluate(options: GridOptions, loaded: LoadedScenario, seed: int) -> AnyAsking[float]:
    """An episode without exploring, which returns its reward."""
    episode = DispatchEpisode(loaded.episode(seed), options)
    while not episode.is_over:
        episode.step((yield AgentQuery(episode.observation(), explores=False, seed=0)))
    return episode.model.ledger.reward()


def _explore(options: GridOptions, loaded: LoadedScenario, seed: int) -> AnyAsking[Played]:
    """A training episode, which returns its rollout."""
    episode = DispatchEpisode(loaded.episode(seed), options)
    rng = stream(seed, "agent exploration")
    steps = []
    while not episode.is_over:
        observation = episode.observation()
        action = yield AgentQuery(observation, explores=True, seed=draw_seed(rng))
        reward = episode.step(action)
        steps.append(observation | {"actions": action, "rewards": np.array(reward, np.float32)})
    arrays = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    reward_source = loaded.scenario.train.reward or "settled"
    return arrays | _offers_by_cell(episode, arrays["mask"].shape, reward_source), episode.summary()


def _offers_by_cell(episode: DispatchEpisode, shape: tuple[int, ...], reward_source: str) -> dict[str, np.ndarray]:
    """The columns of the episode's decisions, each spread out to `shape`, which is [step, order, courier]."""
    decisions = episode.decisions()
    cells = (decisions["step"], decisions["order_slot"], decisions["courier_slot"])
    couriers = np.full(shape, -1)
    couriers[cells] = decisions["courier"]
    accepted = np.zeros(shape, bool)
    accepted[cells] = decisions["accepted"]
    offer_rewards = np.zeros(shape, np.float32)
    offer_rewards[cells] = decisions[f"{reward_source}_reward"]
    return {"offered": couriers >= 0, "accepted": accepted, "offer_rewards": offer_rewards, "couriers": couriers}


def _on_device(played: Played, device: torch.device) -> Rollout:
    arrays, summary = played
    tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
    return Rollout(**tensors, summary=summary)
