"""All the tables that a scenario names, read together."""

import copy
import json
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.config.simulation import SimulationConfig
from waimai.model.config.tables import Listing
from waimai.model.core.fleet import ListedCouriers
from waimai.model.roads.city import City
from waimai.model.storage import file_hash
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.data.couriers import read_couriers
from waimai.scenarios.data.orders import OrderLog, read_log, within_run
from waimai.scenarios.data.restaurants import read_restaurants
from waimai.scenarios.data.sheet import Tally
from waimai.scenarios.data.times import Calendar

SECTIONS = ("demand", "couriers", "restaurants")
CLOCK = ("minutes", "warmup_minutes", "cooldown_minutes", "start_time", "date", "time_zone", "day_first")


class Lists(NamedTuple):
    """`scenario` has what the tables settle: the fleet's size and ranges, the date, the start and the time zone."""

    scenario: Scenario
    demand: Demand | Restaurants | None
    listed_couriers: ListedCouriers | None
    counts: dict[str, Tally]
    hashes: dict[str, str]


def read_whole_log(calendar: Calendar, city: City) -> OrderLog:
    """Every sound order of the scenario's table, whatever its day."""
    if not calendar.config.restaurants.file:
        return read_log(calendar, city, None, set())
    return read_log(calendar, city, *read_restaurants(calendar.config, city)[:2])


def read_lists(scenario: Scenario, city: City) -> Lists:
    """A sweep's arms mostly differ in settings that have no bearing on the tables, which are then read once."""
    files = {section: getattr(scenario, section).file for section in SECTIONS}
    hashes = {section: file_hash(Path(file)) for section, file in files.items() if file and Path(file).is_file()}
    settings = scenario.to_dict()
    bearing = {key: settings[key] for key in CLOCK if key in settings}
    bearing |= {
        name: {key: value for key, value in settings[name].items() if key in Listing.model_fields} for name in SECTIONS
    }
    settled, demand, listed_couriers, fleet, counts = _read(json.dumps(bearing), city, str(hashes))
    scenario = scenario.model_copy(update=settled)
    if listed_couriers is not None:
        scenario = load_scenario(scenario, {"couriers": fleet | {"file": files["couriers"]}})
    return Lists(scenario, demand, listed_couriers, copy.deepcopy(counts), hashes)


@lru_cache(maxsize=4)
def _read(settings_json: str, city: City, hashes: str) -> tuple[Any, ...]:
    config = SimulationConfig.model_validate(json.loads(settings_json))
    calendar, counts = Calendar(config, city.roads.centre), {}
    restaurants, dropped, orders, listed_couriers = None, set[str](), None, None
    fleet: dict[str, Any] = {}
    if config.restaurants.file:
        restaurants, dropped, counts["restaurant_file"] = read_restaurants(config, city)
    if config.demand.file:
        orders, counts["order_file"] = within_run(read_log(calendar, city, restaurants, dropped), calendar)
    if config.couriers.file:
        listed_couriers, fleet, counts["courier_file"] = read_couriers(calendar, city)
    return calendar.settled, restaurants if orders is None else orders, listed_couriers, fleet, counts
