"""Finding the classes that a scenario names for the model, and building them for each episode."""

from typing import Any

from waimai.model.behaviour.acceptance import built_in_curves
from waimai.model.core.parts import ModelParts
from waimai.model.economics.pay import LinearPay
from waimai.model.errors import WaimaiError
from waimai.model.quests.situations import Behaviour
from waimai.policies.plugins import build, find_class, source_hash
from waimai.scenarios.config.schema import Scenario


class PartsFactory:
    """Makes fresh `ModelParts` for each episode. `hashes` pins the users' files behind them."""

    def __init__(self, scenario: Scenario) -> None:
        self._acceptance = _find_acceptance(scenario)
        self._scheme = find_class(scenario.pay.scheme, "pay scheme", {"linear": LinearPay})
        self.hashes = {"acceptance": source_hash(self._acceptance), "pay": source_hash(self._scheme)}
        self.make(scenario, None)  # A mistake in a plugin's keys need not wait for the map.

    def make(self, scenario: Scenario, behaviour: Behaviour | None) -> ModelParts:
        couriers, pay = scenario.couriers, scenario.pay
        acceptance: Any = self._acceptance
        if isinstance(acceptance, type):
            acceptance = build(acceptance, couriers.acceptance_options, "acceptance", "chance")
        if self._scheme is LinearPay:
            return ModelParts(acceptance, LinearPay(pay), behaviour)
        return ModelParts(acceptance, build(self._scheme, pay.scheme_options, "pay scheme", "base_pay"), behaviour)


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
