"""A stage made ready for control: its zones, its forecast, its dispatcher, and any controller by name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import file_hash
from waimai.policies.plugins import build, find_class, source_hash
from waimai.policies.registry import PolicyFactory, is_controller, is_trained, load_policy
from waimai.policies.rl.metadata import best_weights_path, read_weights
from waimai.policies.zones.rules import RULES
from waimai.policies.zones.settings import ALGORITHMS, BUILT_AS, ControlConfig
from waimai.policies.zones.steering import Board, Controller, Steered
from waimai.policies.zones.zones import divide
from waimai.scenarios.loading.forecast import other_days
from waimai.scenarios.loading.scenario import LoadedScenario


class ZoneTask:
    """`hashes` gathers those of all that is loaded through it."""

    def __init__(self, loaded: LoadedScenario) -> None:
        self.loaded, scenario, settings = loaded, loaded.scenario, loaded.scenario.control
        if settings.every_min < scenario.rules.dispatch_every:
            raise WaimaiError("control.every_min is shorter than a round. Make it at least rules.dispatch_every.")
        if "pull" in settings.levers and not scenario.rules.moves:
            warn("These rules allow no moves, so a controller's pull does nothing. Set rules.moves = true.")
        minute, pickup, days = other_days(loaded, settings.forecast_days)
        zones = divide(loaded.city, settings, pickup)
        last_round = (
            np.ceil(scenario.end_min / scenario.rules.dispatch_every - 1e-9) - 1
        ) * scenario.rules.dispatch_every
        forecast = np.zeros((steps := int(last_round / settings.every_min + 1e-9) + 1, len(zones)))
        np.add.at(
            forecast, (np.minimum(minute // settings.every_min, steps - 1).astype(int), zones.of_node[pickup]), 1 / days
        )
        usual_orders = forecast.sum() / steps or scenario.demand.orders_per_hour * settings.every_min / 60
        self.board = Board(settings, zones, forecast, max(usual_orders, 1.0))

        keys, found = dict(settings.dispatcher or scenario.policy), None if settings.dispatcher else loaded.policy_class
        if is_controller(name := str(keys.pop("name", "myopic")), found):
            raise WaimaiError(f"control.dispatcher: {name} is a controller. Name a dispatch policy, such as holding.")
        self.dispatcher = load_policy(name, scenario.keys_for(name, keys), found)
        self.hashes = {f"dispatcher_{part}": value for part, value in self.dispatcher.hashes.items()}
        self.hashes["zones"] = file_hash(path) if (path := Path(settings.zones)).is_absolute() else None

    def controller(
        self, name: str, keys: Mapping[str, Any], found: Any = None, role: str = "policy"
    ) -> Callable[[], Controller]:
        """Something that makes a fresh one for each episode."""
        if found is None and name in ALGORITHMS:
            raise WaimaiError(f"{name} has to be trained: waimai train SCENARIO --policy {name}. Then name its folder.")
        if found is not None or not is_trained(name):
            found = found or find_class(name, "controller", RULES)
            self.hashes[role] = source_hash(found)
            return lambda: build(found, keys, "controller", "steer")
        from waimai.policies.rl.weights import read_tensors
        from waimai.policies.zones.learned import Learned, make_agent

        if keys:
            raise WaimaiError(f"policy.{next(iter(keys))}: a trained controller takes no keys. See [control].")
        weights, metadata = read_tensors(path := best_weights_path(name))
        own, self.hashes[f"{role}_weights"] = built_as(name, self.board.settings), file_hash(path)
        for key in ("zones", "count", "every_min", "pull_min"):
            if getattr(own, key) != getattr(self.board.settings, key):
                raise WaimaiError(f"control.frozen was trained with {key} = {getattr(own, key)!r}. Set the same.")
        board = replace(self.board, settings=own)
        brain = make_agent(metadata["controller"], board, weights)
        if own.agents == "one" and metadata.get("zones", now := board.zones.digest()) != now:
            warn(f"{Path(name).name} was trained on other zones, or another map, and may do badly. Train it here.")
        frozen = self.frozen(own, metadata["frozen_keys"], f"{role}_frozen")
        return lambda: Learned(brain, board, frozen())

    def frozen(
        self, settings: ControlConfig, keys: Mapping[str, Any] | None = None, role: str = "frozen"
    ) -> Callable[[], Controller | None]:
        """Its keys are by default its preset."""
        if not (name := settings.frozen):
            return lambda: None
        make = self.controller(name, self.loaded.scenario.keys_for(name, {}) if keys is None else keys, role=role)

        def fresh() -> Controller:
            getattr(made := make(), "reset", lambda: None)()
            return made

        return fresh


zone_task_of = lru_cache(maxsize=8)(ZoneTask)


def trained_as(name: str | Path) -> dict[str, Any]:
    """What a controller's weights record of `[control]`."""
    metadata = read_weights(path := best_weights_path(name))[1]
    if "controller" not in metadata:
        raise WaimaiError(f"{name} holds no controller. Give a folder of `waimai train --policy sac`, ppo or dqn.")
    own = metadata["control"] | {
        key: str((path.parent / metadata["control"][key]).resolve()) for key in metadata["files"]
    }
    return {key: getattr(ControlConfig.model_validate(own), key) for key in own}


def built_as(name: str | Path, settings: ControlConfig) -> ControlConfig:
    """The scenario's settings, but for those that a trained controller cannot do without."""
    own = trained_as(name)
    fixed = BUILT_AS + ("zones", "count") * (own["agents"] == "one")
    return settings.model_copy(update={key: own[key] for key in fixed})


def adopt_settings(loaded: LoadedScenario, name: str | Path) -> None:
    """Give the stage those of a trained controller, and say where the scenario asks for others."""
    asked, trained, usual = loaded.scenario.control, trained_as(name), ControlConfig()
    used = built_as(name, asked)
    for key in (key for key in trained if getattr(asked, key) != trained[key]):
        told = f"{Path(name).name} was trained with control.{key} = {trained[key]!r}"
        if getattr(used, key) != trained[key]:
            warn(f"{told}, and runs with {getattr(used, key)!r}. Its folder is the scenario that it was trained in.")
        elif getattr(asked, key) != getattr(usual, key):
            warn(f"{told}, and keeps that. Train another for {getattr(asked, key)!r}.")
    loaded.scenario = loaded.scenario.model_copy(update={"control": used})


def controller_factory(loaded: LoadedScenario) -> PolicyFactory:
    if loaded.policy_class is None and is_trained(loaded.scenario.policy_name):
        adopt_settings(loaded, loaded.scenario.policy_name)
    field, scenario = ZoneTask(loaded), loaded.scenario
    (make := field.controller(scenario.policy_name, scenario.policy_keys, loaded.policy_class))()
    dispatcher = field.dispatcher
    return PolicyFactory(
        lambda: Steered(field.board, dispatcher.make(), make()), field.hashes, None, dispatcher.trained_at
    )
