"""Where couriers were at any past moment: between two stops, each rides the quickest route."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.core.log import KINDS, STOP, Stop
from waimai.model.core.model import Model
from waimai.model.metrics.history import columns
from waimai.model.metrics.tables import Tables
from waimai.model.roads.router import Router

NEVER_MIN = 1e6  # The time of a stop that is only planned.


@dataclass(frozen=True, eq=False)
class Trajectories:
    """`made` and `planned` are arrays of `STOP`, with each courier's in order."""

    router: Router
    speed: Floats
    made: np.ndarray
    planned: np.ndarray

    @classmethod
    def of_model(cls, model: Model, earlier: "Trajectories | None" = None) -> Self:
        """Those of a live model. `earlier`, of the same model, spares reading its log again."""
        made = earlier.made if earlier else np.empty(0, STOP)
        made = np.concatenate([made, model.log.stops(len(made))])
        return cls(model.city.router, model.fleet.leg_speed.copy(), made, _planned_stops(model))

    @classmethod
    def of_tables(cls, tables: Tables, router: Router) -> Self:
        """Those of a finished run."""
        stops = tables.stops.assign(kind=tables.stops.kind.map(KINDS.index), node=router.roads.rows(tables.stops.node))
        made = _stop_array(*columns(stops, *Stop._fields))
        return cls(router, tables.couriers.speed.to_numpy(), made, np.empty(0, STOP))

    @cached_property
    def stops(self) -> np.ndarray:
        """All of them, by courier."""
        stops = np.concatenate([self.made, self.planned])
        return stops.take(stops["courier"].argsort(kind="stable"))

    def of(self, courier: int) -> np.ndarray:
        """One courier's stops."""
        return self.stops[self.stops["courier"] == courier]

    def locate(self, couriers: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        """The `xy_km` and next junction of each courier at their minute. They must all have started."""
        stops = self.stops
        after = _sort_key(stops["courier"], stops["arrive_min"]).searchsorted(_sort_key(couriers, minutes), "right")
        last = stops.take(after - 1)
        following = stops.take(after, mode="clip")
        target = np.where(following["courier"] == couriers, following["node"], last["node"])

        took_min = np.maximum(following["arrive_min"] - last["leave_min"], 1e-9)
        leg_is_finished = took_min < NEVER_MIN / 2  # Then it tells its own speed.
        speed = np.where(leg_is_finished, self.router.minutes(last["node"], target) / took_min, self.speed[couriers])
        return self.router.locate(last["node"], target, (minutes - last["leave_min"]) * speed)


def _sort_key(courier: Ints, minute: Floats) -> Floats:
    """One number that orders by courier, and then by time."""
    return 2 * NEVER_MIN * courier + minute


def _planned_stops(model: Model) -> np.ndarray:
    """The stops of accepted orders, and the ends of rides that are for none."""
    fleet = model.fleet
    ahead = fleet.stops_ahead(np.arange(len(fleet)))
    courier, column = (ahead >= 0).nonzero()
    stop = ahead[courier, column]
    kind = np.where(stop & 1, KINDS.index("dropoff"), KINDS.index("pickup"))
    for_orders = _stop_array(courier, kind, stop >> 1, model.book.stop_node[stop], NEVER_MIN, NEVER_MIN)

    moving = np.flatnonzero((fleet.target >= 0) & (ahead[:, 0] < 0))
    moves = _stop_array(moving, KINDS.index("move"), -1, fleet.target[moving], NEVER_MIN, NEVER_MIN)
    return np.concatenate([for_orders, moves])


def _stop_array(*fields: Ints | Floats | float) -> np.ndarray:
    stops = np.empty(np.shape(fields[0]), STOP)
    for name, values in zip(Stop._fields, fields, strict=True):
        stops[name] = values
    return stops
