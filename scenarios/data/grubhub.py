"""An instance's four files, read as they are, and turned into a city, its orders, its couriers and its rules."""

import hashlib
import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from waimai.model.behaviour.demand import Demand
from waimai.model.core.fleet import ListedCouriers
from waimai.model.errors import WaimaiError
from waimai.model.roads.city import City
from waimai.model.roads.network import KM_PER_DEGREE, Roads
from waimai.model.roads.router import MAX_TABLE_NODES
from waimai.model.roads.straight import StraightRouter
from waimai.model.text import read_text

PARAMETERS = (
    *("meters_per_minute", "pickup service minutes", "dropoff service minutes", "target click-to-door"),
    *("maximum click-to-door", "pay per order", "guaranteed pay per hour"),
)
FILES = {
    "restaurants.txt": ("restaurant", "x", "y"),
    "orders.txt": ("order", "x", "y", "placement_time", "restaurant", "ready_time"),
    "couriers.txt": ("courier", "x", "y", "on_time", "off_time"),
    "instance_parameters.txt": PARAMETERS,
}
NAMES = ("restaurant", "order", "courier")
ROOMY = 20  # A bundle has no limit, but the engine's routes have.


def is_instance(folder: Path) -> bool:
    return sum((folder / name).is_file() for name in FILES) >= 2


@dataclass(frozen=True, eq=False)
class Instance:
    """Tables are indexed by name, and hold each row's `line`. Places are restaurants, then orders, then couriers."""

    name: str
    restaurants: pd.DataFrame
    orders: pd.DataFrame
    couriers: pd.DataFrame
    parameters: dict[str, float]

    @staticmethod
    def read(folder: Path) -> "Instance":
        restaurants, orders, couriers, parameters = (_table(folder / name, columns) for name, columns in FILES.items())
        rules = [
            (
                "orders.txt",
                orders,
                ~orders.restaurant.isin(restaurants.index),
                "its restaurant is not in restaurants.txt",
            ),
            ("orders.txt", orders, orders.ready_time < orders.placement_time, "it is ready before it is placed"),
            ("couriers.txt", couriers, couriers.off_time < couriers.on_time, "the shift ends before it starts"),
            ("instance_parameters.txt", parameters, parameters.meters_per_minute <= 0, "the speed is not above 0"),
        ]
        for name, table, broken, problem in rules:
            if broken.any():
                raise WaimaiError(f"{folder / name}, line {table.line[broken].iloc[0]}: {problem}. Mend that row.")
        if len(restaurants) + len(orders) + len(couriers) > MAX_TABLE_NODES:
            raise WaimaiError(f"{folder} has over {MAX_TABLE_NODES:,} places. Split it into smaller instances.")
        # Doors become nodes in this order, which must not tell a policy which is next.
        orders = orders.sort_values(["x", "y", "line"])
        return Instance(folder.name, restaurants, orders, couriers, parameters.iloc[0].to_dict())

    @cached_property
    def places(self) -> pd.DataFrame:
        return pd.concat([table[["x", "y"]] for table in (self.restaurants, self.orders, self.couriers)])

    def settings(self) -> dict[str, Any]:
        speed, counter, door, target, longest, per_order, per_hour = (self.parameters[name] for name in PARAMETERS)
        rules = {"route": "trips", "offers_en_route": True, "moves": True, "strict_shifts": True, "bundle": 8}
        rules |= {"counter_min": counter, "door_min": door, "late_after_min": target, "lost_after_min": longest}
        return {
            "description": f"Meal delivery routing instance {self.name}, ridden at {speed:g} m a minute.",
            "minutes": float(max(self.couriers.off_time.max(), self.orders.placement_time.max() + 1)),
            "start_time": "0:00",
            "currency": "USD",
            "couriers": {"count": len(self.couriers), "capacity": ROOMY, "acceptance": "always"},
            "rules": rules,
            "pay": {"per_minute": 0.0, "per_order": per_order},
            "regulation": {"hourly_guarantee": per_hour},
            # The benchmark's aim: the reward is minus the minutes to the door, and an order left out costs far more.
            "reward": dict.fromkeys(("per_order", "per_km", "pay", "late", "long_delay"), 0.0)
            | {"delay": 1.0, "lost": 5 * longest},
        }

    def city(self) -> City:
        metres = self.places.to_numpy()
        lon, lat = ((metres - (metres.min(axis=0) + metres.max(axis=0)) / 2) / 1000 / KM_PER_DEGREE).T
        none = np.empty(0, int)
        roads = Roads(np.arange(len(metres)) + 1, lon, lat, none, none, np.empty(0), np.empty(0, str))
        table = np.ceil(cdist(metres, metres) / self.parameters["meters_per_minute"]).astype(np.float32)
        # Two restaurants at one spot are still two counters.
        between = table[: len(self.restaurants), : len(self.restaurants)]
        between[(between == 0) & ~np.eye(len(between), dtype=bool)] = 1e-6
        content = "".join(
            table.drop(columns="line").to_csv() for table in (self.restaurants, self.orders, self.couriers)
        )
        digest = hashlib.sha256(f"{content}{[self.parameters[name] for name in PARAMETERS]}".encode()).hexdigest()
        return City(self.name, False, digest, roads, StraightRouter(roads, table, len(self.restaurants)), 0, 0)

    def demand(self) -> Demand:
        orders = self.orders
        pickup, dropoff = (
            self.restaurants.index.get_indexer(orders.restaurant),
            len(self.restaurants) + np.arange(len(orders)),
        )
        demand = Demand(
            orders.placement_time.to_numpy(), pickup, dropoff, orders.line.to_numpy(), orders.ready_time.to_numpy()
        )
        return demand.take(demand.placed_min.argsort(kind="stable"))

    def listed_couriers(self) -> ListedCouriers:
        start = len(self.restaurants) + len(self.orders) + np.arange(len(self.couriers))
        return ListedCouriers(start, self.couriers.on_time.to_numpy(), self.couriers.off_time.to_numpy())


