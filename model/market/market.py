"""What a policy sees of one round."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.config.economics import RewardSettings
from waimai.model.config.rules import Regulation, Rules
from waimai.model.economics.economics import Economics
from waimai.model.errors import WaimaiError
from waimai.model.market.checks import check_candidates, rows_of
from waimai.model.market.decision_errors import DecisionError
from waimai.model.market.decisions import Offer
from waimai.model.market.quoter import Quoter
from waimai.model.market.quotes import Quotes
from waimai.model.market.views import ClosedPairs, Couriers, Orders, Outcomes, Prior, Summary
from waimai.model.roads.labels import Table
from waimai.model.roads.router import Router

MOST_PAIRS = 4_000_000  # Beyond this, `quotes` goes by neighbourhood on any map.


@dataclass(frozen=True, eq=False)
class Market:
    """A read-only copy of what the platform may know, with no path back to the model.

    The built-in policies' kernels also read `_quoter` and `_router`, which hold the same knowledge as plain arrays.
    Those two are not public.

    Attributes:
        minute: The time of this round, on the run's clock.
        horizon_min: When demand stops, on that clock.
        couriers: A row for each courier who is online.
        orders: A row for each open order.
        summary: The whole market in a few numbers.
        outcomes: The answers to last round's offers.
        raining: Whether it rains now.
        speed_factor: What the hour and the rain now do to everybody's speed.
        rules: The scenario's `[rules]`.
        reward: The scenario's `[reward]`.
        regulation: The scenario's `[regulation]`.
        prior: What is commonly known about couriers in general.
        rng: The policy's own random stream.
        closed: The pairs of a courier and an order that may not be offered, since the courier has refused it.
        watched: Whether the policy's `explain` will be called after this round. It must not sway a decision.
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
    closed: ClosedPairs = field(default_factory=ClosedPairs.none)
    watched: bool = False

    def quotes(
        self, couriers: ArrayLike | None = None, orders: ArrayLike | None = None, nearest: int | None = None
    ) -> Quotes:
        """Quote every available courier for every open order, but for `closed` pairs. Rows are grouped by courier.

        On a city-scale map an order is quoted only for the couriers of its neighbourhood.

        Args:
            couriers: Only the couriers of these ids.
            orders: Only the orders of these ids.
            nearest: Keep so many couriers for each order: those who are, or will stop, closest to its pickup.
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
            quotes = self._quoter.nearby(courier_row, order_row, nearest)
        elif nearest is None or nearest >= len(courier_row):
            quotes = self._quoter.grid(courier_row, order_row)
        else:
            quotes = self._quoter.nearest(courier_row, order_row, nearest)
        return self._without_closed(quotes) if len(self.closed) else quotes

    def only(self, orders: ArrayLike) -> "Market":
        """Return this market with fewer orders, for a policy that hands part of its work to another.

        Args:
            orders: The ids of the orders to keep.
        """
        rows = np.unique(rows_of(self.orders.id, orders, "order"))
        kept = Orders(*(column[rows] for column in vars(self.orders).values()))
        quoter = replace(
            self._quoter,
            orders=kept,
            order_node=frozen(self._quoter.order_node[rows]),
            order_min=frozen(self._quoter.order_min[rows]),
        )
        return replace(self, orders=kept, _quoter=quoter)

    def quote_pairs(self, courier_row: ArrayLike, order_row: ArrayLike) -> Quotes:
        """Quote chosen pairs, in the order given. The arguments broadcast.

        Args:
            courier_row: Rows of `couriers`, who must be available.
            order_row: Rows of `orders`.
        """
        rows, columns = (np.array(part, int).ravel() for part in np.broadcast_arrays(courier_row, order_row))
        is_courier = (rows >= 0) & (rows < len(self.couriers))
        is_order = (columns >= 0) & (columns < len(self.orders))
        known = (is_courier & is_order).all()
        if not known or not self.couriers.available[rows].all():
            raise DecisionError("market.quote_pairs takes rows of available couriers and of open orders, not ids.")
        return self._quoter.pairs(rows, columns)

    def quote(self, offers: Iterable[Offer]) -> Quotes:
        """Quote bundles and custom routes, a row an offer.

        Args:
            offers: They may compete for couriers and orders. Their prices are not used.
        """
        jobs = check_candidates(self, offers)
        return self._quoter.jobs(jobs.courier_row, jobs.order_rows, jobs.routes)

    def base_pay(self, work_min: float, direct_km: float) -> float:
        """Return the base pay of an imagined job of one order.

        Args:
            work_min: The job's added work.
            direct_km: The road distance from its pickup to its drop-off.
        """
        pay = self.economics.job_pay.scheme.base_pay(np.array([work_min]), np.array([1]), np.array([direct_km]))
        return float(np.ravel(pay)[0])

    def revenue(self, work_min: float, direct_km: float) -> float:
        """Return what an imagined job of one order would bring in.

        Args:
            work_min: The job's added work.
            direct_km: The road distance from its pickup to its drop-off.
        """
        return self.economics.order_revenue(self.minute, np.array([work_min]), np.array([direct_km])).item()

    @property
    def economics(self) -> Economics:
        """The components behind every quote, for built-in pricers. Its attributes may change between releases."""
        return self._quoter.economics

    def travel_min(self, origin: ArrayLike, destination: ArrayLike) -> Floats:
        """Return riding times in minutes, at speed factor 1. The arguments broadcast.

        Args:
            origin: Nodes of the map.
            destination: Nodes of the map.
        """
        roads = self._router.roads
        return self._router.minutes(roads.rows(origin), roads.rows(destination))

    def travel_table(self, nodes: ArrayLike) -> tuple[Table, Ints]:
        """Return riding times for compiled code, which reads `table[to, origin]`.

        Args:
            nodes: Nodes of the map.

        Returns:
            The table of `travel_min`, and each node's place in it.
        """
        return self._router.table, self._router.roads.rows(nodes)

    def nearest_node(self, lon: ArrayLike, lat: ArrayLike) -> Ints:
        """Return the node of the map that is nearest to each point.

        Args:
            lon: Degrees east.
            lat: Degrees north.
        """
        roads = self._router.roads
        rows, _ = roads.snap(lon, lat)
        return roads.ids[rows]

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

    def _without_closed(self, quotes: Quotes) -> Quotes:
        suspects = np.flatnonzero(quotes.by_order(np.isin(self.orders.id, self.closed.order)))  # Few of all quotes.
        courier = self.couriers.id[quotes.courier_row[suspects]]
        order = self.orders.id[quotes.order_row[suspects]]
        return quotes._without(suspects[self.closed.holds(courier, order)])
