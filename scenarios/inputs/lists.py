"""All the tables that a scenario names, read together."""

from pathlib import Path
from typing import Any, NamedTuple

from waimai.model.demand import Demand, Restaurants
from waimai.model.fleet import Crew
from waimai.model.roads.city import City
from waimai.model.storage import file_hash
from waimai.scenarios.inputs.couriers import read_couriers
from waimai.scenarios.inputs.orders import read_log, within_run
from waimai.scenarios.inputs.restaurants import read_restaurants
from waimai.scenarios.inputs.times import Calendar
from waimai.scenarios.loader import load_scenario
from waimai.scenarios.schema import Scenario


class Lists(NamedTuple):
    """`scenario` has what the tables settle: the fleet's size and ranges, the date, the start and the time zone."""

    scenario: Scenario
    demand: Demand | Restaurants | None
    crew: Crew | None
    counts: dict[str, dict[str, int]]
    hashes: dict[str, str]


def read_lists(scenario: Scenario, city: City) -> Lists:
    calendar, counts = Calendar(scenario, city.roads.centre), {}
    restaurants, dropped, orders, crew = None, set[str](), None, None
    fleet: dict[str, Any] = {}
    if scenario.restaurants.file:
        restaurants, dropped, counts["restaurant_file"] = read_restaurants(scenario, city)
    if scenario.demand.file:
        orders, counts["order_file"] = within_run(read_log(calendar, city, restaurants, dropped), calendar)
    if scenario.couriers.file:
        crew, fleet, counts["courier_file"] = read_couriers(calendar, city)
    files = {section: getattr(scenario, section).file for section in ("demand", "couriers", "restaurants")}
    hashes = {section: file_hash(Path(file)) for section, file in files.items() if file}
    scenario = scenario.model_copy(update=calendar.settled)
    if crew is not None:
        scenario = load_scenario(scenario, {"couriers": fleet | {"file": files["couriers"]}})
    return Lists(scenario, restaurants if orders is None else orders, crew, counts, hashes)
