"""From a table's times to minutes on the run's clock."""

import datetime
import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats
from waimai.model.config.simulation import SimulationConfig, clock_minutes
from waimai.model.errors import WaimaiError
from waimai.scenarios.data.sheet import Sheet, number

DAY = 1440
EPOCH = datetime.date(1970, 1, 1)
FIRST_UNIX_SECOND = 3e8  # 1979. Smaller numbers are minutes.
EXCEL_EPOCH = 25_569  # 1970, in the days that a spreadsheet counts.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = r"(?:(\d{1,4})\s*[-/.年 ]\s*(\d{1,2}|[a-z]{3,9})\s*[-/.月 ]\s*(\d{1,4})日?|(\d{4})(\d\d)(\d\d))"
_CLOCK = r"(上午|下午)?\s*(\d{1,2})[:时](\d\d)分?(?::?(\d\d(?:[.,]\d+)?)秒?)?\s*(?:([ap])\.?m\.?)?"
_ZONE = r"(z|utc|gmt)?\s*(?:([+-])(\d{1,2}):?(\d\d)?)?"
_TIME = re.compile(rf"(?:{_DATE}[t ,]*)?{_CLOCK}\s*{_ZONE}")

Kind = Literal["minutes", "clock times", "dates", "instants"]


class Times(NamedTuple):
    """`minute` counts from the run's start, from midnight, from 1970 on the local clock, or from 1970 in UTC."""

    kind: Kind
    minute: Floats


