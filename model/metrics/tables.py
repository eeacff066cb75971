"""A run's results as tables, in the map's own node ids. docs/results.md describes every column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.log import Offers
from waimai.model.core.model import Model
from waimai.model.core.orders import Status
from waimai.model.metrics.accounts import late_orders, online_spans, overlap, scored_orders, settle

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
    stops, offers, ledger = _stops(model), offers_table(model, model.log.offers()), settle(model)
    couriers = _couriers(model, stops, offers, ledger)
    ledger = ledger.assign(courier=_ids(ledger.courier.to_numpy()), order=_ids(ledger.order.to_numpy()))
    return Tables(*(with_own_ids(table, model) for table in (orders_table(model), stops, offers, ledger, couriers)))


def with_own_ids(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The user's ids, each beside the run's number for that order or courier."""
    for column, ids in (("order", model.book.ids.get("order_id")), ("courier", model.fleet.ids)):
        if ids is not None and column in table:
            table = table.drop(columns=f"{column}_id", errors="ignore")
            own = np.append(np.asarray(ids, object), "")[table[column].to_numpy(int, na_value=-1)]
            table.insert(table.columns.get_loc(column) + 1, f"{column}_id", pd.Series(own, table.index, str))
    if (ids := model.book.ids.get("order_id")) is not None and "orders" in table:
        bundles = [" | ".join([ids[int(order)] for order in bundle.split()]) for bundle in table.orders]
        table.insert(table.columns.get_loc("orders") + 1, "order_ids", pd.Series(bundles, table.index, str))
    return table


def _ids(values: Ints) -> pd.arrays.IntegerArray:
    """-1 becomes an empty cell."""
    return pd.arrays.IntegerArray(values.astype(np.int64), values < 0)


def orders_table(model: Model, rows: Ints | slice = slice(None)) -> pd.DataFrame:
    book, roads = model.book, model.city.roads
    pickup, dropoff = book.pickup[rows], book.dropoff[rows]
    times = ("placed_min", "ready_min", "accepted_min", "picked_min", "delivered_min", "cancelled_min", "expected_min")
    columns = {
        "order": np.arange(len(book))[rows],
        "scored": scored_orders(model)[rows],
        "status": STATUS_NAMES[book.status[rows]],
        "courier": _ids(book.courier[rows]),
        **{name: getattr(book, name)[rows] for name in times},
        "pickup_node": roads.ids[pickup],
        "dropoff_node": roads.ids[dropoff],
        "direct_km": book.direct_km[rows],
        "direct_min": book.direct_min[rows].astype(float),
        "straight_km": roads.straight_km(pickup, dropoff),
        "late": late_orders(model)[rows],
        **({} if book.line is None else {"line": book.line[rows]}),
        **{name: pd.Series(ids[rows], dtype=str) for name, ids in book.ids.items()},
    }
    return pd.DataFrame(columns)


def made_stops(model: Model, first: int = 0) -> pd.DataFrame:
    """In the order in which they were reached, from the `first` on."""
    types = {"courier": int, "kind": str, "order": int, "node": int, "arrive_min": float, "leave_min": float}
    stops = pd.DataFrame(model.log.stops[first:], columns=list(types)).astype(types)
    return stops.assign(order=_ids(stops.order.to_numpy()), node=model.city.roads.ids[stops.node.to_numpy()])


def _stops(model: Model) -> pd.DataFrame:
    stops = made_stops(model).sort_values("courier", kind="stable", ignore_index=True)
    node = model.city.roads.rows(stops.node)
    came_from = np.where(stops.kind == "start", node, np.roll(node, 1))
    change = (stops.kind == "pickup").astype(int) - (stops.kind == "dropoff")
    return stops.assign(km=model.city.router.km(came_from, node), load=change.groupby(stops.courier).cumsum())


def offers_table(model: Model, offers: Offers, first: int = 0) -> pd.DataFrame:
    orders = [" ".join([str(order) for order in row if order >= 0]) for row in offers.orders.tolist()]
    return pd.DataFrame(
        {
            "offer": first + np.arange(len(offers.minute)),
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
            "scored_online_min": overlap(start, end, model.config.scored_span),
            **(
                {"swaps": total(stops.courier, stops.kind == "swap").astype(int)}
                if model.config.battery.range_km
                else {}
            ),
            **_quests(model),
        }
    )


def _quests(model: Model) -> dict[str, object]:
    if not (model.quest and model.followers):
        return {}
    everyone = range(len(model.fleet))
    outcomes = pd.Series(map(model.quest.outcome, everyone), dtype=str)
    return {"follower": np.isin(everyone, model.followers.rows), "quest": outcomes, "quest_min": model.quest.ended_min}
