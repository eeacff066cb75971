"""Controllers that learn nothing."""

from typing import Annotated

import numpy as np
from pydantic import Field

from waimai.model.config.sections import Amount, Section
from waimai.policies.zones.view import Levers, ZoneView

Pull = Annotated[float, Field(ge=-1, le=1)]


class Constant(Section):
    """Holds the levers still: each at one value, or at one for each zone."""

    price: Amount | list[Amount] = 1.0
    hold_min: Amount | list[Amount] = 0.0
    pull: Pull | list[Pull] = 0.0

    def steer(self, view: ZoneView) -> Levers:
        return Levers(np.array(self.price), np.array(self.hold_min), np.array(self.pull))


class Surge(Section):
    """Where open orders outnumber idle couriers, raises the price and pulls couriers in.

    A zone's pressure is the logarithm of that ratio, and each lever is its base plus a gain on it.
    """

    price: Amount = 1.0
    price_gain: float = 0.02
    hold_min: Amount = 0.0
    hold_gain: float = 0.0
    pull_gain: float = 0.3

    def steer(self, view: ZoneView) -> Levers:
        pressure = np.log((view.backlog + 1) / (view.idle + 1))
        return Levers(
            (self.price + self.price_gain * pressure).clip(0, None),
            (self.hold_min + self.hold_gain * pressure).clip(0, None),
            self.pull_gain * (pressure - pressure.mean()),
        )


RULES = {"constant": Constant, "surge": Surge}
