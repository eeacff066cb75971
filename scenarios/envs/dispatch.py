"""Dispatch itself as a Gymnasium environment."""

from typing import Any

import numpy as np
from pydantic import ValidationError

from waimai.model.arrays import Floats
from waimai.model.config.sections import Count, Section, Span, explain
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.metrics.accounts import entries
from waimai.policies.dispatch.matching import match_sparse
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.envs.seeding import Box, gymnasium, world_seed
from waimai.scenarios.loading.scenario import LoadedScenario

# Minutes and money are in tens.
FIELDS = ("pickup_min", "wait_min", "work_min", "delay_min", "late", "base_pay", "reward", "left_min", "load", "asks")
MOST = 100.0


class _Window(Section):
    orders: Count
    nearest: Count
    price_range: Span


class DispatchEnv(gymnasium.Env[Any, Any]):
    """A step is a round. The `orders` closest to being lost are shown, each with its `nearest` couriers.

    `market` is the round's whole `Market`, and `quotes[cells]` are the quotes behind the pairs that are shown.
    """

    market: Market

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
            asked = _Window(orders=orders, nearest=nearest, price_range=price_range)
        except ValidationError as error:
            raise WaimaiError("waimai/Dispatch-v0, {}: {}".format(*explain(error))) from None
        self._shape, self._price_range = (asked.orders, asked.nearest), asked.price_range
        self._model: Model | None = None
        self.observation_space = gymnasium.spaces.Dict(
            pairs=Box(-MOST, MOST, (*self._shape, len(FIELDS))), mask=Box(0, 1, self._shape)
        )
        self.action_space = Box(-1, 1, (2, *self._shape))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, Floats], dict[str, Any]]:
        super().reset(seed=seed)
        self._model, self._earned = self._loaded.episode(world_seed(seed, self.np_random)), 0.0
        return self._observe(self._model), {}

    def step(self, action: Floats) -> tuple[dict[str, Floats], float, bool, bool, dict[str, Any]]:
        """`action[0]` scores the pairs, of which the best matching above 0 is offered; `action[1]` prices them."""
        if not (model := self._model) or not model.running:
            raise WaimaiError("There is no run under way. Call reset().")
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise WaimaiError(f"Give an action of finite numbers, in the shape {self.action_space.shape}.")
        shown, quotes = self.cells >= 0, self.quotes
        (score, price), rows = np.asarray(action)[:, shown], self.cells[shown]
        best = match_sparse(quotes.courier_row[rows], quotes.order_row[rows], score)
        prices = np.interp(price[best], (-1, 1), self._price_range)
        model.apply(list(map(Offer, quotes.courier[rows[best]], quotes.order[rows[best], None].tolist(), prices)))
        before, self._earned = self._earned, sum(float(rows.amount[rows.scored].sum()) for _, rows in entries(model))
        return self._observe(model), self._earned - before, not model.running, False, {}

    def _observe(self, model: Model) -> dict[str, Floats]:
        pairs, self.cells = np.zeros((*self._shape, len(FIELDS)), np.float32), np.full(self._shape, -1)
        if model.running:
            market = self.market = model.observe()
            orders, couriers = market.orders, market.couriers
            urgent = orders.expires_min.argsort(kind="stable")[: self._shape[0]]
            quotes = self.quotes = market.quotes(orders=orders.id[urgent], nearest=self._shape[1])
            for row, order in enumerate(urgent):
                own = np.flatnonzero(quotes.order_row == order)
                own = own[quotes.pickup_min[own].argsort(kind="stable")][: self._shape[1]]
                self.cells[row, : len(own)] = own
            asks = np.nan_to_num((couriers.accepted_mean + couriers.refused_mean) / 2)
            columns = [getattr(quotes, name) / 10 for name in FIELDS[:4]] + [quotes.late, quotes.base_pay / 10]
            columns += [quotes.reward() / 10, quotes.by_order(orders.expires_min - market.minute) / 10]
            columns += [quotes.by_courier(couriers.load), quotes.by_courier(asks)]
            pairs[self.cells >= 0] = np.column_stack(columns)[self.cells[self.cells >= 0]].clip(-MOST, MOST)
        return {"pairs": pairs, "mask": (self.cells >= 0).astype(np.float32)}
