"""Where a scenario's `train.orders_per_hour` was set, and whether demand was set further down than that."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from waimai.scenarios.config.layers import Layer


class RangeSource(NamedTuple):
    """What is known of `train.orders_per_hour` beside its value.

    Attributes:
        origin: The name of the file that set it. It is empty if the caller did.
        is_superseded: Whether a later file, or the caller, has set `demand.orders_per_hour` and no range to go with it.
    """

    origin: str = ""
    is_superseded: bool = False


def trace_demand_range(before: RangeSource, files: Sequence["Layer"], overrides: Sequence["Layer"]) -> RangeSource:
    """Follow the range through a scenario's files, from the lowest up, and then through the caller's overrides.

    The overrides count as one file, so their order does not matter.
    """
    source = before
    for layer in files:
        source = _after([layer], Path(layer.origin).name, source)
    return _after(overrides, "", source)


def _after(layers: Sequence["Layer"], origin: str, before: RangeSource) -> RangeSource:
    if any(_sets_rate(layer, "train") for layer in layers):
        return RangeSource(origin)
    if any(_sets_rate(layer, "demand") for layer in layers):
        return before._replace(is_superseded=True)
    return before


def _sets_rate(layer: "Layer", table: str) -> bool:
    settings = layer.settings.get(table)
    return isinstance(settings, dict) and "orders_per_hour" in settings
