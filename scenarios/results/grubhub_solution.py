"""The three files in which the Grubhub benchmark takes a solution: making them from a run, writing and reading them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.metrics.tables import Tables
from waimai.model.text import read_text
from waimai.scenarios.data.grubhub import Instance

ASSIGNMENTS = "solution_info_assignments.txt"
ORDERS = "solution_info_orders.txt"
COURIERS = "solution_info_couriers.txt"
HEADERS = {
    ASSIGNMENTS: "assignment_time pickup_time courier orders",
    ORDERS: "order placement_time ready_time pickup_time dropoff_time courier",
    COURIERS: "courier departure_time origin destination",
}
START_PLACE = "0"  # The benchmark's name for wherever a courier begins the day.


def solution_files(instance: Instance, tables: Tables) -> dict[str, str]:
    """The text of each solution file, by its name, for a run of the instance."""
    # The map's nodes count from 1 through the restaurants, the orders' doors and the couriers' starting places.
    start_places = [START_PLACE] * len(instance.couriers)
    place_names = np.array([*instance.restaurants.index, *instance.orders.index, *start_places], object)
    orders = tables.orders.assign(order_name=place_names[tables.orders.dropoff_node - 1])
    stops = tables.stops.assign(
        courier_name=instance.couriers.index[tables.stops.courier],
        place=place_names[tables.stops.node - 1],
    )
    deliveries = _deliveries(instance, orders, stops)
    order_columns = ["order_name", "placed_min", "ready_min", "picked_min", "delivered_min", "courier_name"]
    rows = {
        ASSIGNMENTS: _assignments(deliveries),
        ORDERS: deliveries.sort_values("line")[order_columns],
        COURIERS: _moves(stops),
    }
    return {name: _as_text(HEADERS[name], table) for name, table in rows.items()}


def write_solution(folder: Path, files: Mapping[str, str]) -> None:
    """Write the files into a folder that exists, with Unix line ends on every system."""
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8", newline="\n")


def read_solution(folder: Path) -> dict[str, str]:
    """The text of each solution file in a folder, by its name."""
    for name in HEADERS:
        if not (folder / name).is_file():
            raise WaimaiError(f"{folder} has no {name}. A solution needs {', '.join(HEADERS)}.")
    return {name: read_text(folder / name) for name in HEADERS}


def _deliveries(instance: Instance, orders: pd.DataFrame, stops: pd.DataFrame) -> pd.DataFrame:
    """The delivered orders in the order of their drop-offs, each with its trip, courier and time of pickup."""
    served = stops[stops.order.notna()]
    is_pickup = served.kind == "pickup"
    starts_trip = is_pickup & (served.kind.shift() != "pickup")
    trip = starts_trip.cumsum()
    # A trip's meals change hands together, half a service before the courier leaves.
    left_min = served[is_pickup].leave_min.groupby(trip).max()
    picked_min = left_min - instance.parameters["pickup service minutes"] / 2

    dropoffs = served[served.kind == "dropoff"]
    deliveries = orders.iloc[dropoffs.order.to_numpy(int)].assign(
        trip=trip[dropoffs.index].to_numpy(),
        courier_name=dropoffs.courier_name.to_numpy(),
    )
    return deliveries.assign(picked_min=deliveries.trip.map(picked_min))


def _assignments(deliveries: pd.DataFrame) -> pd.DataFrame:
    """A row for each trip. A trip counts as assigned when its last order was accepted."""
    columns = {"accepted_min": "max", "picked_min": "first", "courier_name": "first", "order_name": " ".join}
    return deliveries.groupby("trip").agg(columns).sort_values("accepted_min", kind="stable")


def _moves(stops: pd.DataFrame) -> pd.DataFrame:
    """A row for each ride from one place to another."""
    previous = stops.shift()
    has_moved = (stops.kind != "start") & (stops.node != previous.node)
    return pd.concat([stops.courier_name, previous.leave_min, previous.place, stops.place], axis=1)[has_moved]


def _as_text(header: str, table: pd.DataFrame) -> str:
    lines = [" ".join(map(_format_cell, row)) for row in table.to_numpy()]
    return "\n".join([header, *lines]) + "\n"


def _format_cell(cell: str | float) -> str:
    return cell if isinstance(cell, str) else f"{round(cell, 3):.10g}"
