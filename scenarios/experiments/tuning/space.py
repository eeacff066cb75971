"""The search space: which of a policy's keys are tuned, from what values, and within what ranges."""

import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from pydantic import BaseModel

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.pairing import find_pricer
from waimai.policies.plugins import declared_settings, keys_of
from waimai.policies.plugins.search_ranges import SearchRanges
from waimai.policies.registry import BEST_RULE, PolicyKind, find_rule
from waimai.scenarios.loading.scenario import LoadedScenario

SIGNIFICANT_DIGITS = 4  # Values are rounded before they are tried, so that the printed keys are those that ran.
LOG_SPAN_FROM_ZERO = 300.0  # A logarithmic range that starts at 0 turns linear this many times below its highest value.
ZERO_MARGIN = 0.15  # In a range that starts at 0, the coordinates up to this all mean 0, which often turns a part off.


@dataclass(frozen=True)
class Dimension:
    """One tuned number, and its mapping to a coordinate from 0 to 1.

    Attributes:
        key: The policy's key.
        item: The number's place in the key's list, or None if the key is one number.
        start: Its value in the policy as it stands, or None if it has none.
        low: The lowest value that is tried.
        high: The highest.
        is_log: Whether the scale is logarithmic.
    """

    key: str
    item: int | None
    start: float | None
    low: float
    high: float
    is_log: bool

    @property
    def name(self) -> str:
        """Its column in the table of trials."""
        return self.key if self.item is None else f"{self.key}[{self.item}]"

    @property
    def is_whole(self) -> bool:
        """Whether only whole numbers are tried."""
        return all(isinstance(value, Integral | None) for value in (self.start, self.low, self.high))

    def value_at(self, coordinate: float) -> float:
        """The value to try at a coordinate."""
        share = max(coordinate - self._margin, 0) / (1 - self._margin)
        if self.is_log:
            share = (self._log_span**share - 1) / (self._log_span - 1)
        value = self.low + share * (self.high - self.low)
        if self.is_whole:
            return round(value)
        rounded = float(f"{value:.{SIGNIFICANT_DIGITS}g}")
        return float(min(max(rounded, self.low), self.high))

    def coordinate_of(self, value: float | None) -> float:
        """The coordinate of a value, or of the nearest one in the range. That of None is the middle."""
        if value is None:
            return 0.5
        share = min(max((value - self.low) / (self.high - self.low), 0), 1)
        if self.is_log:
            share = math.log(1 + share * (self._log_span - 1), self._log_span)
        return self._margin + share * (1 - self._margin)

    @property
    def _margin(self) -> float:
        return ZERO_MARGIN if self.low == 0 else 0.0

    @property
    def _log_span(self) -> float:
        return self.high / self.low if self.low else LOG_SPAN_FROM_ZERO


class SearchSpace:
    """The numbers that a tuning varies.

    Args:
        variants: The scenario with its policy, in each of the settings that it is tuned over.
        asked: The ranges of the keys to tune. If there are none, those that the policy declares are used.
    """

    def __init__(self, variants: Sequence[LoadedScenario], asked: SearchRanges | None) -> None:
        loaded = variants[0]
        parts, keys = _parts_and_keys(loaded)
        present: dict[str, Any] = {}
        declared: dict[str, Any] = {}
        for part in parts:
            present |= _defaults(part)
            declared |= _declared_ranges(part)
        present |= keys

        ranges = dict(asked or {})
        if not ranges:
            unused = set.intersection(*(_unused_keys(variant) for variant in variants))
            ranges = {key: span for key, span in declared.items() if key not in unused}
        if not ranges:
            raise WaimaiError(
                f"{loaded.scenario.policy_name} has no keys with search ranges that matter in this scenario. "
                "Name the keys to tune, as in --key urgency=0:2, or give its class `search_ranges`."
            )
        self.dimensions: list[Dimension] = []
        for key, span in ranges.items():
            self.dimensions += _dimensions_of(key, span, present.get(key))

    @property
    def start_values(self) -> list[float | None]:
        """Each dimension's value in the policy as it stands."""
        return [dimension.start for dimension in self.dimensions]

    def values_at(self, point: Floats) -> list[float | None]:
        """Each dimension's value at a point, which has a coordinate for each."""
        pairs = zip(self.dimensions, point.tolist(), strict=True)
        return [dimension.value_at(coordinate) for dimension, coordinate in pairs]

    def point_of(self, values: Sequence[float | None]) -> Floats:
        """The point at which the dimensions have these values."""
        pairs = zip(self.dimensions, values, strict=True)
        return np.array([dimension.coordinate_of(value) for dimension, value in pairs])

    def keys_with(self, values: Sequence[float | None]) -> dict[str, Any]:
        """The policy's keys, given each dimension's value."""
        keys: dict[str, Any] = {}
        for dimension, value in zip(self.dimensions, values, strict=True):
            if dimension.item is not None:
                keys.setdefault(dimension.key, []).append(value)
            elif value is not None:
                keys[dimension.key] = value
        return keys


