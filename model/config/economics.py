"""The `[pay]`, `[reward]` and `[economics]` tables."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from waimai.model.config.input_files import FileKind, InputFile, PluginOptions
from waimai.model.config.sections import Added, Amount, Section

ComponentTable = Annotated[dict[str, Any], InputFile(FileKind.OPTIONS, plugin_key="component")]
"""A user's own component. It names its class as `component`, and its other keys go to that class."""


class PaySettings(Section):
    """What couriers are paid at a price of 1, in the scenario's currency.

    Attributes:
        scheme: "linear", which adds up the rates below, or a class of the user's.
        scheme_options: The keys that this class is built with.
        per_minute: Base pay for each minute of added work.
        per_order: Base pay for each order.
        per_km: Base pay for each km of direct road from restaurant to door.
        minimum: The least base pay of an offer.
        per_hour: A wage for each hour online.
    """

    scheme: Annotated[str, InputFile(FileKind.PLUGIN, hashed_as="pay")] = "linear"
    scheme_options: PluginOptions = Field(default={})
    per_minute: Amount = 1.0
    per_order: Amount = 0.0
    per_km: Amount = 0.0
    minimum: Amount = 0.0
    per_hour: Amount = 0.0

    @model_validator(mode="after")
    def _check_options_are_used(self) -> Self:
        if self.scheme_options and self.scheme == "linear":
            raise ValueError("`scheme_options` is for a class of your own; set the keys of [pay] instead")
        return self


class RewardSettings(Section):
    """What the platform gains and loses, in the scenario's currency.

    Attributes:
        per_order: Revenue for each order delivered.
        per_km: Revenue for each km of direct road from restaurant to door.
        pay: A factor on couriers' pay, which is a cost.
        late: The cost of a late order.
        delay: The cost of a minute from placement to door.
        long_delay: A further cost for each minute beyond `long_delay_after_min`.
        long_delay_after_min: The minutes from placement at which that further cost begins.
        price: The cost of an accepted offer's price, less 1.
        refusal: The cost of a refused offer.
        cancelled: The cost of a cancelled order.
        lost: The cost of an order that nobody accepted.
        logged_off: The cost of a courier who logs off over poor offers. It stands for the rest of their day.
        discount: The discount factor for each minute, in `study_reward` only.
    """

    per_order: Amount = 3.0
    per_km: Amount = 5.0
    pay: Amount = 0.04
    late: Amount = 3.0
    delay: Amount = 1 / 60
    long_delay: Amount = 5 / 60
    long_delay_after_min: Amount = 40.0
    price: Amount = 0.0
    refusal: Amount = 0.0
    cancelled: Amount = 0.0
    lost: Amount = 0.0
    logged_off: Added[Amount] = 0.0
    discount: Annotated[float, Field(gt=0, le=1)] = 0.9
