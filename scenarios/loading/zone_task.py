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
from waimai.policies.registry import Recipe, is_controller, is_trained, load_policy
from waimai.policies.rl.metadata import best_of, read_weights
from waimai.policies.zones.rules import RULES
from waimai.policies.zones.settings import ALGORITHMS, BUILT_AS, Controlling
from waimai.policies.zones.steering import Board, Controller, Steered
from waimai.policies.zones.zones import divide
from waimai.scenarios.loading.forecast import other_days
from waimai.scenarios.loading.scenario import Stage


class Field:
    """`hashes` gathers those of all that is loaded through it."""

    def __init__(self, stage: Stage) -> None:
        self.stage, scenario, settings = stage, stage.scenario, stage.scenario.control
        if settings.every_min < scenario.rules.dispatch_every:
            raise WaimaiError("control.every_min is shorter than a round. Make it at least rules.dispatch_every.")
        if "pull" in settings.levers and not scenario.rules.moves:
            warn("These rules allow no moves, so a controller's pull does nothing. Set rules.moves = true.")
        minute, pickup, days = other_days(stage, settings.forecast_days)
        zones = divide(stage.city, settings, pickup)
        last_round = (
            np.ceil(scenario.end_min / scenario.rules.dispatch_every - 1e-9) - 1
        ) * scenario.rules.dispatch_every
        forecast = np.zeros((steps := int(last_round / settings.every_min + 1e-9) + 1, len(zones)))
        np.add.at(
            forecast, (np.minimum(minute // settings.every_min, steps - 1).astype(int), zones.of_node[pickup]), 1 / days
        )
        usual_orders = forecast.sum() / steps or scenario.demand.orders_per_hour * settings.every_min / 60
        self.board = Board(settings, zones, forecast, max(usual_orders, 1.0))

        keys, found = dict(settings.dispatcher or scenario.policy), None if settings.dispatcher else stage.policy_class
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
        from waimai.policies.zones.learned import Learned, make_brain

        if keys:
            raise WaimaiError(f"policy.{next(iter(keys))}: a trained controller takes no keys. See [control].")
        weights, card = read_tensors(path := best_of(name))
        own, self.hashes[f"{role}_weights"] = built_as(name, self.board.settings), file_hash(path)
        for key in ("zones", "count", "every_min", "pull_min"):
            if getattr(own, key) != getattr(self.board.settings, key):
                raise WaimaiError(f"control.frozen was trained with {key} = {getattr(own, key)!r}. Set the same.")
        board = replace(self.board, settings=own)
        brain = make_brain(card["controller"], board, weights)
        if own.agents == "one" and card.get("zones", now := board.zones.digest()) != now:
            warn(f"{Path(name).name} was trained on other zones, or another map, and may do badly. Train it here.")
        frozen = self.frozen(own, card["frozen_keys"], f"{role}_frozen")
        return lambda: Learned(brain, board, frozen())

    def frozen(
        self, settings: Controlling, keys: Mapping[str, Any] | None = None, role: str = "frozen"
    ) -> Callable[[], Controller | None]:
        """Its keys are by default its preset."""
        if not (name := settings.frozen):
            return lambda: None
        make = self.controller(name, self.stage.scenario.keys_for(name, {}) if keys is None else keys, role=role)

        def fresh() -> Controller:
            getattr(made := make(), "reset", lambda: None)()
            return made

        return fresh


field_of = lru_cache(maxsize=8)(Field)


def trained_as(name: str | Path) -> dict[str, Any]:
    """What a controller's weights record of `[control]`."""
    card = read_weights(path := best_of(name))[1]
    if "controller" not in card:
        raise WaimaiError(f"{name} holds no controller. Give a folder of `waimai train --policy sac`, ppo or dqn.")
    own = card["control"] | {key: str((path.parent / card["control"][key]).resolve()) for key in card["files"]}
    return {key: getattr(Controlling.model_validate(own), key) for key in own}


def built_as(name: str | Path, settings: Controlling) -> Controlling:
    """The scenario's settings, but for those that a trained controller cannot do without."""
    own = trained_as(name)
    fixed = BUILT_AS + ("zones", "count") * (own["agents"] == "one")
    return settings.model_copy(update={key: own[key] for key in fixed})


def adopt_settings(stage: Stage, name: str | Path) -> None:
    """Give the stage those of a trained controller, and say where the scenario asks for others."""
    asked, trained, usual = stage.scenario.control, trained_as(name), Controlling()
    used = built_as(name, asked)
    for key in (key for key in trained if getattr(asked, key) != trained[key]):
        told = f"{Path(name).name} was trained with control.{key} = {trained[key]!r}"
        if getattr(used, key) != trained[key]:
            warn(f"{told}, and runs with {getattr(used, key)!r}. Its folder is the scenario that it was trained in.")
        elif getattr(asked, key) != getattr(usual, key):
            warn(f"{told}, and keeps that. Train another for {getattr(asked, key)!r}.")
    stage.scenario = stage.scenario.model_copy(update={"control": used})


def steered_recipe(stage: Stage) -> Recipe:
    if stage.policy_class is None and is_trained(stage.scenario.policy_name):
        adopt_settings(stage, stage.scenario.policy_name)
    field, scenario = Field(stage), stage.scenario
    (make := field.controller(scenario.policy_name, scenario.policy_keys, stage.policy_class))()
    dispatcher = field.dispatcher
    return Recipe(lambda: Steered(field.board, dispatcher.make(), make()), field.hashes, None, dispatcher.trained_at)
