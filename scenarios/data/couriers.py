"""A table of couriers and their shifts."""

from typing import Any

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.config.simulation import MOST_COURIERS
from waimai.model.core.fleet import Choice, ListedCouriers
from waimai.model.errors import WaimaiError, warn
from waimai.model.roads.city import City
from waimai.scenarios.data.columns import COURIERS, plain
from waimai.scenarios.data.places import has_place, read_places
from waimai.scenarios.data.sheet import Sheet, Tally
from waimai.scenarios.data.times import DAY, Calendar, read_times, says_minutes

TRAITS = {
    "reservation": (0.01, 100, "Give it in reference wages, where 1 is usual"),
    "speed": (0.1, 4, "Give a factor on the map's speeds, where 1 is usual, and not km/h"),
    "capacity": (1, 20, "Give 1 to 20 orders"),
}
CHOICES = {plain(choice.name): choice.value for choice in Choice}


def read_couriers(calendar: Calendar, city: City) -> tuple[ListedCouriers, dict[str, Any], Tally]:
    """The crew, the settings of [couriers] that follow from it, and the counts. What the table lacks is drawn."""
    settings = calendar.config.couriers
    sheet = Sheet(settings, "couriers", COURIERS)
    timed = "start" in sheet or "end" in sheet
    sheet.need(*(("start", "end") if timed else () if has_place(sheet) else ("id",)))
    if len(sheet) > MOST_COURIERS:
        raise WaimaiError(f"{sheet.path} has {len(sheet):,} rows, and the limit is {MOST_COURIERS:,}. List fewer.")
    columns: dict[str, Any] = {"id": sheet.ids(advice="Give each shift a row and an id of its own")}
    if has_place(sheet):
        columns["node"] = read_places(sheet, city, settings.coordinates or calendar.config.demand.coordinates)
    if timed:
        columns["start_min"], columns["end_min"] = _shifts(sheet, calendar)
    columns |= {name: sheet.within(name, *limits) for name, limits in TRAITS.items() if name in sheet}
    if "capacity" in sheet:
        sheet.refuse(columns["capacity"] % 1 > 0, "capacity", "this is not a whole number. Round it")
        columns["capacity"] = np.nan_to_num(columns["capacity"]).clip(0, 20).astype(int)
    if "choice" in sheet:
        columns["choice"] = np.array([CHOICES.get(plain(cell), -1) for cell in sheet.cells("choice")])
        sheet.refuse(columns["choice"] < 0, "choice", "this is not a choice. Write share, withhold or stay_home")
    kept, counts = sheet.sound()

    rows = sheet.in_order(kept, *columns.values())
    listed_couriers = ListedCouriers(**{name: column[rows] for name, column in columns.items() if column is not None})
    if listed_couriers.start_min is not None and listed_couriers.end_min is not None:
        if not ((listed_couriers.start_min < calendar.config.end_min) & (listed_couriers.end_min > 0)).any():
            warn(f"{sheet.path}: no shift falls within the run. Check `date`, `start_time` and `minutes`.")
        listed_couriers = listed_couriers._replace(
            start_min=listed_couriers.start_min.clip(0, None), end_min=listed_couriers.end_min.clip(0, None)
        )
    spans = {
        name: (column.min().item(), column.max().item())
        for name in TRAITS
        if (column := getattr(listed_couriers, name)) is not None
    }
    return listed_couriers, spans | {"count": len(rows)}, counts


def _shifts(sheet: Sheet, calendar: Calendar) -> tuple[Floats, Floats]:
    times = [read_times(sheet, field, calendar) for field in ("start", "end")]
    start, end = map(calendar.minutes, times)
    if times[1].kind == "minutes" and (end <= 30).all() and not says_minutes(title := sheet.title("end")):
        raise WaimaiError(
            f"{sheet.path}, column {title}: {end[0]:g} may be an hour of the day, or minutes from the run's start. "
            'Write times as 11:30, or put "(min)" in the header.'
        )
    if times[1].kind == "clock times" or (times[1].kind == "dates" and "date" in sheet):
        end = np.where(end < start, end + DAY, end)  # A night shift.
    if times[0].kind == "clock times":
        # Yesterday's night shift, or tomorrow's early one, if only that is in the run.
        last = calendar.config.end_min
        day = np.select([(start + days < last) & (end + days > 0) for days in (0, DAY, -DAY)], [0, DAY, -DAY])
        start, end = start + day, end + day
    sheet.refuse(end <= start, "end", "the shift does not end after its start. Correct it")
    return start, end
