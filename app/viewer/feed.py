"""One run as a page is fed it: the fixed scene, then a reel of frames for each minute."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.metrics.history import GAUGES, History
from waimai.model.metrics.trajectories import Trajectories
from waimai.model.roads.city import City
from waimai.reports.streets import credit, street_lines
from waimai.scenarios.envs.mesa_model import Model
from waimai.scenarios.results.result import city_of, load_result, read_summary

FRAMES = 12  # In a minute. The page glides in a straight line from each to the next, some 30 m.
LOST_SHOWN_MIN = 1.5
# Tabs run in threads, and a run's result depends on settings of torch that they share.
ONE_AT_A_TIME = threading.RLock()


class Feed:
    """A finished run. `last_min` is when it is over."""

    def __init__(self, label: str, city: City, history: History, trajectories: Trajectories) -> None:
        self.label, self.city, self.history, self.trajectories = label, city, history, trajectories
        self.last_min: float | None = history.last_min

    @staticmethod
    def of_folder(folder: Path) -> "Feed":
        """From the tables and the map alone, so no plugin is loaded."""
        city = city_of(result := load_result(folder))
        history = History.of_tables(result, result.scenario, city.roads)
        label = (
            f"{_name(folder.resolve())} · {Path(result.scenario.policy_name).name} · {result.scenario.privacy.regime}"
        )
        return Feed(label, city, history, Trajectories.of_tables(result, city.router))

    def reach(self, minute: float) -> None:
        """Make sure that `history` and `trajectories` go this far."""

    def series(self) -> dict[str, Floats]:
        return self.history.gauges(np.r_[np.arange(1, last := self.history.last_min), last])

    def scene(self) -> dict[str, Any]:
        config, roads = self.history.config, self.city.roads
        return {
            "label": self.label,
            "currency": config.currency,
            "credit": credit(self.city.describe()),
            "clock_min": -config.minute_of("0:00"),
            "scored": config.scored_span,
            "demand_ends": config.end_min,
            "bounds": [*roads.xy_km.min(axis=0).tolist(), *roads.xy_km.max(axis=0).tolist()],
            "streets": street_lines(roads),
            "restaurants": roads.xy_km[np.unique(self.history.orders.pickup)],
            "choice": self.history.couriers.choice.astype(np.uint8),
        }

    def reel(self, minute: int) -> dict[str, Any]:
        """`xy_km` and `state` are [frame, courier]. A state is 0 off, 1 free, 2 fetching or 3 delivering."""
        self.reach(minute + 1)
        history, couriers = self.history, self.history.couriers
        minutes = minute + np.arange(FRAMES + 1) / FRAMES
        held, carried = np.stack([history.holding(at) for at in minutes], axis=1) > 0
        online = (couriers.start_min <= minutes[:, None]) & (minutes[:, None] < couriers.end_min)
        state = (online | held).astype(np.uint8) + held + carried
        frame, courier = state.nonzero()
        xy_km = np.full((*state.shape, 2), np.nan, np.float32)
        xy_km[frame, courier] = self.trajectories.locate(courier, minutes[frame])[0]
        return {
            "xy_km": xy_km,
            "state": state,
            "earnings": history.earnings(minute + 1),
            "orders": self._waiting(minute),
            "series": self.series(),
            "last_min": self.last_min,
        }

    def _waiting(self, minute: int) -> dict[str, Any]:
        orders = self.history.orders
        until = np.nan_to_num(np.fmin.reduce([orders.accepted_min, orders.lost_min, orders.cancelled_min]), nan=np.inf)
        row = np.flatnonzero((orders.placed_min <= minute + 1) & (until >= minute - LOST_SHOWN_MIN))
        return {
            "id": row.astype(np.uint32),
            "xy_km": self.city.roads.xy_km[orders.pickup[row]],
            "placed_min": orders.placed_min[row],
            "expires_min": orders.ready_min[row] + self.history.config.rules.lost_after_min,
            "until_min": until[row],
            "lost": np.isfinite(orders.lost_min[row]).astype(np.uint8),
        }


def _name(folder: Path) -> str:
    """A comparison's run goes by its arm's label."""
    with suppress(OSError, ValueError, LookupError):
        return read_summary(folder.parent / "comparison.json")["arms"][int(folder.name.removeprefix("arm-")) - 1][
            "label"
        ]
    return folder.name


class Stopped(WaimaiError):
    """A run that can go no further than `minute`."""

    def __init__(self, error: WaimaiError, minute: float) -> None:
        super().__init__(str(error))
        self.minute = minute


class LiveFeed(Feed):
    """A model that is stepped only as far as the page has asked to see."""

    def __init__(self, label: str, model: Model) -> None:
        model.observe()
        super().__init__(label, model.city, History.of_model(model), Trajectories.of_model(model))
        self.model, self.last_min = model, None
        self._failure: WaimaiError | None = None

    def reach(self, minute: float) -> None:
        model, began = self.model, self.model.round
        while model.running and model.minute < minute and not self._failure:
            try:
                with ONE_AT_A_TIME:
                    model.step()
            except WaimaiError as error:
                self._failure = error
        if model.round > began:
            self.history, self.trajectories = History.of_model(model), Trajectories.of_model(model, self.trajectories)
            self.last_min = None if model.running else self.history.last_min
        if self._failure and model.minute < minute:
            raise Stopped(self._failure, model.minute) from self._failure

    def series(self) -> dict[str, Floats]:
        """The model's DataCollector, with the minutes between its rows filled in."""
        collected = {name: np.array(self.model.datacollector.model_vars[name]) for name in GAUGES}
        between = np.setdiff1d(np.arange(1, collected["minute"].max(initial=0)), collected["minute"])
        if not len(between):
            return collected
        filled, order = self.history.gauges(between), np.r_[collected["minute"], between].argsort()
        return {name: np.r_[collected[name], filled[name]][order] for name in GAUGES}
