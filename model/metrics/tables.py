"""A run's results as tables, in the map's own node ids. docs/results.md describes every column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.log import KIND_NUMBER, KINDS, Offers, Stop
from waimai.model.core.model import Model
from waimai.model.core.order_book import Status
from waimai.model.core.spans import late_orders, online_spells, scored_orders
from waimai.model.economics.ledger import BUILT_IN_KINDS, Ledger
from waimai.model.habits.working_time import Resting
from waimai.model.metrics.supply import spells_text
from waimai.model.quests.followers import Followers

CHOICE_NAMES = np.array([choice.name.lower() for choice in Choice])
STATUS_NAMES = np.array([status.name.lower() for status in Status])
ORDER_TIMES = (
    "placed_min",
    "ready_min",
    "accepted_min",
    "picked_min",
    "delivered_min",
    "cancelled_min",
    "expected_min",
)


@dataclass(frozen=True, eq=False)
class Tables:
    """The five tables of a run.

    Attributes:
        orders: A row for each order.
        stops: A row for each place where a courier stopped or turned.
        offers: A row for each offer.
        ledger: A row for each entry in the platform's accounts.
        couriers: A row for each courier.
    """

    orders: pd.DataFrame
    stops: pd.DataFrame
    offers: pd.DataFrame
    ledger: pd.DataFrame
    couriers: pd.DataFrame


def tabulate(model: Model) -> Tables:
    """The tables of a model as it now stands."""
    ledger = ledger_table(model.ledger)  # It comes first, as it needs the most memory while it is made.
    stops = _stops_table(model)
    offers = offers_table(model, model.log.offers())
    return Tables(
        orders=with_own_ids(orders_table(model), model),
        stops=with_own_ids(stops, model),
        offers=with_own_ids(offers, model),
        ledger=with_own_ids(ledger, model),
        couriers=with_own_ids(_couriers_table(model, stops, offers, ledger), model),
    )


def orders_table(model: Model, rows: Ints | slice = slice(None)) -> pd.DataFrame:
    """All the orders, or only these `rows` of the book."""
    book, roads = model.book, model.city.roads
    pickup = book.pickup[rows]
    dropoff = book.dropoff[rows]
    columns = {
        "order": np.arange(len(book))[rows],
        "scored": scored_orders(model)[rows],
        "status": STATUS_NAMES[book.status[rows]],
        "courier": _optional_ids(book.courier[rows]),
        **{name: getattr(book, name)[rows] for name in ORDER_TIMES},
        "pickup_node": roads.ids[pickup],
        "dropoff_node": roads.ids[dropoff],
        "direct_km": book.direct_km[rows],
        "direct_min": book.direct_min[rows].astype(float),
        "straight_km": roads.straight_km(pickup, dropoff),
        "late": late_orders(model)[rows],
        "due_min": book.due_min[rows],
    }
    if model.config.customers.enabled:
        columns |= {"basket": book.basket[rows], "tip": book.tip[rows]}
    if book.line is not None:
        columns["line"] = book.line[rows]
    for name, ids in book.ids.items():
        columns[name] = pd.Series(ids[rows], dtype=str)
    return pd.DataFrame(columns)


def made_stops(model: Model, first: int = 0) -> pd.DataFrame:
    """The stops in the order in which they were reached, from the `first` on."""
    return _stops_frame(model, model.log.stops(first))


def stops_by_courier(model: Model) -> tuple[np.ndarray, Floats]:
    """All stops as an array of `STOP`, by courier and then by time, and the km ridden to each."""
    stops = model.log.stops()
    stops = stops.take(stops["courier"].argsort(kind="stable"))
    node = stops["node"]
    came_from = np.where(stops["kind"] == KIND_NUMBER["start"], node, np.roll(node, 1))
    return stops, model.city.router.km(came_from, node)


def _stops_frame(model: Model, stops: np.ndarray) -> pd.DataFrame:
    columns: dict[str, Any] = {name: stops[name] for name in Stop._fields}
    columns["kind"] = _names(KINDS, stops["kind"])
    columns["order"] = _optional_ids(stops["order"])
    columns["node"] = model.city.roads.ids[stops["node"]]
    return pd.DataFrame(columns)


def offers_table(model: Model, offers: Offers, first: int = 0) -> pd.DataFrame:
    """These offers, numbered from `first`."""
    return pd.DataFrame(
        {
            "offer": first + np.arange(len(offers.minute)),
            "minute": offers.minute,
            "courier": offers.courier,
            "orders": pd.Series([_bundle_text(orders) for orders in offers.orders.tolist()], dtype=str),
            "price": offers.price,
            "work_min": offers.work_min,
            "pay": offers.pay,
            "accepted": offers.accepted,
            "wage": offers.wage,
            "quoted_reward": offers.reward,
            "scored": scored_orders(model)[offers.orders[:, 0]],
        }
    )


def ledger_table(ledger: Ledger) -> pd.DataFrame:
    """The entries, by time. There is a column `tip` only if `implied_tips` would be wrong."""
    entries = ledger.columns("minute", "kind", "courier", "order", "amount", "scored", "paid", "tip")
    table = pd.DataFrame(
        {
            "minute": entries["minute"],
            "kind": _names(ledger.kinds, entries["kind"]),
            "courier": _optional_ids(entries["courier"]),
            "order": _optional_ids(entries["order"]),
            "amount": entries["amount"],
            "scored": entries["scored"],
            "paid": entries["paid"],
        }
    )
    return table if (implied_tips(table) == entries["tip"]).all() else table.assign(tip=entries["tip"])


def implied_tips(ledger: pd.DataFrame) -> Floats:
    """The tip in each row of a ledger's table: what a courier gets that is no built-in pay, and costs nothing."""
    return np.where((ledger.amount == 0) & ~ledger.kind.isin(BUILT_IN_KINDS), ledger.paid, 0.0)


