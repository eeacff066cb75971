"""Setting up the trainer that a policy needs, with its episodes played in a pool."""

import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.memory import rare_collection
from waimai.model.metrics.accounts import settle
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.evolution import Evolver, Trial
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.loading import Blueprint, plan_network
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.trainer import Trainer
from waimai.policies.dispatch.neural.worker import RolloutWorker, moved
from waimai.policies.dispatch.rule import Rule
from waimai.policies.plugins import source_hash, split_file
from waimai.policies.registry import find_policy, is_network, is_trained, load_policy
from waimai.policies.rl.devices import CPU, no_onednn, torch_threads
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.bundles import relocated
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.factory import TrainerFactory
from waimai.scenarios.training.factory import Weights as Weights


class Coach(TrainerFactory):
    def prepare(self, start_from: Weights) -> None:
        self.adopt(self.loaded, start_from)

    @staticmethod
    def adopt(loaded: LoadedScenario, start_from: Weights) -> None:
        """Give the scenario what the starting weights cannot do without."""

    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        self.pool = pool
        return self.set_up(weights, folder, device)

    @abstractmethod
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> BaseTrainer: ...

    def final_evaluation(self, trainer: BaseTrainer, pool: Pool) -> dict[str, Any]:
        return self.conclude(trainer)

    def conclude(self, trainer: BaseTrainer) -> dict[str, Any]:
        return {}


class NetworkTrainerFactory(Coach):
    advice = "Train longer, or set train.warm_episodes"
    batches_on_gpu = True

    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> BaseTrainer:
        loaded, scenario, pool = self.loaded, self.loaded.scenario, self.pool
        blueprint = _plan(scenario, loaded.policy_class, weights)
        loaded.hashes["policy"] = source_hash(blueprint.network_class)
        metadata = {"network": _portable(blueprint.name, folder), "keys": blueprint.keys, "version": version("waimai")}
        actor = blueprint.actor(device, scenario.seed)
        actor.frame = actor.frame or Frame.of(loaded.episode(0).roster())
        runner, here = TaskRunner(pool, [loaded], blueprint.name), _player(loaded, actor)

        def ask(method: Callable[..., list[Any]], tasks: Sequence[Any]) -> list[Any]:
            """A GPU takes the episodes together. On CPUs each is played alone, so any workers give one result."""
            if pool.workers is None and device != CPU:
                return method(here, tasks)
            if pool.workers is None:
                return [_answer(here, method, task) for task in tasks]
            state = {name: tensor.detach().cpu() for name, tensor in actor.network.state_dict().items()}
            now = replace(blueprint, network_class=None, frame=actor.frame, weights=state)
            return moved(runner.all(_answer_elsewhere, [(loaded, now, method, task) for task in tasks]), device)

        return Trainer(scenario.train, scenario.seed, folder, metadata, actor.device, actor, ask)


class LookaheadTrainerFactory(Coach):
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> BaseTrainer:
        scenario = self.loaded.scenario
        weights = weights or (None if scenario.policy_name == values.NAME else scenario.policy_name)
        start = values.load(values.locate(weights)) if weights else values.blank()
        if scenario.train.warm_episodes:
            raise WaimaiError("lookahead has no warm start. Leave out train.warm_episodes.")
        without = [*scenario.policy_keys.get("without", ()), "training"]
        runner = TaskRunner(self.pool, [loaded := LoadedScenario(load_scenario(scenario, {"policy.without": without}))])

        def play(trials: Sequence[Trial]) -> list[tuple[float, float]]:
            return runner.all(_try_weights, [(loaded, trial) for trial in trials])

        metadata = {"network": values.NAME, "version": version("waimai")}
        return Evolver(scenario.train, scenario.seed, folder, metadata, device, start, play)


def try_policy(loaded: LoadedScenario, trial: Trial, policy: Any) -> tuple[float, float]:
    """The reward, and all the costs that went into it. Only an evaluation leaves out warm-up and cool-down."""
    if trial.withhold is not None:
        loaded = loaded.varied("privacy", withhold=trial.withhold * (1 - loaded.scenario.privacy.stay_home))
    with rare_collection():
        model = loaded.episode(trial.seed, trial.orders_per_hour, policy)
        while model.running:
            model.step()
    ledger = settle(model)
    amount = ledger.amount[ledger.scored] if trial.evaluates else ledger.amount
    return float(amount.sum()), float(-amount[amount < 0].sum())


def _try_weights(loaded: LoadedScenario, trial: Trial) -> tuple[float, float]:
    policy: Any = loaded.factory.make()
    policy.planner.adopt(trial.weights)
    return try_policy(loaded, trial, policy)


def _player(loaded: LoadedScenario, actor: Actor) -> RolloutWorker:
    scenario = loaded.scenario
    keys = dict(scenario.train.teacher)
    name = keys.pop("name", "myopic")
    factory = load_policy(name, scenario.keys_for(name, keys))
    if not isinstance(factory.make(), Rule):
        raise WaimaiError(f"train.teacher: {name} does not score pairs. Name a matcher, such as myopic or holding.")
    make_teacher: Any = factory.make
    return RolloutWorker(actor, loaded.episode, make_teacher, scenario.train, scenario.seed)


def _answer(player: RolloutWorker, method: Callable[..., list[Any]], task: Any) -> Any:
    with torch_threads(1), no_onednn(), rare_collection():
        return method(player, [task])[0]


def _answer_elsewhere(loaded: LoadedScenario, blueprint: Blueprint, method: Callable[..., list[Any]], task: Any) -> Any:
    found = loaded.policy_class or find_policy(relocated(blueprint.name))
    with plugin_error(f"Training {loaded.scenario.policy_name}"):
        actor = replace(blueprint, network_class=found, keys=relocated(blueprint.keys)).actor(CPU, 0)
        return _answer(_player(loaded, actor), method, task)


def _plan(scenario: Scenario, found: Any, start_from: Weights) -> Blueprint:
    name = scenario.policy_name
    keys = {key: value for key, value in scenario.policy_keys.items() if key not in ("weights", "device")}
    if found is None and is_trained(name):
        return plan_network(name, None, keys, str(start_from or name))
    if not is_network(found := found or find_policy(name)):
        raise WaimaiError(
            f"Policy {name} has nothing to train. Use --policy lookahead or attention, or a torch.nn.Module with "
            "score() and price(): `waimai new policy NAME --template network` writes one."
            + " For a courier who pursues the quest, use --policy options."
            * bool(scenario.quest.edges)
        )
    return plan_network(name, found, keys, None if start_from is None else str(start_from))


def _portable(name: str, folder: Path) -> str:
    """Name a network's file relative to its weights, so that a project can be moved whole."""
    if (parts := split_file(name)) and parts[0].drive == folder.drive:
        return f"{Path(os.path.relpath(parts[0], folder)).as_posix()}:{parts[1]}"
    return name
