"""A table of orders."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.config.demand import MOST_ORDERS
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import ORDERS, plain
from waimai.scenarios.data.places import has_place, read_places
from waimai.scenarios.data.restaurants import MAX_PREPARATION_MIN, read_preparation
from waimai.scenarios.data.table import InputTable, TableSummary, sorted_rows
from waimai.scenarios.data.time_columns import read_times, says_minutes
from waimai.scenarios.data.times import DAY, Calendar, Times

MAX_PROMISE_MIN = DAY  # An order may be placed well ahead, but a promise in seconds is mostly beyond this.

# 2025-03-31, 31/03/2025 or 20250331.
_STARTS_WITH_DATE = re.compile(r"\d{4}\D{1,2}\d\d?\D{1,2}\d|\d\d?[-/.]\d\d?[-/.]\d{4}|20\d\d[01]\d[0-3]\d$")


class OrderLog(NamedTuple):
    """Every order that is kept from a file, whatever its day.

    Attributes:
        demand: The orders. Their `placed_min` is still `placed.minute`, and not on the run's clock.
        placed: When they were placed.
        counts: The table's summary.
    """

    demand: Demand
    placed: Times
    counts: TableSummary


def read_log(calendar: Calendar, city: City, restaurants: Restaurants | None, dropped_ids: set[str]) -> OrderLog:
    """Read `demand.file`.

    Args:
        calendar: Holds the scenario's settings.
        city: The map.
        restaurants: Those of `restaurants.file`, for orders that name their restaurant and not its place.
        dropped_ids: The ids of the restaurants that were dropped from that file.
    """
    settings = calendar.config.demand
    table = InputTable(settings, "demand", ORDERS)
    by_restaurant = "restaurant" in table and not has_place(table, "pickup_")
    _require_columns(table, by_restaurant)
    if len(table) > MOST_ORDERS:
        raise WaimaiError(f"{table.path} has {len(table):,} rows, and the limit is {MOST_ORDERS:,}. Export fewer days.")

    restaurant_ids = table.cells("restaurant", may_be_empty=not by_restaurant) if "restaurant" in table else None
    usual_min = None
    if by_restaurant:
        pickup, usual_min = _look_up_restaurants(table, restaurants, dropped_ids)
    else:
        pickup = read_places(table, city, settings.coordinates, "pickup_", "pickup")
    dropoff = read_places(table, city, settings.coordinates, "dropoff_", "drop-off")
    placed = _read_placed(table, calendar)
    if "ready" in table:
        preparation_min: Floats | None = _minutes_until(table, "ready", calendar, placed, MAX_PREPARATION_MIN)
    else:
        preparation_min = read_preparation(table)
    promise_min = _read_promise(table, calendar, placed)
    ids = table.ids()
    _check_for_unread_dates(table, placed)
    kept, summary = table.finish()

    demand = Demand(
        placed_min=placed.minute,
        pickup=pickup,
        dropoff=dropoff,
        line=table.line,
        usual_min=usual_min,
        preparation_min=preparation_min,
        order_id=ids,
        restaurant_id=restaurant_ids,
        promise_min=promise_min,
    )
    demand = demand.take(sorted_rows(kept, placed.minute, pickup, dropoff, preparation_min, ids, promise_min))
    return OrderLog(demand, Times(placed.kind, demand.placed_min), summary)


def within_run(log: OrderLog, calendar: Calendar) -> tuple[Demand, TableSummary]:
    """The orders that are placed during the run, on its clock. The summary gains `before_start` and `after_end`."""
    minute = calendar.minutes(log.placed, may_start=True)
    end_min = calendar.config.end_min
    if log.placed.kind == "clock times":
        is_after_midnight = (minute < 0) & (minute + DAY < end_min)
        minute = np.where(is_after_midnight, minute + DAY, minute)
    before = int((minute < 0).sum())
    after = int((minute >= end_min).sum())

    if before or after:
        file = calendar.config.demand.file
        advice = _advice_on_span(log.placed, minute, calendar)
        if before + after == len(minute):
            raise WaimaiError(f"{file}: no order falls within the run's {end_min:g} minutes. {advice}.")
        sides = [f"{count:,} orders {side}" for side, count in (("before", before), ("after", after)) if count]
        warn(f"{file}: {' and '.join(sides)} the run's {end_min:g} minutes are left out. {advice}.")

    rows = np.flatnonzero((minute >= 0) & (minute < end_min))
    rows = rows[minute[rows].argsort(kind="stable")]
    demand = log.demand._replace(placed_min=minute).take(rows)
    return demand, log.counts | {"before_start": before, "after_end": after}


def _advice_on_span(placed: Times, run_minute: Floats, calendar: Calendar) -> str:
    """When the orders were placed, and which settings would make the run cover them."""
    if placed.kind == "minutes":
        return (
            f"Read as minutes, they go from {run_minute.min():g} to {run_minute.max():g}. "
            "If they are, raise `minutes`; and if not, write them as 11:30"
        )
    first, last = pd.to_datetime(calendar.local(placed)[[0, -1]], unit="m")
    has_dates = placed.kind != "clock times"
    style = "%Y-%m-%d %H:%M" if has_dates else "%H:%M"
    keys = "`date`, `start_time` and `minutes`" if has_dates else "`start_time` and `minutes`"
    zone = f" in {calendar.config.time_zone}" if placed.kind == "instants" else ""
    start_time = calendar.config.start_time
    return f"They go from {first:{style}} to {last:{style}}{zone}, and the run starts at {start_time}. Set {keys}"


def _require_columns(table: InputTable, by_restaurant: bool) -> None:
    fields = []
    for prefix in ["dropoff_"] if by_restaurant else ["pickup_", "dropoff_"]:
        if prefix + "node" not in table:
            fields += [prefix + "lat", prefix + "lon"]
    table.require(*fields, "placed")


def _look_up_restaurants(
    table: InputTable, restaurants: Restaurants | None, dropped_ids: set[str]
) -> tuple[Ints, Floats | None]:
    """The junction of each order's restaurant, and its usual cooking time in minutes."""
    if restaurants is None or restaurants.id is None:
        raise WaimaiError(
            f"{table.path} names restaurants but does not say where they are. Set restaurants.file to a table with "
            "their ids and places, or add the pickups' coordinates."
        )
    ids = table.cells("restaurant")
    index = pd.Index(restaurants.id).get_indexer(ids)
    is_unknown = index < 0
    was_dropped = is_unknown & pd.Series(ids).isin(dropped_ids).to_numpy()
    table.refuse(was_dropped, "restaurant", lambda row: f"restaurant {ids[row]!r} was dropped. Mend its row", "outside")
    table.refuse(is_unknown, "restaurant", lambda row: f"{ids[row]!r} is not in restaurants.file. Add it there")
    usual_min = None if restaurants.preparation_min is None else restaurants.preparation_min[index]
    return restaurants.node[index], usual_min


