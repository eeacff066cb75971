"""Acting with a network: score every pair, match, and price. Several markets can share each forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matchers import Holding
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.features import Frame, quote_features, sides
from waimai.policies.dispatch.neural.pairs import Pairs, RoundFeatures, split_pairs
from waimai.policies.dispatch.neural.updates import price_distribution
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.settings import ActingConfig

MAX_PAIRS_PER_PASS = 65_536
TOP_PRIORITY_SCORE = 1e4  # Above any real score, so that the matching takes a pair that exploration has picked.


@dataclass
class Observation:
    """One round's market as a network sees it. A table of pairs is [courier, order].

    Attributes:
        market: The market itself.
        courier_row: For each row of a table, the courier's row in the market.
        order_row: For each column of a table, the order's row in the market.
        sides: The features of those couriers and orders.
        value_of_waiting: What each of those orders is worth if it gets no offer.
        quotes: The candidate pairs. It is None where all pairs are candidates and the network reads no quote.
    """

    market: Market
    courier_row: Ints
    order_row: Ints
    sides: RoundFeatures
    value_of_waiting: Floats
    quotes: Quotes | None

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of a table."""
        return len(self.courier_row), len(self.order_row)

    @property
    def has_pairs(self) -> bool:
        """Whether there is both a courier and an order."""
        return min(self.shape) > 0

    def cells(self, quotes: Quotes) -> tuple[Ints, Ints]:
        """Return the row and the column of each quote."""
        return np.searchsorted(self.courier_row, quotes.courier_row), np.searchsorted(self.order_row, quotes.order_row)

    def quote(self, rows: Ints, columns: Ints) -> Quotes:
        """Return the quote of each of these cells."""
        return self.market.quote_pairs(self.courier_row[rows], self.order_row[columns])

    def candidate_mask(self) -> Bools:
        """Return a table of which pairs are candidates."""
        if self.quotes is None:
            return np.ones(self.shape, bool)
        mask = np.zeros(self.shape, bool)
        mask[self.cells(self.quotes)] = True
        return mask


class Action(NamedTuple):
    """One round's offers, with what training needs to know of each.

    Attributes:
        offers: The offers.
        pairs: What the network saw of them.
        mean: The mean of the distribution that each price was drawn from.
        deviation: Its standard deviation.
        drawn: The price that was drawn, before it was clipped.
    """

    offers: list[Offer]
    pairs: Pairs
    mean: Tensor
    deviation: Tensor
    drawn: Tensor


@dataclass(frozen=True)
class OfferExploration:
    """How a training episode explores: it draws its prices, and gives a pair top priority with probability ε."""

    rng: np.random.Generator
    epsilon: float

    def promote_pairs(self, scores: Floats) -> None:
        """Give random candidates top priority, by changing `scores` in place."""
        if self.epsilon:
            promoted = self.rng.random(scores.shape, np.float32) < self.epsilon
            promoted &= np.isfinite(scores)
            scores[promoted] = TOP_PRIORITY_SCORE * (1 + self.rng.random(promoted.sum()))

    def draw_prices(self, mean: Tensor, deviation: Tensor) -> Tensor:
        """Draw each price from its normal distribution."""
        noise = torch.from_numpy(self.rng.standard_normal(len(mean), np.float32))
        return mean + deviation * noise.to(mean.device)


