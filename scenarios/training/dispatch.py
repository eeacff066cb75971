"""Setting up the trainer that a policy needs, with its episodes played in a pool."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError, blame
from waimai.model.memory import rare_collection
from waimai.model.metrics.accounts import settle
from waimai.policies.dispatch.lookahead import values
from waimai.policies.dispatch.lookahead.evolution import Evolver, Trial
from waimai.policies.dispatch.neural.features import Frame
from waimai.policies.dispatch.neural.loading import Blueprint, plan_network
from waimai.policies.dispatch.neural.policy import Actor
from waimai.policies.dispatch.neural.trainer import Trainer
from waimai.policies.dispatch.neural.worker import Player, moved
from waimai.policies.dispatch.rule import Rule
from waimai.policies.plugins import source_hash, split_file
from waimai.policies.registry import find_policy, is_network, is_trained, load_policy
from waimai.policies.rl.devices import no_onednn, torch_threads
from waimai.policies.rl.trainer import Course
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.bundles import relocated
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import Errands
from waimai.scenarios.loading.scenario import Stage

CPU = torch.device("cpu")
Weights = str | Path | None


class Coach(ABC):
    """One kind of training. Whatever it can refuse, it refuses before anything is written."""

    def __init__(self, stage: Stage, pool: Pool) -> None:
        self.stage, self.pool = stage, pool

    @staticmethod  # noqa: B027
    def adopt(stage: Stage, start_from: Weights) -> None:
        """Give the stage what the starting weights cannot do without."""

    @abstractmethod
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> Course: ...

    def conclude(self, trainer: Course) -> dict[str, Any]:
        """More for evaluation.json."""
        return {}


class NetworkCoach(Coach):
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> Course:
        stage, scenario, pool = self.stage, self.stage.scenario, self.pool
        blueprint = _plan(scenario, stage.policy_class, weights)
        stage.hashes["policy"] = source_hash(blueprint.network_class)
        card = {"network": _portable(blueprint.name, folder), "keys": blueprint.keys, "version": version("waimai")}
        actor = blueprint.actor(device, scenario.seed)
        actor.frame = actor.frame or Frame.of(stage.episode(0).roster())
        errands, here = Errands(pool, [stage], blueprint.name), _player(stage, actor)

        def ask(method: Callable[..., list[Any]], tasks: Sequence[Any]) -> list[Any]:
            """A GPU takes the episodes together. On CPUs each is played alone, so any workers give one result."""
            if pool.workers is None and device != CPU:
                return method(here, tasks)
            if pool.workers is None:
                return [_answer(here, method, task) for task in tasks]
            state = {name: tensor.detach().cpu() for name, tensor in actor.network.state_dict().items()}
            now = replace(blueprint, network_class=None, frame=actor.frame, weights=state)
            return moved(errands.all(_answer_elsewhere, [(stage, now, method, task) for task in tasks]), device)

        return Trainer(scenario.train, scenario.seed, folder, card, actor.device, actor, ask)


class LookaheadCoach(Coach):
    def set_up(self, weights: Weights, folder: Path, device: torch.device) -> Course:
        scenario = self.stage.scenario
        weights = weights or (None if scenario.policy_name == values.NAME else scenario.policy_name)
        start = values.load(values.locate(weights)) if weights else values.blank()
        if scenario.train.warm_episodes:
            raise WaimaiError("lookahead has no warm start. Leave out train.warm_episodes.")
        without = [*scenario.policy_keys.get("without", ()), "training"]
        errands = Errands(self.pool, [stage := Stage(load_scenario(scenario, {"policy.without": without}))])

        def play(trials: Sequence[Trial]) -> list[tuple[float, float]]:
            return errands.all(_try_weights, [(stage, trial) for trial in trials])

        card = {"network": values.NAME, "version": version("waimai")}
        return Evolver(scenario.train, scenario.seed, folder, card, device, start, play)


def try_policy(stage: Stage, trial: Trial, policy: Any) -> tuple[float, float]:
    """The reward, and all the costs that went into it. Only an evaluation leaves out warm-up and cool-down."""
    if trial.withhold is not None:
        stage = stage.varied("privacy", withhold=trial.withhold * (1 - stage.scenario.privacy.stay_home))
    with rare_collection():
        model = stage.episode(trial.seed, trial.orders_per_hour, policy)
        while model.running:
            model.step()
    ledger = settle(model)
    amount = ledger.amount[ledger.scored] if trial.evaluates else ledger.amount
    return float(amount.sum()), float(-amount[amount < 0].sum())


def _try_weights(stage: Stage, trial: Trial) -> tuple[float, float]:
    policy: Any = stage.recipe.make()
    policy.planner.adopt(trial.weights)
    return try_policy(stage, trial, policy)


def _player(stage: Stage, actor: Actor) -> Player:
    scenario = stage.scenario
    keys = dict(scenario.train.teacher)
    name = keys.pop("name", "myopic")
    recipe = load_policy(name, scenario.keys_for(name, keys))
    if not isinstance(recipe.make(), Rule):
        raise WaimaiError(f"train.teacher: {name} does not score pairs. Name a matcher, such as myopic or holding.")
    make_teacher: Any = recipe.make
    return Player(actor, stage.episode, make_teacher, scenario.train, scenario.seed)


def _answer(player: Player, method: Callable[..., list[Any]], task: Any) -> Any:
    with torch_threads(1), no_onednn(), rare_collection():
        return method(player, [task])[0]


def _answer_elsewhere(stage: Stage, blueprint: Blueprint, method: Callable[..., list[Any]], task: Any) -> Any:
    found = stage.policy_class or find_policy(relocated(blueprint.name))
    with blame(f"Training {stage.scenario.policy_name}"):
        actor = replace(blueprint, network_class=found, keys=relocated(blueprint.keys)).actor(CPU, 0)
        return _answer(_player(stage, actor), method, task)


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
