"""One episode, a control step at a time, with what each step did for each goal."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.core.orders import Status
from waimai.model.metrics.accounts import entries, late_orders, online_spans, scored_orders
from waimai.model.metrics.inequality import gini
from waimai.policies.dispatch.pricers import TYPICAL_KM, TYPICAL_WORK_MIN
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.steering import Steered
from waimai.policies.zones.view import Levers, ZoneView
from waimai.scenarios.loading.zone_task import ZoneTask

IN_HAND = (Status.OPEN.value, Status.ACCEPTED.value)


class ZoneEpisode:
    """Goals are [zone, goal], in money or orders over a usual step's orders. More is better in each."""

    def __init__(self, field: ZoneTask, seed: int) -> None:
        self.board, self.policy = field.board, Steered(field.board, field.dispatcher.make())
        self.model = model = field.loaded.episode(seed, policy=self.policy)
        self.zone, rates = field.board.zones.of_node[model.book.pickup], model.config.reward
        self.revenue = (rates.per_order + rates.per_km * model.book.direct_km) * scored_orders(model)
        book, rules, market = model.book, model.config.rules, model.observe()
        alone_min = book.direct_min + rules.counter_min + rules.door_min
        per_minute = market.base_pay(TYPICAL_WORK_MIN, TYPICAL_KM) / TYPICAL_WORK_MIN
        self.usual_pay = rates.pay * per_minute * alone_min * scored_orders(model)
        self.totals: Floats = np.zeros((2, len(field.board.zones), len(GOALS)))
        self.view: ZoneView = self.policy.look(model.observe())

    def step(self, levers: Levers) -> tuple[Floats, Floats]:
        """The step's goals, and the part of them that is luck. The last step lasts until all is delivered."""
        model, policy = self.model, self.policy
        policy.turn(levers)
        self.play_round()
        while model.running and not policy.is_due(model.minute):
            self.play_round()
        if model.running:
            self.view = policy.look(model.observe())
        before, self.totals = self.totals, self._so_far() / self.board.usual_orders
        goals, luck = self.totals - before
        return goals, luck

    def play_round(self) -> None:
        self.model.step()

    def _so_far(self) -> Floats:
        """An order's revenue counts from its placement until it is lost, so that no lever is blamed for the wait."""
        model, book, zones = self.model, self.model.book, len(self.board.zones)
        goals, luck = totals = np.zeros_like(self.totals)
        profit, lateness, lost, earnings, equality = goals.T
        paid = np.zeros(len(model.fleet))
        for _, rows in entries(model):
            mine, shared = rows.scored & (rows.order >= 0), rows.scored & (rows.order < 0)
            for goal, amount in ((profit, rows.amount), (earnings, rows.paid)):
                goal += np.bincount(self.zone[rows.order[mine]], amount[mine], zones) + amount[shared].sum() / zones
            np.add.at(paid, rows.courier[rows.paid != 0], (rows.paid * rows.scored)[rows.paid != 0])
        scored = scored_orders(model)
        profit += np.bincount(self.zone, self.revenue * np.isin(book.status, IN_HAND), zones)
        lateness -= np.bincount(self.zone, scored & late_orders(model), zones)
        lost -= np.bincount(self.zone, scored & (book.status == Status.LOST.value), zones)
        start, end = online_spans(model)
        equality -= (gini(paid[end > start]) or 0) * paid.sum() / zones
        # Over a run these add up to the same, whatever the levers do.
        given = self.revenue * (book.status > Status.FUTURE.value) - self.usual_pay * (book.status > Status.OPEN.value)
        luck[:, 0] = np.bincount(self.zone, given, zones)
        return totals


def for_agents(goals: Floats, local_share: float) -> Floats:
    """Each zone agent's goals: the market's, and for `local_share` its own zone's as if all were like it."""
    return (1 - local_share) * goals.sum(axis=0) + local_share * len(goals) * goals
