"""Training a controller on a scenario, and evaluating it afterwards under shifts of the scenario."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.model.memory import rare_collection
from waimai.policies.rl.devices import CPU
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.trainer import BaseTrainer
from waimai.policies.rl.weights import read_tensors
from waimai.policies.zones.learned import LearnedController, make_agent
from waimai.policies.zones.metadata import reconcile_settings, settings_metadata
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.trainer import ControllerTrainer, Rollout
from waimai.policies.zones.transitions import GoalReward, ZoneTransitions
from waimai.policies.zones.view import Levers
from waimai.scenarios.envs.rewards import count_answers, goals_by_agent, load_reward
from waimai.scenarios.envs.zone_episode import ZoneEpisode
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.loading.zone_task import ZoneTask
from waimai.scenarios.training.factory import TrainerFactory, Variation, Weights
from waimai.scenarios.training.shifts import load_shifted_scenarios

SB3_ALGORITHMS = ("sac", "ppo")
"""These stay on the CPU. Their networks are small, and Stable-Baselines3 reads figures back after every step."""


class ControllerTrainerFactory(TrainerFactory):
    """Trains `sac`, `ppo` or `dqn`, from fresh weights or from those of an earlier training."""

    def folder_words(self) -> list[str]:
        control = self.loaded.scenario.control
        return [*super().folder_words(), control.agents, "+".join(control.levers)]

    def prepare(self, start_from: Weights) -> None:
        super().prepare(start_from)
        weights = start_from or self._policy_weights()
        if weights:
            scenario = self.loaded.scenario
            control = reconcile_settings(scenario.control, weights)
            self.loaded.scenario = scenario.model_copy(update={"control": control})

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        loaded = self.loaded
        scenario = loaded.scenario
        algorithm, start_tensors = self._read_start(weights or self._policy_weights())
        task = loaded.zone_task
        make_frozen = task.load_frozen(scenario.control)
        make_frozen()  # A mistake in its keys surfaces here, before any episode.
        loaded.hashes |= task.hashes
        if algorithm in SB3_ALGORITHMS:
            device = CPU
        agent = make_agent(algorithm, task.context, start_tensors, device, scenario.seed)
        metadata = _weights_metadata(algorithm, task, folder)
        runner = TaskRunner(pool, [loaded])
        self._algorithm = algorithm
        self._shifted = load_shifted_scenarios(scenario)

        def play(rollouts: Sequence[Rollout]) -> list[ZoneTransitions]:
            tensors = {name: tensor.cpu() for name, tensor in agent.network.state_dict().items()}
            return runner.all(play_episode, [(loaded, algorithm, tensors, rollout) for rollout in rollouts])

        def load_latest_reward() -> GoalReward:
            reward = load_reward(scenario.control)
            metadata["answers"] = count_answers(scenario.control)  # More may have been given meanwhile.
            return lambda goals: goals.new_tensor(reward(goals.cpu().numpy()))

        context = self.context(folder, metadata, device)
        return ControllerTrainer(context, scenario.control, agent, play, load_latest_reward)

    def variation(self) -> Variation:
        if not self._shifted:
            return Variation()
        count = self.loaded.scenario.control.shift_episodes
        return Variation(afterwards=f"fresh seeds, {count:,} for each of: {', '.join(self._shifted)}")

    def final_evaluation(self, trainer: BaseTrainer, pool: Pool) -> dict[str, Any]:
        """Compare the best weights with the levers at rest, under each shift."""
        best_tensors, _ = read_tensors(best_weights_path(trainer.folder))
        runner = TaskRunner(pool, self._shifted.values())
        shifts = {}
        for label, loaded in self._shifted.items():
            # These seeds played no part in choosing the best weights.
            seeds = trainer.fixed_seeds("shifts", loaded.scenario.control.shift_episodes)
            shifts[label] = _compare_with_rest(runner, loaded, trainer.metadata["controller"], best_tensors, seeds)
        return {"shifts": shifts, "answers": trainer.metadata["answers"]}

    def trained_scores(self, folder: Path, seeds: Sequence[int], pool: Pool) -> list[float]:
        best_tensors, _ = read_tensors(best_weights_path(folder))
        return self._returns(best_tensors, seeds, pool)

    def baseline_name(self) -> str:
        return "the levers at rest"

    def load_baseline(self) -> LoadedScenario:
        """The controller's own dispatcher plays the baseline, so there is nothing more to load."""
        return self.loaded

    def baseline_scores(self, seeds: Sequence[int], pool: Pool) -> list[float]:
        return self._returns(None, seeds, pool)

    def _returns(self, tensors: dict[str, Tensor] | None, seeds: Sequence[int], pool: Pool) -> list[float]:
        """Each seed's sum of the controller's rewards. Without `tensors` the levers stay at rest."""
        jobs = [(self.loaded, self._algorithm, tensors, Rollout(seed)) for seed in seeds]
        episodes = TaskRunner(pool, [self.loaded]).all(play_episode, jobs)
        reward = load_reward(self.loaded.scenario.control)
        return [float(reward(episode.market_goals().numpy()).sum()) for episode in episodes]

    def _policy_weights(self) -> Weights:
        """The scenario's policy, if that is a training folder or a weights file."""
        entry = self.loaded.entry
        return entry.name if entry.weights else None

    def _read_start(self, weights: Weights) -> tuple[str, dict[str, Tensor] | None]:
        """The algorithm to train, and the tensors that it starts from."""
        entry = self.loaded.entry
        if entry.trainer is None:
            raise WaimaiError(f"Controller {entry.name} has nothing to train. Use --policy sac, ppo, dqn.")
        if not weights:
            return entry.name, None
        tensors, metadata = read_tensors(best_weights_path(weights))
        algorithm = entry.name if entry.needs_training else metadata["controller"]
        return algorithm, tensors


