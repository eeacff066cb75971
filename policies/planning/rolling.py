"""A rolling-horizon optimiser: plan all that is known, do only what is due, and plan again."""

import numpy as np
from pydantic import PrivateAttr

from waimai.model.arrays import Ints
from waimai.model.decisions import Move, Offer
from waimai.model.market import Market
from waimai.model.settings import Amount, Count, Positive, Section
from waimai.policies.learning.settings import Whole
from waimai.policies.planning.commitment import commit, spread
from waimai.policies.planning.problem import Problem, Weights, minute_unit, pose
from waimai.policies.planning.routes import Plan, accepted_plan
from waimai.policies.planning.search import search

SITES = 160  # The latest orders' restaurants stand for the demand to come.
ENOUGH_WORKING = 0.7  # Up to this share at work, couriers are not scarce.
MOST_MOVERS = 40  # Idle couriers who are considered for a move in one round.


class Rolling(Section):
    """Charges are in units of a paid minute or of a minute's delay, whichever costs the platform more."""

    steps: Whole = 300
    """Orders taken out and put back in a round's search; at most `passes` for each open order."""
    passes: Count = 6
    nearest: Count = 10
    """Couriers tried for an order, of each kind: those who are free in time, and those who pass by."""
    horizon_min: Positive = 8.0
    """Orders are planned from this long before they are ready."""
    urgency: Amount = 0.1
    busy: Amount = 0.05
    """For a courier's minute of riding or service, paid or not."""
    waiting: Amount = 0.0
    scarcity: Amount = 0.6
    """When every courier is working, a minute is charged this share of what it earns on an order served alone."""
    lateness: Amount = 1.0
    margin_min: Positive = 2.0
    """`lateness` times the cost of a late order is phased in over so many minutes before it is due."""
    notice_min: Amount = 3.0
    """An order is offered at the latest this long before it would be lost, or a round if that is longer."""
    lead_min: Positive = 0.1
    ahead_min: Amount = 1.5
    slack_min: Amount = 3.0
    reach_min: Positive = 3.0
    roam_min: Amount = 15.0
    """The ride over which the gain from moving an idle courier falls to 37%; 0 moves none."""

    _couriers: dict[int, int] = PrivateAttr(default_factory=dict)
    _sites: dict[int, int] = PrivateAttr(default_factory=dict)

    def propose(self, market: Market) -> list[Offer | Move]:
        orders = market.orders
        self._sites = dict(
            sorted((self._sites | dict(zip(orders.id.tolist(), orders.pickup_node.tolist(), strict=True))).items())[
                -SITES:
            ]
        )
        if not len(market.couriers):
            return []
        keys = self.keys(market)
        rows = np.flatnonzero(orders.ready_min <= market.minute + keys.horizon_min)
        problem = self.valued(market, keys._pose(market, rows))
        plan, ids = accepted_plan(problem), orders.id[rows].tolist()
        row_of = dict(zip(market.couriers.id.tolist(), range(len(market.couriers)), strict=True))
        last = np.array([row_of.get(self._couriers.get(order, -1), -1) for order in ids], int)
        search(problem, plan, last, self.nearest, min(self.steps, self.passes * len(rows)), market.rng.integers(2**31))
        self._couriers = dict(zip(ids, np.append(market.couriers.id, -1)[plan.courier].tolist(), strict=True))
        decisions = commit(market, rows, problem, plan, keys.lead_min, keys.ahead_min, keys.slack_min)
        return decisions + self._roam(market, problem, plan)

    def keys(self, market: Market) -> "Rolling":
        """Those that hold in this round."""
        return self

    def valued(self, market: Market, problem: Problem) -> Problem:
        """The problem with whatever is known of the couriers' future value."""
        return problem

    def _pose(self, market: Market, orders: Ints) -> Problem:
        unit, working = minute_unit(market), 1 - float(market.couriers.idle.mean())
        weights = Weights(
            unit=unit,
            waiting=unit * self.waiting,
            delay=market.reward.delay + unit * self.urgency,
            late=market.reward.late * self.lateness,
            margin_min=self.margin_min,
            notice_min=max(self.notice_min, market.rules.dispatch_every),
        )
        alone_min = market.orders.direct_min + market.rules.counter_min + market.rules.door_min
        earning = (market.orders.revenue + market.reward.lost).sum() / max(alone_min.sum(), 1.0)
        shortage = max(working - ENOUGH_WORKING, 0) / (1 - ENOUGH_WORKING)
        return pose(market, orders, weights, unit * self.busy + self.scarcity * earning * shortage**2)

    def _roam(self, market: Market, problem: Problem, plan: Plan) -> list[Offer | Move]:
        couriers = market.couriers
        movers = np.flatnonzero(couriers.idle & (plan.length == 0) & (couriers.leaves_in_min < 1e-6))
        if not (market.rules.moves and self.roam_min and self._sites and len(movers)):
            return []
        movers, sites = market.rng.permutation(movers)[:MOST_MOVERS], list(self._sites.values())
        last = plan.route[np.arange(len(couriers)), np.maximum(plan.length - 1, 0)]
        ends = np.where(plan.length > 0, np.append(problem.stop_node, 0)[last], problem.node)
        soon = np.exp(-np.where(plan.length > 0, plan.end, 0) / 10)
        targets = spread(
            problem.table,
            market.travel_table(sites)[1],
            ends,
            soon,
            movers,
            float(self.reach_min),
            float(self.roam_min),
        )
        return [
            Move(couriers.id[mover], sites[target])
            for mover, target in zip(movers, targets, strict=True)
            if target >= 0
        ]
