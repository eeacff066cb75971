"""A table of orders."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.behaviour.demand import Demand, Restaurants
from waimai.model.config.simulation import MOST_ORDERS
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import ORDERS, plain
from waimai.scenarios.data.places import has_place, read_places
from waimai.scenarios.data.restaurants import MOST_PREPARATION_MIN, read_preparation
from waimai.scenarios.data.sheet import Sheet, Tally
from waimai.scenarios.data.times import DAY, Calendar, Times, is_dated, read_times, says_minutes


class OrderLog(NamedTuple):
    """All the sound rows of a file. The `demand`'s minutes are still those of `placed`."""

    demand: Demand
    placed: Times
    counts: Tally


def read_log(calendar: Calendar, city: City, restaurants: Restaurants | None, dropped: set[str]) -> OrderLog:
    """`dropped` holds the ids of restaurants that were left out."""
    config = calendar.config
    sheet, datum = Sheet(config.demand, "demand", ORDERS), config.demand.coordinates
    by_restaurant = "restaurant" in sheet and not has_place(sheet, "pickup_")
    ends = ["dropoff_"] + ["pickup_"] * (not by_restaurant)
    sheet.need(*(end + axis for end in ends[::-1] if end + "node" not in sheet for axis in ("lat", "lon")), "placed")
    if len(sheet) > MOST_ORDERS:
        raise WaimaiError(f"{sheet.path} has {len(sheet):,} rows, and the limit is {MOST_ORDERS:,}. Export fewer days.")
    names = sheet.cells("restaurant", may_be_empty=not by_restaurant) if "restaurant" in sheet else None
    usual_min = None
    if by_restaurant:
        pickup, usual_min = _at_restaurants(sheet, restaurants, dropped)
    else:
        pickup = read_places(sheet, city, datum, "pickup_", "pickup")
    dropoff = read_places(sheet, city, datum, "dropoff_", "drop-off")

    if "hour" in sheet and plain(sheet.title("placed")) == "minute" and "placed" not in config.demand.columns:
        raise WaimaiError(
            f"{sheet.path} has an hour beside its minute. Join them as 11:30; or if it counts from the run's start, "
            'set demand.columns.placed = "minute".'
        )
    placed = read_times(sheet, "placed", calendar)
    if placed.kind == "minutes":
        sheet.refuse(placed.minute < 0, "placed", "this is below 0. Minutes count from 0")
    preparation = _until_ready(sheet, calendar, placed) if "ready" in sheet else read_preparation(sheet)
    ids = sheet.ids()
    _mind_other_dates(sheet, placed)
    kept, counts = sheet.sound()
    demand = Demand(placed.minute, pickup, dropoff, sheet.line, None, usual_min, preparation, ids, names)
    demand = demand.take(sheet.in_order(kept, placed.minute, pickup, dropoff, preparation, ids))
    return OrderLog(demand, Times(placed.kind, demand.placed_min), counts)


def within_run(log: OrderLog, calendar: Calendar) -> tuple[Demand, Tally]:
    minute = calendar.minutes(log.placed, may_start=True)
    config = calendar.config
    if log.placed.kind == "clock times":
        minute = np.where((minute < 0) & (minute + DAY < config.end_min), minute + DAY, minute)
    before, after = minute < 0, minute >= config.end_min
    if before.any() or after.any():
        left_out = " and ".join(
            f"{side.sum():,} orders {word}" for side, word in ((before, "before"), (after, "after")) if side.any()
        )
        span = f"{config.demand.file}: {left_out} the run's {config.end_min:g} minutes"
        if log.placed.kind == "minutes":
            advice = f"Read as minutes, they go from {minute.min():g} to {minute.max():g}. "
            advice += "If they are, raise `minutes`; and if not, write them as 11:30"
        else:
            first, last = pd.to_datetime(calendar.local(log.placed)[[0, -1]], unit="m")
            style, dated = ("%H:%M", "") if log.placed.kind == "clock times" else ("%Y-%m-%d %H:%M", "`date`, ")
            zone = f" in {config.time_zone}" * (log.placed.kind == "instants")
            advice = (
                f"They go from {first:{style}} to {last:{style}}{zone}, and the run starts at {config.start_time}. "
                f"Set {dated}`start_time` and `minutes`"
            )
        if (before | after).all():
            raise WaimaiError(
                f"{config.demand.file}: no order falls within the run's {config.end_min:g} minutes. {advice}."
            )
        warn(f"{span} are left out. {advice}.")
    rows = np.flatnonzero(~before & ~after)
    demand = log.demand._replace(placed_min=minute).take(rows[minute[rows].argsort(kind="stable")])
    return demand, log.counts | {"before_start": int(before.sum()), "after_end": int(after.sum())}


def _mind_other_dates(sheet: Sheet, placed: Times) -> None:
    """Times without a date must not fold several days into one, nor a duration be taken for a time."""
    if placed.kind not in ("minutes", "clock times") or sheet.settings.columns.keys() & {"placed", "date"}:
        return
    for name, cells in sheet.unread().items():
        if len(set(cells)) > 1 and all(map(is_dated, cells)) and not says_minutes(title := sheet.title("placed")):
            field = "placed" if ":" in cells[0] else "date"
            raise WaimaiError(
                f'{sheet.path}: column {title} has no dates, but {name} has. Set demand.columns.{field} = "{name}"; '
                f'or to do without it, demand.columns.placed = "{title}".'
            )


def _at_restaurants(sheet: Sheet, restaurants: Restaurants | None, dropped: set[str]) -> tuple[Ints, Floats | None]:
    if restaurants is None or restaurants.id is None:
        raise WaimaiError(
            f"{sheet.path} names restaurants but does not say where they are. Set restaurants.file to a table with "
            "their ids and places, or add the pickups' coordinates."
        )
    names = sheet.cells("restaurant")
    row = pd.Index(restaurants.id).get_indexer(names)
    gone = (row < 0) & pd.Series(names).isin(dropped).to_numpy()
    sheet.refuse(gone, "restaurant", lambda at: f"restaurant {names[at]!r} was dropped. Mend its row", "outside")
    sheet.refuse(row < 0, "restaurant", lambda at: f"{names[at]!r} is not in restaurants.file. Add it there")
    return restaurants.node[row], None if restaurants.preparation_min is None else restaurants.preparation_min[row]


def _until_ready(sheet: Sheet, calendar: Calendar, placed: Times) -> Floats:
    ready = read_times(sheet, "ready", calendar)
    if ready.kind != placed.kind and not np.isnan(ready.minute).all():
        raise WaimaiError(
            f"{sheet.path}: column {sheet.title('placed')} holds {placed.kind}, but {sheet.title('ready')} holds "
            f'{ready.kind}. Write both alike, or set demand.columns.ready = "" to do without it.'
        )
    minutes = (ready.minute - placed.minute).round(6)
    if placed.kind == "clock times":
        minutes = np.where(minutes < -DAY / 2, minutes + DAY, minutes)
    sheet.refuse(
        (minutes < 0) | (minutes > MOST_PREPARATION_MIN),
        "ready",
        lambda row: f"this is {minutes[row]:,.0f} minutes after the order was placed. Correct it",
    )
    return minutes
