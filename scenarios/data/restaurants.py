"""A table of restaurants."""

import re

import numpy as np

from waimai.model.behaviour.demand import Restaurants
from waimai.model.config.simulation import SimulationConfig
from waimai.model.errors import WaimaiError
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import RESTAURANTS
from waimai.scenarios.data.places import read_places
from waimai.scenarios.data.sheet import Sheet, Tally

MOST_PREPARATION_MIN = 240


def read_preparation(sheet: Sheet) -> np.ndarray | None:
    if "preparation" not in sheet:
        return None
    spans = [re.fullmatch(r"0?([0-3]):([0-5]\d):([0-5]\d(?:\.\d+)?)", cell) for cell in sheet.tidied("preparation")]
    if any(spans):
        sheet.refuse(np.array([span is None for span in spans]), "preparation", "write this like the others: 0:12:30")
        return np.array([60 * int(span[1]) + int(span[2]) + float(span[3]) / 60 if span else np.nan for span in spans])
    return sheet.within("preparation", 0, MOST_PREPARATION_MIN, "Give minutes, not seconds")


def read_restaurants(config: SimulationConfig, city: City) -> tuple[Restaurants, set[str], Tally]:
    """Those that are kept, the ids of those that are dropped, and the counts."""
    sheet = Sheet(config.restaurants, "restaurants", RESTAURANTS)
    node = read_places(sheet, city, config.restaurants.coordinates or config.demand.coordinates, what="restaurant")
    sheet.need()
    ids, preparation = sheet.ids(), read_preparation(sheet)
    weight = sheet.within("weight", 0, 1e15, "Give 0 or more") if "weight" in sheet else np.ones(len(sheet))
    kept, counts = sheet.sound()
    if not weight[kept].any():
        raise WaimaiError(f"{sheet.path}, column {sheet.title('weight')}: every weight is 0. Give some more.")
    rows = sheet.in_order(kept, node, weight, preparation, ids)
    listed = Restaurants._make(None if column is None else column[rows] for column in (node, weight, preparation, ids))
    return listed, set() if ids is None else set(ids[~kept]), counts
