"""W: what an open order will add to the reward, if it gets no courier in this round."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import sum_over_orders
from waimai.policies.dispatch.jobs import Jobs
from waimai.policies.dispatch.ranking import best_in_groups
from waimai.policies.dispatch.value.courier_values import (
    HAS_PICKUPS,
    MARKET_FEATURES,
    SAVING_UNIT_MIN,
    SLACK,
    CourierValuer,
    CourierValues,
)
from waimai.policies.dispatch.value.densities import DENSITIES
from waimai.policies.dispatch.value.gains import JobGains
from waimai.policies.dispatch.value.partners import PARTNERS, Partners
from waimai.policies.rl.queries import Asking, Query

ORDER_NETWORK = "order"

JOBS_SHOWN = 3
JOB_FEATURES = 11
OWN_FEATURES = 10  # An order's times, tries and revenue.
ORDER_FEATURES = OWN_FEATURES + PARTNERS + 2 * len(DENSITIES) + MARKET_FEATURES + JOBS_SHOWN * JOB_FEATURES

ORDERS_DISPLACED = 3  # Of those that wait for one courier, so many are looked at.
FIRST_GUESS = -0.3  # Of W less the best job's gain, in `value_unit`s. So an untrained policy never waits.
NO_JOB = np.array([-2.5, *[0] * (JOB_FEATURES - 1)])  # Its features.

AS_IT_IS, WITHOUT_BEST = range(2)
"""The first axis of `OrderValues`: with all the order's couriers, and once the best has refused it for good."""


class OrderValues(NamedTuple):
    """What the open orders are worth if they wait. The first three are [`AS_IT_IS` or `WITHOUT_BEST`, order].

    Attributes:
        features: What the network was told.
        outputs: Its answers.
        value: W, in the unit of the reward.
        best_courier: The row of the courier whose job with the order gains most, or -1.
        tries_left: How many rounds there are after this one, before the order is lost.
    """

    features: Floats
    outputs: Floats
    value: Floats
    best_courier: Ints
    tries_left: Floats

    def of_jobs(self, order_rows: Ints) -> Floats:
        """What each job's orders are worth if they wait."""
        return sum_over_orders(self.value[AS_IT_IS], order_rows)

    def lost_with_courier(self, jobs: Jobs) -> Floats:
        """How much of that they would lose if the job's courier could not have them later."""
        members = jobs.order_rows.T
        is_best = (self.best_courier.take(members) == jobs.courier_row) & (members >= 0)
        return (self._lost_with_best().take(members) * is_best).sum(axis=0)

    def displaced(self, jobs: Jobs, score: Floats, courier_count: int) -> Floats:
        """What each job would cost another order, which is waiting for the same courier. Only the greatest counts.

        An order that has a job with a positive `score` competes for the courier in the matching, so that is taken off.
        """
        best_score = np.zeros(len(self.best_courier) + 1)  # The last takes the padding.
        np.maximum.at(best_score, jobs.order_rows.ravel(), score.repeat(jobs.order_rows.shape[1]))
        loss = self._lost_with_best() - best_score[:-1]

        with_job = np.flatnonzero((self.best_courier >= 0) & (loss > 0))
        greatest = best_in_groups(self.best_courier[with_job], loss[with_job], courier_count, ORDERS_DISPLACED)
        waiting_order = np.append(with_job, -1).take(greatest.take(jobs.courier_row, axis=0).T)
        is_other = np.ones(waiting_order.shape, bool)
        for member in jobs.order_rows.T:
            is_other &= waiting_order != member
        return (np.append(loss, 0).take(waiting_order) * is_other).max(axis=0)

    def _lost_with_best(self) -> Floats:
        return np.maximum(self.value[AS_IT_IS] - self.value[WITHOUT_BEST], 0)


def ask_order_values(
    valuer: CourierValuer, alone: CourierValues, partners: Partners, singles: JobGains
) -> Asking[OrderValues]:
    """Ask the order network about every open order, given what its jobs of one order would gain now.

    The network gives only the difference from the best of those gains, since that job is often still there next round.
    """
    market = valuer.market
    orders = market.orders
    unit = valuer.unit
    lost = -market.reward.lost
    tries_left = np.ceil((orders.expires_min - market.minute) / market.rules.dispatch_every - 1e-9) - 1
    best = best_in_groups(singles.jobs.order_rows[:, 0], singles.gain, len(orders), JOBS_SHOWN + 1)
    has_job = best >= 0
    best_gain = np.where(has_job, np.maximum(singles.gain[best], lost), lost)[:, :2].T
    best_courier = np.where(has_job[:, 0], singles.jobs.courier_row[best[:, 0]], -1)

    of_jobs = _job_features(valuer, alone, singles, best.ravel()).reshape(*best.shape, JOB_FEATURES)
    of_jobs[~has_job] = NO_JOB
    of_orders = _order_features(valuer, partners, tries_left)
    features = np.stack([_with_jobs(of_orders, of_jobs[:, first : first + JOBS_SHOWN]) for first in range(2)])
    outputs = yield Query(ORDER_NETWORK, (features.reshape(-1, ORDER_FEATURES),))
    outputs = outputs.reshape(2, -1)
    value = np.maximum(best_gain + unit * (FIRST_GUESS + outputs), lost)
    value[:, tries_left <= 0] = lost
    outputs = (value - best_gain) / unit - FIRST_GUESS  # As they would have to be, to give the bounded value.
    return OrderValues(features, outputs, value, best_courier, tries_left)


