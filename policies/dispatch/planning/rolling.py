"""`rolling`, a rolling-horizon optimiser: it plans all that is known, does only what is due, and plans again."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import PrivateAttr

from waimai.model.arrays import Ints, find_rows
from waimai.model.config.sections import Amount, Count, Positive, Section, Shortlist, Whole
from waimai.model.config.simulation import SimulationConfig
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.explanation import Explanation
from waimai.model.market.market import Market
from waimai.policies.dispatch.backlog import orders_to_weigh
from waimai.policies.dispatch.estimates import at_fair_prices, busy_share, solo_work_min
from waimai.policies.dispatch.jobs import RoutedJobs
from waimai.policies.dispatch.planning.commitment import CommitTiming, commit
from waimai.policies.dispatch.planning.explanation import Planned, explain_plan
from waimai.policies.dispatch.planning.problem import CostRates, RoutingProblem, build_problem, expected_pay_cost
from waimai.policies.dispatch.planning.repositioning import Repositioner
from waimai.policies.dispatch.planning.routes import Plan, initial_plan
from waimai.policies.dispatch.planning.search import search
from waimai.policies.dispatch.rule import QuotedDecisions
from waimai.policies.plugins.search_ranges import SearchRanges

SCARCE_ABOVE = 0.7  # Couriers are scarce when more than this share of them are busy.
DISTRICT_COURIERS = 1000  # At city scale, the search gets `steps` for every so many couriers.
PLANNED_PER_COURIER = 3  # Of a backlog.


class Rolling(Section):
    """Plans every courier's route by local search, and commits as late as it can.

    `urgency`, `busy` and `waiting` are in units of a paid minute or of a minute's delay, whichever costs the platform
    more. The four methods after `propose` change nothing here, and are for `Lookahead` to override.

    Attributes:
        steps: How many orders a round's search removes and inserts again.
        passes: The most steps for each planned order.
        nearest: How many couriers are tried for an order, both of those who are free in time and of those who pass by.
        horizon_min: An order is planned from this many minutes before it is ready, or would be lost if that is sooner.
        urgency: The charge for a minute of a customer's wait, beyond the reward's own.
        busy: The charge for a courier's minute of riding or service, paid or not.
        waiting: The charge for a courier's minute of waiting for a meal.
        scarcity: When every courier is busy, a minute is charged this share of what it earns on an order served alone.
        lateness: The charge for a late order, as a multiple of the reward's own.
        margin_min: That charge is phased in over this many minutes before the order is due.
        notice_min: An order is offered at the latest this long before it would be lost, or a round if that is longer.
        lead_min: How early a courier who was sent ahead gets the offer.
        ahead_min: How early a courier with accepted stops gets an offer.
        slack_min: How early a courier is sent ahead to a restaurant.
        reach_min: In repositioning, the ride over which a courier's use to a restaurant falls to 37%.
        roam_min: The ride over which the gain from repositioning a courier falls to 37%. With 0 none is moved.
    """

    steps: Whole = 300
    passes: Count = 6
    nearest: Shortlist = 10
    horizon_min: Positive = 8.5
    urgency: Amount = 0.14
    busy: Amount = 0.05
    waiting: Amount = 0.0
    scarcity: Amount = 0.7
    lateness: Amount = 1.0
    margin_min: Positive = 1.5
    notice_min: Amount = 3.5
    lead_min: Positive = 0.15
    ahead_min: Amount = 1.4
    slack_min: Amount = 3.0
    reach_min: Positive = 2.4
    roam_min: Amount = 20.0

    # `steps`, `passes` and `nearest` are left out: they buy reward with computing time.
    search_ranges: ClassVar[SearchRanges] = {
        "horizon_min": (2, 40, "log"),
        "urgency": (0, 20, "log"),
        "busy": (0, 5, "log"),
        "waiting": (0, 5, "log"),
        "scarcity": (0, 3),
        "lateness": (0.2, 10, "log"),
        "margin_min": (0.3, 20, "log"),
        "notice_min": (1, 30, "log"),
        "lead_min": (0.05, 15, "log"),
        "ahead_min": (0, 15, "log"),
        "slack_min": (0, 10),
        "reach_min": (0.5, 10, "log"),
        "roam_min": (0, 40),
    }

    # The last round's plan: the ids of the orders in it, and those of their couriers.
    _last_plan: tuple[Ints, Ints] = PrivateAttr(default_factory=lambda: (np.empty(0, int), np.empty(0, int)))
    _repositioner: Repositioner = PrivateAttr(default_factory=Repositioner)
    _watched_round: Planned | None = PrivateAttr(default=None)

    @classmethod
    def unused_keys(cls, config: SimulationConfig, keys: Mapping[str, Any]) -> list[str]:
        """The keys that can have no effect in a scenario, which tuning leaves out."""
        if not config.rules.moves:
            return ["slack_min", "reach_min", "roam_min"]
        return [] if config.rules.free_moves else ["slack_min"]

    def propose(self, market: Market) -> list[Offer | Move]:
        """This round's offers and moves. A pricer sets the offers' prices."""
        self._repositioner.record_demand(market)
        if not len(market.couriers):
            return []
        keys = self._keys_for_round(market)
        order_rows = keys._orders_to_plan(market)
        problem = self._add_future_values(market, keys._build_problem(market, order_rows))
        plan = self._plan(market, order_rows, problem)
        return self._carry_out(market, keys, order_rows, problem, plan)

    def _keys_for_round(self, market: Market) -> "Rolling":
        """The keys that hold in this round."""
        return self

    def _add_future_values(self, market: Market, problem: RoutingProblem) -> RoutingProblem:
        """The problem, with charges for what couriers could earn later."""
        return problem

    def _first_offer_min(self, notice_min: float) -> float:
        """How many minutes before an order would be lost its offer is due, whatever the plan."""
        return notice_min

    def _select_offers(self, market: Market, problem: RoutingProblem, due: RoutedJobs) -> RoutedJobs:
        """Which of the jobs that are due to offer now."""
        return due

    def _orders_to_plan(self, market: Market) -> Ints:
        """The rows of the orders that are within the horizon, or of as many of a backlog as a round can plan."""
        pressing_min = np.minimum(market.orders.ready_min, market.orders.expires_min)
        order_rows = np.flatnonzero(pressing_min <= market.minute + self.horizon_min)
        _, planned = find_rows(self._last_plan[0], market.orders.id[order_rows])
        return orders_to_weigh(market, order_rows, per_courier=PLANNED_PER_COURIER, planned=planned)

    def _build_problem(self, market: Market, order_rows: Ints) -> RoutingProblem:
        pay_cost = expected_pay_cost(market)
        unit = max(float(pay_cost.mean()), market.reward.delay, 1e-6)
        rates = CostRates(
            unit=unit,
            waiting=unit * self.waiting,
            delay=market.reward.delay + unit * self.urgency,
            late=market.reward.late * self.lateness,
            margin_min=self.margin_min,
            notice_min=max(self.notice_min, market.rules.dispatch_every),
        )
        open_value = (market.orders.revenue + market.reward.lost).sum()
        value_per_min = open_value / max(solo_work_min(market).sum(), 1.0)
        shortage = max(busy_share(market) - SCARCE_ABOVE, 0) / (1 - SCARCE_ABOVE)
        busy_cost = unit * self.busy + self.scarcity * value_per_min * shortage**2
        return build_problem(market, order_rows, rates, pay_cost, busy_cost)

    def _plan(self, market: Market, order_rows: Ints, problem: RoutingProblem) -> Plan:
        """Search from the last round's assignment, and keep the new one for the next round."""
        courier_ids = market.couriers.id
        last_courier = self._last_couriers(market, order_rows)

        districts = max(len(courier_ids) // DISTRICT_COURIERS, 1) if market.city_scale else 1
        steps = min(self.steps * districts, self.passes * len(order_rows))
        plan = initial_plan(problem)
        search(problem, plan, last_courier, min(self.nearest, len(courier_ids)), steps, market.rng.integers(2**31))

        is_planned = plan.courier >= 0
        self._last_plan = market.orders.id[order_rows[is_planned]], courier_ids[plan.courier[is_planned]]
        if market.watched:
            self._watched_round = Planned(order_rows, problem, plan)
        return plan

    def _explain_plan(self, market: Market) -> Explanation:
        """What each order adds to this round's plan. A round without couriers has no plan."""
        planned = self._watched_round
        return explain_plan(market, planned, self.nearest) if planned and len(market.couriers) else Explanation()

    def _last_couriers(self, market: Market, order_rows: Ints) -> Ints:
        """For each order, the row of the courier who had it in the last round's plan, or -1."""
        order_ids, courier_ids = self._last_plan
        place, was_planned = find_rows(order_ids, market.orders.id[order_rows])
        courier_row, is_online = find_rows(market.couriers.id, courier_ids[place[was_planned]])
        last_courier = np.full(len(order_rows), -1)
        last_courier[was_planned] = np.where(is_online, courier_row, -1)
        return last_courier

    def _carry_out(
        self, market: Market, keys: "Rolling", order_rows: Ints, problem: RoutingProblem, plan: Plan
    ) -> list[Offer | Move]:
        """The offers and moves of a plan that cannot wait for the next round."""
        notice_min = keys._first_offer_min(problem.rates.notice_min)
        timing = CommitTiming(keys.lead_min, keys.ahead_min, keys.slack_min, notice_min)
        due, moves = commit(market, order_rows, problem, plan, timing)
        if market.rules.moves and keys.roam_min:
            moves += self._repositioner.moves(market, problem, plan, float(keys.reach_min), float(keys.roam_min))

        jobs, quotes = self._select_offers(market, problem, due.quoted(market))
        offers = jobs.offers(market, np.ones(len(jobs.courier_row)))
        offered_couriers = {offer.courier for offer in offers}
        moves = [move for move in moves if move.courier not in offered_couriers]
        return QuotedDecisions([*offers, *at_fair_prices(market, moves)], quotes)
