"""Dispatch policies in two parts: a matcher or a planner says who is offered what, and a pricer says at what price."""

from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Floats, Ints, spread
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer
from waimai.model.market.explanation import Explanation
from waimai.model.market.market import Market
from waimai.model.market.protocols import Matcher, Planner, Pricer
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.backlog import orders_to_weigh
from waimai.policies.dispatch.matching import best_quotes
from waimai.policies.dispatch.rule_explanation import Matched, PricedOffers, explain_matcher, explain_planner
from waimai.policies.dispatch.shortlist import match_shortlist


class Proposal(NamedTuple):
    """What a round has to price.

    Attributes:
        quotes: A matcher's candidates or a planner's offers, or None if there are none.
        decisions: A planner's offers and moves.
    """

    quotes: Quotes | None
    decisions: list[Offer | Move]


class QuotedDecisions(list[Offer | Move]):
    """A built-in planner's decisions with the quotes of their offers, which need not then be checked for quoting."""

    def __init__(self, decisions: list[Offer | Move], quotes: Quotes) -> None:
        super().__init__(decisions)
        self.quotes = quotes
        self._quoted_parts = [part.copy() if type(part) is list else part for part in self._job_parts()]

    def is_as_quoted(self) -> bool:
        """Whether the offers are still those of the quotes. A user's planner may have edited them."""
        parts = self._job_parts()
        has_same_types = list(map(type, parts)) == list(map(type, self._quoted_parts))  # `==` fails on a user's arrays.
        return has_same_types and parts == self._quoted_parts

    def _job_parts(self) -> list[object]:
        return [part for offer in _offers_among(self) for part in (offer.courier, offer.orders, offer.stops)]


class PricedMatcher:
    """Prices every candidate pair, scores it, and offers the matching with the greatest total score."""

    def __init__(self, matcher: Matcher, pricer: Pricer) -> None:
        self.matcher = matcher
        self.pricer = pricer
        self._name_in_errors = _name_of_parts(matcher, pricer)
        self._matched: Matched | None = None  # Of the last round, if it was watched.

    def reset(self) -> None:
        """Reset each part that has a `reset` of its own."""
        reset_parts(self.matcher, self.pricer)

    def dispatch(self, market: Market) -> list[Offer]:
        """This round's offers, each of one order. A round that has a shortlist skips `propose` and `decide`."""
        if pairs := match_shortlist(market, self.matcher, self.pricer, self.rate):
            return _single_offers(market, *pairs)
        proposal = self.propose(market)
        return self.decide(market, proposal, _price(self.pricer, market, proposal))

    def propose(self, market: Market) -> Proposal:
        """The part of `dispatch` before the pricer is asked."""
        show_round(self.pricer, market)
        if hasattr(self.matcher, "candidates"):
            quotes = self.matcher.candidates(market)
        else:
            quotes = market.quotes(orders=market.orders.id[orders_to_weigh(market)])
        return Proposal(quotes if len(quotes) else None, [])

    def decide(self, market: Market, proposal: Proposal, price: Floats) -> list[Offer]:
        """The part of `dispatch` after the pricer has given a price for each of the proposal's quotes."""
        quotes = proposal.quotes
        if quotes is None:
            self._matched = None
            return []
        score, price = self._score(market, quotes, price)
        best = best_quotes(quotes, score)
        self._matched = Matched(quotes, price, score, best) if market.watched else None
        tell_of_offers(self.pricer, market, quotes, best)
        return _single_offers(market, quotes.courier_row[best], quotes.order_row[best], price[best])

    def explain(self, market: Market, nodes: Ints) -> Explanation:
        """Why the last round was decided as it was."""
        return explain_matcher(self.matcher, self.pricer, market, nodes, self._matched)

    def rate(self, market: Market, quotes: Quotes) -> tuple[Floats, Floats]:
        """Each quote's score and price."""
        price = checked_prices(self.pricer, market, quotes)
        return self._score(market, quotes, price)

    def _score(self, market: Market, quotes: Quotes, price: Floats) -> tuple[Floats, Floats]:
        if floor := market.regulation.price_floor:
            price = np.maximum(price, floor)  # The engine would raise it anyway, so score what will be paid.
        score = _checked(self.matcher.score(market, quotes, price), quotes, self.matcher, "score")
        return score, price


