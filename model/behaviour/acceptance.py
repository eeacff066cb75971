"""How couriers answer offers."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from waimai.model.arrays import Floats, Ints, ReadOnly
from waimai.model.behaviour.probabilities import ask_probabilities
from waimai.model.config.couriers import CourierSettings


@dataclass(frozen=True)
class Proposals(ReadOnly):
    """A round's offers as the couriers see them, a row each. An acceptance model is given these.

    Attributes:
        courier: The courier's number, which lasts even if they withhold their data.
        reservation: Their reservation value: the least wage that makes a job worth their while.
        wage: The job's pay per added minute, in reference wages.
        pay: What the job pays in all, in the scenario's currency, with any tip that is expected.
        work_min: How much later their route would end.
        pickup_min: Minutes until they would reach the first new pickup.
        direct_km: The direct road distance from pickup to drop-off, summed over the offer's orders.
        dropoff_x_km: The first order's drop-off, east of the map's centre.
        dropoff_y_km: The same, north of the centre.
        x_km: The courier's position, east of the map's centre.
        y_km: The same, north of the centre.
        speed: The factor on the streets' speeds at which they ride.
        load: How many meals they carry.
        route_left_min: Minutes until their present route is done.
        horizon_left_min: Minutes until demand stops.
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
    """An acceptance model."""

    def chance(self, proposals: Proposals) -> Floats:
        """The probability that each offer is accepted. The model draws the answers, from each courier's stream."""


@dataclass(frozen=True)
class Curve:
    """Acceptance that depends only on wage / reservation value: a logistic curve, or a step if infinitely steep."""

    steepness: float
    midpoint: float

    def at(self, wage: ArrayLike, reservation: ArrayLike) -> Floats:
        """The probability of acceptance. The arguments broadcast."""
        margin = np.divide(wage, reservation) - self.midpoint
        if np.isinf(self.steepness):
            return (margin >= -1e-6).astype(float)  # Quotes are single precision.
        return expit(self.steepness * margin)

    def chance(self, proposals: Proposals) -> Floats:
        return self.at(proposals.wage, proposals.reservation)


def built_in_curves(couriers: CourierSettings) -> dict[str, Curve]:
    """The acceptance models that a scenario can name."""
    return {
        "logistic": Curve(couriers.steepness, couriers.midpoint),
        "threshold": Curve(np.inf, 1.0),
        "always": Curve(np.inf, 0.0),
    }


def acceptance_chance(acceptance: Acceptance, proposals: Proposals) -> Floats:
    """Ask an acceptance model, and check its answer. The array that is returned may be written to."""
    name = f"Acceptance {type(acceptance).__name__}"
    return ask_probabilities(name, lambda: acceptance.chance(proposals), len(proposals.wage))
