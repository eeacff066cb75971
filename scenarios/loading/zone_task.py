"""Preparing a scenario for zone control: its zones, its forecast, its dispatcher and its controllers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.model.storage import file_hash
from waimai.policies.plugins import PolicyFactory, build, checked_keys, source_hash
from waimai.policies.registry import PolicyEntry, PolicyKind, find_entry, load_policy
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.zones.context import ControlContext
from waimai.policies.zones.metadata import read_trained_settings, reconcile_settings, with_fixed_settings
from waimai.policies.zones.sb3_controller import Sb3Controller, Sb3ControllerKeys
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.steering import ControlledPolicy, reset_if_able
from waimai.policies.zones.view import Controller
from waimai.policies.zones.zones import make_zones
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.loading.forecast import forecast_orders, past_orders

# A frozen controller shares the zones, the steps and the pull of the controller beside it.
SHARED_WITH_FROZEN = ("zones", "count", "every_min", "pull_min")

ControllerFactory = Callable[[], Controller]
"""Makes a fresh controller for each episode."""


class ZoneTask:
    """All that an episode of zone control needs, apart from the controller, which it can load.

    Args:
        scenario: The settings.
        city: Their map.
        listed: The user's orders or restaurants, if there are any.
        policy_class: The class of the scenario's policy, where the caller has it already.

    Attributes:
        scenario: The settings.
        context: The zones, the forecast and the `[control]` table.
        dispatcher: Makes the dispatch policy under the levers.
        hashes: Those of the files that have been loaded through this task, for the scenario's provenance.
    """

    def __init__(
        self, scenario: Scenario, city: City, listed: Demand | Restaurants | None, policy_class: type | None = None
    ) -> None:
        self.scenario = scenario
        self.context = _make_context(scenario, city, listed)
        self.dispatcher = _load_dispatcher(scenario, policy_class)
        self.hashes = {f"dispatcher_{part}": value for part, value in self.dispatcher.hashes.items()}
        zones_path = Path(self.context.settings.zones)
        self.hashes["zones"] = file_hash(zones_path) if zones_path.is_absolute() else None

    def load_policy(self, entry: PolicyEntry) -> PolicyFactory:
        """Load the dispatcher under the controller of `entry`, whose keys are those of the scenario's `[policy]`."""
        make_controller = self._load_controller(entry, self.scenario.policy_keys, "policy")
        make_controller()  # A mistake in its keys surfaces here, before any run.

        def make_policy() -> ControlledPolicy:
            return ControlledPolicy(self.context, self.dispatcher.make(), make_controller())

        return PolicyFactory(make_policy, self.hashes, trained_at=self.dispatcher.trained_at)

    def load_frozen(
        self, settings: ControlConfig, keys: Mapping[str, Any] | None = None, role: str = "frozen"
    ) -> Callable[[], Controller | None]:
        """Return a function that makes the controller of `settings.frozen`, or gives None if there is none.

        Args:
            settings: A `[control]` table.
            keys: The frozen controller's settings. By default they are the scenario's preset for it.
            role: The name of its hashes.
        """
        if not settings.frozen:
            return lambda: None
        if keys is None:
            keys = self.scenario.keys_for(settings.frozen, {})
        entry = find_entry(settings.frozen, expected=PolicyKind.CONTROLLER)
        if entry.kind is not PolicyKind.CONTROLLER:
            raise WaimaiError(
                f"control.frozen: {entry.name} holds no controller. Give a folder of `waimai train --policy sac`, "
                "ppo or dqn."
            )
        make_controller = self._load_controller(entry, keys, role)

        def make_frozen() -> Controller:
            controller = make_controller()
            reset_if_able(controller)  # The model resets only the controller that is its policy's own.
            return controller

        return make_frozen

    def _load_controller(self, entry: PolicyEntry, keys: Mapping[str, Any], role: str) -> ControllerFactory:
        """Load a controller with its entry's loader. Its hashes are named after `role`."""
        if entry.needs_training:
            raise WaimaiError(
                f"{entry.name} has to be trained: waimai train SCENARIO --policy {entry.name}. Then name its folder."
            )
        if entry.weights:
            self.hashes[f"{role}_weights"] = file_hash(entry.weights)
        load = entry.load_loader() or _load_class
        return load(entry, keys, self, role)


