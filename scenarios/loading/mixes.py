"""Random mixes of couriers' choices for any run, so that a trainer which draws none of its own still meets them."""

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.model.streams import stream


def choose_random_mix(model: Model) -> None:
    """Draw who shares, withholds and stays home in a model that has not begun to run. Its seed decides the mix."""
    from waimai.policies.dispatch.neural.mixes import draw_mix  # Most runs need none of scipy's clustering.

    def positions() -> Floats:
        """Without a network to encode the couriers, a mix by clusters groups them by where they start."""
        couriers = model.roster().couriers
        return np.column_stack([couriers.x_km, couriers.y_km])

    if len(model.fleet):
        model.choose(draw_mix(model.fleet.reservation, positions, stream(model.config.seed, "mix")))
