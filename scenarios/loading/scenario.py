"""A scenario with everything that it names found and loaded, ready to make episodes."""

import copy
import hashlib
import json
import os
import sys
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.arrays import Ints
from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.core.fleet import ListedCouriers
from waimai.model.core.model import Model
from waimai.model.core.parts import ModelParts
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.market.protocols import Policy
from waimai.model.quests.situations import Behaviour
from waimai.model.roads.city import City
from waimai.model.roads.network import project
from waimai.model.storage import file_hash
from waimai.policies.plugins import find_class, is_from_file, refuse_while_loading, source_hash, split_file
from waimai.policies.registry import (
    BUILT_IN,
    CONTROLLERS,
    PolicyFactory,
    find_entry,
    is_controller,
    load_policy,
    policy_names,
)
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.loading.behaviours import find_behaviour
from waimai.scenarios.loading.cities import open_map
from waimai.scenarios.loading.parts import PartsFactory
from waimai.scenarios.loading.zone_task import ZoneTask, with_trained_settings


class LoadedScenario:
    """`policy_class` stands in for the scenario's policy name, where a caller has the class itself."""

    def __init__(self, scenario: Scenario, policy_class: type | None = None, *, with_policy: bool = True) -> None:
        self.scenario, self.policy_class, self.with_policy = scenario, policy_class, with_policy
        self._parts = PartsFactory(scenario)
        self.hashes = dict(self._parts.hashes)
        for name, weights in (("answers", scenario.answers.weights), ("choices", scenario.choice.weights)):
            if weights and not Path(weights).is_file():
                raise WaimaiError(f"There is no file {weights}. Give a {name}.safetensors from a study's stages.")
            self.hashes[name] = file_hash(Path(weights)) if weights else None
        if scenario.choice.weights and (scenario.privacy.withhold or scenario.privacy.stay_home):
            warn("privacy.withhold and privacy.stay_home are unused, as couriers choose by choice.weights.")
        if scenario.quest.bonus and "edges" not in scenario.quest.model_fields_set:
            warn("quest.bonus is unused, as there are no quest.edges.")
        if ":" in scenario.choice.name:
            self.hashes["choice"] = source_hash(find_class(scenario.choice.name, "choice", {}))
        self._choices: Any = None
        self.behaviour, self.hashes["behaviour"] = find_behaviour(scenario, untrained=not with_policy)
        self.is_steered = is_controller(scenario.policy_name, policy_class)
        if self.is_steered and not scenario.control.dispatcher:
            below = (
                policy for policy in scenario.replaced[::-1] if not is_controller(str(policy.get("name", "myopic")))
            )
            self.scenario = scenario = self.varied("control", dispatcher=next(below, {"name": "myopic"})).scenario
        if with_policy and not self.is_steered:  # A mistake in it need not wait for the map.
            self.hashes |= self.factory.hashes

        settled, self.city, instance = open_map(scenario)
        self.scenario = scenario.model_copy(update={"map": settled})
        self.hashes["map"] = self.city.hash
        self.rows: dict[str, dict[str, Any]] = {}
        """`rows` counts those of each of the user's tables, and those left out."""
        self.listed: Demand | Restaurants | None = None
        self.listed_couriers: ListedCouriers | None = None
        listed = scenario.demand.file or scenario.couriers.file or scenario.restaurants.file
        for name, zone in scenario.quest.zones.items():
            self.hashes[f"zone_{name}"] = (
                file_hash(Path(zone.area)) if zone.area and Path(zone.area).is_file() else None
            )
        if instance:
            if scenario.quest.edges or scenario.battery.range_km:
                raise WaimaiError(f"{instance.name} has no streets for quests or batteries. Leave them out.")
            if scenario.couriers.count != len(instance.couriers) or listed:
                raise WaimaiError(
                    f"{instance.name} lists its couriers and orders. Leave out couriers.count, and tables of your own."
                )
            self.listed, self.listed_couriers = instance.demand(), instance.listed_couriers()
        elif listed:
            from waimai.scenarios.loading.tables import read_lists

            self.scenario, self.listed, self.listed_couriers, self.rows, hashes = read_lists(self.scenario, self.city)
            self.hashes |= hashes
        if with_policy:
            self.hashes |= self.factory.hashes
            self._warn_of_unsuited_policy()

    @cached_property
    def factory(self) -> PolicyFactory:
        if self.is_steered:
            entry = find_entry(self.scenario.policy_name, self.policy_class)
            self.scenario = with_trained_settings(self.scenario, entry)
            return self.zone_task.load_policy(entry)
        return load_policy(self.scenario.policy_name, self.scenario.policy_keys, self.policy_class)

    @cached_property
    def zone_task(self) -> ZoneTask:
        """The zones, the forecast and the dispatcher that a controller works with."""
        return ZoneTask(self.scenario, self.city, self.listed, self.policy_class)

    def varied(self, section: str, **settings: Any) -> "LoadedScenario":
        """The same loaded parts, under settings that have no bearing on what is loaded."""
        loaded, changed = copy.copy(self), getattr(self.scenario, section).model_copy(update=settings)
        loaded.scenario = self.scenario.model_copy(update={section: changed})
        return loaded

    def episode(
        self,
        seed: int,
        orders_per_hour: float | None = None,
        policy: Policy | None = None,
        choice: Ints | None = None,
        behaviour: Behaviour | None = None,
    ) -> Model:
        """`choice` stands in for what the couriers would have chosen, and `behaviour` for the followers'."""
        model = Model(*self.arguments(seed, orders_per_hour, policy, behaviour))
        if choice is None:
            self.let_choose(model)
        else:
            model.choose(choice)
        return model

    def arguments(
        self, seed: int, orders_per_hour: float | None, policy: Policy | None, behaviour: Behaviour | None = None
    ) -> tuple[Scenario, City, ModelParts, Policy | None, Demand | Restaurants | None, ListedCouriers | None]:
        """Those of a `Model`."""
        config = self.scenario.model_copy(update={"seed": seed})
        if orders_per_hour is not None:
            config = config.model_copy(
                update={"demand": config.demand.model_copy(update={"orders_per_hour": orders_per_hour})}
            )
        parts = self._parts.make(self.scenario, behaviour or self.behaviour(seed))
        return config, self.city, parts, policy, self.listed, self.listed_couriers

    def let_choose(self, model: Model) -> None:
        if weights := self.scenario.choice.weights:
            from waimai.policies.couriers.choice.model import ChoiceModel

            self._choices = self._choices or ChoiceModel.load(self.scenario.choice, model.roster(), Path(weights))
            self._choices.choose(model)

    def provenance(self) -> dict[str, str]:
        """The hashes of what this stage loaded. Warns of any that differ from those in a rerun's scenario."""
        hashes = {name: value for name, value in self.hashes.items() if value}
        for name, recorded in self.scenario.provenance.items():
            if hashes.get(name, recorded) != recorded:
                warn(f"The {name} file has changed since this scenario was recorded, so the results may differ.")
        return hashes

    def fingerprint(self, settings: dict[str, Any]) -> str:
        """Changes with any of the settings, an input file or the release, but not with where the files are."""

        def placeless(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: placeless(item) for key, item in value.items() if key not in ("description", "provenance")}
            if isinstance(value, list):
                return list(map(placeless, value))
            if not isinstance(value, str):
                return value
            if Path(value).suffix and os.path.isfile(value):  # noqa: PTH113  It takes a name of any length.
                return file_hash(Path(value))
            is_hashed = split_file(value) or (os.path.isfile(Path(value, "scenario.toml")))  # noqa: PTH113
            return Path(value).name if is_hashed else value

        text = json.dumps([placeless(settings), self.hashes, version("waimai")], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def _warn_of_unsuited_policy(self) -> None:
        scenario, roads = self.scenario, self.city.roads
        if (centre := self.factory.trained_at) and np.hypot(*project(*centre, roads.centre)) > roads.xy_km.max() / 2:
            warn(f"{scenario.policy_name} was trained on another map, and may do badly on this one. Train it here.")
        for name in scenario.presets:
            if name != scenario.policy_name and name not in BUILT_IN | CONTROLLERS and name not in policy_names():
                warn(f"presets.{name} is unused, as no policy has that name. {suggest(name, policy_names())}")


PolicyName = str | Path | type | None


def name_policy(policy: PolicyName) -> tuple[str | None, type | None]:
    """A policy's name, and its class if that is what was given."""
    if policy is None or isinstance(policy, str | Path):
        return policy if policy is None else str(policy), None
    if not isinstance(policy, type):
        raise WaimaiError(
            "Each episode needs a fresh policy: pass the class, and its keys as settings={'policy.KEY': ...}."
        )
    module = sys.modules.get(policy.__module__)
    in_a_script = policy.__module__ == "__main__" or is_from_file(policy)
    source = getattr(module, "__file__", None) if in_a_script else None
    return f"{source or policy.__module__}:{policy.__name__}", policy


def prepare_scenario(
    scenario: Source, policy: PolicyName = None, seed: int | None = None, settings: Overrides = None
) -> LoadedScenario:
    refuse_while_loading()
    name, policy_class = name_policy(policy)
    return LoadedScenario(load_scenario(scenario, settings, policy=name, seed=seed), policy_class)
