"""A rolling-horizon optimiser: plan all that is known, do only what is due, and plan again."""

import numpy as np
from pydantic import PrivateAttr

from waimai.model.arrays import Ints
from waimai.model.config.sections import Amount, Count, Positive, Section, Whole
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.policies.dispatch.planning.commitment import commit
from waimai.policies.dispatch.planning.problem import Problem, Weights, pose, wages
from waimai.policies.dispatch.planning.roaming import Roaming
from waimai.policies.dispatch.planning.routes import accepted_plan
from waimai.policies.dispatch.planning.search import search

ENOUGH_WORKING = 0.7  # Up to this share at work, couriers are not scarce.
DISTRICT_COURIERS = 1000  # A city gets `steps` for every so many.


class Rolling(Section):
    """Charges are in units of a paid minute or of a minute's delay, whichever costs the platform more."""

    steps: Whole = 300
    """Orders taken out and put back in a round's search; at most `passes` for each open order."""
    passes: Count = 6
    nearest: Count = 10
    """Couriers tried for an order, of each kind: those who are free in time, and those who pass by."""
    horizon_min: Positive = 8.5
    """Orders are planned from this long before they are ready."""
    urgency: Amount = 0.14
    busy: Amount = 0.05
    """For a courier's minute of riding or service, paid or not."""
    waiting: Amount = 0.0
    scarcity: Amount = 0.7
    """When every courier is working, a minute is charged this share of what it earns on an order served alone."""
    lateness: Amount = 1.0
    margin_min: Positive = 1.5
    """`lateness` times the cost of a late order is phased in over so many minutes before it is due."""
    notice_min: Amount = 3.5
    """An order is offered at the latest this long before it would be lost, or a round if that is longer."""
    lead_min: Positive = 0.15
    ahead_min: Amount = 1.4
    slack_min: Amount = 3.0
    reach_min: Positive = 2.4
    roam_min: Amount = 20.0
    """The ride over which the gain from moving an idle courier falls to 37%; 0 moves none."""

    _couriers: dict[int, int] = PrivateAttr(default_factory=dict)
    _roaming: Roaming = PrivateAttr(default_factory=Roaming)

    def propose(self, market: Market) -> list[Offer | Move]:
        orders = market.orders
        self._roaming.note(market)
        if not len(market.couriers):
            return []
        keys = self.keys(market)
        rows = np.flatnonzero(orders.ready_min <= market.minute + keys.horizon_min)
        problem = self.valued(market, keys._pose(market, rows))
        plan, ids = accepted_plan(problem), orders.id[rows].tolist()
        row_of = dict(zip(market.couriers.id.tolist(), range(len(market.couriers)), strict=True))
        last = np.array([row_of.get(self._couriers.get(order, -1), -1) for order in ids], int)
        steps = self.steps * max(market.city_scale * len(market.couriers) // DISTRICT_COURIERS, 1)
        search(problem, plan, last, self.nearest, min(steps, self.passes * len(rows)), market.rng.integers(2**31))
        self._couriers = dict(zip(ids, np.append(market.couriers.id, -1)[plan.courier].tolist(), strict=True))
        timing = keys.lead_min, keys.ahead_min, keys.slack_min, keys.first_offer_min(problem.weights.notice_min)
        offers, moves = commit(market, rows, problem, plan, timing)
        if market.rules.moves and keys.roam_min:
            moves += self._roaming.moves(market, problem, plan, float(keys.reach_min), float(keys.roam_min))
        offers = self.vetted(market, problem, offers)
        offered = {offer.courier for offer in offers}
        return [*offers, *(move for move in moves if move.courier not in offered)]

    def keys(self, market: Market) -> "Rolling":
        """Those that hold in this round."""
        return self

    def valued(self, market: Market, problem: Problem) -> Problem:
        """The problem with whatever is known of the couriers' future value."""
        return problem

    def first_offer_min(self, notice_min: float) -> float:
        """How long before an order would be lost its offer comes up, whatever the plan."""
        return notice_min

    def vetted(self, market: Market, problem: Problem, offers: list[Offer]) -> list[Offer]:
        """Those of the offers that are due which are to be made."""
        return offers

    def _pose(self, market: Market, orders: Ints) -> Problem:
        wage, working = wages(market), 1 - float(market.couriers.idle.mean())
        unit = max(float(wage.mean()), market.reward.delay, 1e-6)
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
        return pose(market, orders, weights, wage, unit * self.busy + self.scarcity * earning * shortage**2)