@dataclass
class Calendar:
    """Ties a run's clock to the world's. What the scenario leaves open is settled by the first times met."""

    config: SimulationConfig
    centre: tuple[float, float]

    def __post_init__(self) -> None:
        self.settled: dict[str, str | bool] = {}

    def minutes(self, times: Times, *, may_start: bool = False) -> Floats:
        """With `may_start`, and no start_time in the scenario, the run starts on the quarter hour before the first."""
        kind, minute = times
        if kind == "minutes" or np.isnan(minute).all():
            return minute
        local = self.local(times)
        if kind != "clock times" and not self.config.date:
            self.settle(date=str(EPOCH + datetime.timedelta(int(np.nanmin(local) // DAY))))
        midnight = (
            0 if kind == "clock times" else DAY * (datetime.date.fromisoformat(str(self.config.date)) - EPOCH).days
        )
        if may_start and "start_time" not in self.config.model_fields_set and (local >= midnight).any():
            first = _first_of_day(local) if kind == "clock times" else local[local >= midnight].min() - midnight
            hours, minutes = divmod(int(min(first // 15 * 15 + self.config.warmup_minutes, 2 * DAY - 1)), 60)
            self.settle(start_time=f"{hours}:{minutes:02}")
        start: float = midnight + clock_minutes(self.config.start_time)
        if kind == "instants":  # Not by the local clock, which may jump.
            on_the_wall = datetime.datetime(1970, 1, 1) + datetime.timedelta(minutes=start)
            start = on_the_wall.replace(tzinfo=self._zone()).timestamp() / 60
        return ((minute - start) + self.config.warmup_minutes).round(6)

    def local(self, times: Times) -> Floats:
        """Minutes from 1970, or from midnight, on the local clock."""
        if times.kind != "instants":
            return times.minute
        instants = pd.to_datetime(times.minute // 1, unit="m", utc=True)
        offset = instants.tz_convert(self._zone()).tz_localize(None) - instants.tz_localize(None)
        return times.minute + offset.total_seconds().to_numpy() / 60

    def _zone(self) -> ZoneInfo:
        if not self.config.time_zone:
            from tzfpy import get_tz

            self.settle(time_zone=get_tz(*self.centre) or "UTC")
        return ZoneInfo(str(self.config.time_zone))

    def settle(self, **settings: str | bool) -> None:
        self.settled |= settings
        self.config = self.config.model_copy(update=settings)


def _first_of_day(minute: Floats) -> float:
    """Of clock times that may run through midnight: the one after the longest pause."""
    times = np.unique(minute[~np.isnan(minute)])
    return float(times[np.diff(times, prepend=times[-1] - DAY).argmax()])


def read_times(sheet: Sheet, field: str, calendar: Calendar) -> Times:
    """The column's commonest kind of time. NaN where there is a fault."""
    cells = sheet.tidied(field)
    if sum(np.isfinite(number(cell)) for cell in cells) > sum(map(bool, cells)) / 2:
        if not (digits := [re.fullmatch(r"((?:19|20)\d{6})(\d\d)(\d\d)(\d\d)?", cell) for cell in cells])[
            len(cells) // 2
        ]:
            return _from_numbers(sheet, field, cells)
        cells = [f"{m[1]} {m[2]}:{m[3]}:{m[4] or '00'}" if m else cell for m, cell in zip(digits, cells, strict=True)]
    if "date" in sheet and not any(re.match(_DATE, cell.lower()) for cell in cells[:100]):
        days = (re.sub(r"[T ]0?0:00(:00)?$", "", day) for day in sheet.tidied("date"))
        cells = [f"{day} {cell}" for day, cell in zip(days, cells, strict=True)]

    found = [_TIME.fullmatch(cell.lower()) for cell in cells]
    day_first = _day_first(sheet, field, calendar, {match.groups()[:3] for match in found if match and match[1]})
    kinds, minutes = zip(*(_parse(match, day_first) for match in found), strict=True)
    sheet.refuse(
        np.isnan(minutes),
        field,
        lambda row: f"{cells[row]!r} is not a time. Write 12.5 (minutes), 11:30, 2025-03-31 11:30 or Unix seconds",
    )
    kind: Any = max(sorted(filter(None, set(kinds))), key=kinds.count, default="minutes")
    odd = np.array(kinds) != kind
    told = {"clock times": "have no date", "dates": "have a date and no zone", "instants": "have a date and a zone"}
    sheet.refuse(odd, field, lambda row: f"most times here {told[kind]}, unlike {cells[row]!r}. Write them all alike")
    return Times(kind, np.where(odd, np.nan, minutes))


def _from_numbers(sheet: Sheet, field: str, cells: list[str]) -> Times:
    values = sheet.numbers(field)
    typical, title = np.nanmedian(values), sheet.title(field)
    if typical >= FIRST_UNIX_SECOND:
        rounded = np.array([bool(re.fullmatch(r"\d[.,]\d{1,7}E\+\d\d", cell)) for cell in cells])
        sheet.refuse(rounded, field, "a spreadsheet has rounded this time. Export the column as whole numbers")
        per_minute = 60 * 1000.0 ** (np.log10(typical / FIRST_UNIX_SECOND) // 3)  # Seconds, or their thousandths.
        wild = (values < FIRST_UNIX_SECOND * per_minute / 60) | (values > 7e7 * per_minute)
        sheet.refuse(wild, field, lambda row: f"{cells[row]} is not a Unix time from 1980 to 2100. Correct it")
        return Times("instants", np.where(wild, np.nan, values / per_minute))
    if says_minutes(title):
        return Times("minutes", values)
    if np.nanmin(values) > EXCEL_EPOCH and np.nanmax(values) < 3 * EXCEL_EPOCH and np.nanmax(values % 1):
        return Times("dates", ((values - EXCEL_EPOCH) * DAY * 60).round() / 60)
    dotted = all(re.fullmatch(r"[012]?\d[.,][0-5]\d", cell) for cell in cells)
    if len(cells) > 2 and (dotted or 0 < np.nanmin(values) <= np.nanmax(values) < 1):
        raise WaimaiError(
            f"{sheet.path}, column {title}: {cells[0]} may be a time of day, or minutes from the run's start. Write "
            'times as 11:30, or put "(min)" in the header.'
        )
    return Times("minutes", values)


def says_minutes(title: str) -> bool:
    return bool(re.search("min|分钟", title.lower()))


def is_dated(cell: str) -> bool:
    return bool(re.match(r"\d{4}\D{1,2}\d\d?\D{1,2}\d|\d\d?[-/.]\d\d?[-/.]\d{4}|20\d\d[01]\d[0-3]\d$", cell))


def _day_first(sheet: Sheet, field: str, calendar: Calendar, dates: set[tuple[str, ...]]) -> bool:
    """Whether 03/04/2025 is the third of April."""
    pairs = {(int(one), int(other)) for one, other, _ in dates if len(one) < 3 and other.isdigit()}
    if any(max(pair) > 12 for pair in pairs):
        return any(one > 12 for one, _ in pairs)
    if calendar.config.day_first is not None or all(one == other for one, other in pairs):
        return bool(calendar.config.day_first)
    if len(pairs) > 1 or calendar.config.date:
        raise WaimaiError(
            f"{sheet.path}, column {sheet.title(field)}: its dates, such as {'/'.join(min(dates))}, may start with the "
            "day or with the month. Set day_first = true or false at the top of the scenario."
        )
    calendar.settle(day_first=True)  # With one date, either reading gives the same run.
    return True


def _parse(match: re.Match[str] | None, day_first: bool) -> tuple[Kind | None, float]:
    if match is None:
        return None, np.nan
    *date, half, hours, minutes, seconds, letter, utc, sign, zone_hours, zone_minutes = match.groups()
    hour, second = int(hours), float((seconds or "0").replace(",", "."))
    if half or letter:
        hour = hour % 12 + 12 * (half == "下午" or letter == "p")
    if hour > 47 or int(minutes) > 59 or second >= 61 or (not any(date) and (utc or sign)):
        return None, np.nan
    minute = 60 * hour + int(minutes) + second / 60
    if not any(date):
        return "clock times", minute
    year, month, day = filter(None, date)
    if len(year) < 3:
        year, month, day = (day, month, year) if day_first or month.isalpha() else (day, year, month)
    try:
        numbers = int(year) + 2000 * (len(year) < 3), MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
        minute += DAY * (datetime.date(*numbers, int(day)) - EPOCH).days
    except ValueError:
        return None, np.nan
    if not (utc or sign):
        return "dates", minute
    return "instants", minute - (60 * int(zone_hours or 0) + int(zone_minutes or 0)) * (-1 if sign == "-" else 1)
