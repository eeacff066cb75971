"""Dispatch as a Gymnasium environment: the agent matches and prices in every round."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from waimai.model.arrays import Floats, Ints
from waimai.model.config.sections import Count, Section, Span, explain
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.market.market import Market
from waimai.model.market.quotes import Quotes
from waimai.policies.dispatch.pair_grid import MAX_FEATURE, PAIR_FEATURES, PRICE_RANGE, PairGrid, empty_observation
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.envs.common import Box, episode_seed, gymnasium
from waimai.scenarios.loading.scenario import LoadedScenario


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
        price_range: tuple[float, float] = PRICE_RANGE,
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
        model.apply(self._grid.offers(np.asarray(action), self._options.price_range))
        reward_before = self._reward_so_far
        self._reward_so_far = model.ledger.running_reward()
        reward = self._reward_so_far - reward_before
        return self._observe(model), reward, not model.running, False, {}

    def _observe(self, model: Model) -> dict[str, Floats]:
        """After the last round, no pair is shown."""
        if not model.running:
            self.cells = np.full(self._shape, -1)
            return empty_observation(*self._shape)
        self.market = model.observe()
        self._grid = PairGrid(self.market, *self._shape)
        self.quotes = self._grid.quotes
        self.cells = self._grid.cells
        return self._grid.observation()