def _parts_and_keys(loaded: LoadedScenario) -> tuple[list[Any], dict[str, Any]]:
    """The classes that the policy's keys go to, and the keys that the scenario gives it."""
    entry = loaded.entry
    keys = entry.with_trained_keys(loaded.scenario.policy_keys)
    if entry.name == BEST_RULE:
        entry, keys = find_rule(keys)
    policy_class = entry.load_factory()
    pricer_class = find_pricer(policy_class, keys) if entry.kind is PolicyKind.MATCHER else None
    return [part for part in (policy_class, pricer_class) if part], keys


def _defaults(part: Any) -> dict[str, Any]:
    """The value that a class gives each key that it is not given."""
    settings = declared_settings(part) or part
    if isinstance(settings, type) and issubclass(settings, BaseModel):
        return {key: field.default for key, field in settings.model_fields.items() if not field.is_required()}
    parameters = inspect.signature(part).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def _declared_ranges(part: Any) -> dict[str, Any]:
    """A class's `search_ranges`, without any inherited ones for keys that it no longer takes."""
    ranges = getattr(part, "search_ranges", {})
    if not isinstance(ranges, Mapping):
        raise WaimaiError(f'{part.__name__}.search_ranges must be a dict, as in {{"urgency": (0.0, 2.0)}}.')
    known = keys_of(part)
    return {key: span for key, span in ranges.items() if known is None or key in known}


def _unused_keys(loaded: LoadedScenario) -> set[str]:
    parts, keys = _parts_and_keys(loaded)
    unused: set[str] = set()
    for part in parts:
        if hasattr(part, "unused_keys"):
            unused.update(part.unused_keys(loaded.scenario, keys))
    return unused


def _dimensions_of(key: str, span: Any, start: Any) -> list[Dimension]:
    """One dimension for a key that is a number, and one for each item of a key that is a list."""
    low, high, is_log = _checked_range(key, span)
    starts: dict[int | None, Any] = dict(enumerate(start)) if isinstance(start, list | tuple) else {None: start}
    if start is not None and not (starts and all(map(_is_number, starts.values()))):
        raise WaimaiError(f"policy.{key} is {start!r}, and only numbers can be tuned. Compare its values in a sweep.")
    return [Dimension(key, item, value, low, high, is_log) for item, value in starts.items()]


def _checked_range(key: str, span: Any) -> tuple[float, float, bool]:
    parts = list(span) if isinstance(span, list | tuple) else []
    has_two_ends = len(parts) >= 2 and all(map(_is_number, parts[:2]))
    if not has_two_ends or parts[2:] not in ([], ["log"]) or parts[0] >= parts[1]:
        raise WaimaiError(
            f"The range of {key} is {span!r}. Give its lowest value, then a higher one, "
            'and then "log" if the scale is to be logarithmic.'
        )
    is_log = len(parts) == 3
    if is_log and parts[0] < 0:
        raise WaimaiError(f'The range of {key} starts below 0, so it cannot be logarithmic. Leave out "log".')
    return parts[0], parts[1], is_log


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
