"""The pricer `learned`. It imports torch only once it is built, so that listing pricers stays quick."""

from typing import ClassVar

import numpy as np
from pydantic import validate_call

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Amount, Section
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.estimates import cost_of_pay
from waimai.policies.dispatch.pricing.curves import NETWORK, OfferCurves, ask_curves
from waimai.policies.dispatch.pricing.features import job_stake
from waimai.policies.dispatch.pricing.history import OfferHistory
from waimai.policies.plugins.search_ranges import SearchRanges
from waimai.policies.rl.queries import Asking, answer_alone


class Learned:
    """Prices each job by a network that has learned how couriers answer, and what a refusal costs.

    Args:
        pricer_weights: A training folder or a weights file, or "untrained". By default the shipped weights.
        pricer_network: The network's class, as `file.py:Class`. By default the one that the weights were trained for.
        leaving_min: What a courier who logs off costs beyond `reward.logged_off`, in minutes of the reference wage.
        extra_stake: What a refusal costs beyond the network's estimate, as a share of what the job's orders are worth.
            That estimate follows the orders, and leaves out the courier's lost round.
        least_price: No price is below this.

    Attributes:
        history: The memory of the present run, or None before its first round.
        exploration: In training, the generator by which prices are varied at random.
    """

    search_ranges: ClassVar[SearchRanges] = {"leaving_min": (0, 40), "extra_stake": (0, 0.5), "least_price": (0.4, 1.3)}

    @validate_call(config=Section.model_config)
    def __init__(
        self,
        pricer_weights: str | None = None,
        pricer_network: str | None = None,
        leaving_min: Amount = 4.0,
        extra_stake: Amount = 0.03,
        least_price: Amount = 0.8,
    ) -> None:
        from waimai.policies.dispatch.pricing.loading import load_network
        from waimai.policies.rl.actors import RowActor
        from waimai.policies.rl.devices import CPU

        self.leaving_min = leaving_min
        self.extra_stake = extra_stake
        self.least_price = least_price
        loaded = load_network(pricer_weights, pricer_network)
        self.input_hashes = loaded.hashes
        self.history: OfferHistory | None = None
        self.exploration: np.random.Generator | None = None
        self._actor = RowActor({NETWORK: loaded.network.eval()}, CPU)
        self._observed_min: float | None = None
        self._features: Floats = np.empty(0)
        self._curves: OfferCurves | None = None  # Of the last round, if it was watched.

    def reset(self) -> None:
        """Forget the last run."""
        self.history = None
        self._observed_min = None

    def observe_round(self, market: Market) -> OfferHistory:
        """Take in a round, with the answers to the last one's offers. A second call in one round changes nothing."""
        if self.history is None:
            self.history = OfferHistory(market)
        if market.minute != self._observed_min:
            self.history.update(market)
            self._observed_min = market.minute
        return self.history

    def price(self, market: Market, quotes: Quotes) -> Floats:
        from waimai.policies.rl.devices import no_onednn, torch_threads

        with torch_threads(1), no_onednn():
            return answer_alone(self.ask_prices(market, quotes), self._actor)

    def ask_prices(self, market: Market, quotes: Quotes) -> Asking[Floats]:
        """As `price`, for a caller who answers the query to the network."""
        curves = yield from ask_curves(self.observe_round(market), market, quotes)
        self._features = curves.features
        self._curves = curves if market.watched else None
        gain = curves.usual_gain() + self.extra_stake * job_stake(market, quotes)
        leaving_cost = cost_of_pay(market, self.leaving_min * market.prior.reference_wage)
        price = curves.best_price(gain, leaving_cost).clip(self.least_price, None)
        return price if self.exploration is None else curves.explore(price, self.exploration)

    def record_offers(self, market: Market, quotes: Quotes, rows: Ints) -> None:
        """Remember that these rows of the quotes that were last priced are offered."""
        self.observe_round(market).record(market, quotes, self._features, rows)

    def _believed_chance(self, market: Market, quotes: Quotes, price: Floats, rows: Ints) -> Floats:
        """For an explanation, the probability that those rows of the quotes that were last priced are accepted."""
        return self._curves.chance(price)[rows] if self._curves else np.full(len(rows), np.nan)
