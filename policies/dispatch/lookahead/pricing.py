"""Dynamic pricing: whether to make an offer now, and at what price, by backward induction over its remaining rounds.

Minutes count from now, costs are in the unit of the reward, and every array has a row for each offer.
"""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.compiled import compiled
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes, job_sizes
from waimai.policies.dispatch.estimates import cost_of_pay

WAGE_GRID_SIZE = 121
MAX_LATER_ROUNDS = 12  # The induction looks no further ahead.
LEAST_SAVING = 1e-3  # In pay. An offer must beat waiting by this much.


class OfferTiming(NamedTuple):
    """How long each offer can be put off.

    Attributes:
        size: The number of its orders.
        later_rounds: In how many rounds after this one it could still be made.
        margin_min: How much later its last order could be delivered without passing the earliest deadline.
        inserted: Whether its pickup comes before some stop that the courier has accepted.
        turn_min: When the courier must turn toward the pickup.
        unpaid_min: The riding and waiting at the job's start, which a later offer would not pay for.
    """

    size: Ints
    later_rounds: Floats
    margin_min: Floats
    inserted: Bools
    turn_min: Floats
    unpaid_min: Floats


class WaitingCosts(NamedTuple):
    """What it costs if an offer is not accepted in a round, by the kind of round.

    Attributes:
        early: A round to spare.
        turning: The round in which the courier must turn off their accepted route, after which the insertion is lost.
        overdue: A round that delays the orders.
        late: Added for the round that makes them late.
    """

    early: Floats
    turning: Floats
    overdue: Floats
    late: Floats


def wage_grid(market: Market) -> Floats:
    """The wages that are considered for an offer, in reference wages. They span a little more than the fleet asks."""
    low, high = market.prior.reservation
    return np.linspace(0.88 * low, 1.15 * high, WAGE_GRID_SIZE) * market.prior.curve.midpoint


def offer_timing(market: Market, order_rows: Ints, quotes: Quotes) -> OfferTiming:
    """The timing of some offers, given their orders as [offer, member], and their quotes."""
    orders = market.orders
    couriers = market.couriers
    stops = couriers.stops
    rules = market.rules
    row = quotes.courier_row

    # The padding, -1, finds the infinity.
    expires_min = np.append(orders.expires_min, np.inf)[order_rows].min(axis=1) - market.minute
    due_min = np.append(orders.due_min, np.inf)[order_rows].min(axis=1) - market.minute
    rounds_left = np.ceil(expires_min / rules.dispatch_every - 1e-9)

    # These three are [offer, accepted stop].
    service_min = np.where(stops.is_pickup[row], rules.counter_min, rules.door_min)
    done_min = np.where(stops.planned[row], stops.eta_min[row] - market.minute + service_min / 2, 0)
    before_pickup = done_min <= quotes.pickup_min[:, None] + 1e-3

    inserted = ~np.asarray(before_pickup.all(axis=1))
    last_stop_done_min = np.where(before_pickup, done_min, 0).max(axis=1)
    can_leave_min = np.where(couriers.idle[row], 0, couriers.leaves_in_min[row])
    turn_min = np.maximum(last_stop_done_min, can_leave_min)
    unpaid_ride_min = (quotes.pickup_min - turn_min).clip(0, None) * rules.free_moves
    return OfferTiming(
        size=job_sizes(order_rows),
        later_rounds=(rounds_left - 1).clip(0, MAX_LATER_ROUNDS),
        margin_min=due_min - quotes.dropoff_min,
        inserted=inserted,
        turn_min=turn_min,
        unpaid_min=np.where(inserted, 0, unpaid_ride_min + quotes.wait_min),
    )


