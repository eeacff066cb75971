"""Distribution shifts: changes to a scenario, under which a trained controller is evaluated."""

from typing import Any

from waimai.model.errors import WaimaiError
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario, flattened
from waimai.scenarios.loading.scenario import LoadedScenario

FEWER_COURIERS_SHARE = 0.75
# These change what a controller is told, and not the controller.
SHIFTABLE_CONTROL_KEYS = ("control.noise", "control.forecast_days")


def shift_settings(scenario: Scenario) -> dict[str, dict[str, Any]]:
    """Each shift's label and dotted settings: those of `control.shifts`, or else the default ones.

    The default shifts leave alone the orders and couriers that come from a table or a benchmark instance.
    """
    if scenario.control.shifts is not None:
        return {label: flattened(settings) for label, settings in scenario.control.shifts.items()}
    shifts: dict[str, dict[str, Any]] = {}
    if not (scenario.demand.file or scenario.map.instance):
        shifts["demand moved"] = {
            "demand.city_seed": scenario.demand.city_seed + 1,
            "demand.hot_spots": _rotated_hot_spots(scenario),
        }
    shifts["rain"] = {"conditions.rain": True}
    if not (scenario.couriers.file or scenario.map.instance):
        shifts["fewer couriers"] = {"couriers.count": round(FEWER_COURIERS_SHARE * scenario.couriers.count)}
    return shifts


def load_shifted_scenarios(scenario: Scenario) -> dict[str, LoadedScenario]:
    """Load the scenario as it is and under each shift, by label, so that a faulty shift is found before training."""
    if not scenario.control.shift_episodes:
        return {}
    shifts: dict[str, dict[str, Any]] = {"as trained": {}, **shift_settings(scenario)}
    for label, settings in shifts.items():
        if any(key.startswith("control.") and key not in SHIFTABLE_CONTROL_KEYS for key in settings):
            raise WaimaiError(f"control.shifts: {label!r} changes the controller. Shift the world, or control.noise.")

    shifted = {}
    for label, settings in shifts.items():
        try:
            shifted[label] = LoadedScenario(load_scenario(scenario, settings), with_policy=False)
            _ = shifted[label].zone_task  # Making it checks the [control] table.
        except WaimaiError as error:
            raise WaimaiError(f"control.shifts, {label!r}: {error}") from error
    return shifted


def _rotated_hot_spots(scenario: Scenario) -> list[dict[str, Any]]:
    """Each hot spot keeps its hours, and takes the place of the one before it. The first takes the last one's."""
    spots = scenario.demand.hot_spots
    rotated = []
    for number, spot in enumerate(spots):
        previous = spots[number - 1]
        rotated.append(spot.model_dump() | {"lon": previous.lon, "lat": previous.lat})
    return rotated
