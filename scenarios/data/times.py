"""From a table's times to minutes on the run's clock."""

import datetime
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats
from waimai.model.config.clock import clock_minutes
from waimai.model.config.simulation import SimulationConfig

DAY = 1440  # Minutes.
QUARTER_HOUR = 15
EPOCH = datetime.datetime(1970, 1, 1)

TimeKind = Literal["minutes", "clock times", "dates", "instants"]


class Times(NamedTuple):
    """A column of times, with NaN for a cell that is at fault.

    Attributes:
        kind: What `minute` counts from. "minutes": the start of the run. "clock times": midnight. "dates": 1970 on
            the local clock. "instants": 1970 in UTC.
        minute: Each time, in minutes.
    """

    kind: TimeKind
    minute: Floats


class Calendar:
    """Ties a run's clock to dates and times of day. What the scenario leaves open is inferred from the first times met.

    Args:
        config: The scenario's settings.
        centre: The longitude and latitude of the map's centre, which give the time zone.

    Attributes:
        config: The settings, with those that have been inferred.
        inferred: Whichever of `date`, `start_time`, `time_zone` and `day_first` have been inferred.
    """

    def __init__(self, config: SimulationConfig, centre: tuple[float, float]) -> None:
        self.config = config
        self.centre = centre
        self.inferred: dict[str, str | bool] = {}

    def infer(self, **settings: str | bool) -> None:
        """Record settings that the scenario left open."""
        self.inferred |= settings
        self.config = self.config.model_copy(update=settings)

    def minutes(self, times: Times, *, may_start: bool = False) -> Floats:
        """The times as minutes on the run's clock, which starts with the warm-up.

        Args:
            times: The times.
            may_start: If the scenario has no `start_time`, start the run on the quarter hour before the first time.
        """
        if times.kind == "minutes" or np.isnan(times.minute).all():
            return times.minute
        local = self.local(times)
        midnight = 0 if times.kind == "clock times" else self._midnight(local)
        if may_start and "start_time" not in self.config.model_fields_set and (local >= midnight).any():
            first = _first_of_day(local) if times.kind == "clock times" else local[local >= midnight].min() - midnight
            self._infer_start(first)
        start: float = midnight + clock_minutes(self.config.start_time)
        if times.kind == "instants":  # They are counted in UTC, since the local clock may jump during the run.
            local_start = EPOCH + datetime.timedelta(minutes=start)
            start = local_start.replace(tzinfo=self._zone()).timestamp() / 60
        return ((times.minute - start) + self.config.warmup_minutes).round(6)

    def local(self, times: Times) -> Floats:
        """The times' minutes, with instants turned to the local clock."""
        if times.kind != "instants":
            return times.minute
        instants = pd.to_datetime(times.minute // 1, unit="m", utc=True)
        offset = instants.tz_convert(self._zone()).tz_localize(None) - instants.tz_localize(None)
        return times.minute + offset.total_seconds().to_numpy() / 60

    def _midnight(self, local: Floats) -> int:
        """The start of the run's date, in minutes from 1970. By default that is the first day of the local times."""
        if not self.config.date:
            first_day = EPOCH + datetime.timedelta(days=int(np.nanmin(local) // DAY))
            self.infer(date=str(first_day.date()))
        return DAY * (datetime.date.fromisoformat(str(self.config.date)) - EPOCH.date()).days

    def _infer_start(self, first_minute_of_day: float) -> None:
        warmup_start = first_minute_of_day // QUARTER_HOUR * QUARTER_HOUR
        start = min(warmup_start + self.config.warmup_minutes, 2 * DAY - 1)
        hours, minutes = divmod(int(start), 60)
        self.infer(start_time=f"{hours}:{minutes:02}")

    def _zone(self) -> ZoneInfo:
        if not self.config.time_zone:
            from tzfpy import get_tz

            self.infer(time_zone=get_tz(*self.centre) or "UTC")
        return ZoneInfo(str(self.config.time_zone))


def _first_of_day(minute: Floats) -> float:
    """The first of clock times that may run through midnight, which is the one after the longest pause."""
    times = np.unique(minute[~np.isnan(minute)])
    pause_before = np.diff(times, prepend=times[-1] - DAY)
    return float(times[pause_before.argmax()])
