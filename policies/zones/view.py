"""The interface of a controller: it is shown a `ZoneView`, and answers with `Levers`."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from waimai.model.arrays import Floats

FORECAST_STEPS = 12

# The columns of `ZoneView.features`.
COUNT_FEATURES = 4 + FORECAST_STEPS
SHORTAGE_FEATURES = 3
MARKET_FEATURES = 6
FEATURES = COUNT_FEATURES + SHORTAGE_FEATURES + MARKET_FEATURES
MAX_FEATURE = 5  # Features are clipped to this, either way.


@dataclass(frozen=True, eq=False)
class ZoneView:
    """What a controller sees at the start of a control step. Each array has a row for each zone.

    Attributes:
        idle: Couriers without work, who are in the zone or have been pulled to it.
        coming: Working couriers whose route ends in the zone.
        backlog: Open orders whose restaurant is in the zone.
        placed: Orders that were placed there during the last step.
        forecast: [zone, step]: the orders to expect in each of the next 12 steps, as the mean of other days.
        progress: The share of the run's steps that have passed, from 0 to 1.
    """

    idle: Floats
    coming: Floats
    backlog: Floats
    placed: Floats
    forecast: Floats
    progress: float

    def blurred(self, noise: float, rng: np.random.Generator) -> "ZoneView":
        """Add a normal error to every count.

        Args:
            noise: The error's standard deviation, as a share of that count's mean over the zones.
            rng: The source of the errors.

        Returns:
            A new view, in which no count is below 0.
        """

        def with_error(counts: Floats) -> Floats:
            error = noise * counts.mean() * rng.standard_normal(counts.shape)
            return (counts + error).clip(0, None)

        return ZoneView(
            idle=with_error(self.idle),
            coming=with_error(self.coming),
            backlog=with_error(self.backlog),
            placed=with_error(self.placed),
            forecast=with_error(self.forecast),
            progress=self.progress,
        )

    def features(self, usual_orders: float) -> Floats:
        """Turn the view into a network's input, scaled so that it suits a market of any size.

        Args:
            usual_orders: The mean number of orders in one step, in all zones together.

        Returns:
            [zone, feature], from -5 to 5: the zone's 16 counts as logarithms of their usual size, 3 measures of its
            shortage of couriers, and 6 numbers about the whole market, which are the same in every row.
        """
        zone_count = len(self.idle)
        couriers_per_zone = max((self.idle + self.coming).mean(), 1e-3)
        orders_per_zone = max(usual_orders / zone_count, 1e-3)

        counts = self._log_counts(couriers_per_zone, orders_per_zone)
        shortage = self._shortage(couriers_per_zone, orders_per_zone)
        mean_idle_and_backlog = counts[:, [0, 2]].mean(axis=0)
        market = np.r_[mean_idle_and_backlog, shortage.max(axis=0), 2 * self.progress - 1]

        features = np.column_stack([counts, shortage, np.tile(market, (zone_count, 1))])
        return features.clip(-MAX_FEATURE, MAX_FEATURE).astype(np.float32)

    def _log_counts(self, couriers_per_zone: float, orders_per_zone: float) -> Floats:
        """[zone, count], shifted so that a count of the usual size is near 0."""
        idle = 2 * self.idle / couriers_per_zone
        coming = 2 * self.coming / couriers_per_zone
        demand = np.column_stack([self.backlog / 2, self.placed, self.forecast]) / orders_per_zone
        return np.log1p(np.column_stack([idle, coming, demand])) - 0.6

    def _shortage(self, couriers_per_zone: float, orders_per_zone: float) -> Floats:
        """[zone, horizon]: half the logarithm of the zone's share of the orders over its share of the couriers.

        The horizons are now, the next three steps, and the three after those.
        """
        by_three_steps = self.forecast.reshape(len(self.idle), -1, 3).sum(axis=2)
        free_soon = self.idle + self.coming
        # The added terms keep the ratio finite in an empty zone.
        demand = np.column_stack([self.backlog, by_three_steps[:, 0], by_three_steps[:, 1]]) + 0.2 * orders_per_zone
        supply = np.column_stack([self.idle, free_soon, free_soon]) + 0.1 * couriers_per_zone
        relative_demand = demand / demand.mean(axis=0)
        relative_supply = supply / supply.mean(axis=0)
        return np.log(relative_demand / relative_supply) / 2


class Levers(NamedTuple):
    """What a controller sets for a step. Each lever is one number for all zones, or an array with one for each.

    The defaults are the levers at rest, which leave the dispatcher's run as it is.

    Attributes:
        price: Multiplies the price of an offer whose first order is from the zone. It is 0 or more.
        hold_min: The dispatcher does not see an order until it is this many minutes old, or has two rounds left.
        pull: From -1 to 1. Idle couriers tend to ride to zones where it is higher than in their own.
    """

    price: Floats | float = 1.0
    hold_min: Floats | float = 0.0
    pull: Floats | float = 0.0


class Controller(Protocol):
    """Sets the levers once a control step. If it has a `reset()` method, that is called before each run."""

    def steer(self, view: ZoneView) -> Levers:
        """The levers for the step that begins."""
        ...