def optimal_prices(
    market: Market, quotes: Quotes, timing: OfferTiming, waiting: WaitingCosts, prices: Floats, acceptance: Floats
) -> tuple[Floats, Bools]:
    """Work back from each offer's last round to this one, choosing in each the price of least expected cost.

    Args:
        market: The round.
        quotes: The offers' quotes.
        timing: How long they can be put off.
        waiting: What that costs.
        prices: [offer, choice]: the prices to choose from.
        acceptance: [offer, choice]: the probability that each of those prices is accepted.

    Returns:
        Each offer's best price in this round, and whether making it beats waiting.
    """
    pay_cost = -market.economics.job_pay.reward(prices, quotes.base_pay[:, None])
    if market.economics.law:
        pay_cost = np.maximum(pay_cost, cost_of_pay(market, 1.0) * quotes.assured_pay[:, None])
    price_cost = -market.economics.price_penalty.reward(prices)
    least_saving = cost_of_pay(market, LEAST_SAVING)

    waited = np.arange(timing.later_rounds.max() + 1)[:, None]
    round_cost, lateness_cost = _costs_of_rounds(market, timing, waiting, waited)
    costs = _OfferCosts(
        pay=np.array(pay_cost, float, order="C"),
        price=np.array(np.broadcast_to(price_cost, prices.shape), float, order="C"),
        paid_share=_paid_share(market, quotes, timing, waited),
        round=round_cost,
        lateness=lateness_cost,
        # The penalty is doubled, so that the last price is a generous one.
        loss=quotes.revenue + 2.0 * market.reward.lost * timing.size,
        refusal=float(market.reward.refusal),
    )
    later_rounds = timing.later_rounds.astype(int)
    choice, offer_now = _work_back(costs, np.array(acceptance, float, order="C"), later_rounds, float(least_saving))
    return prices[np.arange(len(prices)), choice], offer_now


class _OfferCosts(NamedTuple):
    """What can come of some offers.

    Attributes:
        pay: [offer, choice]: for all the quoted work.
        price: [offer, choice]: the penalty on the price itself.
        paid_share: [rounds waited, offer]: the share of `pay` that is left to pay.
        round: [rounds waited, offer]: for letting one more round pass.
        lateness: [rounds waited, offer]: added to that, if the round makes the orders late.
        loss: For each offer, if its orders are lost after the last round.
        refusal: For any refusal.
    """

    pay: Floats
    price: Floats
    paid_share: Floats
    round: Floats
    lateness: Floats
    loss: Floats
    refusal: float


@compiled
def _work_back(costs: _OfferCosts, acceptance: Floats, later_rounds: Ints, least_saving: float) -> tuple[Ints, Bools]:
    """For each offer: the best choice of price in this round, and whether making the offer beats waiting."""
    best_choice = np.zeros(len(acceptance), np.int64)
    worth_offering = np.zeros(len(acceptance), np.bool_)
    for offer in range(len(acceptance)):
        cost_to_go = costs.loss[offer]
        for waited in range(later_rounds[offer], -1, -1):
            cost_of_waiting = cost_to_go + costs.round[waited, offer] + costs.lateness[waited, offer]
            cost_if_refused = cost_of_waiting + costs.refusal
            paid_share = costs.paid_share[waited, offer]
            cost_of_offering = np.inf
            for choice in range(acceptance.shape[1]):
                chance = acceptance[offer, choice]
                cost_if_accepted = paid_share * costs.pay[offer, choice] + costs.price[offer, choice]
                expected_cost = chance * cost_if_accepted + (1 - chance) * cost_if_refused
                if expected_cost < cost_of_offering:
                    cost_of_offering = expected_cost
                    best_choice[offer] = choice

            is_last_round = waited == later_rounds[offer]
            worth_offering[offer] = is_last_round or cost_of_offering < cost_of_waiting - least_saving
            cost_to_go = cost_of_offering if worth_offering[offer] else cost_of_waiting
    return best_choice, worth_offering


def _costs_of_rounds(
    market: Market, timing: OfferTiming, waiting: WaitingCosts, waited: Floats
) -> tuple[Floats, Floats]:
    """The cost of letting one more round pass after `waited` rounds, and that of any lateness which it brings."""
    round_min = market.rules.dispatch_every
    spare_min = timing.turn_min + timing.unpaid_min
    delay_min = (waited + 1) * round_min - spare_min
    overdue_share = (delay_min / round_min).clip(0, 1)
    round_cost = waiting.early + overdue_share * (waiting.overdue - waiting.early)

    turning_round = np.minimum(timing.turn_min // round_min, timing.later_rounds)
    round_cost = np.where(timing.inserted & (waited == turning_round), waiting.turning, round_cost)

    was_on_time = timing.margin_min >= np.maximum(delay_min - round_min, 0)
    turns_late = was_on_time & (timing.margin_min < delay_min)
    return round_cost, np.where(turns_late, float(waiting.late), 0.0)


def _paid_share(market: Market, quotes: Quotes, timing: OfferTiming, waited: Floats) -> Floats:
    """The share of the quoted work that is still to be paid for, if the offer comes after `waited` rounds."""
    round_min = market.rules.dispatch_every
    rounds_since_turn = waited - np.ceil(timing.turn_min / round_min)
    done_unpaid_min = (rounds_since_turn * round_min).clip(0, timing.unpaid_min)
    return (1 - done_unpaid_min / quotes.work_min.clip(1e-3, None)).clip(0, 1)
