"""The privacy boundary: the one place where the model's truth is copied into a `Market`. Withheld data stops here."""

from dataclasses import replace

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, frozen
from waimai.model.behaviour.acceptance import built_in_curves
from waimai.model.behaviour.conditions import raining, speed_factor
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.fleet import Choice, Fleet
from waimai.model.core.orders import OrderBook, Status
from waimai.model.economics.pay import BasePay
from waimai.model.economics.regulation import Blur
from waimai.model.market import kernel
from waimai.model.market.checks import Jobs
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quoter, Quotes
from waimai.model.market.views import Couriers, Orders, Outcomes, Prior, Stops, Summary
from waimai.model.roads.router import Router
from waimai.model.streams import stream

BANDS = 10


class Boundary:
    def __init__(
        self, config: SimulationConfig, router: Router, fleet: Fleet, book: OrderBook, base_pay: BasePay
    ) -> None:
        self.config, self.router, self.fleet, self.book, self.base_pay = config, router, fleet, book, base_pay
        couriers, rules, reward = config.couriers, config.rules, config.reward
        curves = built_in_curves(couriers)
        self.prior = Prior(
            reservation=couriers.reservation,
            capacity=couriers.capacity,
            speed=couriers.speed,
            reference_wage=couriers.reference_wage,
            trial_sigma=None if config.privacy.cold_start else config.privacy.trial_sigma,
            curve=curves.get(couriers.acceptance, curves["logistic"]),
        )
        # The study takes the quickest route, and a flexible one is the cheapest. The tiny weights break ties.
        pickup_first = rules.route == "pickup-first"
        cheapest = (reward.pay * couriers.reference_wage + 1e-4, reward.late, reward.delay + 1e-6)
        weights = (1.0, 0.0, 1e-4) if pickup_first else cheapest
        self.terms = kernel.Terms(
            float(rules.counter_min), float(rules.door_min), pickup_first, rules.route == "trips", *map(float, weights)
        )
        # Seeded at one remove, because a generator tells its seed, and the run's seed tells everything.
        self.rng = np.random.default_rng(stream(config.seed, "policy").integers(2**63))
        self._summary: Summary | None = None
        self._blur = Blur(router.roads, config.regulation, config.seed)

    def market(self, round_: int, outcomes: Outcomes, present: Bools) -> tuple[Market, Ints]:
        """The market of the `present` couriers, and the true courier behind each of its rows."""
        config, fleet = self.config, self.fleet
        minute = round_ * config.rules.dispatch_every
        sharers = np.flatnonzero(present & (fleet.choice == Choice.SHARE))
        withholders = np.flatnonzero(present & (fleet.choice == Choice.WITHHOLD))
        who = ids = sharers
        if len(withholders):
            rng = stream(config.seed, "handles", round_)
            withholders, handles = rng.permutation(withholders), (round_ + 1) * len(fleet) + np.arange(len(withholders))
            # Matching settles a tie by row, so rows of their own at the end would cost withholders work.
            places = np.sort(rng.choice(len(sharers) + len(handles), len(handles), replace=False)) - np.arange(
                len(handles)
            )
            who, ids = np.insert(sharers, places, withholders), np.insert(sharers, places, handles)

        couriers, riders, planned = self._couriers(who, ids, minute, blurred=bool(self._blur))
        orders, order_node, order_min = self._orders(minute)
        quoter = Quoter(
            *(couriers, orders, self.router.table, riders, planned, order_node, order_min, self.terms),
            *(self.base_pay, config.reward, config.couriers.reference_wage),
        )
        market = Market(
            minute=minute,
            horizon_min=config.end_min,
            couriers=couriers,
            orders=orders,
            summary=self._summarise(minute),
            outcomes=outcomes,
            raining=bool(raining(config, np.array(minute))),
            speed_factor=speed_factor(config, minute),
            rules=config.rules,
            reward=config.reward,
            regulation=config.regulation,
            prior=self.prior,
            rng=self.rng,
            _quoter=quoter,
            _router=self.router,
        )
        return market, who

    def felt(self, quotes: Quotes, market: Market, who: Ints, jobs: Jobs) -> Quotes:
        """The quoted jobs, on their quoted routes, from where the couriers really are. No policy may see this."""
        if not self._blur:
            return quotes
        _, riders, planned = self._couriers(who, market.couriers.id, market.minute, blurred=False)
        return replace(market._quoter, riders=riders, planned=planned).jobs(
            jobs.courier_row, jobs.order_rows, jobs.routes
        )

    def _couriers(
        self, who: Ints, ids: Ints, minute: float, *, blurred: bool
    ) -> tuple[Couriers, kernel.Riders, tuple[Floats, Floats]]:
        fleet, book, roads, rules = self.fleet, self.book, self.router.roads, self.config.rules
        shares = fleet.choice[who] == Choice.SHARE.value
        stop = fleet.stops_ahead(who)
        planned = stop >= 0
        is_pickup = planned & (stop & 1 == 0)
        at, stop = np.flatnonzero(planned), stop[planned]

        def spread(values: np.ndarray, fill: float, dtype: type = float) -> np.ndarray:
            table: np.ndarray = np.full(planned.shape, fill, dtype)
            table.ravel()[at] = values
            return table

        def shared(column: np.ndarray) -> Floats:
            return np.where(shares, column[who], np.nan)

        count, pickups = fleet.planned[who] - fleet.done[who], is_pickup @ np.ones(planned.shape[1], int)
        load = count - 2 * pickups
        busy_min = np.maximum(fleet.since_min[who] - minute, 0)
        if book.expected_min is not book.ready_min:
            # One who waits at a counter would give away when the meal will be ready.
            awaited = fleet.awaited[who]
            waits = np.flatnonzero(awaited >= 0)
            waits = waits[book.ready_min[awaited[waits]] > minute]
            expected = book.seen_ready(awaited[waits], minute) + rules.counter_min / 2
            busy_min[waits] = np.maximum(expected, fleet.counter_free_min[who[waits]]) - minute + 1e-6
        order = stop >> 1
        ready_min = book.seen_ready(order, minute)
        stop_min = np.where(stop & 1, book.due_min[order] + kernel.LATE_TOLERANCE_MIN, ready_min) - minute
        stop_node, node, to_go = book.stop_node[stop], fleet.node[who], fleet.to_go[who]
        if blurred:
            node, to_go = self._blur.nodes(who, node), np.zeros(len(who))
        riders = kernel.Riders(
            node=node,
            to_go=to_go,
            busy_min=busy_min,
            at_counter=fleet.at_counter[who] & (busy_min > 0),
            speed=np.where(shares, fleet.speed[who], sum(self.config.couriers.speed) / 2)
            * speed_factor(self.config, minute),
            room=fleet.capacity[who] - load,
            stops=count,
            stop_node=spread(stop_node, 0, int),
            stop_is_pickup=is_pickup,
            stop_min=spread(stop_min, np.nan),
        )
        riders = kernel.Riders._make(map(frozen, riders))
        done, end = kernel.schedule(self.router.table, riders, self.terms)

        shown = shares[at // planned.shape[1]]
        column_of = np.empty(len(book.stop_node), int)
        column_of[stop] = at % planned.shape[1]
        stops = Stops(
            planned=planned,
            is_pickup=is_pickup,
            dropoff=spread(column_of[stop | 1], -1, int),
            node=spread(roads.ids[stop_node], -1, int),
            x_km=spread(roads.xy_km[stop_node, 0], np.nan),
            y_km=spread(roads.xy_km[stop_node, 1], np.nan),
            order=spread(np.where(shown, order, -1), -1, int),
            price=spread(np.where(shown, book.price[order], np.nan), np.nan),
            placed_min=spread(book.placed_min[order], np.nan),
            ready_min=spread(ready_min, np.nan),
            eta_min=minute + done,
        )
        free_slots = riders.room + rules.queue - pickups
        couriers = Couriers(
            id=ids,
            shares=shares,
            available=(free_slots > 0) & (rules.offers_en_route | (pickups == 0)),
            idle=(count == 0) & (busy_min <= 1e-9),
            free_slots=free_slots,
            load=load,
            node=roads.ids[node],
            x_km=roads.xy_km[node, 0],
            y_km=roads.xy_km[node, 1],
            leaves_in_min=busy_min + riders.to_go / riders.speed,
            at_counter=riders.at_counter,
            off_min=shared(fleet.planned_end_min),
            speed=shared(fleet.speed),
            capacity=shared(fleet.capacity),
            accepted_mean=shared(fleet.accepted_mean),
            refused_mean=shared(fleet.refused_mean),
            stops=stops,
        )
        return couriers, riders, (frozen(done), frozen(end))

    def _orders(self, minute: float) -> tuple[Orders, Ints, Floats]:
        book, roads, reward = self.book, self.router.roads, self.config.reward
        row = np.flatnonzero(book.status == Status.OPEN.value)
        pickup, dropoff, ready_min = book.pickup[row], book.dropoff[row], book.seen_ready(row, minute)
        orders = Orders(
            id=row,
            placed_min=book.placed_min[row],
            ready_min=ready_min,
            expires_min=ready_min + self.config.rules.lost_after_min,
            due_min=book.due_min[row],
            pickup_node=roads.ids[pickup],
            pickup_x_km=roads.xy_km[pickup, 0],
            pickup_y_km=roads.xy_km[pickup, 1],
            dropoff_node=roads.ids[dropoff],
            dropoff_x_km=roads.xy_km[dropoff, 0],
            dropoff_y_km=roads.xy_km[dropoff, 1],
            direct_km=book.direct_km[row],
            direct_min=book.direct_min[row],
            revenue=reward.per_order + reward.per_km * book.direct_km[row],
        )
        if self.terms.trips:
            ready_min = np.maximum(ready_min, minute)
        times = np.column_stack([ready_min, orders.due_min + kernel.LATE_TOLERANCE_MIN]) - minute
        return orders, frozen(np.column_stack([pickup, dropoff]).astype(np.int32)), frozen(times.astype(np.float32))

    def _summarise(self, minute: float) -> Summary:
        config, fleet = self.config, self.fleet
        if self._summary is None or minute == 0 or config.privacy.summary == "every-round":
            shares = fleet.choice == Choice.SHARE
            estimate = (fleet.accepted_mean[shares] + fleet.refused_mean[shares]) / 2
            band = np.digitize(estimate, np.linspace(*config.couriers.reservation, BANDS + 1)[1:-1])
            withholding = int((fleet.choice == Choice.WITHHOLD).sum())
            level = config.demand.orders_per_hour * config.demand.sample
            if self.book.line is not None:
                level = 60 * len(self.book) / config.end_min
            self._summary = Summary(np.bincount(band, minlength=BANDS), withholding, len(fleet), level)
        return self._summary
