"""Setting up a controller's trainer, and evaluating what it kept under a shift."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.model.memory import rare_collection
from waimai.model.streams import stream
from waimai.policies.registry import is_trained
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.trainer import BaseTrainer
from waimai.policies.rl.weights import read_tensors
from waimai.policies.zones.experience import Steps
from waimai.policies.zones.learned import Learned, agents_inputs, make_agent
from waimai.policies.zones.settings import ALGORITHMS, BUILT_AS, GOALS, TRAINED_WITH
from waimai.policies.zones.trainer import ControlTrainer, Exploring, Reward
from waimai.policies.zones.view import Levers
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario, flattened
from waimai.scenarios.envs.rewards import answers_behind, reward_of
from waimai.scenarios.envs.zone_episode import ZoneEpisode, for_agents
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.loading.zone_task import adopt_settings, zone_task_of
from waimai.scenarios.training.dispatch import Coach, Weights

FEWER = 0.75


class ControllerCoach(Coach):
    @staticmethod
    def adopt(loaded: LoadedScenario, start_from: Weights) -> None:
        if start_from or is_trained(loaded.scenario.policy_name):
            adopt_settings(loaded, start_from or loaded.scenario.policy_name)

    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> BaseTrainer:
        loaded, scenario, name = self.loaded, self.loaded.scenario, self.loaded.scenario.policy_name
        start, metadata = (
            read_tensors(best_weights_path(weights or name)) if weights or is_trained(name) else (None, {})
        )
        if (algorithm := name if name in ALGORITHMS else metadata.get("controller")) not in ALGORITHMS:
            raise WaimaiError(f"Controller {name} has nothing to train. Use --policy {', '.join(ALGORITHMS)}.")
        field, control = zone_task_of(loaded), scenario.control
        field.frozen(control)()
        loaded.hashes |= field.hashes
        brain, runner = (
            make_agent(algorithm, field.board, start, device, scenario.seed),
            TaskRunner(self.pool, [loaded]),
        )

        def play(tasks: Sequence[tuple[int, Exploring | None]]) -> list[Steps]:
            now = {key: tensor.cpu() for key, tensor in brain.network.state_dict().items()}
            return runner.all(play_day, [(loaded, algorithm, now, *task) for task in tasks])

        def latest_reward() -> Reward:
            reward, metadata["answers"] = reward_of(control), answers_behind(control)
            return lambda goals: goals.new_tensor(reward(goals.cpu().numpy()))

        kept: dict[str, Any] = control.model_dump(mode="json", include={*BUILT_AS, *TRAINED_WITH})
        files = [key for key in ("zones", "frozen") if Path(kept[key] or "").is_absolute()]
        # So that a project can be moved.
        kept |= {key: Path(os.path.relpath(kept[key], folder)).as_posix() for key in files}
        metadata = {"controller": algorithm, "control": kept, "files": files, "version": version("waimai")}
        metadata |= {"answers": answers_behind(control), "zones": field.board.zones.digest()}
        metadata["frozen_keys"] = scenario.keys_for(control.frozen or "", {})
        self.shifted = shifted_stages(scenario)
        return ControlTrainer(
            scenario.train, scenario.seed, folder, metadata, device, brain, play, latest_reward, control
        )

    def conclude(self, trainer: BaseTrainer) -> dict[str, Any]:
        return {"shifts": under_shifts(self.shifted, trainer, self.pool), "answers": trainer.metadata["answers"]}


def play_day(
    loaded: LoadedScenario, algorithm: str, weights: dict[str, Tensor] | None, seed: int, exploring: Exploring | None
) -> Steps:
    """Without `weights` the levers stay at rest."""
    field = zone_task_of(loaded)
    board = field.board
    rng, progress = (stream(seed, "exploring", exploring[0]), exploring[1]) if exploring else (None, 1.0)
    controller = Learned(make_agent(algorithm, board, weights), board, field.frozen(board.settings)())
    share, rows = board.settings.local_share * (board.settings.agents == "zones"), []
    with rare_collection():
        day = ZoneEpisode(field, seed)
        while day.model.running:
            action = controller.choose(seen := agents_inputs(day.view, board), rng, progress)
            outcome = day.step(controller.levers(day.view, action) if weights else Levers())
            goals, luck = (torch.tensor(for_agents(part, share)[: len(seen)], dtype=torch.float32) for part in outcome)
            last = torch.full((len(seen),), float(not day.model.running))
            rows.append((seen, action, goals, luck, agents_inputs(day.view, board), last))
    return Steps(*map(torch.stack, zip(*rows, strict=True)))


def shifts_of(scenario: Scenario) -> dict[str, dict[str, Any]]:
    """The settings of each shift. Tables of the user's cannot be shifted unasked."""
    if scenario.control.shifts is not None:
        return {label: flattened(settings) for label, settings in scenario.control.shifts.items()}
    shifts: dict[str, dict[str, Any]] = {}
    if not (scenario.demand.file or scenario.map.instance):
        spots = [spot.model_dump() for spot in scenario.demand.hot_spots]
        turned = [spot | {key: spots[at - 1][key] for key in ("lon", "lat")} for at, spot in enumerate(spots)]
        shifts["demand moved"] = {"demand.city_seed": scenario.demand.city_seed + 1, "demand.hot_spots": turned}
    shifts["rain"] = {"conditions.rain": True}
    if not (scenario.couriers.file or scenario.map.instance):
        shifts["fewer couriers"] = {"couriers.count": round(FEWER * scenario.couriers.count)}
    return shifts


def shifted_stages(scenario: Scenario) -> dict[str, LoadedScenario]:
    shifts: dict[str, Any] = {"as trained": {}} | shifts_of(scenario) if scenario.control.shift_episodes else {}
    for label, shift in shifts.items():
        if any(key.startswith("control.") and key not in ("control.noise", "control.forecast_days") for key in shift):
            raise WaimaiError(f"control.shifts: {label!r} changes the controller. Shift the world, or control.noise.")
    stages: dict[str, LoadedScenario] = {}
    for label, shift in shifts.items():
        try:
            zone_task_of(stages.setdefault(label, LoadedScenario(load_scenario(scenario, shift), with_policy=False)))
        except WaimaiError as error:
            raise WaimaiError(f"control.shifts, {label!r}: {error}") from error
    return stages


def under_shifts(stages: dict[str, LoadedScenario], trainer: BaseTrainer, pool: Pool) -> dict[str, dict[str, Any]]:
    """The best weights against levers at rest, on seeds that picked no checkpoint."""
    weights, runner, found = read_tensors(best_weights_path(trainer.folder))[0], TaskRunner(pool, stages.values()), {}
    for label, loaded in stages.items():
        control = loaded.scenario.control
        seeds = trainer.worlds("shifts", control.shift_episodes)
        jobs = [(loaded, trainer.metadata["controller"], one, seed, None) for one in (weights, None) for seed in seeds]
        goals = np.stack([steps.goals.mean(dim=1).numpy() for steps in runner.all(play_day, jobs)])
        steered, at_rest = reward_of(control)(goals).sum(axis=1).reshape(2, -1).mean(axis=1).tolist()
        totals = dict(zip(GOALS, goals[: len(seeds)].sum(axis=1).mean(axis=0).tolist(), strict=True))
        found[label] = {"reward": steered, "at_rest": at_rest, "goals": totals}
    return found
