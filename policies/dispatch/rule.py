"""A policy made of a matcher and a pricer."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.market import Market
from waimai.model.market.protocols import Matcher, Planner, Pricer
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matching import best_quotes


class Rule:
    """Prices every candidate pair, scores it, and offers the matching with the greatest total score."""

    def __init__(self, matcher: Matcher, pricer: Pricer) -> None:
        self.matcher, self.pricer = matcher, pricer

    def reset(self) -> None:
        _reset(self.matcher, self.pricer)

    def dispatch(self, market: Market) -> list[Offer]:
        quotes = self.matcher.candidates(market) if hasattr(self.matcher, "candidates") else market.quotes()
        if not len(quotes):
            return []
        score, price = self.rate(market, quotes)
        best = best_quotes(quotes, score)
        couriers = market.couriers.id[quotes.courier_row[best]].tolist()
        orders = market.orders.id[quotes.order_row[best], None].tolist()
        return list(map(Offer, couriers, orders, price[best].tolist()))

    def rate(self, market: Market, quotes: Quotes) -> tuple[Floats, Floats]:
        """Each quote's score and price."""
        price = _column(self.pricer.price(market, quotes), quotes, self.pricer, "price")
        if floor := market.regulation.price_floor:
            price = np.maximum(price, floor)  # The engine would raise it anyway, so score what will be paid.
        return _column(self.matcher.score(market, quotes, price), quotes, self.matcher, "score"), price


class Priced:
    """A planner proposes whole offers and moves, and a pricer says what each offer pays."""

    def __init__(self, planner: Planner, pricer: Pricer) -> None:
        self.planner, self.pricer = planner, pricer

    def reset(self) -> None:
        _reset(self.planner, self.pricer)

    def dispatch(self, market: Market) -> list[Offer | Move]:
        decisions = list(self.planner.propose(market))
        if offers := [decision for decision in decisions if isinstance(decision, Offer)]:
            quotes = market.quote(offers)
            prices = _column(self.pricer.price(market, quotes), quotes, self.pricer, "price")
            for offer, price in zip(offers, prices.tolist(), strict=True):
                offer.price = price
        return decisions


def _reset(*parts: object) -> None:
    for part in parts:
        if hasattr(part, "reset"):
            part.reset()


def _column(values: Floats | float, quotes: Quotes, part: object, name: str) -> Floats:
    who = f"{type(part).__name__}.{name}()"
    if values is None or np.shape(values) not in ((), (len(quotes),)):
        raise WaimaiError(f"{who} must return one {name}, or one for each of the {len(quotes)} quotes.")
    if not np.max(values) < np.inf:
        raise WaimaiError(f"{who} gave a NaN or infinite {name}. Mind that a withholder's hidden fields are NaN.")
    return np.broadcast_to(values, len(quotes))
