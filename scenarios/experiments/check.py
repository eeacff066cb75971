"""Checking a scenario and its policy without a full run, and listing what there is to run."""

import warnings
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.settings import BEHAVIOURS
from waimai.policies.dispatch.pricers import PRICERS
from waimai.policies.plugins import first_line
from waimai.policies.registry import BUILT_IN, CONTROLLERS, policy_names
from waimai.scenarios.config.loader import Overrides, Source, bundled_names, load_scenario
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, prepare_scenario

ROUNDS = 25  # Of each trial, counted while there are open orders.
_CONSENT = {"privacy.regime": "consent", "privacy.stay_home": 0.0}
TRIALS: dict[str, dict[str, Any]] = {
    "the scenario as written": {},
    "half the couriers withhold": _CONSENT | {"privacy.withhold": 0.5},
    "every courier withholds": _CONSENT | {"privacy.withhold": 1.0},
    "nearly every offer is refused": {"couriers.acceptance": "threshold", "couriers.reference_wage": 1e6},
    "one courier": {"couriers.count": 1},
    "no couriers": {"couriers.count": 0},
    "no orders": {"demand.sample": 0.0},
}
REPEAT = "one seed gives the same offers twice"


def check(scenario: Source, policy: PolicyName = None, *, settings: Overrides = None) -> dict[str, Any]:
    """Load all that a scenario names, and raise `WaimaiError` at the first mistake. Returns what was found.

    A policy that is given here, or that is not built in, also plays the opening rounds of some awkward markets.
    """
    loaded = prepare_scenario(scenario, policy, None, settings)
    resolved = loaded.scenario
    loaded.provenance()
    model = loaded.episode(resolved.seed)
    if (resolved.choice.name, resolved.choice.options) != ("thompson", {}):
        from waimai.policies.couriers.choosing import Choices

        Choices.fresh(resolved.choice, model.roster(), None, 0)
    is_built_in = resolved.policy_name in BUILT_IN and not loaded.factory.hashes.get("pricer")
    return {
        "policy": resolved.policy_name,
        "minutes": resolved.end_min,
        "couriers": len(model.fleet),
        "orders": len(model.book),
        "map": loaded.city.describe(),
        **loaded.rows,
        **({"quest": _quest(model)} if model.followers else {}),
        "trials": [] if policy is None and is_built_in else _try_policy(loaded, policy),
    }


def catalogue() -> dict[str, dict[str, str]]:
    """The `scenarios`, `policies`, `controllers`, `behaviours` and `pricers` that have names, each with a line."""
    return {
        "scenarios": {name: load_scenario(name).description for name in bundled_names()},
        "policies": policy_names(),
        "controllers": dict(CONTROLLERS),
        "behaviours": dict(BEHAVIOURS),
        "pricers": {name: first_line(pricer) for name, pricer in PRICERS.items()},
    }


def _quest(model: Any) -> dict[str, Any]:
    places = model.followers.places
    junctions = {name: int((places.zone == number).sum()) for number, name in enumerate(places.names)}
    return {"states": len(model.quest.automaton.states), "followers": len(model.followers.working), "zones": junctions}


def _try_policy(loaded: LoadedScenario, policy: PolicyName) -> list[str]:
    first = _opening(loaded)
    if _opening(loaded) != first:
        raise WaimaiError(
            f"Policy {loaded.scenario.policy_name} made different offers in two runs of one seed. Draw random numbers "
            "from market.rng, and keep state on `self`, not in the class or the module."
        )
    for name, settings in TRIALS.items():
        if settings and not (loaded.listed_couriers and "couriers.count" in settings):
            try:
                with warnings.catch_warnings(action="ignore"):
                    _opening(prepare_scenario(loaded.scenario, policy, None, settings))
            except WaimaiError as error:
                raise WaimaiError(f'In the trial "{name}": {error}') from error
    return [*TRIALS, REPEAT]


def _opening(loaded: LoadedScenario) -> list[bytes]:
    """The offers of an episode's first rounds."""
    model, rounds = loaded.episode(loaded.scenario.seed, policy=loaded.factory.make()), 0
    while model.running and rounds < ROUNDS:
        rounds += bool(len(model.observe().orders) or not len(model.book))
        model.step()
    offers = model.log.offers()
    return [column.tobytes() for column in (offers.minute, offers.courier, offers.orders, offers.price)]