def _read_placed(table: InputTable, calendar: Calendar) -> Times:
    if "hour" in table and plain(table.column_name("placed")) == "minute" and "placed" not in table.settings.columns:
        raise WaimaiError(
            f"{table.path} has an hour beside its minute. Join them as 11:30; or if it counts from the run's start, "
            'set demand.columns.placed = "minute".'
        )
    placed = read_times(table, "placed", calendar)
    if placed.kind == "minutes":
        table.refuse(placed.minute < 0, "placed", "this is below 0. Minutes count from 0")
    return placed


def _read_promise(table: InputTable, calendar: Calendar, placed: Times) -> Floats | None:
    """The minutes from placement to door that each order was promised, or None if no column is named for that."""
    if "promised" in table and "promise" in table:
        raise WaimaiError("demand.columns names both `promised`, a time, and `promise`, its minutes. Leave one out.")
    if "promised" in table:
        return _minutes_until(table, "promised", calendar, placed, MAX_PROMISE_MIN)
    if "promise" in table:
        advice = "Give the minutes from placement, or name a column of times as demand.columns.promised"
        return table.numbers_between("promise", 0, MAX_PROMISE_MIN, advice)
    return None


def _minutes_until(table: InputTable, field: str, calendar: Calendar, placed: Times, most_min: float) -> Floats:
    """The minutes from each order's placement to the time in another field, which may be `most_min` at most."""
    later = read_times(table, field, calendar)
    if later.kind != placed.kind and not np.isnan(later.minute).all():
        raise WaimaiError(
            f"{table.path}: column {table.column_name('placed')} holds {placed.kind}, "
            f"but {table.column_name(field)} holds {later.kind}. "
            f'Write both alike, or set demand.columns.{field} = "" to do without it.'
        )
    minutes = (later.minute - placed.minute).round(6)
    if placed.kind == "clock times":
        is_after_midnight = minutes < -DAY / 2
        minutes = np.where(is_after_midnight, minutes + DAY, minutes)
    table.refuse(
        (minutes < 0) | (minutes > most_min),
        field,
        lambda row: f"this is {minutes[row]:,.0f} minutes after the order was placed. Correct it",
    )
    return minutes


def _check_for_unread_dates(table: InputTable, placed: Times) -> None:
    """Raise if the times have no dates, and a column that was not read has.

    Several days would then be run as one, or a duration would have been taken for the time of the order.
    """
    placed_name = table.column_name("placed")
    is_users_choice = table.settings.columns.keys() & {"placed", "date"}
    if placed.kind in ("dates", "instants") or is_users_choice or says_minutes(placed_name):
        return
    for name, cells in table.unread_columns().items():
        if len(set(cells)) > 1 and all(_STARTS_WITH_DATE.match(cell) for cell in cells):
            field = "placed" if ":" in cells[0] else "date"
            raise WaimaiError(
                f"{table.path}: column {placed_name} has no dates, but {name} has. "
                f'Set demand.columns.{field} = "{name}"; or to do without it, demand.columns.placed = "{placed_name}".'
            )
