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
from waimai.model.behaviour.acceptance import Acceptance, built_in_curves
from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.core.fleet import Crew
from waimai.model.core.model import Model
from waimai.model.economics.pay import BasePay, LinearPay
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.market.protocols import Policy
from waimai.model.quests.situations import Behaviour
from waimai.model.roads.city import City
from waimai.model.roads.network import project
from waimai.model.storage import file_hash
from waimai.policies.plugins import build, find_class, is_from_file, refuse_while_loading, source_hash, split_file
from waimai.policies.registry import BUILT_IN, CONTROLLERS, Recipe, is_controller, load_policy, policy_names
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.loading.behaviours import find_behaviour
from waimai.scenarios.loading.cities import open_map


class Stage:
    """`policy_class` stands in for the scenario's policy name, where a caller has the class itself."""

    def __init__(self, scenario: Scenario, policy_class: type | None = None, *, with_policy: bool = True) -> None:
        self.scenario, self.policy_class, self.with_policy = scenario, policy_class, with_policy
        self._acceptance = _find_acceptance(scenario)
        self._scheme = find_class(scenario.pay.scheme, "pay scheme", {"linear": LinearPay})
        self._parts()
        self.hashes = {"acceptance": source_hash(self._acceptance), "pay": source_hash(self._scheme)}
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
            self.hashes |= self.recipe.hashes

        settled, self.city, instance = open_map(scenario)
        self.scenario = scenario.model_copy(update={"map": settled})
        self.hashes["map"] = self.city.hash
        self.rows: dict[str, dict[str, Any]] = {}
        """`rows` counts those of each of the user's tables, and those left out."""
        self.listed: Demand | Restaurants | None = None
        self.crew: Crew | None = None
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
            self.listed, self.crew = instance.demand(), instance.crew()
        elif listed:
            from waimai.scenarios.loading.tables import read_lists

            self.scenario, self.listed, self.crew, self.rows, hashes = read_lists(self.scenario, self.city)
            self.hashes |= hashes
        if with_policy:
            self.hashes |= self.recipe.hashes
            self._warn_of_unsuited_policy()

    @cached_property
    def recipe(self) -> Recipe:
        if self.is_steered:
            from waimai.scenarios.loading.zone_task import steered_recipe

            return steered_recipe(self)
        return load_policy(self.scenario.policy_name, self.scenario.policy_keys, self.policy_class)

    def varied(self, section: str, **settings: Any) -> "Stage":
        """The same loaded parts, under settings that have no bearing on what is loaded."""
        stage, changed = copy.copy(self), getattr(self.scenario, section).model_copy(update=settings)
        stage.scenario = self.scenario.model_copy(update={section: changed})
        return stage

    def episode(
        self,
        seed: int,
        orders_per_hour: float | None = None,
        policy: Policy | None = None,
        choice: Ints | None = None,
        behaviour: Behaviour | None = None,
    ) -> Model:
        """`choice` stands in for what the couriers would have chosen, and `behaviour` for the followers'."""
        model = Model(*self.arguments(seed, orders_per_hour, policy), behaviour or self.behaviour(seed))
        if choice is None:
            self.let_choose(model)
        else:
            model.choose(choice)
        return model

    def arguments(
        self, seed: int, orders_per_hour: float | None, policy: Policy | None
    ) -> tuple[Scenario, City, Acceptance, BasePay, Policy | None, Demand | Restaurants | None, Crew | None]:
        """Those of a `Model`, up to its `behaviour`."""
        world = self.scenario.model_copy(update={"seed": seed})
        if orders_per_hour is not None:
            world = world.model_copy(
                update={"demand": world.demand.model_copy(update={"orders_per_hour": orders_per_hour})}
            )
        return world, self.city, *self._parts(), policy, self.listed, self.crew

    def let_choose(self, model: Model) -> None:
        if weights := self.scenario.choice.weights:
            from waimai.policies.couriers.choosing import Choices

            self._choices = self._choices or Choices.load(self.scenario.choice, model.roster(), Path(weights))
            self._choices.make(model)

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
        if (centre := self.recipe.trained_at) and np.hypot(*project(*centre, roads.centre)) > roads.xy_km.max() / 2:
            warn(f"{scenario.policy_name} was trained on another map, and may do badly on this one. Train it here.")
        for name in scenario.presets:
            if name != scenario.policy_name and name not in BUILT_IN | CONTROLLERS and name not in policy_names():
                warn(f"presets.{name} is unused, as no policy has that name. {suggest(name, policy_names())}")

    def _parts(self) -> tuple[Acceptance, BasePay]:
        couriers, pay = self.scenario.couriers, self.scenario.pay
        acceptance: Any = self._acceptance
        if isinstance(acceptance, type):
            acceptance = build(acceptance, couriers.acceptance_options, "acceptance", "chance")
        if self._scheme is LinearPay:
            return acceptance, LinearPay(pay)
        return acceptance, build(self._scheme, pay.scheme_options, "pay scheme", "base_pay")


def _find_acceptance(scenario: Scenario) -> Any:
    """A built-in acceptance, which keeps no state and is shared, or else the user's class."""
    known = built_in_curves(scenario.couriers)
    if scenario.couriers.acceptance != "learned":
        return find_class(scenario.couriers.acceptance, "acceptance", known | {"learned": None})
    if not scenario.answers.weights:
        raise WaimaiError(
            'couriers.acceptance = "learned" needs answers.weights. `waimai study` trains them, and writes a scenario '
            "for each regime that has them."
        )
    from waimai.policies.couriers.answers import LearnedAnswers

    return LearnedAnswers.load(scenario.answers)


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


def set_stage(
    scenario: Source, policy: PolicyName = None, seed: int | None = None, settings: Overrides = None
) -> Stage:
    refuse_while_loading()
    name, policy_class = name_policy(policy)
    return Stage(load_scenario(scenario, settings, policy=name, seed=seed), policy_class)
