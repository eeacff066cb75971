"""What a network is shown of a round: the couriers, orders and pairs that it considers, and their features."""

from dataclasses import dataclass, field

import numpy as np
import torch

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.errors import warn
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.backlog import choose_orders, orders_to_weigh
from waimai.policies.dispatch.matchers import Holding
from waimai.policies.dispatch.neural.features import Frame, Landmarks, quote_features, round_features
from waimai.policies.dispatch.neural.pairs import Candidates, RoundFeatures
from waimai.policies.rl.devices import CPU
from waimai.policies.rl.settings import ActingConfig

MOST_CELLS = 100_000_000  # Of a round's table of scores, which with its matching then takes some 3 GB.
ORDERS_OF_LARGE_ROUND = 1000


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


@dataclass
class Observer:
    """Turns markets into a network's inputs, on the CPU. It holds no network, so it can be sent to any worker.

    Attributes:
        acting: How the network's outputs become offers.
        frame: How positions are scaled. With None, each market's own map decides.
        scores_tables: Whether the network scores a whole round at once, and so needs no quotes.
    """

    acting: ActingConfig
    frame: Frame | None
    scores_tables: bool
    _landmarks: Landmarks | None = field(default=None, init=False, repr=False, compare=False)

    def observe(self, market: Market) -> Observation:
        """Pick the couriers and orders to consider, and compute their features."""
        if self.acting.hold:
            holding = Holding()
            order_row = orders_to_weigh(market, holding.due(market))
            value_of_waiting = holding.worth_of_waiting(market)
        else:
            order_row = orders_to_weigh(market)
            value_of_waiting = np.full(len(market.orders), -market.reward.lost)
        needs_quotes = bool(self.acting.nearest or len(market.closed) or not self.scores_tables)
        courier_row, quotes = self._couriers_for(market, order_row, needs_quotes)
        if len(courier_row) * len(order_row) > MOST_CELLS:
            warn(
                f"A round has over {MOST_CELLS:,} pairs of a courier and an order, so the network weighs only "
                f"{ORDERS_OF_LARGE_ROUND:,} orders, and the couriers near them. `rolling` suits a city better."
            )
            order_row = choose_orders(market, order_row, ORDERS_OF_LARGE_ROUND)
            courier_row, quotes = self._couriers_for(market, order_row, needs_quotes=True)
        features = self.sides(market, courier_row, order_row)
        return Observation(market, courier_row, order_row, features, value_of_waiting[order_row], quotes)

    def sides(self, market: Market, courier_row: Ints, order_row: Ints) -> RoundFeatures:
        """Return the features of these rows of the market's couriers and orders."""
        if not (self._landmarks and self._landmarks.are_on_map_of(market)):
            self._landmarks = Landmarks(market, self.frame or Frame.of(market))
        return round_features(market, self._landmarks, courier_row, order_row)

    def candidates(self, observation: Observation, quotes: Quotes) -> Candidates:
        """Return the network's input for these quotes."""
        rows, columns = map(torch.from_numpy, observation.cells(quotes))
        return Candidates(observation.sides, rows, columns, quote_features(quotes, self.acting.value_scale, CPU))

    def _couriers_for(self, market: Market, order_row: Ints, needs_quotes: bool) -> tuple[Ints, Quotes | None]:
        """The rows of the couriers who are quoted for these orders, and the quotes; or else all who are available."""
        if not needs_quotes:
            return np.flatnonzero(market.couriers.available), None
        quotes = market.quotes(orders=market.orders.id[order_row], nearest=self.acting.nearest)
        return np.unique(quotes.courier_row), quotes
