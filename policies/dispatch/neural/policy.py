"""Acting with a network: score every pair, match, and price. These are generators that yield `NetworkQuery`s."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.arrays import Floats, Ints
from waimai.model.market.decisions import Offer
from waimai.model.market.explanation import Explanation
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.actor import NETWORK, EncodedPairs, NetworkActor, NetworkQuery
from waimai.policies.dispatch.neural.explanation import ScoredRound, explain_scores
from waimai.policies.dispatch.neural.observations import Observation, Observer
from waimai.policies.dispatch.neural.pairs import Encodings, Pairs
from waimai.policies.dispatch.neural.updates import price_distribution
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.queries import AnyAsking, answer_alone

TOP_PRIORITY_SCORE = 1e4  # Above any real score, so that the matching takes a pair that exploration has picked.


class PricedPairs(NamedTuple):
    """Some offers, as the network saw and priced them.

    Attributes:
        pairs: What the network saw of them.
        mean: The mean of the distribution that each price was drawn from.
        deviation: Its standard deviation.
        drawn: The price that was drawn, before it was clipped.
    """

    pairs: Pairs
    mean: Tensor
    deviation: Tensor
    drawn: Tensor

    @staticmethod
    def join(parts: Sequence["PricedPairs"]) -> "PricedPairs":
        """Return several rounds' offers as one."""
        pairs, *columns = zip(*parts, strict=True)
        return PricedPairs(Pairs.join(pairs), *map(torch.cat, columns))


class Action(NamedTuple):
    """One round's offers, with what training needs to know of each.

    Attributes:
        offers: The offers.
        quotes: Their quotes.
        scores: What each is worth beyond letting its order wait, in the unit of the reward.
        priced: Their features and prices.
    """

    offers: list[Offer]
    quotes: Quotes
    scores: Floats
    priced: PricedPairs


@dataclass(frozen=True)
class OfferExploration:
    """How a training episode explores. It always draws its prices.

    Attributes:
        rng: The episode's random generator.
        epsilon: The probability that a pair is given top priority.
        leave_alone: The probability that an offer of the best matching is not made.
    """

    rng: np.random.Generator
    epsilon: float = 0.0
    leave_alone: float = 0.0

    def match(self, scores: Floats) -> tuple[Ints, Ints]:
        """Return the rows and the columns of the pairs that are offered."""
        if self.epsilon:
            promoted = self.rng.random(scores.shape, np.float32) < self.epsilon
            promoted &= np.isfinite(scores)
            scores = scores.copy()
            scores[promoted] = TOP_PRIORITY_SCORE * (1 + self.rng.random(promoted.sum()))
        rows, columns = match(scores)
        if not self.leave_alone:
            return rows, columns
        is_made = self.rng.random(len(rows)) >= self.leave_alone
        return rows[is_made], columns[is_made]

    def draw_prices(self, mean: Tensor, deviation: Tensor) -> Tensor:
        """Draw each price from its normal distribution."""
        noise = torch.from_numpy(self.rng.standard_normal(len(mean), np.float32))
        return mean + deviation * noise


def ask_scores(observer: Observer, observation: Observation) -> AnyAsking[tuple[Floats, Encodings | None]]:
    """Return a table of what each offer is worth beyond letting its order wait, and the round's encodings if any.

    A pair that is no candidate has -inf.
    """
    quotes = observation.quotes
    if quotes is None or observer.scores_tables:
        values, encodings = yield NetworkQuery("table", observation.sides)
        table = values.numpy()
        if quotes is not None:
            table = np.where(observation.candidate_mask(), table, np.float32(-np.inf))
    else:
        candidates = observer.candidates(observation, quotes)
        values, encodings = yield NetworkQuery("scores", candidates)
        table = np.full(observation.shape, -np.inf, np.float32)
        table[candidates.rows.numpy(), candidates.columns.numpy()] = values.numpy()
    return observer.acting.value_scale * table - observation.value_of_waiting.astype(np.float32), encodings


def ask_action(
    observer: Observer, observation: Observation, exploration: OfferExploration | None = None
) -> AnyAsking[Action | None]:
    """Decide a round's offers, or return None if there are none.

    Without `exploration` they are the best matching, at the mean prices.
    """
    if not observation.has_pairs:
        return None
    scores, encodings = yield from ask_scores(observer, observation)
    return (yield from _ask_offers(observer, observation, scores, encodings, exploration))


def _ask_offers(
    observer: Observer,
    observation: Observation,
    scores: Floats,
    encodings: Encodings | None,
    exploration: OfferExploration | None = None,
) -> AnyAsking[Action | None]:
    """The part of `ask_action` after the pairs are scored."""
    rows, columns = exploration.match(scores) if exploration else match(scores)
    if not len(rows):
        return None

    quotes = observation.quote(rows, columns)
    offered = observer.candidates(observation, quotes)
    pairs = offered.pairs()
    if encodings is None:
        outputs = yield NetworkQuery("prices", pairs)
    else:
        encoded = EncodedPairs(*encodings.take(offered.rows, offered.columns), offered.quote)
        outputs = yield NetworkQuery("encoded prices", encoded)
    acting = observer.acting
    mean, deviation = price_distribution(outputs, acting.price_range, acting.deviation_range)
    drawn = exploration.draw_prices(mean, deviation) if exploration else mean
    prices = drawn.clamp(0, acting.price_range[1]).tolist()
    offers = list(map(Offer, quotes.courier.tolist(), quotes.order[:, None].tolist(), prices))
    return Action(offers, quotes, scores[rows, columns], PricedPairs(pairs, mean, deviation, drawn))


class NetworkPolicy:
    """The dispatch policy of a network. No round has a bearing on the next.

    Args:
        network: A `PairNetwork`.
        observer: Makes its inputs.
    """

    def __init__(self, network: nn.Module, observer: Observer) -> None:
        self.observer = observer
        self.actor = NetworkActor({NETWORK: network}, next(network.parameters()).device)
        self._watched_round: ScoredRound | None = None

    def dispatch(self, market: Market) -> list[Offer]:
        with torch_threads(1):  # Sums then add up in one order, so a seed gives the same run in any process.
            observation = self.observer.observe(market)
            if not observation.has_pairs:
                self._watched_round = None
                return []
            scores, encodings = answer_alone(ask_scores(self.observer, observation), self.actor)
            action = answer_alone(_ask_offers(self.observer, observation, scores, encodings), self.actor)
        offers = action.offers if action else []
        self._watched_round = ScoredRound(observation, scores, offers) if market.watched else None
        return offers

    def explain(self, market: Market, nodes: Ints) -> Explanation:
        """The last round's scores, and the prices of its offers."""
        return explain_scores(self._watched_round) if self._watched_round else Explanation()
