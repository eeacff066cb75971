"""How couriers answer offers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from waimai.model.arrays import Floats, Ints, ReadOnly
from waimai.model.config.simulation import CourierSettings


@dataclass(frozen=True)
class Curve:
    """Acceptance that depends only on wage / reservation value: a logistic curve, or a step if infinitely steep."""

    steepness: float
    midpoint: float

    def at(self, wage: ArrayLike, reservation: ArrayLike) -> Floats:
        margin = np.divide(wage, reservation) - self.midpoint
        if np.isinf(self.steepness):
            return (margin >= -1e-6).astype(float)  # Quotes are single precision.
        return expit(self.steepness * margin)

    def chance(self, proposals: "Proposals") -> Floats:
        return self.at(proposals.wage, proposals.reservation)


def built_in_curves(couriers: CourierSettings) -> dict[str, Curve]:
    return {
        "logistic": Curve(couriers.steepness, couriers.midpoint),
        "threshold": Curve(np.inf, 1.0),
        "always": Curve(np.inf, 0.0),
    }


@dataclass(frozen=True)
class Proposals(ReadOnly):
    """A round's offers as the couriers see them, a row each. `wage` is pay per added minute, in reference wages.

    `route_left_min` is until the present route is done, and the drop-off is that of the offer's first order.
    """

    courier: Ints
    reservation: Floats
    wage: Floats
    pay: Floats
    work_min: Floats
    pickup_min: Floats
    direct_km: Floats
    dropoff_x_km: Floats
    dropoff_y_km: Floats
    x_km: Floats
    y_km: Floats
    speed: Floats
    load: Ints
    route_left_min: Floats
    horizon_left_min: Floats


class Acceptance(Protocol):
    def chance(self, proposals: "Proposals") -> Floats:
        """The probability that each offer is accepted. The model draws the answers, from each courier's stream."""