def _order_features(valuer: CourierValuer, partners: Partners, tries_left: Floats) -> Floats:
    market = valuer.market
    orders = market.orders
    ready_min = orders.ready_min - market.minute
    slack_min = orders.due_min - market.minute - np.maximum(ready_min, 0) - orders.direct_min
    partners_tries_left = np.append(tries_left, 0)[partners.order_row[:-1, 0]]
    own_features = [
        np.minimum(tries_left * market.rules.dispatch_every, 10) / 5,
        tries_left == 1,
        tries_left == 2,
        tries_left == 3,
        (ready_min / 10).clip(-2, 4),
        (slack_min / 15).clip(-2, 3),
        orders.direct_min / 10,
        orders.revenue / valuer.unit / 5,
        np.log1p(market.minute - orders.placed_min) / 2,
        np.minimum(partners_tries_left, 5) / 3,
    ]
    parts = [
        np.array(own_features).T,
        partners.saving_min[:-1] / SAVING_UNIT_MIN,
        valuer.densities.table.take(market._quoter.order_node, axis=0).reshape(len(orders), -1),
        valuer.market_features[None].repeat(len(orders), axis=0),
    ]
    return np.concatenate(parts, axis=1, dtype=np.float32)


def _job_features(valuer: CourierValuer, alone: CourierValues, singles: JobGains, rows: Ints) -> Floats:
    """[one of those `rows` of the jobs, feature]. The first is the job's gain less its revenue."""
    market = valuer.market
    quotes = singles.quotes
    jobs = singles.jobs.take(rows)
    courier_row = jobs.courier_row
    gain = singles.gain[rows]
    wait_min = quotes.wait_min[rows]
    notice_min = _notice_min(market, jobs)

    # A courier who has a better job elsewhere is unlikely to be had.
    best_of_courier = best_in_groups(singles.jobs.courier_row, singles.gain, len(market.couriers), 2)
    first, second = best_of_courier.take(courier_row, axis=0).T
    best_other = np.where(first == rows, second, first)
    other_gain = np.where(best_other >= 0, singles.gain[best_other], -market.reward.lost)
    columns = [
        np.maximum((gain - quotes.revenue[rows]) / valuer.unit / 5, -4),
        wait_min / 5,
        quotes.pickup_min[rows] / 5,
        quotes.work_min[rows] / 15,
        np.tanh((other_gain - gain) / valuer.unit / 3, dtype=np.float32),
        market.couriers.idle[courier_row],
        alone.features[:, HAS_PICKUPS][courier_row],
        np.tanh(notice_min / 2, dtype=np.float32),
        np.tanh((notice_min + wait_min) / 6, dtype=np.float32),
        singles.after.features[:, SLACK][rows],
        np.minimum(market.couriers.free_slots[courier_row], 3) - 2,
    ]
    return np.array(columns, np.float32).T.copy()


def _notice_min(market: Market, jobs: Jobs) -> Floats:
    """How long each job's courier would ride just as they do without it. So long can its offer be put off."""
    couriers = market.couriers
    courier_row = jobs.courier_row
    is_own = jobs.routes < market._quoter.states.stops[courier_row, None]
    unchanged_stops = (is_own & (jobs.routes == np.arange(jobs.routes.shape[1]))).argmin(axis=1)
    last_unchanged_min = couriers.stops.eta_min[courier_row, unchanged_stops - 1] - market.minute
    return np.where(unchanged_stops > 0, last_unchanged_min, couriers.leaves_in_min[courier_row])


def _with_jobs(of_orders: Floats, of_jobs: Floats) -> Floats:
    """Join each order's features to those of its jobs, of which all but the first show how far behind it they are."""
    of_jobs = of_jobs.copy()
    of_jobs[:, 1:, 0] = np.tanh(2 * (of_jobs[:, :1, 0] - of_jobs[:, 1:, 0]))
    return np.concatenate([of_orders, of_jobs.reshape(len(of_orders), -1)], axis=1, dtype=np.float32)
