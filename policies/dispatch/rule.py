"""Dispatch policies in two parts: a matcher or a planner says who is offered what, and a pricer says at what price."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.protocols import Matcher, Planner, Pricer
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matching import best_quotes


class PricedMatcher:
    """Prices every candidate pair, scores it, and offers the matching with the greatest total score."""

    def __init__(self, matcher: Matcher, pricer: Pricer) -> None:
        self.matcher = matcher
        self.pricer = pricer

    def reset(self) -> None:
        """Reset each part that has a `reset` of its own."""
        _reset(self.matcher, self.pricer)

    def dispatch(self, market: Market) -> list[Offer]:
        """This round's offers, each of one order."""
        quotes = self.matcher.candidates(market) if hasattr(self.matcher, "candidates") else market.quotes()
        if not len(quotes):
            return []
        score, price = self.rate(market, quotes)
        best = best_quotes(quotes, score)
        couriers = market.couriers.id[quotes.courier_row[best]].tolist()
        single_orders = market.orders.id[quotes.order_row[best], None].tolist()
        return list(map(Offer, couriers, single_orders, price[best].tolist()))

    def rate(self, market: Market, quotes: Quotes) -> tuple[Floats, Floats]:
        """Each quote's score and price."""
        price = _checked(self.pricer.price(market, quotes), quotes, self.pricer, "price")
        if floor := market.regulation.price_floor:
            price = np.maximum(price, floor)  # The engine would raise it anyway, so score what will be paid.
        score = _checked(self.matcher.score(market, quotes, price), quotes, self.matcher, "score")
        return score, price


class PricedPlanner:
    """A planner proposes whole offers and moves, and a pricer sets each offer's price."""

    def __init__(self, planner: Planner, pricer: Pricer) -> None:
        self.planner = planner
        self.pricer = pricer

    def reset(self) -> None:
        """Reset each part that has a `reset` of its own."""
        _reset(self.planner, self.pricer)

    def dispatch(self, market: Market) -> list[Offer | Move]:
        """This round's offers and moves."""
        decisions = list(self.planner.propose(market))
        offers = [decision for decision in decisions if isinstance(decision, Offer)]
        if offers:
            quotes = market.quote(offers)
            prices = _checked(self.pricer.price(market, quotes), quotes, self.pricer, "price")
            for offer, price in zip(offers, prices.tolist(), strict=True):
                offer.price = price
        return decisions


def _reset(*parts: object) -> None:
    for part in parts:
        if hasattr(part, "reset"):
            part.reset()


def _checked(values: Floats | float, quotes: Quotes, part: object, method: str) -> Floats:
    """What a part's `method` returned, as a value for each quote. The part may be a user's, so mistakes are named."""
    call = f"{type(part).__name__}.{method}()"
    if values is None or np.shape(values) not in ((), (len(quotes),)):
        raise WaimaiError(f"{call} must return one {method}, or one for each of the {len(quotes)} quotes.")
    if not np.max(values) < np.inf:
        raise WaimaiError(f"{call} gave a NaN or infinite {method}. Mind that a withholder's hidden fields are NaN.")
    return np.broadcast_to(values, len(quotes))