def with_own_ids(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The table with the user's ids, each beside the run's number for that order or courier."""
    order_ids = model.book.ids.get("order_id")
    for column, ids in (("order", order_ids), ("courier", model.fleet.ids)):
        if ids is not None and column in table:
            or_blank = np.append(np.asarray(ids, object), "")  # An empty cell, as -1, finds the last.
            table = _with_text_after(table, column, f"{column}_id", or_blank[table[column].to_numpy(int, na_value=-1)])
    if order_ids is not None and "orders" in table:
        bundles = [_bundle_of_own_ids(bundle, order_ids) for bundle in table.orders]
        table = _with_text_after(table, "orders", "order_ids", bundles)
    return table


def _with_text_after(table: pd.DataFrame, column: str, name: str, texts: ArrayLike) -> pd.DataFrame:
    table = table.drop(columns=name, errors="ignore")
    table.insert(table.columns.get_loc(column) + 1, name, pd.Series(texts, table.index, str))
    return table


def _bundle_text(orders: list[int]) -> str:
    return " ".join([str(order) for order in orders if order >= 0])


def _bundle_of_own_ids(bundle_text: str, order_ids: np.ndarray) -> str:
    return " | ".join([order_ids[int(order)] for order in bundle_text.split()])


def _names(names: Sequence[str], numbers: Ints) -> Any:
    """A column of text, with the name for each number."""
    return pd.Series(names, dtype=str).array.take(numbers)


def _optional_ids(values: Ints) -> pd.arrays.IntegerArray:
    """-1 becomes an empty cell."""
    return pd.arrays.IntegerArray(values.astype(np.int64), values < 0)


def _stops_table(model: Model) -> pd.DataFrame:
    stops, km = stops_by_courier(model)
    load_change = (stops["kind"] == KIND_NUMBER["pickup"]).astype(int) - (stops["kind"] == KIND_NUMBER["dropoff"])
    load = pd.Series(load_change).groupby(stops["courier"]).cumsum()
    return _stops_frame(model, stops).assign(km=km, load=load)


def _couriers_table(model: Model, stops: pd.DataFrame, offers: pd.DataFrame, ledger: pd.DataFrame) -> pd.DataFrame:
    fleet = model.fleet

    def total(courier: ArrayLike, values: ArrayLike) -> Floats:
        return np.bincount(np.asarray(courier, int), np.asarray(values, float), len(fleet)).astype(float)

    online = online_spells(model)
    trip_courier, trip_start_min, trip_end_min = np.reshape(model.log.trips, (-1, 3)).T
    payments = ledger[ledger.paid != 0]
    rode_empty = stops.load.shift(fill_value=0) == 0
    columns: dict[str, Any] = {
        "courier": np.arange(len(fleet)),
        "choice": CHOICE_NAMES[fleet.choice],
        "reservation": fleet.reservation,
        "speed": fleet.speed,
        "capacity": fleet.capacity,
        "earnings": total(payments.courier, payments.paid),
        "offers": fleet.offers,
        "refusals": total(offers.courier, ~offers.accepted).astype(int),
        "online_min": online.minutes_by_courier(len(fleet)),
        "engaged_min": total(trip_courier, trip_end_min - trip_start_min),
        "km": total(stops.courier, stops.km),
        "empty_km": total(stops.courier, stops.km * rode_empty),
        "scored_earnings": total(payments.courier, payments.paid * payments.scored),
        "scored_online_min": online.minutes_by_courier(len(fleet), model.config.scored_span),
    }
    if len(fleet.later_shifts.courier):
        columns["online_spells"] = pd.Series(spells_text(online, len(fleet)), dtype=str)
    if model.config.couriers.acceptance == "utility":
        columns["choosiness"] = fleet.choosiness
    if model.config.couriers.patience_min:
        columns["logged_off_min"] = fleet.logged_off_min
    if resting := model.hook(Resting):
        columns["rests"] = resting.rests
    if model.config.battery.range_km:
        columns["swaps"] = total(stops.courier, stops.kind == "swap").astype(int)
    if followers := model.hook(Followers):
        everyone = range(len(fleet))
        columns["follower"] = np.isin(everyone, followers.rows)
        columns["quest"] = pd.Series(map(followers.progress.outcome, everyone), dtype=str)
        columns["quest_min"] = followers.progress.ended_min
    return pd.DataFrame(columns)
