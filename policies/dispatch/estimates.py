"""Rough figures about a market, which several of the built-in policies use."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.economics.component import Money
from waimai.model.market.checks import rows_of
from waimai.model.market.decisions import Move
from waimai.model.market.market import Market

# The job by which a policy judges pay and revenue in general.
TYPICAL_WORK_MIN = 10.0
TYPICAL_KM = 2.0
WITHHOLDER_RESERVATION = 0.97  # What a withholder is expected to ask, as a share of the highest reservation value.


def cost_of_pay(market: Market, pay: float) -> float:
    """What paying a courier this amount takes from the platform's reward."""
    return -float(market.economics.reward_of(Money(pay=pay)))


def assured_per_min(market: Market) -> float:
    """What the law assures a courier for each minute of a typical job, whatever its price."""
    law = market.economics.law
    if law is None:
        return 0.0
    job = np.array([TYPICAL_WORK_MIN]), np.array([TYPICAL_KM])
    return max(law.least_pay(*job).item(), law.expected_pay(*job).item()) / TYPICAL_WORK_MIN


def couriers_always_accept(market: Market) -> bool:
    """Whether the platform expects every offer to be accepted, so that reservation values do not matter."""
    return market.prior.curve.midpoint == 0


def mean_reservation(market: Market) -> float:
    """The middle of the fleet's range of reservation values, in reference wages."""
    return sum(market.prior.reservation) / 2


def expected_reservation(market: Market) -> Floats:
    """What each courier is expected to ask, in reference wages: for a sharer, the midpoint of their price means."""
    couriers = market.couriers
    estimate = (couriers.accepted_mean + couriers.refused_mean) / 2
    return np.where(couriers.shares, estimate, WITHHOLDER_RESERVATION * market.prior.reservation[1])


def at_fair_prices(market: Market, moves: list[Move]) -> list[Move]:
    """The moves, each paying what its courier is expected to ask if couriers may refuse them."""
    if not moves or not market.rules.refusable_moves or couriers_always_accept(market):
        return moves
    rows = rows_of(market.couriers.id, [int(move.courier) for move in moves], "courier")
    prices = expected_reservation(market)[rows].tolist()
    return [Move(move.courier, move.node, price) for move, price in zip(moves, prices, strict=True)]


def busy_share(market: Market) -> float:
    """The share of the couriers on shift who are not idle."""
    return 1 - float(market.couriers.idle.mean())


def solo_work_min(market: Market) -> Floats:
    """For each open order, the minutes that it takes to serve it alone, from its own counter."""
    return market.orders.direct_min + market.rules.counter_min + market.rules.door_min
