"""Dispatch as a Gymnasium environment: the agent matches and prices in every round."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Count, Section, Span, explain
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.matching import match_sparse
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.envs.common import Box, episode_seed, gymnasium
from waimai.scenarios.loading.scenario import LoadedScenario

PAIR_FEATURES = 10  # The columns of `_pair_features`.
FEATURE_UNIT = 10  # Minutes and money are shown in tens.
MAX_FEATURE = 100.0


class _Options(Section):
    """The environment's own keywords, which are checked like settings."""

    orders: Count
    nearest: Count
    price_range: Span


class DispatchEnv(gymnasium.Env[Any, Any]):
    """`waimai/Dispatch-v0`: a step is one round, and its reward is what the round adds to the run's reward.

    An observation has `pairs`, as [order, courier, feature], and `mask`, as [order, courier], which is 1 where a pair
    is shown. An action is [2, order, courier], from -1 to 1: a score for each pair, and its price. The best matching
    of the pairs that score above 0 is offered.

    A pair's ten features are its quote's `pickup_min`, `wait_min`, `work_min`, `delay_min`, `late`, `base_pay` and
    `reward`, the minutes until the order is lost, the courier's load, and the midpoint of the mean prices that they
    have accepted and refused. Minutes and money are divided by ten.

    Args:
        scenario: A bundled scenario's name, a scenario file, or a loaded scenario.
        settings: Changes to the scenario, such as `{"couriers.count": 50}`.
        orders: How many open orders are shown. They are those closest to being lost.
        nearest: How many couriers are shown for each order. They are those who would reach it first.
        price_range: The prices, as multiples of base pay, that the actions -1 and 1 stand for.

    Attributes:
        market: The present round's whole `Market`.
        quotes: The quotes behind the pairs that are shown.
        cells: [order, courier]: each pair's row in `quotes`, or -1 where none is shown.
    """

    market: Market
    quotes: Quotes
    cells: Ints

    def __init__(
        self,
        scenario: Source = "tiny",
        settings: Overrides = None,
        orders: int = 64,
        nearest: int = 8,
        price_range: tuple[float, float] = (0.8, 1.2),
    ) -> None:
        self._loaded = LoadedScenario(load_scenario(scenario, settings), with_policy=False)
        try:
            self._options = _Options(orders=orders, nearest=nearest, price_range=price_range)
        except ValidationError as error:
            keyword, problem = explain(error)
            raise WaimaiError(f"waimai/Dispatch-v0, {keyword}: {problem}") from None
        self._shape = (self._options.orders, self._options.nearest)
        self._model: Model | None = None
        self._reward_so_far = 0.0
        self.observation_space = gymnasium.spaces.Dict(
            pairs=Box(-MAX_FEATURE, MAX_FEATURE, (*self._shape, PAIR_FEATURES)), mask=Box(0, 1, self._shape)
        )
        self.action_space = Box(-1, 1, (2, *self._shape))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Start a run.

        Args:
            seed: Plays the world of `waimai run --seed SEED`, and fixes the worlds of later resets without one.
            options: Unused.

        Returns:
            The first round's observation, and an empty info.
        """
        super().reset(seed=seed)
        self._model = self._loaded.episode(episode_seed(seed, self.np_random))
        self._reward_so_far = 0.0
        return self._observe(self._model), {}

    def step(self, action: Floats) -> tuple[dict[str, Floats], float, bool, bool, dict[str, Any]]:
        """Make one round's offers. After the last round, every delivery is finished.

        Args:
            action: [2, order, courier], from -1 to 1: the pairs' scores, and then their prices.

        Returns:
            The next observation, the reward in the scenario's currency, whether the run is over, False for
            `truncated`, and an empty info.
        """
        model = self._model
        if model is None or not model.running:
            raise WaimaiError("There is no run under way. Call reset().")
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise WaimaiError(f"Give an action of finite numbers, in the shape {self.action_space.shape}.")
        model.apply(self._offers(np.asarray(action)))
        reward_before = self._reward_so_far
        self._reward_so_far = model.ledger.running_reward()
        reward = self._reward_so_far - reward_before
        return self._observe(model), reward, not model.running, False, {}

    def _offers(self, action: Floats) -> list[Offer]:
        is_shown = self.cells >= 0
        rows = self.cells[is_shown]
        score, price_action = action[:, is_shown]
        matched = match_sparse(self.quotes.courier_row[rows], self.quotes.order_row[rows], score)
        couriers = self.quotes.courier[rows[matched]]
        orders = self.quotes.order[rows[matched]].tolist()
        prices = np.interp(price_action[matched], (-1, 1), self._options.price_range)
        return [Offer(courier, [order], price) for courier, order, price in zip(couriers, orders, prices, strict=True)]

    def _observe(self, model: Model) -> dict[str, Floats]:
        """After the last round, no pair is shown."""
        pairs = np.zeros((*self._shape, PAIR_FEATURES), np.float32)
        self.cells = np.full(self._shape, -1)
        if model.running:
            self.market = model.observe()
            self._choose_pairs()
            is_shown = self.cells >= 0
            features = _pair_features(self.market, self.quotes)
            pairs[is_shown] = features[self.cells[is_shown]].clip(-MAX_FEATURE, MAX_FEATURE)
        return {"pairs": pairs, "mask": (self.cells >= 0).astype(np.float32)}

    def _choose_pairs(self) -> None:
        """Quote the most urgent orders, and fill `cells` with each one's nearest couriers."""
        orders = self.market.orders
        nearest = self._options.nearest
        urgent_rows = orders.expires_min.argsort(kind="stable")[: self._options.orders]
        self.quotes = self.market.quotes(orders=orders.id[urgent_rows], nearest=nearest)
        for position, order_row in enumerate(urgent_rows):
            candidates = np.flatnonzero(self.quotes.order_row == order_row)
            closest = candidates[self.quotes.pickup_min[candidates].argsort(kind="stable")][:nearest]
            self.cells[position, : len(closest)] = closest


def _pair_features(market: Market, quotes: Quotes) -> Floats:
    """[quote, feature]."""
    couriers = market.couriers
    until_lost_min = market.orders.expires_min - market.minute
    # Between the prices that a courier has accepted and refused. It is 0 for one who withholds them.
    asking_price = np.nan_to_num((couriers.accepted_mean + couriers.refused_mean) / 2)
    return np.column_stack(
        [
            quotes.pickup_min / FEATURE_UNIT,
            quotes.wait_min / FEATURE_UNIT,
            quotes.work_min / FEATURE_UNIT,
            quotes.delay_min / FEATURE_UNIT,
            quotes.late,
            quotes.base_pay / FEATURE_UNIT,
            quotes.reward() / FEATURE_UNIT,
            quotes.by_order(until_lost_min) / FEATURE_UNIT,
            quotes.by_courier(couriers.load),
            quotes.by_courier(asking_price),
        ]
    )
