"""A table of restaurants."""

import re

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.behaviour.demand import Restaurants
from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import RESTAURANTS
from waimai.scenarios.data.places import read_places
from waimai.scenarios.data.table import InputTable, TableSummary, sorted_rows

MAX_PREPARATION_MIN = 240
MAX_WEIGHT = 1e15

_DURATION = re.compile(r"0?([0-3]):([0-5]\d):([0-5]\d(?:\.\d+)?)")  # 0:12:30.


def read_restaurants(config: SimulationConfig, city: City) -> tuple[Restaurants, set[str], TableSummary]:
    """Read `restaurants.file`.

    Returns:
        The restaurants that are kept, the ids of those that are dropped, and the table's summary.
    """
    table = InputTable(config.restaurants, "restaurants", RESTAURANTS)
    datum = config.restaurants.coordinates or config.demand.coordinates
    node = read_places(table, city, datum, what="restaurant")
    table.require()
    ids = table.ids()
    preparation_min = read_preparation(table)
    weight: Floats = np.ones(len(table))
    if "weight" in table:
        weight = table.numbers_between("weight", 0, MAX_WEIGHT, "Give 0 or more")
    kept, summary = table.finish()
    if not weight[kept].any():
        raise WaimaiError(f"{table.path}, column {table.column_name('weight')}: every weight is 0. Give some more.")

    rows = sorted_rows(kept, node, weight, preparation_min, ids)
    restaurants = Restaurants(
        node=node[rows],
        weight=weight[rows],
        preparation_min=None if preparation_min is None else preparation_min[rows],
        id=None if ids is None else ids[rows],
    )
    dropped_ids = set() if ids is None else set(ids[~kept])
    return restaurants, dropped_ids, summary


def read_preparation(table: InputTable) -> Floats | None:
    """The cooking times in minutes, which may be written as 12.5 or as 0:12:30. None if the table has none."""
    if "preparation" not in table:
        return None
    durations = [_DURATION.fullmatch(cell) for cell in table.normalised_cells("preparation")]
    if not any(durations):
        return table.numbers_between("preparation", 0, MAX_PREPARATION_MIN, "Give minutes, not seconds")
    minutes = np.array([_minutes_of(duration) for duration in durations])
    table.refuse(np.isnan(minutes), "preparation", "write this like the others: 0:12:30")
    return minutes


def _minutes_of(duration: re.Match[str] | None) -> float:
    if duration is None:
        return np.nan
    hours, minutes, seconds = duration.groups()
    return 60 * int(hours) + int(minutes) + float(seconds) / 60
