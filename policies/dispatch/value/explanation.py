"""Explaining a round of `value`: the parts of its jobs' scores, and V for a free courier at each place."""

import numpy as np

from waimai.model.arrays import Floats, Ints
from waimai.model.market.explanation import Explanation
from waimai.model.market.kernel import CourierStates
from waimai.model.market.market import Market
from waimai.policies.dispatch.explaining import DELAY, WAITING, reward_parts, with_remainder
from waimai.policies.dispatch.value.courier_values import CourierValuer
from waimai.policies.dispatch.value.policy import Round, ValueDispatcher
from waimai.policies.rl.queries import Asking

NOTE = (
    "The offers are the jobs with the greatest total score. An order waits if none of its jobs scores above 0. "
    "Of the jobs that fall well short of that, only each order's best is priced and listed."
)


def explain_round(dispatcher: ValueDispatcher, market: Market, decided: Round, nodes: Ints) -> Asking[Explanation]:
    """Explain the round that `dispatcher` has just decided."""
    worth = yield from _worth_of_places(dispatcher._valuer(market), nodes)
    scored = decided.jobs
    if scored is None or decided.waiting is None:
        return Explanation(note=NOTE, worth=worth)

    jobs, curves, price = scored.jobs, scored.curves, scored.price
    # Its own reward differs from the quoted one by the wait so far, and by the risk of lateness.
    reward = scored.unpaid_reward - curves.pay_cost(price)
    parts = with_remainder(reward_parts(market, curves.quotes, price), DELAY, reward)
    parts["Change in courier's value"] = scored.after.value - decided.alone.value[jobs.courier_row]
    parts[WAITING] = -decided.waiting.of_jobs(jobs.order_rows)

    chance = curves.chance(price)
    lost_by_refusal = scored.lost_with_courier * (not market.rules.offer_again)
    if_accepted = sum(parts.values())
    if_refused = -market.reward.refusal - lost_by_refusal
    parts["Risk of refusal"] = (1 - chance) * (if_refused - if_accepted)
    parts["Another order waits for them"] = -scored.displaced
    return Explanation(
        courier=market.couriers.id[jobs.courier_row],
        orders=np.append(market.orders.id, -1)[jobs.order_rows],  # The padding finds the -1.
        parts=with_remainder(parts, "Risk of a log-off", scored.score),
        price=price,
        chance=chance,
        note=NOTE,
        worth=worth,
    )


def _worth_of_places(valuer: CourierValuer, nodes: Ints) -> Asking[Floats]:
    """V of a courier who stands free at each node, less its mean over the nodes.

    That courier is the round's median one in speed, capacity and all else that V is told of a person.
    """
    market = valuer.market
    _, junctions = market.travel_table(nodes)
    real = market._quoter.states
    capacity = round(np.median(real.room + market.couriers.load))

    # Each column keeps its type, or numba would compile anew.
    states = CourierStates._make(np.zeros((len(nodes), *column.shape[1:]), column.dtype) for column in real)
    states.node[:] = junctions
    states.speed[:] = np.median(real.speed)
    states.room[:] = capacity
    values = yield from valuer.of_median_courier(states, capacity + market.rules.queue)
    return values.value - values.value.mean()