def play_episode(
    loaded: LoadedScenario, algorithm: str, tensors: dict[str, Tensor] | None, rollout: Rollout
) -> ZoneTransitions:
    """Play one episode, in this process or in a worker, and return its transitions as [step, agent, …].

    Args:
        loaded: The scenario.
        algorithm: "sac", "ppo" or "dqn".
        tensors: The agent's weights. Without them the levers stay at rest.
        rollout: The seed, and whether the agent explores.
    """
    task = loaded.zone_task
    settings = task.context.settings
    agent = make_agent(algorithm, task.context, tensors)
    make_frozen = task.load_frozen(settings)
    controller = LearnedController(agent, task.context, make_frozen())
    exploration = rollout.exploration()
    if settings.agents == "zones":
        agent_count = len(task.context.zones)
        local_share = settings.local_share
    else:
        agent_count = 1
        local_share = 0.0

    def by_agent(zone_goals: np.ndarray) -> Tensor:
        return torch.tensor(goals_by_agent(zone_goals, local_share)[:agent_count], dtype=torch.float32)

    steps = []
    with rare_collection():
        episode = ZoneEpisode(loaded, rollout.seed)
        observation = controller.observation(episode.view)
        while not episode.done:
            action = controller.act(observation, exploration)
            outcome = episode.step(controller.levers(episode.view, action) if tensors else Levers())
            step = ZoneTransitions(
                observation=observation,
                action=action,
                goals=by_agent(outcome.goals),
                baseline=by_agent(outcome.baseline),
                next_observation=controller.observation(episode.view),
                done=torch.full((agent_count,), float(episode.done)),
            )
            steps.append(step)
            observation = step.next_observation
    return ZoneTransitions._make(torch.stack(column) for column in zip(*steps, strict=True))


def _weights_metadata(algorithm: str, task: ZoneTask, folder: Path) -> dict[str, Any]:
    """What is stored with the weights, so that the controller can be made again from them."""
    scenario = task.scenario
    return {
        "controller": algorithm,
        **settings_metadata(scenario.control, folder),
        "version": version("waimai"),
        "answers": count_answers(scenario.control),
        "zones": task.context.zones.digest(),
        "frozen_keys": scenario.keys_for(scenario.control.frozen or "", {}),
    }


def _compare_with_rest(
    runner: TaskRunner, loaded: LoadedScenario, algorithm: str, tensors: dict[str, Tensor], seeds: list[int]
) -> dict[str, Any]:
    """The mean return with the agent and with the levers at rest, and the mean of the agent's goals."""
    controlled = [(loaded, algorithm, tensors, Rollout(seed)) for seed in seeds]
    at_rest = [(loaded, algorithm, None, Rollout(seed)) for seed in seeds]
    episodes = runner.all(play_episode, controlled + at_rest)
    goals = np.stack([episode.market_goals().numpy() for episode in episodes])  # [episode, step, goal]

    reward = load_reward(loaded.scenario.control)
    returns = reward(goals).sum(axis=1)
    controlled_return, return_at_rest = returns.reshape(2, len(seeds)).mean(axis=1).tolist()
    mean_goals = goals[: len(seeds)].sum(axis=1).mean(axis=0)
    return {
        "reward": controlled_return,
        "at_rest": return_at_rest,
        "goals": dict(zip(GOALS, mean_goals.tolist(), strict=True)),
    }
