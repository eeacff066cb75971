"""What jobs would take and earn, estimated from what the platform can see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints, ReadOnly, frozen
from waimai.model.config.simulation import RewardSettings
from waimai.model.economics.pay import BasePay
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.market import kernel
from waimai.model.market.neighbours import USUAL, neighbourhoods
from waimai.model.market.views import Couriers, Orders
from waimai.model.roads.labels import Table

LEAST_WORK_MIN = 1e-3  # Keeps pay per minute defined for a job that adds no work.


@dataclass(frozen=True, eq=False)
class Quoter:
    """One round's inputs to the kernel. All of it is visible to the platform."""

    couriers: Couriers
    orders: Orders
    table: Table
    riders: kernel.Riders
    planned: tuple[Floats, Floats]
    order_node: Ints
    order_min: Floats
    terms: kernel.Terms
    base_pay: BasePay
    reward: RewardSettings
    reference_wage: float

    def pairs(self, courier_row: Ints, order_row: Ints) -> "Quotes":
        return self.jobs(courier_row, order_row.reshape(-1, 1), np.empty((0, 0), int))

    def grid(self, courier_row: Ints, order_row: Ints) -> "Quotes":
        """Every one of these couriers with every one of these orders."""
        quotes = self.pairs(courier_row.repeat(len(order_row)), np.tile(order_row, len(courier_row)))
        return replace(quotes, _grid=(courier_row, order_row))

    def jobs(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> "Quotes":
        """Rows of `routes` that hold -1 receive the route that is quoted."""
        inputs = self.table, self.riders, self.planned, self.order_node, self.order_min, self.terms
        figures = frozen(kernel.quote(*inputs, frozen(courier_row), frozen(order_rows), routes))
        return Quotes(courier_row, order_rows, figures, self)

    def last_pickup_min(self, courier_row: Ints, order_rows: Ints, routes: Ints) -> Floats:
        """For each job on its route: the minutes from now until the last meal is picked up."""
        riders = kernel.Riders._make(column[courier_row] for column in self.riders)
        new = (order_rows[:, :, None] * 2 + (0, 1)).reshape(len(routes), -1)
        own = riders.stops[:, None]
        column = np.where(routes < own, routes, routes - own + routes.shape[1])

        def laid_out(own_stops: np.ndarray, new_stops: np.ndarray) -> np.ndarray:
            return frozen(np.take_along_axis(np.hstack([own_stops, new_stops]), column, 1).astype(own_stops.dtype))

        riders = riders._replace(
            stops=(routes >= 0).sum(axis=1),
            stop_node=laid_out(riders.stop_node, self.order_node.ravel()[new]),
            stop_is_pickup=laid_out(riders.stop_is_pickup, new % 2 == 0),
            stop_min=laid_out(riders.stop_min, self.order_min.ravel()[new]),
        )
        done, _ = kernel.schedule(self.table, kernel.Riders._make(map(frozen, riders)), self.terms)
        return np.where(riders.stop_is_pickup & (routes >= 0), done, -np.inf).max(axis=1)

    def nearby(self, courier_row: Ints, order_row: Ints, count: int | None) -> "Quotes":
        """Each order with the couriers of its neighbourhood; with a `count`, that many, even at a hot spot."""
        pickups_km = np.column_stack([self.orders.pickup_x_km, self.orders.pickup_y_km])[order_row]
        by_stops = not self.terms.pickup_first
        which, courier = neighbourhoods(
            self.couriers, courier_row, pickups_km, count or USUAL, by_stops=by_stops, widen=count is None
        )
        return replace(self.pairs(courier, order_row[which]), by_neighbourhood=True)

    def nearest(self, courier_row: Ints, order_row: Ints, count: int) -> "Quotes":
        """Each order with the `count` couriers who pass closest to its pickup, grouped by courier."""
        pickups, pickup = np.unique(self.order_node[order_row, 0], return_inverse=True)
        minutes = kernel.reach(self.table, self.riders, courier_row, pickups)
        closest = minutes.argpartition(count - 1, axis=1)[:, :count]
        cells = np.sort(closest[pickup] * len(order_row) + np.arange(len(order_row))[:, None], axis=None)
        which_courier, which_order = np.divmod(cells, max(len(order_row), 1))
        return self.pairs(courier_row[which_courier], order_row[which_order])


@dataclass(frozen=True, eq=False)
class Quotes(ReadOnly):
    """Read-only columns with a row for each job. Minutes count from now.

    `courier` and `order` are ids, for offers; `courier_row` and `order_row` index the market's tables.
    """

    courier_row: Ints
    _order_rows: Ints
    _figures: Floats
    _quoter: Quoter
    _grid: tuple[Ints, Ints] | None = None
    by_neighbourhood: bool = False
    """Whether these are so few of all pairs that `as_table` would be wasteful."""

    def __len__(self) -> int:
        return len(self.courier_row)

    def by_courier(self, column: np.ndarray) -> np.ndarray:
        """`column[courier_row]`, but quicker: a value for each courier in the market becomes one for each quote."""
        return column[self._grid[0]].repeat(len(self._grid[1])) if self._grid else column.take(self.courier_row)

    def by_order(self, column: np.ndarray) -> np.ndarray:
        """`column[order_row]`, but quicker."""
        return np.tile(column[self._grid[1]], len(self._grid[0])) if self._grid else column.take(self.order_row)

    def as_table(self, values: Floats) -> tuple[Floats, Ints]:
        """A value for each quote as [courier, order], with -inf where there is none; and each cell's row here."""
        if self._grid:
            shape = len(self._grid[0]), len(self._grid[1])
            return values.reshape(shape), np.arange(len(self), dtype=np.int32).reshape(shape)
        (row, rows), (column, columns) = _renumbered(self.courier_row), _renumbered(self.order_row)
        table, number = np.full((rows, columns), -np.inf), np.full((rows, columns), -1, np.int32)
        table[row, column], number[row, column] = values, np.arange(len(self))
        return table, number

    @property
    def order_row(self) -> Ints:
        """For a bundle, its first order's."""
        return self._order_rows[:, 0]

    @cached_property
    def courier(self) -> Ints:
        return frozen(self.by_courier(self._quoter.couriers.id))

    @cached_property
    def order(self) -> Ints:
        return frozen(self.by_order(self._quoter.orders.id))

    @property
    def pickup_min(self) -> Floats:
        """Until the courier reaches the (first) new pickup."""
        return self._figures[kernel.PICKUP]

    @property
    def wait_min(self) -> Floats:
        """Spent at the counter because the new meals are not ready."""
        return self._figures[kernel.WAIT]

    @property
    def dropoff_min(self) -> Floats:
        """Until the (last) new order is handed over."""
        return self._figures[kernel.DROPOFF]

    @property
    def work_min(self) -> Floats:
        """Added work: how much later the route ends, at speed factor 1."""
        return self._figures[kernel.WORK]

    @property
    def delay_min(self) -> Floats:
        """Added to the delivery times of all the courier's orders, the new ones' time from now included."""
        return self._figures[kernel.DELAY]

    @property
    def late(self) -> Floats:
        """How many orders the job makes late."""
        return self._figures[kernel.LATE]

    @cached_property
    def direct_km(self) -> Floats:
        return self._total(self._quoter.orders.direct_km)

    @cached_property
    def revenue(self) -> Floats:
        return self._total(self._quoter.orders.revenue)

    @cached_property
    def base_pay(self) -> Floats:
        return frozen(self._pay_for(self.work_min))

    def reward(self, price: ArrayLike = 1.0) -> Floats:
        """The platform's reward if the job is accepted at `price`."""
        rates, price = self._quoter.reward, np.asarray(price, np.float32)
        reward = self.revenue - rates.pay * price * self.base_pay
        reward -= rates.late * self.late + rates.delay * self.delay_min
        if rates.long_delay:
            reward -= rates.long_delay * (self.delay_min - rates.long_delay_after_min).clip(0, np.inf)
        return reward - rates.price * (price - 1) if rates.price else reward

    def wage(self, price: ArrayLike = 1.0) -> Floats:
        """Pay per added minute at `price`, in reference wages: what a courier holds against their reservation value."""
        return np.multiply(price, self._wage_at_base)

    @cached_property
    def _wage_at_base(self) -> Floats:
        work_min = self.work_min.clip(LEAST_WORK_MIN, np.inf)
        return self._pay_for(work_min) / (work_min * self._quoter.reference_wage)

    @cached_property
    def _order_count(self) -> Ints:
        if self._order_rows.shape[1] == 1:
            return np.broadcast_to(np.int8(1), len(self))
        return frozen((self._order_rows >= 0).sum(axis=1))

    def _total(self, column: Floats) -> Floats:
        if self._order_rows.shape[1] == 1:
            return frozen(self.by_order(column.astype(np.float32)))
        return frozen(np.append(column, 0)[self._order_rows].sum(axis=1).astype(np.float32))

    def _pay_for(self, work_min: Floats) -> Floats:
        name = f"Pay scheme {type(self._quoter.base_pay).__name__}"
        with plugin_error(name):
            pay = self._quoter.base_pay.base_pay(work_min, self._order_count, self.direct_km)
            pay = np.broadcast_to(np.asarray(pay, np.float32), work_min.shape)
        if len(pay) and not (pay.min() >= 0 and pay.max() < np.inf):
            raise WaimaiError(f"{name} gave a negative, infinite or NaN base pay. Return 0 or more for every job.")
        return pay


def _renumbered(rows: Ints) -> tuple[Ints, int]:
    """Each row's rank among the rows that occur, and how many do."""
    occurs = np.bincount(rows) > 0
    return occurs.cumsum()[rows] - 1, int(occurs.sum())
