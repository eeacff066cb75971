"""Acting with a network: score every pair, match, and price. Several markets share each forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.arrays import Floats, Ints
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matchers import Holding
from waimai.policies.dispatch.matching import match
from waimai.policies.dispatch.neural.features import Frame, quote_features, sides
from waimai.policies.dispatch.neural.pairs import Pairs, Sides
from waimai.policies.dispatch.neural.updates import price_law
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.settings import ActingConfig

PAIRS_AT_ONCE = 65_536
IRRESISTIBLE = 1e4


@dataclass
class Round:
    """One market as a network sees it. Tables are [courier, order], over `courier_row` and `order_row`."""

    market: Market
    courier_row: Ints
    order_row: Ints
    sides: Sides
    waiting: Floats
    """What each order is worth with no offer."""
    quotes: Quotes | None = None
    """The candidates, where they are fewer than all pairs or the network reads quotes."""

    def __bool__(self) -> bool:
        return bool(len(self.courier_row) and len(self.order_row))

    def cells(self, quotes: Quotes) -> tuple[Ints, Ints]:
        return np.searchsorted(self.courier_row, quotes.courier_row), np.searchsorted(self.order_row, quotes.order_row)

    def quote(self, rows: Ints, columns: Ints) -> Quotes:
        return self.market.quote_pairs(self.courier_row[rows], self.order_row[columns])


class Play(NamedTuple):
    """One round's offers, with what the network saw of each and the price law that it drew from."""

    offers: list[Offer]
    pairs: Pairs
    mean: Tensor
    deviation: Tensor
    drawn: Tensor
    """Before clipping."""


@dataclass(frozen=True)
class Noise:
    """How an episode explores."""

    rng: np.random.Generator
    epsilon: float


@dataclass
class Actor:
    network: Any
    acting: ActingConfig
    frame: Frame | None = None

    def __post_init__(self) -> None:
        self.device = next(self.network.parameters()).device
        self._holding = Holding() if self.acting.hold else None

    def look(self, market: Market) -> Round:
        courier_row: Ints = np.flatnonzero(market.couriers.available)
        order_row: Ints = np.arange(len(market.orders))
        waiting: Floats = np.full(len(order_row), -market.reward.lost)
        if self._holding:
            order_row = self._holding.due(market)
            waiting = self._holding.worth_of_waiting(market)[order_row]
        quotes = None
        if self.acting.nearest or not hasattr(self.network, "critic_tables"):
            quotes = market.quotes(orders=market.orders.id[order_row], nearest=self.acting.nearest)
            courier_row = np.unique(quotes.courier_row)
        seen = sides(market, self.frame or Frame.of(market), courier_row, order_row, self.device)
        return Round(market, courier_row, order_row, seen, waiting, quotes)

    def pairs(self, round_: Round, quotes: Quotes) -> Pairs:
        rows, columns = (torch.from_numpy(index).to(self.device) for index in round_.cells(quotes))
        seen, quote = round_.sides, quote_features(quotes, self.acting.value_scale, self.device)
        return Pairs(seen.courier[rows], seen.stops[rows], seen.order[columns], seen.summary[columns], quote)

    def scores(self, rounds: Sequence[Round]) -> list[Floats]:
        """What each offer is worth beyond letting its order wait, and -inf for pairs that are not candidates."""
        if hasattr(self.network, "critic_tables"):
            tables = self.network.critic_tables([round_.sides for round_ in rounds])
            values = [table.mean(dim=0).cpu().numpy() for table in tables]
        else:
            parts = [self.pairs(round_, round_.quotes) for round_ in rounds if round_.quotes is not None]
            chunks = zip(*(part.split(PAIRS_AT_ONCE) for part in Pairs.join(parts)), strict=True)
            value = torch.cat([self._outputs("score", Pairs(*chunk)).mean(dim=1) for chunk in chunks]).cpu()
            values = [part.numpy() for part in value.split([len(part.quote) for part in parts])]
        scores = []
        for round_, value in zip(rounds, values, strict=True):
            if not np.isfinite(value).all():
                raise WaimaiError(f"{self._name} gave a NaN or infinite score. Lower train.rate, or mend score().")
            table = value
            if round_.quotes is not None:
                cells = round_.cells(round_.quotes)
                table = np.full((len(round_.courier_row), len(round_.order_row)), -np.inf, np.float32)
                table[cells] = value[cells] if value.ndim == 2 else value
            scores.append(self.acting.value_scale * table - round_.waiting.astype(np.float32))
        return scores

    @torch.no_grad()
    def act(self, markets: Sequence[Market], noises: Sequence[Noise | None]) -> list[Play | None]:
        """Without noise, an episode gets the best matching and the mean price."""
        rounds = {at: round_ for at, market in enumerate(markets) if (round_ := self.look(market))}
        plays: list[Play | None] = [None] * len(markets)
        if not rounds:
            return plays
        matched = {}
        for (at, round_), score in zip(rounds.items(), self.scores(list(rounds.values())), strict=True):
            if (noise := noises[at]) and noise.epsilon:
                tempting = noise.rng.random(score.shape, np.float32) < noise.epsilon
                tempting &= np.isfinite(score)
                score[tempting] = IRRESISTIBLE * (1 + noise.rng.random(tempting.sum()))
            if len(quotes := round_.quote(*match(score))):
                matched[at] = quotes, self.pairs(round_, quotes)
        if not matched:
            return plays

        outputs = self._outputs("price", Pairs.join([pairs for _, pairs in matched.values()]))
        mean, deviation = price_law(outputs, self.acting.price_range, self.acting.deviation_range)
        sizes = [len(quotes) for quotes, _ in matched.values()]
        for (at, (quotes, pairs)), *law in zip(matched.items(), mean.split(sizes), deviation.split(sizes), strict=True):
            drawn = law[0]
            if noise := noises[at]:
                drawn = drawn + law[1] * torch.from_numpy(noise.rng.standard_normal(len(drawn), np.float32)).to(
                    self.device
                )
            prices = drawn.clamp(0, self.acting.price_range[1]).tolist()
            offers = list(map(Offer, quotes.courier.tolist(), quotes.order[:, None].tolist(), prices))
            plays[at] = Play(offers, pairs, law[0], law[1], drawn)
        return plays

    @property
    def _name(self) -> str:
        return f"Network {type(self.network).__name__}"

    def _outputs(self, method: str, pairs: Pairs) -> Tensor:
        outputs = getattr(self.network, method)(pairs)
        if (shape := tuple(getattr(outputs, "shape", ()))) != (len(pairs.quote), 2):
            raise WaimaiError(f"{self._name}: {method}() gave the shape {shape}. Return a tensor of [pairs, 2].")
        return outputs


class Learned:
    """The policy of a trained network. Episodes share one `Actor`, which keeps no state."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    def dispatch(self, market: Market) -> list[Offer]:
        with torch_threads(1):  # Sums then add up in one order, so a seed gives the same run in any process.
            (play,) = self.actor.act([market], [None])
        return play.offers if play else []
