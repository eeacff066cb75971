"""Preparing a loaded scenario for zone control: its zones, its forecast, its dispatcher and its controllers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import file_hash
from waimai.policies.plugins import PolicyFactory, build, source_hash
from waimai.policies.registry import PolicyEntry, PolicyKind, find_entry, load_policy
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.zones.context import ControlContext
from waimai.policies.zones.metadata import read_trained_settings, reconcile_settings, with_fixed_settings
from waimai.policies.zones.settings import ControlConfig
from waimai.policies.zones.steering import ControlledPolicy, reset_if_able
from waimai.policies.zones.view import Controller
from waimai.policies.zones.zones import make_zones
from waimai.scenarios.loading.forecast import forecast_orders, past_orders

if TYPE_CHECKING:
    from waimai.scenarios.loading.scenario import LoadedScenario

# A frozen controller shares the zones, the steps and the pull of the controller beside it.
SHARED_WITH_FROZEN = ("zones", "count", "every_min", "pull_min")


class ZoneTask:
    """All that an episode of zone control needs, apart from the controller, which it can load.

    Attributes:
        loaded: The scenario.
        context: Its zones, forecast and `[control]` table.
        dispatcher: Makes the dispatch policy under the levers.
        hashes: Those of the files that have been loaded through this task, for the scenario's provenance.
    """

    def __init__(self, loaded: "LoadedScenario") -> None:
        self.loaded = loaded
        self.context = _make_context(loaded)
        self.dispatcher = _load_dispatcher(loaded)
        self.hashes = {f"dispatcher_{part}": value for part, value in self.dispatcher.hashes.items()}
        zones_path = Path(self.context.settings.zones)
        self.hashes["zones"] = file_hash(zones_path) if zones_path.is_absolute() else None

    def load_controller(self, entry: PolicyEntry, keys: Mapping[str, Any], role: str) -> Callable[[], Controller]:
        """Return a function that makes a fresh controller for each episode.

        Args:
            entry: The controller's entry in the registry.
            keys: Its table of settings, without `name`.
            role: The name of its hashes, such as "policy" or "frozen".
        """
        if entry.needs_training:
            raise WaimaiError(
                f"{entry.name} has to be trained: waimai train SCENARIO --policy {entry.name}. Then name its folder."
            )
        if entry.weights:
            self.hashes[f"{role}_weights"] = file_hash(entry.weights)
        if entry.kind is not PolicyKind.CONTROLLER or entry.factory is None:
            return self._load_agent(entry, keys, role)
        controller_class = entry.load_factory()
        self.hashes[role] = source_hash(controller_class)
        return lambda: build(controller_class, keys, "controller", "steer")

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
            keys = self.loaded.scenario.keys_for(settings.frozen, {})
        entry = find_entry(settings.frozen, expected=PolicyKind.CONTROLLER)
        make_controller = self.load_controller(entry, keys, role)

        def make_frozen() -> Controller:
            controller = make_controller()
            reset_if_able(controller)  # The model resets only the controller that is its policy's own.
            return controller

        return make_frozen

    def _load_agent(self, entry: PolicyEntry, keys: Mapping[str, Any], role: str) -> Callable[[], Controller]:
        """Load the weights of `sac`, `ppo` or `dqn`, and the frozen controller that they were trained beside."""
        from waimai.policies.rl.weights import read_tensors
        from waimai.policies.zones.learned import LearnedController, make_agent

        if keys:
            raise WaimaiError(f"policy.{next(iter(keys))}: a trained controller takes no keys. See [control].")
        settings = with_fixed_settings(self.context.settings, read_trained_settings(entry.name))
        for key in SHARED_WITH_FROZEN:
            if getattr(settings, key) != getattr(self.context.settings, key):
                raise WaimaiError(f"control.frozen was trained with {key} = {getattr(settings, key)!r}. Set the same.")

        context = replace(self.context, settings=settings)
        weights, metadata = read_tensors(best_weights_path(entry.name))
        agent = make_agent(metadata["controller"], context, weights)
        digest = context.zones.digest()
        if settings.agents == "one" and metadata.get("zones", digest) != digest:
            warn(
                f"{Path(entry.name).name} was trained on other zones, or another map, and may do badly. Train it here."
            )
        make_frozen = self.load_frozen(settings, metadata["frozen_keys"], f"{role}_frozen")
        return lambda: LearnedController(agent, context, make_frozen())


@lru_cache(maxsize=8)
def cached_zone_task(loaded: "LoadedScenario") -> ZoneTask:
    """The scenario's task, made once in each process, so that a worker does not draw the forecast for each episode."""
    return ZoneTask(loaded)


def adopt_settings(loaded: "LoadedScenario", weights: str | Path) -> None:
    """Give a loaded scenario the `[control]` settings that a trained controller has to keep."""
    control = reconcile_settings(loaded.scenario.control, weights)
    loaded.scenario = loaded.scenario.model_copy(update={"control": control})


def controller_factory(loaded: "LoadedScenario") -> PolicyFactory:
    """Load the policy of a scenario whose `policy` is a controller: the dispatcher, with that controller above it."""
    entry = find_entry(loaded.scenario.policy_name, loaded.policy_class)
    if entry.weights and entry.factory is None:
        adopt_settings(loaded, entry.name)
    task = ZoneTask(loaded)
    make_controller = task.load_controller(entry, loaded.scenario.policy_keys, "policy")
    make_controller()  # A mistake in its keys surfaces here, before any run.

    def make_policy() -> ControlledPolicy:
        return ControlledPolicy(task.context, task.dispatcher.make(), make_controller())

    return PolicyFactory(make_policy, task.hashes, trained_at=task.dispatcher.trained_at)


def _make_context(loaded: "LoadedScenario") -> ControlContext:
    scenario = loaded.scenario
    settings = scenario.control
    if settings.every_min < scenario.rules.dispatch_every:
        raise WaimaiError("control.every_min is shorter than a round. Make it at least rules.dispatch_every.")
    if "pull" in settings.levers and not scenario.rules.moves:
        warn("These rules allow no moves, so a controller's pull does nothing. Set rules.moves = true.")

    past = past_orders(loaded, settings.forecast_days)
    zones = make_zones(loaded.city, settings, past.pickup)
    forecast = forecast_orders(past, zones, scenario)
    usual_orders = forecast.sum() / len(forecast)
    if not usual_orders:
        usual_orders = scenario.demand.orders_per_hour * settings.every_min / 60
    return ControlContext(settings, zones, forecast, max(usual_orders, 1.0))


def _load_dispatcher(loaded: "LoadedScenario") -> PolicyFactory:
    """The policy of `control.dispatcher`, or else the scenario's own."""
    scenario = loaded.scenario
    keys = dict(scenario.control.dispatcher or scenario.policy)
    name = str(keys.pop("name", "myopic"))
    entry = find_entry(name, None if scenario.control.dispatcher else loaded.policy_class)
    if entry.kind is PolicyKind.CONTROLLER:
        raise WaimaiError(f"control.dispatcher: {name} is a controller. Name a dispatch policy, such as holding.")
    return load_policy(entry, scenario.keys_for(name, keys))
