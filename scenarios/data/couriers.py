"""A table of couriers and their shifts."""

from typing import Any

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.config.couriers import MOST_COURIERS
from waimai.model.core.fleet import Choice, ListedCouriers
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import COURIERS, plain
from waimai.scenarios.data.places import has_place, read_places
from waimai.scenarios.data.table import InputTable, TableSummary, sorted_rows
from waimai.scenarios.data.time_columns import read_times, says_minutes
from waimai.scenarios.data.times import DAY, Calendar

MAX_CAPACITY = 20
LATEST_HOUR = 30  # Shifts that all end at a number up to this may be written in hours.
TRAITS = {  # The lowest value, the highest, and the advice for one beyond them.
    "reservation": (0.01, 100, "Give it in reference wages, where 1 is usual"),
    "speed": (0.1, 4, "Give a factor on the map's speeds, where 1 is usual, and not km/h"),
    "capacity": (1, MAX_CAPACITY, f"Give 1 to {MAX_CAPACITY} orders"),
}
CHOICES = {plain(choice.name): choice.value for choice in Choice}


def read_couriers(calendar: Calendar, city: City) -> tuple[ListedCouriers, dict[str, Any], TableSummary]:
    """Read `couriers.file`. Whatever it does not list is drawn later.

    Returns:
        The couriers, the keys of [couriers] that follow from them, and the table's summary.
    """
    table = InputTable(calendar.config.couriers, "couriers", COURIERS)
    columns = _read_columns(table, calendar, city)
    kept, summary = table.finish()
    rows = sorted_rows(kept, *columns.values())
    columns = {name: column[rows] for name, column in columns.items()}

    if "start_min" in columns:
        in_run = (columns["start_min"] < calendar.config.end_min) & (columns["end_min"] > 0)
        if not in_run.any():
            warn(f"{table.path}: no shift falls within the run. Check `date`, `start_time` and `minutes`.")
        for name in ("start_min", "end_min"):
            columns[name] = columns[name].clip(0, None)
    ranges = {name: (columns[name].min().item(), columns[name].max().item()) for name in TRAITS if name in columns}
    return ListedCouriers(**columns), ranges | {"count": len(rows)}, summary


def _read_columns(table: InputTable, calendar: Calendar, city: City) -> dict[str, np.ndarray]:
    """Those fields of `ListedCouriers` that the table has, for all its rows."""
    has_shifts = "start" in table or "end" in table
    if has_shifts:
        table.require("start", "end")
    elif has_place(table):
        table.require()
    else:
        table.require("id")
    if len(table) > MOST_COURIERS:
        raise WaimaiError(f"{table.path} has {len(table):,} rows, and the limit is {MOST_COURIERS:,}. List fewer.")

    columns: dict[str, np.ndarray] = {}
    ids = table.ids("Give each shift a row and an id of its own")
    if ids is not None:
        columns["id"] = ids
    if has_place(table):
        datum = table.settings.coordinates or calendar.config.demand.coordinates
        columns["node"] = read_places(table, city, datum)
    if has_shifts:
        columns["start_min"], columns["end_min"] = _read_shifts(table, calendar)
    for name, (low, high, advice) in TRAITS.items():
        if name in table:
            columns[name] = table.numbers_between(name, low, high, advice)
    if "capacity" in table:
        table.refuse(columns["capacity"] % 1 > 0, "capacity", "this is not a whole number. Round it")
        columns["capacity"] = np.nan_to_num(columns["capacity"]).clip(0, MAX_CAPACITY).astype(int)
    if "choice" in table:
        columns["choice"] = _read_choices(table)
    return columns


def _read_choices(table: InputTable) -> Ints:
    choices = np.array([CHOICES.get(plain(cell), -1) for cell in table.cells("choice")])
    table.refuse(choices < 0, "choice", "this is not a choice. Write share, withhold or stay_home")
    return choices


def _read_shifts(table: InputTable, calendar: Calendar) -> tuple[Floats, Floats]:
    """When each shift starts and ends, in minutes on the run's clock."""
    starts = read_times(table, "start", calendar)
    ends = read_times(table, "end", calendar)
    start_min = calendar.minutes(starts)
    end_min = calendar.minutes(ends)

    end_name = table.column_name("end")
    if ends.kind == "minutes" and (end_min <= LATEST_HOUR).all() and not says_minutes(end_name):
        raise WaimaiError(
            f"{table.path}, column {end_name}: {end_min[0]:g} may be an hour of the day, or minutes from the run's "
            'start. Write times as 11:30, or put "(min)" in the header.'
        )
    if ends.kind == "clock times" or (ends.kind == "dates" and "date" in table):
        is_night_shift = end_min < start_min
        end_min = np.where(is_night_shift, end_min + DAY, end_min)
    if starts.kind == "clock times":
        # A shift that misses the run today may meet it tomorrow, or have started yesterday.
        offsets = [0, DAY, -DAY]
        meets_run = [(start_min + offset < calendar.config.end_min) & (end_min + offset > 0) for offset in offsets]
        offset_min = np.select(meets_run, offsets)
        start_min = start_min + offset_min
        end_min = end_min + offset_min
    table.refuse(end_min <= start_min, "end", "the shift does not end after its start. Correct it")
    return start_min, end_min
