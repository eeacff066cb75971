"""Reading a table's column of times: what kind they are, and which could be misread."""

import re

import numpy as np

from waimai.model.errors import WaimaiError
from waimai.scenarios.data.table import InputTable, parse_number
from waimai.scenarios.data.times import DAY, Calendar, TimeKind, Times
from waimai.scenarios.data.timestamps import Timestamps

FIRST_UNIX_SECOND = 3e8  # In 1979. Smaller numbers are minutes.
LAST_UNIX_MINUTE = 7e7  # In 2103.
EXCEL_DAY_OF_1970 = 25_569
ROWS_SEARCHED_FOR_DATES = 100

_DIGITS_ONLY = re.compile(r"((?:19|20)\d{6})(\d\d)(\d\d)(\d\d)?")  # 20250331113000.
_DOTTED_CLOCK = re.compile(r"[012]?\d[.,][0-5]\d")  # 11.30.
_ROUNDED = re.compile(r"\d[.,]\d{1,7}E\+\d\d")  # 1.74339E+12.
_MIDNIGHT = re.compile(r"[T ]0?0:00(:00)?$")  # A spreadsheet adds it to a bare date.

_TEXT_KINDS: dict[TimeKind, str] = {
    "clock times": "have no date",
    "dates": "have a date and no zone",
    "instants": "have a date and a zone",
}


def read_times(table: InputTable, field: str, calendar: Calendar) -> Times:
    """A field's times. They are of the column's commonest kind, and rows with another kind are refused."""
    cells = table.normalised_cells(field)
    if _are_mostly_numbers(cells):
        if not _DIGITS_ONLY.fullmatch(cells[len(cells) // 2]):
            return _from_numbers(table, field, cells)
        cells = [_with_separators(cell) for cell in cells]
    if "date" in table and not Timestamps(cells[:ROWS_SEARCHED_FOR_DATES]).any_valid_date():
        dates = [_MIDNIGHT.sub("", date) for date in table.normalised_cells("date")]
        cells = [f"{date} {cell}" for date, cell in zip(dates, cells, strict=True)]
    return _from_text(table, field, cells, calendar)


def says_minutes(column_name: str) -> bool:
    """Whether a column's name gives minutes as its unit."""
    return bool(re.search("min|分钟", column_name.lower()))


def _are_mostly_numbers(cells: list[str]) -> bool:
    """Of the cells that are not empty."""
    numbers = [parse_number(cell) for cell in cells if cell]
    return bool(np.isfinite(numbers).sum() > len(numbers) / 2)


def _with_separators(cell: str) -> str:
    match = _DIGITS_ONLY.fullmatch(cell)
    if not match:
        return cell
    date, hour, minute, second = match.groups("00")
    return f"{date} {hour}:{minute}:{second}"


def _from_text(table: InputTable, field: str, cells: list[str], calendar: Calendar) -> Times:
    timestamps = Timestamps(cells)
    minutes = timestamps.minutes(day_first=_is_day_first(table, field, timestamps, calendar))
    is_time = ~np.isnan(minutes)
    table.refuse(
        ~is_time,
        field,
        lambda row: f"{cells[row]!r} is not a time. Write 12.5 (minutes), 11:30, 2025-03-31 11:30 or Unix seconds",
    )
    if not is_time.any():
        return Times("minutes", minutes)

    rows_of: dict[TimeKind, np.ndarray] = {
        "clock times": is_time & ~timestamps.has_date,
        "dates": is_time & timestamps.has_date & ~timestamps.has_zone,
        "instants": is_time & timestamps.has_zone,
    }
    kind = max(rows_of, key=lambda kind: rows_of[kind].sum())
    table.refuse(
        ~rows_of[kind],
        field,
        lambda row: f"most times here {_TEXT_KINDS[kind]}, unlike {cells[row]!r}. Write them all alike",
    )
    return Times(kind, np.where(rows_of[kind], minutes, np.nan))


def _is_day_first(table: InputTable, field: str, timestamps: Timestamps, calendar: Calendar) -> bool:
    """Whether 03/04/2025 is the third of April. A date that can be read only one way outweighs the setting."""
    day_first = timestamps.day_first_dates.dropna()
    month_first = timestamps.month_first_dates.dropna()
    if not day_first.index.isin(month_first.index).all():
        return True
    if len(month_first) > len(day_first):
        return False
    if calendar.config.day_first is not None or (day_first == month_first).all():
        return bool(calendar.config.day_first)
    if day_first.dt.strftime("%d %m").nunique() > 1 or calendar.config.date:
        example = day_first.index[day_first != month_first].min()
        raise WaimaiError(
            f"{table.path}, column {table.column_name(field)}: its dates, such as {example}, may start with the "
            "day or with the month. Set day_first = true or false at the top of the scenario."
        )
    calendar.infer(day_first=True)  # With one date, either reading gives the same run.
    return True


def _from_numbers(table: InputTable, field: str, cells: list[str]) -> Times:
    """Unix times, a spreadsheet's days, or minutes."""
    values = table.numbers(field)
    if np.nanmedian(values) >= FIRST_UNIX_SECOND:
        return _from_unix_times(table, field, cells, values)
    column_name = table.column_name(field)
    if says_minutes(column_name):
        return Times("minutes", values)

    least = np.nanmin(values)
    most = np.nanmax(values)
    has_fractions = np.nanmax(values % 1) > 0
    if least > EXCEL_DAY_OF_1970 and most < 3 * EXCEL_DAY_OF_1970 and has_fractions:
        seconds = ((values - EXCEL_DAY_OF_1970) * DAY * 60).round()
        return Times("dates", seconds / 60)
    may_be_shares_of_a_day = least > 0 and most < 1
    may_be_clock_times = all(_DOTTED_CLOCK.fullmatch(cell) for cell in cells)
    if len(cells) > 2 and (may_be_shares_of_a_day or may_be_clock_times):
        raise WaimaiError(
            f"{table.path}, column {column_name}: {cells[0]} may be a time of day, or minutes from the run's start. "
            'Write times as 11:30, or put "(min)" in the header.'
        )
    return Times("minutes", values)


def _from_unix_times(table: InputTable, field: str, cells: list[str], values: np.ndarray) -> Times:
    is_rounded = np.array([bool(_ROUNDED.fullmatch(cell)) for cell in cells])
    table.refuse(is_rounded, field, "a spreadsheet has rounded this time. Export the column as whole numbers")
    # The unit may be seconds, or milli-, micro- or nanoseconds.
    thousands = np.log10(np.nanmedian(values) / FIRST_UNIX_SECOND) // 3
    per_second = 1000.0**thousands
    per_minute = 60 * per_second
    out_of_range = (values < FIRST_UNIX_SECOND * per_second) | (values > LAST_UNIX_MINUTE * per_minute)
    table.refuse(out_of_range, field, lambda row: f"{cells[row]} is not a Unix time from 1980 to 2100. Correct it")
    return Times("instants", np.where(out_of_range, np.nan, values / per_minute))