def _table(path: Path, columns: tuple[str, ...]) -> pd.DataFrame:
    if not path.is_file():
        raise WaimaiError(f"{path.parent} has no {path.name}. An instance needs {', '.join(FILES)}.")
    split = ([cell.strip(' "') for cell in line.split("\t")] for line in read_text(path).split("\n"))
    lines = [(number, cells) for number, cells in enumerate(split, 1) if any(cells)]
    header = [name.lower() for name in lines[0][1]] if lines else []
    if missing := [name for name in columns if name not in header]:
        raise WaimaiError(f"{path} has no column {missing[0]!r}. Its header needs {', '.join(columns)}, between tabs.")
    if len(lines) < 2:
        raise WaimaiError(f"{path} has a header but no rows. Add at least one.")
    rows = [
        {
            name: _cell(dict(zip(header, cells, strict=False)).get(name, ""), name, f"{path}, line {number}")
            for name in columns
        }
        | {"line": number}
        for number, cells in lines[1:]
    ]
    table = pd.DataFrame(rows)
    if columns[0] not in NAMES:
        return table
    if (repeated := table[columns[0]].duplicated()).any():
        raise WaimaiError(
            f"{path}, line {table.line[repeated].iloc[0]}: this {columns[0]} is listed twice. Remove one."
        )
    return table.set_index(columns[0])


def _cell(text: str, column: str, place: str) -> str | float:
    if column in NAMES:
        if len(text.split()) != 1:
            raise WaimaiError(f"{place}, column {column}: {text!r} is not a name. Give one word.")
        return text
    if column in ("x", "y") and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text):
        raise WaimaiError(f"{place}, column {column}: the point in {text} may mark thousands. Give whole metres.")
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (value < 0 and column not in ("x", "y")):
        raise WaimaiError(
            f"{place}, column {column}: {text!r} will not do. Put a plain number there; no time is below 0."
        )
    if column.endswith("_time") and not value.is_integer():
        raise WaimaiError(f"{place}, column {column}: {text} is not a whole minute. Round it.")
    return value
