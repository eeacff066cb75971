"""What jobs would take and earn, estimated from what the platform can see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints, ReadOnly, frozen, renumbered
from waimai.model.economics.component import QuotedJobs
from waimai.model.market import kernel

if TYPE_CHECKING:
    from waimai.model.market.quoter import Quoter

LEAST_WORK_MIN = 1e-3  # Keeps pay per minute defined for a job that adds no work.
LEAST_BASE_WAGE = 0.1  # In reference wages.


@dataclass(frozen=True, eq=False)
class Quotes(ReadOnly):
    """The platform's estimates of some jobs: read-only columns with a row for each. Minutes count from now.

    `courier` and `order` are ids, for offers; `courier_row` and `order_row` index the market's tables.

    Attributes:
        courier_row: The courier's row in `market.couriers`.
        by_neighbourhood: Whether these are so few of all pairs that `as_table` would be wasteful.
    """

    courier_row: Ints
    _order_rows: Ints
    _estimates: Floats
    _quoter: "Quoter"
    _grid: tuple[Ints, Ints] | None = None
    by_neighbourhood: bool = False

    def __len__(self) -> int:
        return len(self.courier_row)

    @property
    def order_row(self) -> Ints:
        """The order's row in `market.orders`; for a bundle, its first order's."""
        return self._order_rows[:, 0]

    @cached_property
    def courier(self) -> Ints:
        """The courier's id."""
        return frozen(self.by_courier(self._quoter.couriers.id))

    @cached_property
    def order(self) -> Ints:
        """The order's id; for a bundle, its first order's."""
        return frozen(self.by_order(self._quoter.orders.id))

    @property
    def pickup_min(self) -> Floats:
        """Minutes until the courier reaches the (first) new pickup."""
        return self._estimates[kernel.PICKUP]

    @property
    def wait_min(self) -> Floats:
        """Minutes spent at the counter because the new meals are not ready."""
        return self._estimates[kernel.WAIT]

    @property
    def dropoff_min(self) -> Floats:
        """Minutes until the (last) new order is handed over."""
        return self._estimates[kernel.DROPOFF]

    @property
    def work_min(self) -> Floats:
        """Added work: how many minutes later the route ends, at speed factor 1."""
        return self._estimates[kernel.WORK]

    @property
    def delay_min(self) -> Floats:
        """Minutes added to the delivery times of all the courier's orders, the new ones' time from now included."""
        return self._estimates[kernel.DELAY]

    @property
    def late(self) -> Floats:
        """How many orders the job makes late."""
        return self._estimates[kernel.LATE]

    @cached_property
    def direct_km(self) -> Floats:
        """The road distance from pickup to drop-off, summed over the job's orders."""
        return self._sum_over_orders(self._quoter.orders.direct_km)

    @cached_property
    def revenue(self) -> Floats:
        """What the job's orders bring in, in the scenario's currency."""
        return self._sum_over_orders(self._quoter.orders.revenue)

    @cached_property
    def base_pay(self) -> Floats:
        """The courier's pay at price 1, in the scenario's currency."""
        return frozen(self._base_pay_for(self.work_min))

    @cached_property
    def assured_pay(self) -> Floats:
        """What the law lets the courier count on at any price: the offer's least pay, or its part of a guarantee."""
        law = self._quoter.economics.law
        if law is None:
            return frozen(np.zeros(len(self)))
        return frozen(np.maximum(self._least_pay, law.expected_pay(*self._engaged)))

    def reward(self, price: ArrayLike = 1.0) -> Floats:
        """Return the platform's reward for each job, if it is accepted and goes as estimated.

        Args:
            price: The multiplier on base pay: one for all jobs, or one for each.
        """
        return self._quoter.economics.quoted_reward(self._at_price(price))

    def pay(self, price: ArrayLike = 1.0) -> Floats:
        """Return what each offer would pay: the price times base pay, or the law's least pay if that is more.

        Args:
            price: The multiplier on base pay: one for all jobs, or one for each.
        """
        pay = np.multiply(price, self.base_pay)
        return np.maximum(pay, self._least_pay) if self._has_floor else pay

    def earnings(self, price: ArrayLike = 1.0) -> Floats:
        """Return what the courier can expect from each job: its pay, any tip seen, and what users' components add.

        The pay counts as at least `assured_pay`.

        Args:
            price: The multiplier on base pay: one for all jobs, or one for each.
        """
        pay = np.multiply(price, self.base_pay)
        if self._has_floor:
            pay = np.maximum(pay, self.assured_pay)
        return pay + self._extras(price) if self._has_extras else pay

    def wage(self, price: ArrayLike = 1.0) -> Floats:
        """Return `earnings` per added minute, in reference wages: what a courier holds against their reservation value.

        Args:
            price: The multiplier on base pay: one for all jobs, or one for each.
        """
        wage = np.multiply(price, self._base_wage)
        if self._has_floor:
            wage = np.maximum(wage, self._as_wage(self.assured_pay))
        return wage + self._as_wage(self._extras(price)) if self._has_extras else wage

    def price_for(self, wage: ArrayLike) -> Floats:
        """Return the price at which each job would pay `wage`: the inverse of the method `wage`.

        A job with next to no base pay is not worth chasing, so base pay counts as at least a tenth of the reference
        wage. Tips, and what users' components add, are taken as they are at price 1. A law may make the job pay more.

        Args:
            wage: In reference wages: one for all jobs, or one for each.
        """
        if self._has_extras:
            wage = np.subtract(wage, self._as_wage(self._extras(1.0)))
        return np.divide(wage, self._base_wage.clip(LEAST_BASE_WAGE, np.inf))

    def by_courier(self, column: np.ndarray) -> np.ndarray:
        """Return `column[courier_row]`, but quicker.

        Args:
            column: A value for each courier in the market.
        """
        if self._grid is None:
            return column.take(self.courier_row)
        courier_rows, order_rows = self._grid
        return column[courier_rows].repeat(len(order_rows))

    def by_order(self, column: np.ndarray) -> np.ndarray:
        """Return `column[order_row]`, but quicker.

        Args:
            column: A value for each order in the market.
        """
        if self._grid is None:
            return column.take(self.order_row)
        courier_rows, order_rows = self._grid
        return np.tile(column[order_rows], len(courier_rows))

    def as_table(self, values: Floats) -> tuple[Floats, Ints]:
        """Lay out a value for each quote as [courier, order].

        Args:
            values: One for each quote.

        Returns:
            The table, with -inf where there is no quote; and each cell's row among the quotes, or -1.
        """
        if self._grid:
            shape = len(self._grid[0]), len(self._grid[1])
            return values.reshape(shape), np.arange(len(self), dtype=np.int32).reshape(shape)
        row, row_count = renumbered(self.courier_row)
        column, column_count = renumbered(self.order_row)
        table = np.full((row_count, column_count), -np.inf)
        table[row, column] = values
        quote_of_cell = np.full(table.shape, -1, np.int32)
        quote_of_cell[row, column] = np.arange(len(self))
        return table, quote_of_cell

    def _without(self, rows: Ints) -> "Quotes":
        if not len(rows):
            return self
        return replace(
            self,
            courier_row=np.delete(self.courier_row, rows),
            _order_rows=np.delete(self._order_rows, rows, axis=0),
            _estimates=np.delete(self._estimates, rows, axis=1),
            _grid=None,
        )

    def _at_price(self, price: ArrayLike) -> QuotedJobs:
        """These jobs as economics components see them."""
        return QuotedJobs(
            minute=self._quoter.minute,
            orders=self._order_count,
            direct_km=self.direct_km,
            work_min=self.work_min,
            delay_min=self.delay_min,
            late=self.late,
            delivery_fee=self._delivery_fee,
            base_pay=self.base_pay,
            price=np.asarray(price, np.float32),
            basket=self._basket,
            tip=self._tip,
            assured_pay=self.assured_pay if self._has_floor else 0.0,
        )

    @property
    def _has_floor(self) -> bool:
        law = self._quoter.economics.law
        return law is not None and law.sways_quotes

    @cached_property
    def _least_pay(self) -> Floats:
        law = self._quoter.economics.law
        return law.least_pay(*self._engaged) if law else np.zeros(len(self))

    @cached_property
    def _engaged(self) -> tuple[Floats, Floats]:
        """The minutes and km that each job adds. The kernel has no km, so its riding goes at its own orders' pace."""
        rules = self._quoter.route_rules
        work_min = self.work_min.clip(0, np.inf)
        riding_min = work_min - self.wait_min - (rules.counter_min + rules.door_min) * self._order_count
        direct_min = self._sum_over_orders(self._quoter.orders.direct_min)
        km_per_min = self.direct_km / direct_min.clip(LEAST_WORK_MIN, np.inf)
        return work_min, riding_min.clip(0, np.inf) * km_per_min

    @property
    def _has_extras(self) -> bool:
        return bool(self._quoter.economics.extras)

    def _extras(self, price: ArrayLike) -> Floats:
        return self._quoter.economics.quoted_extras(self._at_price(price))

    @cached_property
    def _delivery_fee(self) -> Floats:
        if not self._has_extras:
            return self.revenue
        return self._sum_over_orders(self._quoter.economics.delivery_fee.of_order(self._quoter.orders.direct_km))

    @cached_property
    def _basket(self) -> Floats | float:
        return self._sum_over_orders(self._quoter.orders.basket) if self._has_extras else 0.0

    @cached_property
    def _tip(self) -> Floats | float:
        return self._sum_over_orders(self._quoter.orders.tip) if self._has_extras else 0.0

    @cached_property
    def _base_wage(self) -> Floats:
        work_min = self.work_min.clip(LEAST_WORK_MIN, np.inf)
        return self._base_pay_for(work_min) / (work_min * self._quoter.reference_wage)

    def _as_wage(self, pay: Floats) -> Floats:
        return pay / (self.work_min.clip(LEAST_WORK_MIN, np.inf) * self._quoter.reference_wage)

    def _base_pay_for(self, work_min: Floats) -> Floats:
        return self._quoter.economics.job_pay.base_pay(work_min, self._order_count, self.direct_km)

    @cached_property
    def _order_count(self) -> Ints:
        if self._order_rows.shape[1] == 1:
            return frozen(np.ones(len(self), np.int8))
        return frozen(job_sizes(self._order_rows))

    def _sum_over_orders(self, column: Floats) -> Floats:
        if self._order_rows.shape[1] == 1:
            return frozen(self.by_order(column.astype(np.float32)))
        return frozen(sum_over_orders(column, self._order_rows).astype(np.float32))


def job_sizes(order_rows: Ints) -> Ints:
    """How many orders each job has."""
    return np.greater_equal(order_rows.T, 0, order="C").sum(axis=0)


def sum_over_orders(of_orders: Floats, order_rows: Ints) -> Floats:
    """For each job, the sum of its orders' values."""
    with_padding = np.append(of_orders, 0)  # The padding, -1, finds this 0.
    return with_padding.take(order_rows.T).sum(axis=0)  # Far quicker than a sum along short rows.
