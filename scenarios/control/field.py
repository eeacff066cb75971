"""A stage made ready for control: its zones, its forecast, its dispatcher, and any controller by name."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import file_hash
from waimai.policies.control.rules import RULES
from waimai.policies.control.settings import ALGORITHMS, BUILT_AS, Controlling
from waimai.policies.control.steering import Board, Controller, Steered
from waimai.policies.control.zones import divide
from waimai.policies.learning.cards import best_of, read_weights
from waimai.policies.plugins import build, find_class, source_hash
from waimai.policies.registry import Recipe, is_controller, is_trained, load_policy
from waimai.scenarios.control.forecast import other_days
from waimai.scenarios.stage import Stage


class Field:
    """`hashes` gathers those of all that is loaded through it."""

    def __init__(self, stage: Stage, settings: Controlling | None = None) -> None:
        self.stage, scenario = stage, stage.scenario
        settings = settings or scenario.control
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

        is_own = not stage.is_steered
        keys = dict(settings.dispatcher or (scenario.policy if is_own else {}))
        found = stage.policy_class if is_own and not settings.dispatcher else None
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
        from waimai.policies.control.learned import Learned, make_brain
        from waimai.policies.learning.weights import read_tensors

        if keys:
            raise WaimaiError(f"policy.{next(iter(keys))}: a trained controller takes no keys. See [control].")
        own, ours = built_as(name, self.board.settings), self.board.settings
        for key in ("zones", "count", "every_min") if role != "policy" else ():
            if getattr(own, key) != getattr(ours, key):
                raise WaimaiError(f"control.frozen was trained with {key} = {getattr(own, key)!r}. Set the same.")
        weights, card = read_tensors(path := best_of(name))
        board, self.hashes[f"{role}_weights"] = replace(self.board, settings=own), file_hash(path)
        brain, frozen = make_brain(card["controller"], board, weights), self.frozen(own, f"{role}_frozen")
        return lambda: Learned(brain, board, frozen())

    def frozen(self, settings: Controlling, role: str = "frozen") -> Callable[[], Controller | None]:
        if not settings.frozen:
            return lambda: None
        return self.controller(settings.frozen, self.stage.scenario.keys_for(settings.frozen, {}), role=role)


def built_as(name: str, settings: Controlling) -> Controlling:
    """The scenario's settings, but for those that a trained controller cannot do without."""
    card = read_weights(path := best_of(name))[1]
    if "controller" not in card:
        raise WaimaiError(f"{name} holds no controller. Give a folder of `waimai train --policy sac`, ppo or dqn.")
    own = {key: card["control"].get(key) for key in BUILT_AS}
    own |= {key: str((path.parent / own[key]).resolve()) for key in card["files"]}
    if own["agents"] == "zones":  # Its agents can serve any zones.
        del own["zones"], own["count"]
    return Controlling.model_validate(settings.model_dump() | own)


def steered_recipe(stage: Stage) -> Recipe:
    scenario, name = stage.scenario, stage.scenario.policy_name
    trained = stage.policy_class is None and is_trained(name)
    field = Field(stage, built_as(name, scenario.control) if trained else None)
    (make := field.controller(name, scenario.policy_keys, stage.policy_class))()
    return Recipe(lambda: Steered(field.board, field.dispatcher.make(), make()), field.hashes)
