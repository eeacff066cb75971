"""The page's form of settings, and the scenario keys that its fields stand for."""

from typing import Any, Self

from pydantic import ValidationError

from waimai.model.config.sections import Section, explain
from waimai.model.errors import WaimaiError
from waimai.scenarios.config.schema import Scenario

FIELD_KEYS = {
    "couriers": "couriers.count",
    "orders_per_hour": "demand.orders_per_hour",
    "regime": "privacy.regime",
    "withhold": "privacy.withhold",
    "seed": "seed",
}


class Form(Section):
    """The form's values. `scenario` and the policies are labels that a `Menu` gave out.

    A second run is shown if `beside_policy` or `beside_regime` is not empty.
    """

    scenario: str
    policy: str
    couriers: int
    orders_per_hour: float
    regime: str
    withhold: float
    seed: str  # As text, because JavaScript rounds large numbers.
    beside_policy: str = ""
    beside_regime: str = ""

    @classmethod
    def from_page(cls, values: dict[str, Any]) -> Self:
        """Check the values that a page has sent."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            key, problem = explain(error)
            raise WaimaiError(f"Setting {key}: {problem.replace('None will', 'an empty box will')}") from None

    def for_each_run(self) -> list[Self]:
        """This form, followed by one with the second run's policy and regime if there is a second run."""
        if not self.beside_policy and not self.beside_regime:
            return [self]
        changes = {"policy": self.beside_policy or self.policy, "regime": self.beside_regime or self.regime}
        return [self, self.model_copy(update=changes)]

    def settings(self, scenario: Scenario) -> dict[str, Any]:
        """The dotted keys to lay over `scenario`, which is the one that this form names."""
        values = self.model_dump()
        if self.regime != "consent":
            values["withhold"] = 0.0
        # Any other seed stays text, and the scenario's own check says what is wrong with it.
        if self.seed.isdecimal() and len(self.seed) < 30:
            values["seed"] = int(self.seed)
        fixed = fixed_fields(scenario)
        return {key: values[field] for field, key in FIELD_KEYS.items() if field not in fixed}


def fixed_fields(scenario: Scenario) -> list[str]:
    """The fields that cannot be changed, because one of the scenario's files decides them."""
    fields = []
    if scenario.map.instance or scenario.couriers.file:
        fields.append("couriers")
    if scenario.map.instance or scenario.demand.file:
        fields.append("orders_per_hour")
    if scenario.choice.weights:
        fields.append("withhold")
    return fields
