"""What a controller sees, and what it answers."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from waimai.model.arrays import Floats
from waimai.policies.zones.settings import LEVERS, ControlConfig

FORECAST_STEPS = 12
OWN_FEATURES = 4 + FORECAST_STEPS
FEATURES = OWN_FEATURES + 9


@dataclass(frozen=True, eq=False)
class ZoneView:
    """Counts with a row for each zone. `progress` goes from 0 to 1 over the run."""

    idle: Floats
    """Couriers without work, in the zone or sent to it."""
    coming: Floats
    """Working couriers whose route ends in it."""
    backlog: Floats
    """Open orders, by their restaurant."""
    placed: Floats
    """Orders placed in the last step."""
    forecast: Floats
    """[zone, step]: the mean orders of other days in the next 12 steps."""
    progress: float

    def blurred(self, noise: float, rng: np.random.Generator) -> "ZoneView":
        """Each count is off by a normal error, whose deviation is `noise` times that count's mean over the zones."""
        counts = [getattr(self, field.name) for field in fields(self)[:-1]]
        seen = [(count + noise * count.mean() * rng.standard_normal(count.shape)).clip(0, None) for count in counts]
        return ZoneView(seen[0], seen[1], seen[2], seen[3], seen[4], self.progress)

    def features(self, usual_orders: float) -> Floats:
        """[zone, feature], in units that suit any market. `usual_orders` is of one step, in all zones."""
        zones = len(self.idle)
        couriers, orders = max((self.idle + self.coming).mean(), 1e-3), max(usual_orders / zones, 1e-3)
        demand = np.column_stack([self.backlog / 2, self.placed, self.forecast]) / orders
        own = np.log1p(np.column_stack([2 * self.idle / couriers, 2 * self.coming / couriers, demand])) - 0.6
        # Where couriers are wanted now, soon and later, against where they are.
        wanted = np.column_stack([self.backlog, *self.forecast.reshape(zones, 4, 3).sum(axis=2).T[:2]]) + 0.2 * orders
        supply = np.column_stack([self.idle, *[self.idle + self.coming] * 2]) + 0.1 * couriers
        shortage = np.log(wanted / wanted.mean(axis=0) / (supply / supply.mean(axis=0))) / 2
        whole = np.r_[own[:, [0, 2]].mean(axis=0), shortage.max(axis=0), 2 * self.progress - 1]
        return np.column_stack([own, shortage, np.tile(whole, (zones, 1))]).clip(-5, 5).astype(np.float32)


class Levers(NamedTuple):
    """One number for all zones, or one for each. These defaults change nothing."""

    price: Floats | float = 1.0
    """Multiplies the price of an offer whose first order is from the zone."""
    hold_min: Floats | float = 0.0
    """The dispatcher does not see an order until it is this old, or has two rounds left."""
    pull: Floats | float = 0.0
    """From -1 to 1. Idle couriers drift to zones where it is higher."""


def from_actions(actions: Floats, settings: ControlConfig, frozen: Any, view: ZoneView) -> Levers:
    """`actions` is [zone, one of `settings.levers`], from -1 to 1. The `frozen` controller, if any, sets the rest."""
    (low, high), values = settings.price_range, list(Levers(*frozen.steer(view)) if frozen else Levers())
    ends = {"price": (low, min(max(1.0, low), high), high), "pull": (-1, 0, 1)}
    ends["hold"] = (0, settings.most_hold_min / 2, settings.most_hold_min)
    for lever, action in zip(settings.levers, actions.reshape(-1, len(settings.levers)).T, strict=True):
        values[LEVERS.index(lever)] = np.interp(action, (-1, 0, 1), ends[lever])
    return Levers(*values)
