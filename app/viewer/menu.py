"""What a page may run. It names things by the labels given out here, so it can load nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from waimai.model.config.sections import Section, explain
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.policies.registry import DISPATCH_KINDS, built_in_names
from waimai.scenarios.config.loader import Overrides, Source, bundled_names, load_scenario, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.envs.mesa_model import Model
from waimai.scenarios.loading.scenario import PolicyName, name_policy, prepare_scenario
from waimai.viewer.feed import Feed, LiveFeed

REGIMES = ("no-regulation", "consent", "ban")


class Form(Section):
    """The settings on a page. A second run is shown if `beside_policy` or `beside_regime` is not empty."""

    scenario: str
    policy: str
    couriers: int
    orders_per_hour: float
    regime: str
    withhold: float
    seed: str  # As text, because JavaScript rounds large numbers.
    beside_policy: str = ""
    beside_regime: str = ""


class Menu:
    """The bundled scenarios and built-in policies, and those named at the start. The first of each is shown."""

    def __init__(
        self,
        scenarios: Sequence[Source],
        policies: Sequence[PolicyName],
        beside: PolicyName,
        seed: int | None,
        settings: Overrides,
    ) -> None:
        self._sources: dict[str, tuple[Source, dict[str, Any]]] = {name: (name, {}) for name in bundled_names()}
        self.policies: dict[str, PolicyName] = {name: name for name in built_in_names(*DISPATCH_KINDS)}
        self._labels = {name: name for name in self.policies}
        settings = dict(parse_overrides(settings)) | ({} if seed is None else {"seed": seed})
        policies = [str(settings.pop("policy.name")), *policies] if "policy.name" in settings else policies
        labels = [f"scenario {at}" if isinstance(one, Scenario) else str(one) for at, one in enumerate(scenarios, 1)]
        self._sources |= {label: (source, settings) for label, source in zip(labels, scenarios, strict=True)}
        self.scenarios = {label: load_scenario(*source) for label, source in self._sources.items()}
        for scenario in self.scenarios.values():
            self._label(scenario.policy_name, None)

        def offer(policy: PolicyName) -> str:
            """Loaded now, so that a mistake shows before the page does."""
            return self._label(prepare_scenario(scenarios[0], policy, None, settings).scenario.policy_name, policy)

        offered = [offer(policy) for policy in policies or [None]]
        self.start = self._as_written(labels[0]) | {"policy": offered[0]}
        if beside:
            self.start |= {"beside_regime": beside} if beside in REGIMES else {"beside_policy": offer(beside)}

    def describe(self) -> dict[str, Any]:
        scenarios = {
            label: {
                "description": scenario.description,
                "form": self._as_written(label),
                "fixed": _fixed(scenario),
            }
            for label, scenario in self.scenarios.items()
        }
        return {"scenarios": list(scenarios.items()), "policies": list(self.policies), "regimes": REGIMES}

    def open(self, values: dict[str, Any]) -> list[Feed]:
        form = _read(values)
        sides = [(form.policy, form.regime)]
        if form.beside_policy or form.beside_regime:
            sides.append((form.beside_policy or form.policy, form.beside_regime or form.regime))
        return [LiveFeed(f"{policy} · {regime}", Model(*self._side(form, policy, regime))) for policy, regime in sides]

    def scenario_file(self, values: dict[str, Any]) -> str:
        form = _read(values)
        return self._side(form, form.policy, form.regime)[0].model_copy(update={"provenance": {}}).to_toml()

    def _label(self, name: str, policy: PolicyName) -> str:
        if name not in self._labels:
            short = policy.__name__ if isinstance(policy, type) else Path(name).name
            self._labels[name] = label = name if short in self.policies else short
            self.policies[label] = policy if isinstance(policy, type) else name
        return self._labels[name]

    def _as_written(self, label: str) -> dict[str, Any]:
        scenario = self.scenarios[label]
        return Form(
            scenario=label,
            policy=self._labels[scenario.policy_name],
            couriers=scenario.couriers.count,
            orders_per_hour=scenario.demand.orders_per_hour,
            regime=scenario.privacy.regime,
            withhold=scenario.privacy.withhold,
            seed=str(scenario.seed),
        ).model_dump()

    def _side(self, form: Form, policy: str, regime: str) -> tuple[Scenario, PolicyName]:
        for kind, label, known in (("scenario", form.scenario, self.scenarios), ("policy", policy, self.policies)):
            if label not in known:
                raise WaimaiError(f"No {kind} {label!r} was named when the viewer started. {suggest(label, known)}")
        (source, own), fixed = self._sources[form.scenario], _fixed(self.scenarios[form.scenario])
        boxes = {
            "couriers": ("couriers.count", form.couriers),
            "orders_per_hour": ("demand.orders_per_hour", form.orders_per_hour),
            "regime": ("privacy.regime", regime),
            "withhold": ("privacy.withhold", form.withhold if regime == "consent" else 0.0),
            "seed": ("seed", int(form.seed) if form.seed.isdecimal() and len(form.seed) < 30 else form.seed),
        }
        settings = own | dict(setting for box, setting in boxes.items() if box not in fixed)
        return load_scenario(source, settings, policy=name_policy(self.policies[policy])[0]), self.policies[policy]


@dataclass
class Replays:
    """In place of a menu: saved runs, which have no settings to change."""

    feeds: list[Feed]
    start: None = None

    @staticmethod
    def of_folders(folders: Sequence[Path]) -> "Replays":
        feeds = [Feed.of_folder(folder) for folder in folders]
        if len(feeds) > 2 or len({feed.city.hash for feed in feeds}) > 1:
            raise WaimaiError("Only two runs on one map can be shown side by side. Name one run, or two such.")
        return Replays(feeds)

    def describe(self) -> None:
        return None

    def open(self, values: object) -> list[Feed]:
        if len({feed.history.orders.placed_min.tobytes() for feed in self.feeds}) > 1:
            warn("These runs have different orders or hours, so their difference is not the policy's alone.")
        return self.feeds

    def scenario_file(self, values: object) -> str:
        raise WaimaiError("A saved run has its settings in its own scenario.toml.")


def _fixed(scenario: Scenario) -> list[str]:
    """The boxes that a scenario's files decide."""
    listed = (
        ["couriers", "orders_per_hour"] if scenario.map.instance else ["orders_per_hour"] * bool(scenario.demand.file)
    )
    return listed + ["withhold"] * bool(scenario.choice.weights)


def _read(values: dict[str, Any]) -> Form:
    try:
        return Form.model_validate(values)
    except ValidationError as error:
        key, problem = explain(error)
        raise WaimaiError(f"Setting {key}: {problem.replace('None will', 'an empty box will')}") from None
