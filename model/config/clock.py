"""Clock times, dates and time zones, as settings give them."""

import datetime
import math
import re
import zoneinfo
from functools import cache
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from waimai.model.config.sections import Section

HALF_HOUR_MIN = 30
DAY_MIN = 24 * 60
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAYS_IN_WEEK = len(WEEKDAYS)


def weekday_number(name: str) -> int | None:
    """From 1 for "Monday", "mon" or 周一 to 7 for Sunday. None for what is no weekday."""
    name = name.lower().removesuffix(".")
    for number, (english, chinese) in enumerate(zip(WEEKDAYS, "一二三四五六日", strict=True), 1):
        is_english = len(name) > 1 and english.lower().startswith(name)
        if is_english or name.replace("天", "日") in (f"周{chinese}", f"星期{chinese}"):
            return number
    return None


@cache  # Each leg of a ride asks.
def clock_minutes(text: str) -> int:
    """The minutes since midnight of a time such as "11:30"."""
    hours, minutes = text.split(":")
    return 60 * int(hours) + int(minutes)


def clock_time(since_midnight_min: float) -> str:
    """The reverse of `clock_minutes`, rounded down to a minute. Past midnight the hours go on, as in "24:30"."""
    hours, minutes = divmod(math.floor(since_midnight_min), 60)
    return f"{hours}:{minutes:02}"


def _as_clock_time(value: object) -> str:
    """Hours go up to 47, so that a period can run past midnight."""
    text = value.strftime("%H:%M") if isinstance(value, datetime.time) else str(value)
    if not re.fullmatch(r"([0-3]?\d|4[0-7]):[0-5]\d", text):
        raise ValueError('write a clock time such as "11:30"')
    return text


def _as_date(value: object) -> str:
    try:
        return datetime.date.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise ValueError('write a date such as "2025-03-31"') from None


def _as_day(value: object) -> int | str:
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 100_000:
        return value
    number = weekday_number(str(value))
    if number is None:
        raise ValueError('give a number or a weekday, such as 14 or "Monday"; a date is set as `date`')
    return WEEKDAYS[number - 1]


def _as_weekday(value: object) -> str:
    number = weekday_number(str(value))
    if number is None:
        raise ValueError(f'{value!r} is no weekday; write one such as "Monday" or "mon"')
    return WEEKDAYS[number - 1]


def _check_time_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone; write one such as "Asia/Shanghai" or "UTC"') from None
    return name


ClockTime = Annotated[str, BeforeValidator(_as_clock_time)]
Date = Annotated[str, BeforeValidator(_as_date)]
Day = Annotated[int | str, BeforeValidator(_as_day)]
Weekday = Annotated[str, BeforeValidator(_as_weekday)]
TimeZone = Annotated[str, AfterValidator(_check_time_zone)]


class Period(Section):
    """A stretch of the day.

    Attributes:
        start: A clock time, such as "11:30".
        end: A later one. Past midnight, write "25:00".
    """

    start: ClockTime
    end: ClockTime

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if clock_minutes(self.end) <= clock_minutes(self.start):
            raise ValueError('`end` must follow `start`; past midnight, write "25:00"')
        return self
