"""In which settings scenarios differ."""

from typing import Any, NamedTuple

from waimai.model.config.sections import WITH_ADDED_DEFAULTS
from waimai.scenarios.config.schema import Scenario, flattened


class Change(NamedTuple):
    """A setting's two values. One that is not set is None."""

    before: Any
    now: Any


def settings_by_key(scenario: Scenario) -> dict[str, Any]:
    """What `Scenario.to_dict` gives, by dotted key, with the defaults of `Added` settings too."""
    with_defaults = scenario.model_dump(
        mode="json", exclude_none=True, exclude={"start_time"}, context=WITH_ADDED_DEFAULTS
    )
    return flattened(scenario.to_dict()) | flattened(with_defaults)


def changed_settings(before: Scenario, now: Scenario) -> dict[str, Change]:
    """The settings that differ, in the order of their keys. `[provenance]` only records the inputs, and is left out."""
    old = settings_by_key(before)
    new = settings_by_key(now)
    keys = sorted(key for key in old | new if not key.startswith("provenance."))
    return {key: Change(old.get(key), new.get(key)) for key in keys if old.get(key) != new.get(key)}
