"""A run's results as tables, in the map's own node ids. docs/results.md describes every column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.fleet import Choice
from waimai.model.ledger import late_orders, online_spans, overlap, scored_orders, settle
from waimai.model.model import Model
from waimai.model.orders import Status

CHOICE_NAMES = np.array([choice.name.lower() for choice in Choice])
STATUS_NAMES = np.array([status.name.lower() for status in Status])


@dataclass(frozen=True, eq=False)
class Tables:
    orders: pd.DataFrame
    stops: pd.DataFrame
    offers: pd.DataFrame
    ledger: pd.DataFrame
    couriers: pd.DataFrame


def tabulate(model: Model) -> Tables:
    stops, offers, ledger = _stops(model), _offers(model), settle(model)
    couriers = _couriers(model, stops, offers, ledger)
    ledger = ledger.assign(courier=_ids(ledger.courier.to_numpy()), order=_ids(ledger.order.to_numpy()))
    return Tables(_orders(model), stops, offers, ledger, couriers)


def _ids(values: Ints) -> pd.arrays.IntegerArray:
    """-1 becomes an empty cell."""
    return pd.arrays.IntegerArray(values.astype(np.int64), values < 0)


def _orders(model: Model) -> pd.DataFrame:
    book, roads = model.book, model.city.roads
    columns = {
        "order": np.arange(len(book)),
        "scored": scored_orders(model),
        "status": STATUS_NAMES[book.status],
        "courier": _ids(book.courier),
        "placed_min": book.placed_min,
        "ready_min": book.ready_min,
        "accepted_min": book.accepted_min,
        "picked_min": book.picked_min,
        "delivered_min": book.delivered_min,
        "cancelled_min": book.cancelled_min,
        "expected_min": book.expected_min,
        "pickup_node": roads.ids[book.pickup],
        "dropoff_node": roads.ids[book.dropoff],
        "direct_km": book.direct_km,
        "direct_min": book.direct_min.astype(float),
        "straight_km": roads.straight_km(book.pickup, book.dropoff),
        "late": late_orders(model),
    }
    return pd.DataFrame(columns if book.line is None else columns | {"line": book.line})


def _stops(model: Model) -> pd.DataFrame:
    types = {"courier": int, "kind": str, "order": int, "node": int, "arrive_min": float, "leave_min": float}
    stops = pd.DataFrame(model.log.stops, columns=list(types)).astype(types)
    stops = stops.sort_values("courier", kind="stable", ignore_index=True)
    node = stops.node.to_numpy()
    came_from = np.where(stops.kind == "start", node, np.roll(node, 1))
    change = (stops.kind == "pickup").astype(int) - (stops.kind == "dropoff")
    return stops.assign(
        order=_ids(stops.order.to_numpy()),
        node=model.city.roads.ids[node],
        km=model.city.router.km(came_from, node),
        load=change.groupby(stops.courier).cumsum(),
    )


def _offers(model: Model) -> pd.DataFrame:
    offers = model.log.offers()
    orders = [" ".join([str(order) for order in row if order >= 0]) for row in offers.orders.tolist()]
    return pd.DataFrame(
        {
            "offer": np.arange(len(offers.minute)),
            "minute": offers.minute,
            "courier": offers.courier,
            "orders": pd.Series(orders, dtype=str),
            "price": offers.price,
            "work_min": offers.work_min,
            "pay": offers.pay,
            "accepted": offers.accepted,
            "wage": offers.wage,
            "quoted_reward": offers.reward,
            "scored": scored_orders(model)[offers.orders[:, 0]],
        }
    )


def _couriers(model: Model, stops: pd.DataFrame, offers: pd.DataFrame, ledger: pd.DataFrame) -> pd.DataFrame:
    fleet = model.fleet

    def total(courier: pd.Series | Floats, values: pd.Series | Floats) -> Floats:
        return np.bincount(np.asarray(courier, int), np.asarray(values, float), len(fleet)).astype(float)

    start, end = online_spans(model)
    worker, trip_start, trip_end = np.reshape(model.log.trips, (-1, 3)).T
    paid = ledger[ledger.paid != 0]
    return pd.DataFrame(
        {
            "courier": np.arange(len(fleet)),
            "choice": CHOICE_NAMES[fleet.choice],
            "reservation": fleet.reservation,
            "speed": fleet.speed,
            "capacity": fleet.capacity,
            "earnings": total(paid.courier, paid.paid),
            "offers": fleet.offers,
            "refusals": total(offers.courier, ~offers.accepted).astype(int),
            "online_min": end - start,
            "engaged_min": total(worker, trip_end - trip_start),
            "km": total(stops.courier, stops.km),
            "empty_km": total(stops.courier, stops.km * (stops.load.shift(fill_value=0) == 0)),
            "scored_earnings": total(paid.courier, paid.paid * paid.scored),
            "scored_online_min": overlap(start, end, model.world.scored_span),
        }
    )
