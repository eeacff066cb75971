"""Where couriers were at any past moment: between two stops, each rides the quickest route."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.core.model import Model
from waimai.model.metrics.history import columns
from waimai.model.metrics.tables import Tables
from waimai.model.roads.router import Router

NEVER_MIN = 1e6  # The time of a stop that is only planned.
KINDS = ("start", "wait", "divert", "move", "pickup", "dropoff", "swap")
STOP = np.dtype(
    [("courier", int), ("kind", int), ("order", int), ("node", int), ("arrive_min", float), ("leave_min", float)]
)


@dataclass(frozen=True, eq=False)
class Trajectories:
    """`made` and `planned` are arrays of `STOP`, with each courier's in order."""

    router: Router
    speed: Floats
    made: np.ndarray
    planned: np.ndarray

    @classmethod
    def of_model(cls, model: Model, earlier: "Trajectories | None" = None) -> Self:
        """`earlier`, of the same model, spares reading its log again."""
        fleet, made = model.fleet, earlier.made if earlier else np.empty(0, STOP)
        new = [(courier, KINDS.index(kind), *rest) for courier, kind, *rest in model.log.stops[len(made) :]]
        ahead = fleet.stops_ahead(np.arange(len(fleet)))
        courier, stop = (ahead >= 0).nonzero()[0], ahead[ahead >= 0]
        moving = np.flatnonzero((fleet.target >= 0) & (ahead[:, 0] < 0))
        planned = np.concatenate(
            [
                _stops(
                    courier,
                    KINDS.index("pickup") + (stop & 1),
                    stop >> 1,
                    model.book.stop_node[stop],
                    NEVER_MIN,
                    NEVER_MIN,
                ),
                _stops(moving, KINDS.index("move"), -1, fleet.target[moving], NEVER_MIN, NEVER_MIN),
            ]
        )
        return cls(model.city.router, fleet.leg_speed.copy(), np.concatenate([made, np.array(new, STOP)]), planned)

    @classmethod
    def of_tables(cls, tables: Tables, router: Router) -> Self:
        stops = tables.stops.assign(kind=tables.stops.kind.map(KINDS.index), node=router.roads.rows(tables.stops.node))
        return cls(
            router, tables.couriers.speed.to_numpy(), _stops(*columns(stops, *STOP.names or ())), np.empty(0, STOP)
        )

    @cached_property
    def stops(self) -> np.ndarray:
        """All of them, by courier."""
        stops = np.concatenate([self.made, self.planned])
        return stops.take(stops["courier"].argsort(kind="stable"))

    def of(self, courier: int) -> np.ndarray:
        return self.stops[self.stops["courier"] == courier]

    def locate(self, couriers: Ints, minutes: Floats) -> tuple[Floats, Ints]:
        """The `xy_km` and next junction of each courier at their minute. They must all have started."""
        stops = self.stops
        at = (2 * NEVER_MIN * stops["courier"] + stops["arrive_min"]).searchsorted(
            2 * NEVER_MIN * couriers + minutes, "right"
        )
        last, following = stops.take(at - 1), stops.take(at, mode="clip")
        target = np.where(following["courier"] == couriers, following["node"], last["node"])
        # A finished leg tells its own speed.
        took_min = np.maximum(following["arrive_min"] - last["leave_min"], 1e-9)
        speed = np.where(
            took_min < NEVER_MIN / 2, self.router.minutes(last["node"], target) / took_min, self.speed[couriers]
        )
        return self.router.locate(last["node"], target, (minutes - last["leave_min"]) * speed)


def _stops(*fields: Ints | Floats | float) -> np.ndarray:
    stops = np.empty(np.shape(fields[0]), STOP)
    for name, values in zip(STOP.names or (), fields, strict=True):
        stops[name] = values
    return stops
