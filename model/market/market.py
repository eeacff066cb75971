"""What a policy sees of one round."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.config.simulation import Regulation, RewardSettings, Rules
from waimai.model.economics.economics import Economics
from waimai.model.errors import WaimaiError
from waimai.model.market.checks import Checker, DecisionError, rows_of
from waimai.model.market.decisions import Offer
from waimai.model.market.quoter import Quoter
from waimai.model.market.quotes import Quotes
from waimai.model.market.views import Couriers, Orders, Outcomes, Prior, Summary
from waimai.model.roads.labels import Table
from waimai.model.roads.router import Router

MOST_PAIRS = 4_000_000  # Beyond this, `quotes` goes by neighbourhood on any map.


@dataclass(frozen=True, eq=False)
class Market:
    """A read-only copy of what the platform may know, with no path back to the model.

    `minute` is on the run's clock, where demand stops at `horizon_min`. `rng` is the policy's own random stream.
    `speed_factor` is what the hour and the rain now do to everybody's speed.
    """

    minute: float
    horizon_min: float
    couriers: Couriers
    orders: Orders
    summary: Summary
    outcomes: Outcomes
    raining: bool
    speed_factor: float
    rules: Rules
    reward: RewardSettings
    regulation: Regulation
    prior: Prior
    rng: np.random.Generator
    _quoter: Quoter = field(repr=False)
    _router: Router = field(repr=False)

    def quotes(
        self, couriers: ArrayLike | None = None, orders: ArrayLike | None = None, nearest: int | None = None
    ) -> Quotes:
        """Quote every available courier for every open order, or only those with the given ids.

        `nearest` keeps so many couriers for each order: those who are, or will stop, closest to its pickup.
        On a city-scale map an order is quoted only for the couriers of its neighbourhood. Rows are grouped by courier.
        """
        courier_row = np.flatnonzero(self.couriers.available)
        if couriers is not None:
            courier_row = np.intersect1d(courier_row, rows_of(self.couriers.id, couriers, "courier"))
        order_row = np.arange(len(self.orders))
        if orders is not None:
            order_row = np.unique(rows_of(self.orders.id, orders, "order"))
        if nearest is not None and nearest < 1:
            raise WaimaiError(f"market.quotes(nearest={nearest}) leaves no couriers. Ask for 1 or more.")
        if self.city_scale or len(courier_row) * len(order_row) > MOST_PAIRS:
            return self._quoter.nearby(courier_row, order_row, nearest)
        if nearest is None or nearest >= len(courier_row):
            return self._quoter.grid(courier_row, order_row)
        return self._quoter.nearest(courier_row, order_row, nearest)

    def only(self, orders: ArrayLike) -> "Market":
        """This market with just the orders of these ids, for a policy that hands part of its work to another."""
        rows = np.unique(rows_of(self.orders.id, orders, "order"))
        kept, quoter = Orders(*(column[rows] for column in vars(self.orders).values())), self._quoter
        order_node, order_min = frozen(quoter.order_node[rows]), frozen(quoter.order_min[rows])
        return replace(
            self, orders=kept, _quoter=replace(quoter, orders=kept, order_node=order_node, order_min=order_min)
        )

    def quote_pairs(self, courier_row: ArrayLike, order_row: ArrayLike) -> Quotes:
        """Quote chosen pairs, given as rows of the market's tables, in that order. The couriers must be available."""
        rows, columns = (np.array(part, int).ravel() for part in np.broadcast_arrays(courier_row, order_row))
        known = ((rows >= 0) & (rows < len(self.couriers)) & (columns >= 0) & (columns < len(self.orders))).all()
        if not known or not self.couriers.available[rows].all():
            raise DecisionError("market.quote_pairs takes rows of available couriers and of open orders, not ids.")
        return self._quoter.pairs(rows, columns)

    def quote(self, offers: Iterable[Offer]) -> Quotes:
        """Quote bundles and custom routes, a row an offer. These offers may compete for couriers and orders."""
        jobs = Checker(self, exclusive=False).check(offers)
        return self._quoter.jobs(jobs.courier_row, jobs.order_rows, jobs.routes)

    def base_pay(self, work_min: float, direct_km: float) -> float:
        """The base pay of an imagined job of one order."""
        pay = self.economics.job_pay.scheme.base_pay(np.array([work_min]), np.array([1]), np.array([direct_km]))
        return float(np.ravel(pay)[0])

    def revenue(self, work_min: float, direct_km: float) -> float:
        """What an imagined job of one order would bring in."""
        return self.economics.order_revenue(self.minute, np.array([work_min]), np.array([direct_km])).item()

    @property
    def economics(self) -> Economics:
        """The components behind every quote, for built-in pricers. Its attributes may change between releases."""
        return self._quoter.economics

    def travel_min(self, origin: ArrayLike, destination: ArrayLike) -> Floats:
        """Riding time between nodes at speed factor 1. The arguments broadcast."""
        roads = self._router.roads
        return self._router.minutes(roads.rows(origin), roads.rows(destination))

    def travel_table(self, nodes: ArrayLike) -> tuple[Table, Ints]:
        """For compiled code: a table, and each node's place in it. `table[to, origin]` is as `travel_min` gives it."""
        return self._router.table, self._router.roads.rows(nodes)

    def nearest_node(self, lon: ArrayLike, lat: ArrayLike) -> Ints:
        roads = self._router.roads
        return roads.ids[roads.snap(lon, lat)[0]]

    @property
    def city_scale(self) -> bool:
        """Whether the map is too large for a policy to weigh every courier against every order."""
        return self._router.city_scale

    @property
    def centre(self) -> tuple[float, float]:
        """The longitude and latitude from which `x_km` and `y_km` are measured."""
        return self._router.roads.centre

    @property
    def radius_km(self) -> float:
        """Half the longer side of the map."""
        return float(self._router.roads.xy_km.max())
