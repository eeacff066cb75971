"""The parts that users can swap. Each is a plain class with one method; none needs a base class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from waimai.model.arrays import Floats, Ints, ReadOnly
from waimai.model.decisions import Move, Offer

if TYPE_CHECKING:
    from waimai.model.market import Market
    from waimai.model.quotes import Quotes


class Policy(Protocol):
    """Built afresh for each episode. An optional `reset()` is called before the first round."""

    def dispatch(self, market: "Market") -> Iterable[Offer | Move]:
        """Decide one round: at most one decision for each courier, and one offer for each order."""


class Matcher(Protocol):
    """The assigning half of a hand rule. An optional `candidates(market) -> Quotes` narrows what is scored."""

    def score(self, market: "Market", quotes: "Quotes", price: Floats) -> Floats:
        """A score for each quote. The matching with the greatest total is offered; 0 or less is never offered."""


class Planner(Protocol):
    """In place of a matcher, for a rule that makes bundles, routes or moves."""

    def propose(self, market: "Market") -> Iterable[Offer | Move]:
        """One round's decisions. The pricer sets the offers' prices."""


class Pricer(Protocol):
    """The pricing half of a hand rule."""

    def price(self, market: "Market", quotes: "Quotes") -> Floats | float:
        """A multiplier on base pay for each quote, or one for all."""


class BasePay(Protocol):
    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        """Each job's pay at price 1, from its added work, its number of orders and their direct km."""


@dataclass(frozen=True)
class Proposals(ReadOnly):
    """A round's offers as the couriers see them, a row each. `wage` is pay per added minute, in reference wages.

    `route_left_min` is until the present route is done, and the drop-off is that of the offer's first order.
    """

    courier: Ints
    reservation: Floats
    wage: Floats
    pay: Floats
    work_min: Floats
    pickup_min: Floats
    direct_km: Floats
    dropoff_x_km: Floats
    dropoff_y_km: Floats
    x_km: Floats
    y_km: Floats
    speed: Floats
    load: Ints
    route_left_min: Floats
    horizon_left_min: Floats


class Acceptance(Protocol):
    def chance(self, proposals: Proposals) -> Floats:
        """The probability that each offer is accepted. The model draws the answers, from each courier's stream."""
