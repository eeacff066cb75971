"""The privacy boundary: the one place where the model's truth is copied into a `Market`. Withheld data stops here."""

from dataclasses import replace

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints, frozen
from waimai.model.behaviour.acceptance import built_in_curves
from waimai.model.behaviour.conditions import raining, speed_factor
from waimai.model.behaviour.demand_process import DemandProcess
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.fleet import Choice, Fleet
from waimai.model.core.order_book import OrderBook, Status
from waimai.model.core.refusals import Refusals
from waimai.model.core.stop_tables import StopTables, stop_tables
from waimai.model.economics.economics import Economics
from waimai.model.market import kernel
from waimai.model.market.blur import PositionBlur
from waimai.model.market.checks import Jobs
from waimai.model.market.market import Market
from waimai.model.market.quoter import Quoter
from waimai.model.market.quotes import Quotes
from waimai.model.market.views import Couriers, Orders, Outcomes, Prior, Summary
from waimai.model.roads.labels import Rows, by_place
from waimai.model.roads.router import Router
from waimai.model.streams import stream

BANDS = 10  # Of estimated reservation value, in the summary.


class Boundary:
    """Makes each round's `Market`. The kernel's inputs are built here too, so no quote depends on withheld data."""

    def __init__(
        self,
        config: SimulationConfig,
        router: Router,
        fleet: Fleet,
        book: OrderBook,
        economics: Economics,
        demand: DemandProcess,
        refusals: Refusals,
    ) -> None:
        self.config = config
        self.router = router
        self.fleet = fleet
        self.book = book
        self.economics = economics
        self.demand = demand
        self.refusals = refusals
        self.watched = False  # The viewer sets it, before the first round.
        self.prior = _prior(config)
        self.route_rules = _route_rules(config)
        # Seeded at one remove, because a generator tells its seed, and the run's seed tells everything.
        self.rng = np.random.default_rng(stream(config.seed, "policy").integers(2**63))
        self._summary: Summary | None = None
        self._blur = PositionBlur(router.roads, config.regulation, config.seed)

    def market(self, round_: int, outcomes: Outcomes, present: Bools) -> tuple[Market, Ints]:
        """The market of the `present` couriers, and the true courier behind each of its rows."""
        config = self.config
        minute = round_ * config.rules.dispatch_every
        rows, ids = self._rows_and_ids(round_, present)
        shares = self.fleet.choice[rows] == Choice.SHARE.value
        stops = stop_tables(self.fleet, self.book, self.router.roads, rows, shares, minute)
        states = self._courier_states(rows, shares, stops, minute)
        if self._blur:
            states = states._replace(
                node=frozen(self._blur.nodes(rows, states.node)), to_go=frozen(np.zeros(len(rows)))
            )
        planned = self._schedule(states)
        couriers = self._couriers(rows, ids, shares, states, stops, minute, planned[0])
        orders, order_node, order_min = self._orders(minute)
        quoter = Quoter(
            minute=minute,
            couriers=couriers,
            orders=orders,
            table=self.router.table,
            states=states,
            planned=planned,
            order_node=order_node,
            order_min=order_min,
            route_rules=self.route_rules,
            economics=self.economics,
            reference_wage=config.couriers.reference_wage,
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
            closed=self.refusals.shown(couriers, orders.id),
            watched=self.watched,
        )
        return market, rows

    def true_quotes(self, quotes: Quotes, market: Market, rows: Ints, jobs: Jobs) -> Quotes:
        """The quoted jobs, on their quoted routes, from where the couriers really are. No policy may see this."""
        if not self._blur:
            return quotes
        states = market._quoter.states._replace(
            node=frozen(self.fleet.node[rows]), to_go=frozen(self.fleet.to_go[rows])
        )
        quoter = replace(market._quoter, states=states, planned=self._schedule(states))
        return quoter.jobs(jobs.courier_row, jobs.order_rows, jobs.routes)

    def _rows_and_ids(self, round_: int, present: Bools) -> tuple[Ints, Ints]:
        """The fleet's row behind each row of the market, and the id that the policy sees there."""
        fleet = self.fleet
        sharers = np.flatnonzero(present & (fleet.choice == Choice.SHARE.value))
        withholders = np.flatnonzero(present & (fleet.choice == Choice.WITHHOLD.value))
        count = len(withholders)
        if not count:
            return sharers, sharers
        rng = stream(self.config.seed, "handles", round_)
        withholders = rng.permutation(withholders)
        fresh_ids = (round_ + 1) * len(fleet) + np.arange(count)
        # Matching settles a tie by row, so rows of their own at the end would cost withholders work.
        market_rows = np.sort(rng.choice(len(sharers) + count, count, replace=False))
        before_sharer = market_rows - np.arange(count)
        return np.insert(sharers, before_sharer, withholders), np.insert(sharers, before_sharer, fresh_ids)

    def _courier_states(self, rows: Ints, shares: Bools, stops: StopTables, minute: float) -> kernel.CourierStates:
        """The couriers as the kernel sees them. A withholder is taken to ride at the middle of the fleet's speeds."""
        fleet = self.fleet
        speed = np.where(shares, fleet.speed[rows], sum(self.config.couriers.speed) / 2)
        busy_min = self._busy_min(rows, minute)
        stop_count = fleet.planned[rows] - fleet.done[rows]
        load = stop_count - 2 * stops.pickup_count
        states = kernel.CourierStates(
            node=fleet.node[rows],
            to_go=fleet.to_go[rows],
            busy_min=busy_min,
            at_counter=fleet.at_counter[rows] & (busy_min > 0),
            speed=speed * speed_factor(self.config, minute),
            room=fleet.capacity[rows] - load,
            stops=stop_count,
            stop_node=stops.stop_node,
            stop_is_pickup=stops.is_pickup,
            stop_min=stops.stop_min,
        )
        return kernel.CourierStates._make(map(frozen, states))

    def _busy_min(self, rows: Ints, minute: float) -> Floats:
        """How much longer each is being served at a stop, as far as the platform can tell."""
        fleet, book = self.fleet, self.book
        busy_min = np.maximum(fleet.since_min[rows] - minute, 0)
        rules, conditions = self.config.rules, self.config.conditions
        if conditions.counter_sigma or conditions.door_sigma:
            # Until the meal has changed hands, the platform expects the usual time, or else "any moment now".
            being_served = np.flatnonzero(fleet.handover_min[rows] > minute)
            served = rows[being_served]
            after_handover_min = np.where(fleet.at_counter[served], rules.counter_min, rules.door_min) / 2
            busy_min[being_served] = np.maximum(fleet.usual_handover_min[served] - minute, 0) + after_handover_min
        if book.ready_is_known:
            return busy_min
        # The true figure of one who waits at a counter would give away when the meal will be ready.
        awaited = fleet.awaited[rows]
        waiting = np.flatnonzero(awaited >= 0)
        waiting = waiting[book.ready_min[awaited[waiting]] > minute]
        expected_min = book.seen_ready(awaited[waiting], minute) + rules.counter_min / 2
        busy_min[waiting] = np.maximum(expected_min, fleet.counter_free_min[rows[waiting]]) - minute + 1e-6
        return busy_min

    def _schedule(self, states: kernel.CourierStates) -> tuple[Floats, Floats]:
        """Minutes from now until each stop's meal changes hands, and until each route ends."""
        handover_min = np.empty(states.stop_min.shape)
        route_end_min = np.empty(len(states.node))

        def schedule(rows: Rows) -> None:
            their_states = kernel.CourierStates._make(frozen(column[rows]) for column in states)
            handover_min[rows], route_end_min[rows] = kernel.schedule(self.router.table, their_states, self.route_rules)

        by_place(self.router.table, states.node, schedule)
        return frozen(handover_min), frozen(route_end_min)

    def _couriers(
        self,
        rows: Ints,
        ids: Ints,
        shares: Bools,
        states: kernel.CourierStates,
        stops: StopTables,
        minute: float,
        handover_min: Floats,
    ) -> Couriers:
        fleet = self.fleet
        roads = self.router.roads
        rules = self.config.rules

        def if_shared(column: np.ndarray) -> Floats:
            return np.where(shares, column[rows], np.nan)

        pickup_count = stops.pickup_count
        x_km, y_km = roads.xy_km.take(states.node, axis=0).T.copy()
        free_slots = states.room + rules.queue - pickup_count
        may_be_asked = (rules.offers_en_route | (pickup_count == 0)) & (fleet.answering_until_min[rows] <= minute)
        return Couriers(
            id=ids,
            shares=shares,
            available=(free_slots > 0) & may_be_asked,
            idle=(states.stops == 0) & (states.busy_min <= 1e-9),
            free_slots=free_slots,
            load=states.stops - 2 * pickup_count,
            node=roads.ids[states.node],
            x_km=x_km,
            y_km=y_km,
            leaves_in_min=states.busy_min + states.to_go / states.speed,
            at_counter=states.at_counter,
            off_min=if_shared(fleet.planned_end_min),
            speed=if_shared(fleet.speed),
            capacity=if_shared(fleet.capacity),
            accepted_mean=if_shared(fleet.accepted_mean),
            refused_mean=if_shared(fleet.refused_mean),
            stops=stops.shown(minute + handover_min),
        )

    def _orders(self, minute: float) -> tuple[Orders, Ints, Floats]:
        """The open orders, and for the kernel each one's two nodes and two times: when ready, and when late."""
        book, roads = self.book, self.router.roads
        row = np.flatnonzero(book.status == Status.OPEN.value)
        row = row[book.on_offer_until_min[row] <= minute]
        pickup = book.pickup[row]
        dropoff = book.dropoff[row]
        ready_min = book.seen_ready(row, minute)
        direct_km = book.direct_km[row]
        direct_min = book.direct_min[row]
        basket = book.basket[row]
        tip = book.seen_tip(row)
        orders = Orders(
            id=row,
            placed_min=book.placed_min[row],
            ready_min=ready_min,
            expires_min=self.config.rules.expiry_min(book.placed_min[row], ready_min),
            due_min=book.due_min[row],
            pickup_node=roads.ids[pickup],
            pickup_x_km=roads.xy_km[pickup, 0],
            pickup_y_km=roads.xy_km[pickup, 1],
            dropoff_node=roads.ids[dropoff],
            dropoff_x_km=roads.xy_km[dropoff, 0],
            dropoff_y_km=roads.xy_km[dropoff, 1],
            direct_km=direct_km,
            direct_min=direct_min,
            revenue=self.economics.order_revenue(minute, direct_min, direct_km, basket, tip),
            basket=basket,
            tip=tip,
        )
        if self.route_rules.trips:
            ready_min = np.maximum(ready_min, minute)
        nodes = np.column_stack([pickup, dropoff])
        times = np.column_stack([ready_min, orders.due_min + kernel.LATE_TOLERANCE_MIN]) - minute
        return orders, frozen(nodes.astype(np.int32)), frozen(times.astype(np.float32))

    def _summarise(self, minute: float) -> Summary:
        config, fleet = self.config, self.fleet
        if self._summary is None or minute == 0 or config.privacy.summary == "every-round":
            shares = fleet.choice == Choice.SHARE
            estimate = (fleet.accepted_mean[shares] + fleet.refused_mean[shares]) / 2
            band_edges = np.linspace(*config.couriers.reservation, BANDS + 1)[1:-1]
            self._summary = Summary(
                bands=np.bincount(np.digitize(estimate, band_edges), minlength=BANDS),
                withholding=int((fleet.choice == Choice.WITHHOLD).sum()),
                fleet=len(fleet),
                orders_per_hour=self.demand.orders_per_hour,
            )
        return self._summary


def _prior(config: SimulationConfig) -> Prior:
    couriers = config.couriers
    curves = built_in_curves(couriers)
    return Prior(
        reservation=couriers.reservation,
        capacity=couriers.capacity,
        speed=couriers.speed,
        reference_wage=couriers.reference_wage,
        trial_sigma=None if config.privacy.cold_start else config.privacy.trial_sigma,
        curve=curves.get(couriers.acceptance, curves["logistic"]),
        couriers_log_off=bool(couriers.patience_min),
    )


def _route_rules(config: SimulationConfig) -> kernel.RouteRules:
    """The study takes the quickest route, and a flexible one is the cheapest. The tiny weights break ties."""
    rules, reward = config.rules, config.reward
    pickup_first = rules.route == "pickup-first"
    quickest = (1.0, 0.0, 1e-4)
    cheapest = (reward.pay * config.couriers.reference_wage + 1e-4, reward.late, reward.delay + 1e-6)
    per_work_min, per_late_order, per_delay_min = quickest if pickup_first else cheapest
    return kernel.RouteRules(
        float(rules.counter_min),
        float(rules.door_min),
        pickup_first,
        rules.route == "trips",
        float(per_work_min),
        float(per_late_order),
        float(per_delay_min),
    )
