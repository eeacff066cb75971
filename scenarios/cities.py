"""The place where a scenario happens: streets, or a benchmark's straight lines."""

from pathlib import Path

from waimai.model.roads.city import City
from waimai.model.roads.maps import load_city, settle_map
from waimai.model.settings import MapSettings
from waimai.scenarios.grubhub.instance import Instance
from waimai.scenarios.schema import Scenario


def open_map(scenario: Scenario) -> tuple[MapSettings, City, Instance | None]:
    """The settings of the map that is really used, its city, and the instance that it is part of."""
    if scenario.map.instance:
        instance = Instance.read(Path(scenario.map.instance))
        return scenario.map, instance.city(), instance
    settled, file = settle_map(scenario.map, Path(scenario.folder) if scenario.folder else None)
    return settled, load_city(settled, file), None
