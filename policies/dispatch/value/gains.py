"""What jobs gain if they are accepted: their own reward, and the change in their courier's value."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes, sum_over_orders
from waimai.policies.dispatch.jobs import Jobs, RoutedJobs
from waimai.policies.dispatch.value.courier_values import LATE_RISK, CourierValuer, CourierValues
from waimai.policies.dispatch.value.partners import Partners
from waimai.policies.rl.queries import Asking


class JobGains(NamedTuple):
    """Some jobs with what they are worth, a row each.

    Attributes:
        jobs: The jobs.
        quotes: Their quotes.
        after: The courier, just after accepting.
        correction: What the job's own expected reward is above the quoted one, at any price.
        gain: Its reward at the usual price, plus the change in the courier's value.
    """

    jobs: Jobs
    quotes: Quotes
    after: CourierValues
    correction: Floats
    gain: Floats

    def surplus(self, waiting_value: Floats) -> Floats:
        """What each job gains over its orders waiting, given W for each open order."""
        return self.gain - sum_over_orders(waiting_value, self.jobs.order_rows)

    def take(self, rows: Ints) -> "JobGains":
        after = CourierValues(self.after.features.take(rows, axis=0), self.after.value[rows])
        return JobGains(*RoutedJobs(self.jobs, self.quotes).take(rows), after, self.correction[rows], self.gain[rows])

    @staticmethod
    def join(parts: Sequence["JobGains"]) -> "JobGains":
        """Several sets of one round's jobs as one."""
        routed = RoutedJobs.join([RoutedJobs(part.jobs, part.quotes) for part in parts])
        columns = zip(*((*part.after, part.correction, part.gain) for part in parts), strict=True)
        features, value, correction, gain = map(np.concatenate, columns)
        return JobGains(*routed, CourierValues(features, value), correction, gain)


def ask_gains(
    routed: RoutedJobs,
    valuer: CourierValuer,
    alone: CourierValues,
    partners: Partners,
    usual_price: Callable[[Quotes], Floats],
    lateness: float,
) -> Asking[JobGains]:
    """Work out the gains of some jobs.

    Args:
        routed: The jobs.
        valuer: The round's.
        alone: Each courier of the market, if left alone.
        partners: Of the open orders.
        usual_price: Gives the price that a job is expected to be offered at.
        lateness: The policy's key.
    """
    market = valuer.market
    rates = market.reward
    jobs, quotes = routed
    after = yield from valuer.after_jobs(jobs, partners)

    # A quote counts delay from now on, and an order as late or not. Here the wait so far counts, and the risk.
    waited_min = sum_over_orders(market.minute - market.orders.placed_min, jobs.order_rows)
    added_risk = after.features[:, LATE_RISK] - alone.features[jobs.courier_row, LATE_RISK]
    correction = -rates.delay * waited_min - rates.late * (lateness * added_risk - quotes.late)

    reward = quotes.reward(usual_price(quotes)) + correction
    gain = reward + after.value - alone.value[jobs.courier_row]
    return JobGains(jobs, quotes, after, correction, gain)


def planned_costs(market: Market, alone: CourierValues, lateness: float) -> Floats:
    """For each courier, the delay and lateness of the orders that they hold, counted as `ask_gains` counts them."""
    rates = market.reward
    stops = market.couriers.stops
    waited_min = np.where(stops.planned & ~stops.is_pickup, stops.eta_min - stops.placed_min, 0)
    long_min = np.maximum(waited_min - rates.long_delay_after_min, 0)
    delay_cost = (rates.delay * waited_min + rates.long_delay * long_min).sum(axis=1)
    return delay_cost + lateness * rates.late * alone.features[:, LATE_RISK]