def with_trained_settings(scenario: Scenario, entry: PolicyEntry) -> Scenario:
    """The scenario that a controller runs in: it keeps the `[control]` settings that its file tells of."""
    if "agent_zones" in entry.metadata:
        control = entry.metadata["agent_zones"].reconcile(scenario.control, Path(entry.name).name)
    elif "control" in entry.metadata:
        control = reconcile_settings(scenario.control, entry.name)
    else:
        return scenario
    return scenario.model_copy(update={"control": control})


def load_agent(entry: PolicyEntry, keys: Mapping[str, Any], task: ZoneTask, role: str) -> ControllerFactory:
    """The loader of `sac`, `ppo` and `dqn`: their weights, and the frozen controller that they were trained beside."""
    from waimai.policies.rl.weights import read_tensors  # These import torch.
    from waimai.policies.zones.learned import LearnedController, make_agent

    if keys:
        raise WaimaiError(f"policy.{next(iter(keys))}: a trained controller takes no keys. See [control].")
    settings = with_fixed_settings(task.context.settings, read_trained_settings(entry.name))
    for key in SHARED_WITH_FROZEN:
        if getattr(settings, key) != getattr(task.context.settings, key):
            raise WaimaiError(f"control.frozen was trained with {key} = {getattr(settings, key)!r}. Set the same.")

    context = replace(task.context, settings=settings)
    weights, metadata = read_tensors(best_weights_path(entry.name))
    agent = make_agent(metadata["controller"], context, weights)
    digest = context.zones.digest()
    if settings.agents == "one" and metadata.get("zones", digest) != digest:
        warn(f"{Path(entry.name).name} was trained on other zones, or another map, and may do badly. Train it here.")
    make_frozen = task.load_frozen(settings, metadata["frozen_keys"], f"{role}_frozen")
    return lambda: LearnedController(agent, context, make_frozen())


def load_sb3_controller(entry: PolicyEntry, keys: Mapping[str, Any], task: ZoneTask, role: str) -> ControllerFactory:
    """The loader of an agent that Stable-Baselines3 saved. It runs beside `control.frozen`, as in its environment."""
    from waimai.policies.rl.sb3_policy import Sb3Policy  # It imports torch.

    path = Path(entry.name)
    if role != "policy":
        raise WaimaiError(f"control.frozen: {path.name} does not record which levers it sets. Name it as the policy.")
    settings = checked_keys(Sb3ControllerKeys, keys, f"Agent {path.name}")
    entry.metadata["agent_zones"].check(task.context, path.name)
    agent = Sb3Policy(path, settings.vec_normalize)
    if settings.vec_normalize:
        task.hashes["policy.vec_normalize"] = file_hash(Path(settings.vec_normalize))
    make_frozen = task.load_frozen(task.context.settings)
    return lambda: Sb3Controller(agent, task.context, make_frozen())


def _load_class(entry: PolicyEntry, keys: Mapping[str, Any], task: ZoneTask, role: str) -> ControllerFactory:
    """The usual loader, which calls the entry's class with its keys."""
    controller_class = entry.load_factory()
    task.hashes[role] = source_hash(controller_class)
    all_keys = entry.with_trained_keys(keys)
    return lambda: build(controller_class, all_keys, "controller", "steer", entry.load_settings())


def _make_context(scenario: Scenario, city: City, listed: Demand | Restaurants | None) -> ControlContext:
    settings = scenario.control
    if settings.every_min < scenario.rules.dispatch_every:
        raise WaimaiError("control.every_min is shorter than a round. Make it at least rules.dispatch_every.")
    if "pull" in settings.levers and not scenario.rules.moves:
        warn("These rules allow no moves, so a controller's pull does nothing. Set rules.moves = true.")

    past = past_orders(scenario, city, listed)
    zones = make_zones(city, settings, past.pickup)
    forecast = forecast_orders(past, zones, scenario)
    usual_orders = forecast.sum() / len(forecast)
    if not usual_orders:
        usual_orders = scenario.demand.orders_per_hour * settings.every_min / 60
    return ControlContext(settings, zones, forecast, max(usual_orders, 1.0))


def _load_dispatcher(scenario: Scenario, policy_class: type | None) -> PolicyFactory:
    """The policy of `control.dispatcher`, or else the scenario's own."""
    keys = dict(scenario.control.dispatcher or scenario.policy)
    name = str(keys.pop("name", "myopic"))
    entry = find_entry(name, None if scenario.control.dispatcher else policy_class)
    if entry.kind is PolicyKind.CONTROLLER:
        raise WaimaiError(f"control.dispatcher: {name} is a controller. Name a dispatch policy, such as holding.")
    return load_policy(entry, scenario.keys_for(name, keys))
