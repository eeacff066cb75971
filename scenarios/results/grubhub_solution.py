"""A run of an instance as the benchmark's three solution files."""

import numpy as np
import pandas as pd

from waimai.model.metrics.tables import Tables
from waimai.scenarios.data.grubhub import Instance

ASSIGNMENTS, ORDERS, COURIERS = (f"solution_info_{name}.txt" for name in ("assignments", "orders", "couriers"))
HEADERS = {
    ASSIGNMENTS: "assignment_time pickup_time courier orders",
    ORDERS: "order placement_time ready_time pickup_time dropoff_time courier",
    COURIERS: "courier departure_time origin destination",
}


def solution(instance: Instance, tables: Tables) -> dict[str, str]:
    """Each file's text, by its name."""
    places = np.array([*instance.restaurants.index, *instance.orders.index, *["0"] * len(instance.couriers)], object)
    orders = tables.orders.assign(name=places[tables.orders.dropoff_node - 1])
    stops = tables.stops.assign(name=instance.couriers.index[tables.stops.courier], place=places[tables.stops.node - 1])

    before = stops.shift()
    moved = (stops.kind != "start") & (stops.node != before.node)
    moves = pd.concat([stops.name, before.leave_min, before.place, stops.place], axis=1)[moved]

    served = stops[stops.order.notna()]
    trip = ((served.kind == "pickup") & (served.kind.shift() != "pickup")).cumsum()
    # A trip's meals change hands together, half a service before the courier leaves.
    picked = (
        served[served.kind == "pickup"].leave_min.groupby(trip).max()
        - instance.parameters["pickup service minutes"] / 2
    )
    dropped = served[served.kind == "dropoff"]
    done = orders.iloc[dropped.order.to_numpy(int)].assign(
        trip=trip[dropped.index].to_numpy(), by=dropped.name.to_numpy()
    )
    done["picked_min"] = done.trip.map(picked)
    trips = done.groupby("trip").agg({"accepted_min": "max", "picked_min": "first", "by": "first", "name": " ".join})
    delivered = done.sort_values("line")[["name", "placed_min", "ready_min", "picked_min", "delivered_min", "by"]]
    rows = {ASSIGNMENTS: trips.sort_values("accepted_min", kind="stable"), ORDERS: delivered, COURIERS: moves}
    return {name: "\n".join([HEADERS[name], *map(_line, table.to_numpy()), ""]) for name, table in rows.items()}


def _line(cells: np.ndarray) -> str:
    return " ".join(cell if isinstance(cell, str) else f"{round(cell, 3):.10g}" for cell in cells)
