"""Measuring a running model by the goals of zone control."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.model.core.orders import Status
from waimai.model.metrics.accounts import entries, late_orders, online_spans, scored_orders
from waimai.model.metrics.inequality import gini
from waimai.policies.dispatch.pricers import TYPICAL_KM, TYPICAL_WORK_MIN
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.zones import Zones

UNDER_WAY = (Status.OPEN.value, Status.ACCEPTED.value)


class GoalMeter:
    """Gives the goals' totals since the start of a run, by zone. Only the scored part of the run counts.

    An order belongs to the zone of its restaurant. What belongs to no order is shared equally among the zones.
    """

    def __init__(self, model: Model, zones: Zones) -> None:
        self._model = model
        self._zones = zones
        self._typical_pay_per_min = model.observe().base_pay(TYPICAL_WORK_MIN, TYPICAL_KM) / TYPICAL_WORK_MIN

    def goals(self) -> Floats:
        """[zone, goal], in money or orders. More is better in each."""
        model = self._model
        status = model.book.status
        is_scored = scored_orders(model)
        profit, earnings, courier_earnings = self._money()
        # Revenue counts from an order's placement until it is lost, so a step is not charged for orders on their way.
        revenue_under_way = self._sum_by_zone(self._order_revenue() * np.isin(status, UNDER_WAY))
        totals = {
            "profit": profit + revenue_under_way,
            "lateness": 0 - self._sum_by_zone(is_scored & late_orders(model)),
            "lost": 0 - self._sum_by_zone(is_scored & (status == Status.LOST.value)),
            "earnings": earnings,
            "equality": np.full(len(self._zones), 0 - self._inequality(courier_earnings) / len(self._zones)),
        }
        return np.column_stack([totals[goal] for goal in GOALS])

    def baseline(self) -> Floats:
        """[zone, goal]: a part of the profit that comes to the same at the end of a run, whatever the levers do.

        It is the revenue of the orders that have been placed, less the usual pay for those that are no longer open.
        """
        status = self._model.book.status
        revenue = self._order_revenue() * (status > Status.FUTURE.value)
        usual_pay = self._usual_pay() * (status > Status.OPEN.value)
        baseline = np.zeros((len(self._zones), len(GOALS)))
        baseline[:, GOALS.index("profit")] = self._sum_by_zone(revenue - usual_pay)
        return baseline

    def _money(self) -> tuple[Floats, Floats, Floats]:
        """The platform's reward in each zone, couriers' earnings in each zone, and each courier's earnings."""
        zone_count = len(self._zones)
        order_zone = self._zones.zone_of_node[self._model.book.pickup]
        profit = np.zeros(zone_count)
        earnings = np.zeros(zone_count)
        courier_earnings = np.zeros(len(self._model.fleet))
        for _, rows in entries(self._model):
            has_order = rows.scored & (rows.order >= 0)
            is_shared = rows.scored & (rows.order < 0)
            zone = order_zone[rows.order[has_order]]
            for total, amount in ((profit, rows.amount), (earnings, rows.paid)):
                total += np.bincount(zone, amount[has_order], zone_count) + amount[is_shared].sum() / zone_count
            is_paid = rows.scored & (rows.paid != 0)
            np.add.at(courier_earnings, rows.courier[is_paid], rows.paid[is_paid])
        return profit, earnings, courier_earnings

    def _inequality(self, courier_earnings: Floats) -> float:
        """The Gini coefficient of the earnings of those who have worked, times all earnings."""
        start_min, end_min = online_spans(self._model)
        coefficient = gini(courier_earnings[end_min > start_min]) or 0
        return coefficient * courier_earnings.sum()

    def _order_revenue(self) -> Floats:
        """What each order brings if it is delivered, or 0 if it is not scored."""
        model = self._model
        rates = model.config.reward
        return (rates.per_order + rates.per_km * model.book.direct_km) * scored_orders(model)

    def _usual_pay(self) -> Floats:
        """About what it costs the platform to have each order carried by itself, or 0 if it is not scored."""
        model = self._model
        rules = model.config.rules
        work_min = model.book.direct_min + rules.counter_min + rules.door_min
        return model.config.reward.pay * self._typical_pay_per_min * work_min * scored_orders(model)

    def _sum_by_zone(self, order_values: np.ndarray) -> Floats:
        order_zone = self._zones.zone_of_node[self._model.book.pickup]
        return np.bincount(order_zone, order_values, len(self._zones))
