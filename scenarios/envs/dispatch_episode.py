"""One episode of `waimai/Dispatch-v0`. That environment, the vector one and an agent's training all play this."""

from typing import Any

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.core.model import Model
from waimai.model.metrics.summary import compute_metrics
from waimai.model.metrics.tables import tabulate
from waimai.policies.dispatch.agents.options import GridOptions
from waimai.policies.dispatch.pair_grid import PairGrid, empty_observation


class DispatchEpisode:
    """Steps a model by actions, and remembers from which step and cell each offer came.

    Args:
        model: A model at its first round, without a policy.
        options: What is shown, and what the prices mean.

    Attributes:
        model: The argument `model`.
        grid: The present round, or the last one once the episode is over.
    """

    def __init__(self, model: Model, options: GridOptions) -> None:
        self.model = model
        self.grid = PairGrid(model.observe(), *options.shape)
        self._options = options
        self._reward_so_far = 0.0
        self._offered_cells: list[Ints] = []  # For each step, [offer, 2]: the slots of the order and of the courier.

    @property
    def is_over(self) -> bool:
        """Whether the last round has been played, and every delivery finished."""
        return not self.model.running

    def observation(self) -> dict[str, Floats]:
        """The present round. Once the episode is over, no pair is shown."""
        return empty_observation(*self._options.shape) if self.is_over else self.grid.observation()

    def step(self, action: Floats) -> float:
        """Make the offers of an action, and return what the round adds to the run's reward."""
        is_matched = self.grid.match(action)
        self.model.apply(self.grid.offers_of(is_matched, action, self._options.price_range))
        self._offered_cells.append(np.argwhere(is_matched))
        reward_before = self._reward_so_far
        self._reward_so_far = self.model.ledger.running_reward()
        if not self.is_over:
            self.grid = PairGrid(self.model.observe(), *self._options.shape)
        return self._reward_so_far - reward_before

    def info(self) -> dict[str, Any]:
        """The last step's info. It is empty until the episode is over."""
        return {"summary": self.summary(), "decisions": self.decisions()} if self.is_over else {}

    def summary(self) -> dict[str, Any]:
        """The seed, and the figures of summary.json."""
        return {"seed": self.model.config.seed} | compute_metrics(self.model, tabulate(self.model))

    def decisions(self) -> pd.DataFrame:
        """A row for each offer, in the order in which they were made. docs/learners.md describes the columns.

        It is not a dict of arrays, since Gymnasium's vector environments need arrays of one length in all episodes.
        """
        offer_counts = [len(cells) for cells in self._offered_cells]
        order_slot, courier_slot = np.concatenate(self._offered_cells).T
        offers = self.model.log.offers()
        columns = {
            "step": np.repeat(np.arange(len(offer_counts)), offer_counts),
            "order_slot": order_slot,
            "courier_slot": courier_slot,
            "order": offers.orders[:, 0],
            "courier": offers.courier,
            "price": offers.price,
            "accepted": offers.accepted,
            "quoted_reward": offers.reward,
            "settled_reward": self.model.ledger.offer_rewards(),
        }
        return pd.DataFrame(columns)
