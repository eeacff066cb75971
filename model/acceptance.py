"""How couriers answer offers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from waimai.model.arrays import Floats
from waimai.model.protocols import Proposals
from waimai.model.settings import CourierSettings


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

    def chance(self, proposals: Proposals) -> Floats:
        return self.at(proposals.wage, proposals.reservation)


def built_in_curves(couriers: CourierSettings) -> dict[str, Curve]:
    return {
        "logistic": Curve(couriers.steepness, couriers.midpoint),
        "threshold": Curve(np.inf, 1.0),
        "always": Curve(np.inf, 0.0),
    }
