"""The built-in controllers that need no training."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from waimai.model.config.sections import Amount, Section
from waimai.policies.plugins.search_ranges import SearchRanges
from waimai.policies.zones.view import Levers, ZoneView

Pull = Annotated[float, Field(ge=-1, le=1)]


class Constant(Section):
    """Holds the levers still: each at one value, or at one for each zone.

    Attributes:
        price: The multiplier of prices.
        hold_min: Minutes for which a new order is held back from the dispatcher.
        pull: The zones' pull on idle couriers, from -1 to 1.
    """

    price: Amount | list[Amount] = 1.0
    hold_min: Amount | list[Amount] = 0.0
    pull: Pull | list[Pull] = 0.0

    search_ranges: ClassVar[SearchRanges] = {"price": (0.9, 1.1), "hold_min": (0, 10), "pull": (-1, 1)}

    def steer(self, view: ZoneView) -> Levers:
        return Levers(np.array(self.price), np.array(self.hold_min), np.array(self.pull))


class Surge(Section):
    """Where open orders outnumber idle couriers, raises the price and pulls couriers in.

    A zone's pressure is log((open orders + 1) / (idle couriers + 1)). Each lever is a base plus a gain times that.

    Attributes:
        price: The multiplier of prices at a pressure of 0.
        price_gain: What a pressure of 1 adds to the multiplier.
        hold_min: Minutes for which a new order is held back at a pressure of 0.
        hold_gain: The minutes that a pressure of 1 adds.
        pull_gain: The pull of a zone whose pressure is 1 above the zones' mean.
    """

    price: Amount = 1.0
    price_gain: float = 0.02
    hold_min: Amount = 0.0
    hold_gain: float = 0.0
    pull_gain: float = 0.3

    search_ranges: ClassVar[SearchRanges] = {
        "price": (0.9, 1.1),
        "price_gain": (-0.05, 0.1),
        "hold_min": (0, 10),
        "hold_gain": (-4, 4),
        "pull_gain": (0, 3),
    }

    def steer(self, view: ZoneView) -> Levers:
        pressure = np.log((view.backlog + 1) / (view.idle + 1))
        return Levers(
            price=(self.price + self.price_gain * pressure).clip(0, None),
            hold_min=(self.hold_min + self.hold_gain * pressure).clip(0, None),
            pull=self.pull_gain * (pressure - pressure.mean()),
        )
