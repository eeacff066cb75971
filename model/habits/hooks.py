"""Attaching couriers' habits to a model."""

from typing import TYPE_CHECKING

from waimai.model.core.hooks import RoundHook
from waimai.model.habits.drifting import Drifting
from waimai.model.habits.logging_off import LoggingOff

if TYPE_CHECKING:
    from waimai.model.core.model import Model


def habit_hooks(model: "Model") -> list[RoundHook]:
    """The habits that the scenario gives its couriers."""
    couriers = model.config.couriers
    hooks: list[RoundHook] = []
    if couriers.patience_min:
        hooks.append(LoggingOff(model))
    if couriers.drift_after_min:
        hooks.append(Drifting(model))
    return hooks