class Actor:
    """Turns a network's outputs into offers. It keeps no state between rounds.

    Attributes:
        network: A `torch.nn.Module` that is a `PairNetwork`.
        acting: How its outputs become offers.
        frame: How positions are scaled. With None, each market's own map decides.
        device: Where the network is.
        scores_tables: Whether the network has `critic_tables`, and so scores a round without building its pairs.
    """

    def __init__(self, network: Any, acting: ActingConfig, frame: Frame | None = None) -> None:
        self.network = network
        self.acting = acting
        self.frame = frame
        self.device = next(network.parameters()).device
        self.scores_tables = hasattr(network, "critic_tables")
        self._holding = Holding() if acting.hold else None

    def observe(self, market: Market) -> Observation:
        """Pick the couriers and orders to consider, and compute their features."""
        if self._holding:
            order_row = self._holding.due(market)
            value_of_waiting = self._holding.worth_of_waiting(market)[order_row]
        else:
            order_row = np.arange(len(market.orders))
            value_of_waiting = np.full(len(order_row), -market.reward.lost)
        if self.acting.nearest or len(market.closed) or not self.scores_tables:
            quotes = market.quotes(orders=market.orders.id[order_row], nearest=self.acting.nearest)
            courier_row = np.unique(quotes.courier_row)
        else:
            quotes = None
            courier_row = np.flatnonzero(market.couriers.available)
        features = sides(market, self.frame or Frame.of(market), courier_row, order_row, self.device)
        return Observation(market, courier_row, order_row, features, value_of_waiting, quotes)

    def pairs(self, observation: Observation, quotes: Quotes) -> Pairs:
        """Return the network's input for each quote."""
        rows, columns = (torch.from_numpy(index).to(self.device) for index in observation.cells(quotes))
        quote = quote_features(quotes, self.acting.value_scale, self.device)
        return Pairs(*observation.sides.take(rows, columns), quote)

    def scores(self, observations: Sequence[Observation]) -> list[Floats]:
        """Return a table for each: what an offer is worth beyond letting its order wait, or -inf for no candidate."""
        all_values = self._table_values(observations) if self.scores_tables else self._pair_values(observations)
        tables = []
        for observation, values in zip(observations, all_values, strict=True):
            if not np.isfinite(values).all():
                raise WaimaiError(f"{self._name} gave a NaN or infinite score. Lower train.rate, or mend score().")
            table = values
            if observation.quotes is not None:
                cells = observation.cells(observation.quotes)
                table = np.full(observation.shape, -np.inf, np.float32)
                table[cells] = values[cells] if self.scores_tables else values
            tables.append(self.acting.value_scale * table - observation.value_of_waiting.astype(np.float32))
        return tables

    @torch.no_grad()
    def act(self, markets: Sequence[Market], explorations: Sequence[OfferExploration | None]) -> list[Action | None]:
        """Decide the offers of several markets at once.

        Args:
            markets: The present round of each episode.
            explorations: How each explores. With None it gets the best matching, at the mean prices.

        Returns:
            An action for each market, or None where there is no offer.
        """
        actions: list[Action | None] = [None] * len(markets)
        matchings = self._match(markets, explorations)
        if not matchings:
            return actions

        all_pairs = Pairs.join([pairs for _, pairs in matchings.values()])
        outputs = self._call_network("price", all_pairs)
        means, deviations = price_distribution(outputs, self.acting.price_range, self.acting.deviation_range)
        sizes = [len(quotes) for quotes, _ in matchings.values()]
        for index, mean, deviation in zip(matchings, means.split(sizes), deviations.split(sizes), strict=True):
            quotes, pairs = matchings[index]
            exploration = explorations[index]
            drawn = exploration.draw_prices(mean, deviation) if exploration else mean
            prices = drawn.clamp(0, self.acting.price_range[1]).tolist()
            offers = list(map(Offer, quotes.courier.tolist(), quotes.order[:, None].tolist(), prices))
            actions[index] = Action(offers, pairs, mean, deviation, drawn)
        return actions

    def _match(
        self, markets: Sequence[Market], explorations: Sequence[OfferExploration | None]
    ) -> dict[int, tuple[Quotes, Pairs]]:
        """The matched pairs of each market that has any, by its index."""
        observations = [self.observe(market) for market in markets]
        indices = [index for index, observation in enumerate(observations) if observation.has_pairs]
        if not indices:
            return {}
        matchings = {}
        for index, scores in zip(indices, self.scores([observations[index] for index in indices]), strict=True):
            if exploration := explorations[index]:
                exploration.promote_pairs(scores)
            quotes = observations[index].quote(*match(scores))
            if len(quotes):
                matchings[index] = (quotes, self.pairs(observations[index], quotes))
        return matchings

    def _table_values(self, observations: Sequence[Observation]) -> list[Floats]:
        """The critics' mean for all pairs, as a table for each observation."""
        tables = self.network.critic_tables([observation.sides for observation in observations])
        return [table.mean(dim=0).cpu().numpy() for table in tables]

    def _pair_values(self, observations: Sequence[Observation]) -> list[Floats]:
        """The critics' mean for the candidates, as a column for each observation."""
        parts = [self.pairs(each, each.quotes) for each in observations if each.quotes is not None]
        chunks = split_pairs(Pairs.join(parts), MAX_PAIRS_PER_PASS)
        values = torch.cat([self._call_network("score", chunk).mean(dim=1) for chunk in chunks]).cpu()
        sizes = [len(part.quote) for part in parts]
        return [column.numpy() for column in values.split(sizes)]

    def _call_network(self, method: str, pairs: Pairs) -> Tensor:
        outputs = getattr(self.network, method)(pairs)
        shape = tuple(getattr(outputs, "shape", ()))
        if shape != (len(pairs.quote), 2):
            raise WaimaiError(f"{self._name}: {method}() gave the shape {shape}. Return a tensor of [pairs, 2].")
        return outputs

    @property
    def _name(self) -> str:
        return f"Network {type(self.network).__name__}"


class NetworkPolicy:
    """The dispatch policy of a network. All episodes share one `Actor`."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    def dispatch(self, market: Market) -> list[Offer]:
        with torch_threads(1):  # Sums then add up in one order, so a seed gives the same run in any process.
            (action,) = self.actor.act([market], [None])
        return action.offers if action else []
