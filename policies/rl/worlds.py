"""How one training episode's world differs from the scenario, by `train.orders_per_hour` and `train.mixes`."""

from typing import NamedTuple

import numpy as np

from waimai.policies.rl.settings import TrainingConfig

WITHHOLDING_SHARE = 0.25  # Of the episodes, those in which a random share of the couriers withholds.


class WorldDraw(NamedTuple):
    """What is drawn for one episode. None keeps the scenario's value.

    Attributes:
        orders_per_hour: The level of demand.
        withhold: The share of the couriers at work who withhold their data.
    """

    orders_per_hour: float | None = None
    withhold: float | None = None


def draw_world(settings: TrainingConfig, rng: np.random.Generator) -> WorldDraw:
    """Draw an episode's demand and its share of withholders, so far as the settings vary them."""
    withholds = settings.mixes and rng.random() < WITHHOLDING_SHARE
    withhold = float(rng.random()) if withholds else None
    orders_per_hour = float(rng.uniform(*settings.orders_per_hour)) if settings.orders_per_hour else None
    return WorldDraw(orders_per_hour, withhold)
