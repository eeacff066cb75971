"""Rough figures about a market, which several of the built-in policies use."""

from waimai.model.arrays import Floats
from waimai.model.economics.component import Money
from waimai.model.market.market import Market

# The job by which a policy judges pay and revenue in general.
TYPICAL_WORK_MIN = 10.0
TYPICAL_KM = 2.0


def cost_of_pay(market: Market, pay: float) -> float:
    """What paying a courier this amount takes from the platform's reward."""
    return -float(market.economics.reward_of(Money(pay=pay)))


def couriers_always_accept(market: Market) -> bool:
    """Whether the platform expects every offer to be accepted, so that reservation values do not matter."""
    return market.prior.curve.midpoint == 0


def mean_reservation(market: Market) -> float:
    """The middle of the fleet's range of reservation values, in reference wages."""
    return sum(market.prior.reservation) / 2


def busy_share(market: Market) -> float:
    """The share of the couriers on shift who are not idle."""
    return 1 - float(market.couriers.idle.mean())


def solo_work_min(market: Market) -> Floats:
    """For each open order, the minutes that it takes to serve it alone, from its own counter."""
    return market.orders.direct_min + market.rules.counter_min + market.rules.door_min
