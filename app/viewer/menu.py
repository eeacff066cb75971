"""What a page may run. It names things by the labels given out here, so it can load nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.settings import Section, explain
from waimai.policies.registry import MATCHERS, NETWORKS
from waimai.scenarios.loader import Overrides, Source, bundled_names, load_scenario
from waimai.scenarios.models import Model
from waimai.scenarios.runs import PolicyName, name_policy, set_stage
from waimai.scenarios.schema import Scenario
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
        self.scenarios = {name: load_scenario(name) for name in bundled_names()}
        self.policies: dict[str, PolicyName] = {name: name for name in (*MATCHERS, *NETWORKS)}
        self._labels = {name: name for name in self.policies}
        first, labels = policies[0] if policies else None, []
        for number, source in enumerate(scenarios, 1):
            labels.append(f"scenario {number}" if isinstance(source, Scenario) else str(source))
            self.scenarios[labels[-1]] = load_scenario(source, settings, policy=name_policy(first)[0], seed=seed)
        shown, is_regime = self.scenarios[labels[0]], beside in REGIMES
        others = [self._offer(shown, policy) for policy in (*policies, *[beside] * (not is_regime)) if policy]
        for label in labels:
            self._offer(self.scenarios[label], first)
        self.start = self._as_written(labels[0])
        if beside:
            self.start |= {"beside_regime": beside} if is_regime else {"beside_policy": others[-1]}

    def describe(self) -> dict[str, Any]:
        scenarios = {
            label: {
                "description": scenario.description,
                "form": self._as_written(label),
                "fixed": ["orders_per_hour"] * bool(scenario.demand.file)
                + ["withhold"] * bool(scenario.choice.weights),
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
        scenario, policy = self._side(form, form.policy, form.regime)
        return load_scenario(scenario, policy=name_policy(policy)[0]).model_copy(update={"provenance": {}}).to_toml()

    def _offer(self, scenario: Scenario, policy: PolicyName) -> str:
        """Load a policy, or the scenario's own, so that a mistake shows before the page does. Returns its label."""
        name = set_stage(scenario, policy).scenario.policy_name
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
        scenario = self.scenarios[form.scenario]
        settings = {
            "couriers.count": form.couriers,
            "privacy.regime": regime,
            "privacy.withhold": form.withhold if regime == "consent" else 0.0,
            "seed": int(form.seed) if form.seed.isdecimal() and len(form.seed) < 30 else form.seed,
        }
        if not scenario.demand.file:
            settings["demand.orders_per_hour"] = form.orders_per_hour
        return load_scenario(scenario, settings), self.policies[policy]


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
        if len({feed.history.orders.placed_min.tobytes() for feed in feeds}) > 1:
            warn("These runs have different orders, so part of their difference is luck.")
        return Replays(feeds)

    def describe(self) -> None:
        return None

    def open(self, values: object) -> list[Feed]:
        return self.feeds

    def scenario_file(self, values: object) -> str:
        raise WaimaiError("A saved run has its settings in its own scenario.toml.")


def _read(values: dict[str, Any]) -> Form:
    try:
        return Form.model_validate(values)
    except ValidationError as error:
        key, problem = explain(error)
        raise WaimaiError(f"Setting {key}: {problem.replace('None will', 'an empty box will')}") from None