class PricedPlanner:
    """A planner proposes whole offers and moves, and a pricer sets each offer's price."""

    def __init__(self, planner: Planner, pricer: Pricer) -> None:
        self.planner = planner
        self.pricer = pricer
        self._name_in_errors = _name_of_parts(planner, pricer)
        self._priced: PricedOffers | None = None  # Of the last round, if it was watched.

    def reset(self) -> None:
        """Reset each part that has a `reset` of its own."""
        reset_parts(self.planner, self.pricer)

    def dispatch(self, market: Market) -> list[Offer | Move]:
        """This round's offers and moves."""
        proposal = self.propose(market)
        return self.decide(market, proposal, _price(self.pricer, market, proposal))

    def propose(self, market: Market) -> Proposal:
        """The part of `dispatch` before the pricer is asked."""
        show_round(self.pricer, market)
        proposed = self.planner.propose(market)
        decisions = list(proposed)
        if isinstance(proposed, QuotedDecisions) and proposed.is_as_quoted():
            return Proposal(proposed.quotes if len(proposed.quotes) else None, decisions)
        offers = _offers_among(decisions)
        return Proposal(market.quote(offers) if offers else None, decisions)

    def decide(self, market: Market, proposal: Proposal, price: Floats) -> list[Offer | Move]:
        """The part of `dispatch` after the pricer has given a price for each of the proposal's quotes."""
        if proposal.quotes is not None:
            for offer, its_price in zip(_offers_among(proposal.decisions), price.tolist(), strict=True):
                offer.price = its_price
            tell_of_offers(self.pricer, market, proposal.quotes, np.arange(len(price)))
        self._priced = PricedOffers(proposal.quotes, price) if market.watched and proposal.quotes else None
        return proposal.decisions

    def explain(self, market: Market, nodes: Ints) -> Explanation | None:
        """Why the last round was decided as it was, if the planner can say."""
        return explain_planner(self.planner, self.pricer, market, nodes, self._priced)


def _name_of_parts(matcher: object, pricer: object) -> str:
    name = type(matcher).__name__
    return name if pricer is matcher else f"{name} with {type(pricer).__name__}"


def _single_offers(market: Market, courier_row: Ints, order_row: Ints, price: Floats) -> list[Offer]:
    couriers = market.couriers.id[courier_row].tolist()
    single_orders = market.orders.id[order_row, None].tolist()
    return list(map(Offer, couriers, single_orders, price.tolist()))


def _offers_among(decisions: list[Offer | Move]) -> list[Offer]:
    return [decision for decision in decisions if isinstance(decision, Offer)]


def _price(pricer: Pricer, market: Market, proposal: Proposal) -> Floats:
    if proposal.quotes is None:
        return np.empty(0)
    return checked_prices(pricer, market, proposal.quotes)


def checked_prices(pricer: Pricer, market: Market, quotes: Quotes) -> Floats:
    """A pricer's price for each quote."""
    return _checked(pricer.price(market, quotes), quotes, pricer, "price")


def show_round(pricer: object, market: Market) -> None:
    """A pricer with a memory must see every round, as each shows only the answers to the one before."""
    if hasattr(pricer, "observe_round"):
        pricer.observe_round(market)


def tell_of_offers(pricer: object, market: Market, quotes: Quotes, rows: Ints) -> None:
    """Tell a pricer with a memory which of the quotes that it last priced are offered."""
    if hasattr(pricer, "record_offers"):
        pricer.record_offers(market, quotes, rows)


def reset_parts(*parts: object) -> None:
    """Reset each part that has a `reset` of its own."""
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
    return spread(np.asarray(values), len(quotes))
