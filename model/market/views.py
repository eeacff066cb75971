"""The tables inside a `Market`: read-only numpy columns, copied from the model.

A moment is in minutes on the run's clock. `x_km` and `y_km` are east and north of the map's centre.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Bools, Floats, Ints, ReadOnly, find_rows
from waimai.model.behaviour.acceptance import Curve
from waimai.model.config.demand import MOST_ORDERS


@dataclass(frozen=True, eq=False)
class Stops(ReadOnly):
    """Each courier's route ahead, as [courier, stop]. Where `planned` is False, the other columns mean nothing.

    Attributes:
        planned: Whether there is a stop in this cell.
        is_pickup: Whether it is at a restaurant.
        dropoff: The column of the same order's drop-off.
        node: Where it is.
        x_km: The same, east of the centre.
        y_km: The same, north of the centre.
        order: The order's id, or -1 for a courier who withholds.
        price: The price at which it was accepted, or NaN for a courier who withholds.
        placed_min: When the order was placed.
        ready_min: When its meal was ready, or is expected to be.
        eta_min: When the meal will change hands here.
        due_min: The order is late if it is delivered after this.
    """

    planned: Bools
    is_pickup: Bools
    dropoff: Ints
    node: Ints
    x_km: Floats
    y_km: Floats
    order: Ints
    price: Floats
    placed_min: Floats
    ready_min: Floats
    eta_min: Floats
    due_min: Floats


@dataclass(frozen=True, eq=False)
class Couriers(ReadOnly):
    """A row for each courier on shift: those who share in order, with those who withhold shuffled in among them.

    A withholder's `off_min`, `speed`, `capacity`, `accepted_mean` and `refused_mean` are NaN.

    Attributes:
        id: Names the courier in an offer. A sharer's lasts, and a withholder's is new each round.
        shares: Whether they share their data.
        available: Whether they may be made an offer.
        idle: Whether they have no stop ahead, and are not being served at one.
        free_slots: How many more orders they may accept.
        load: How many meals they carry.
        node: The junction that they are at, or come to next.
        x_km: The same, east of the centre.
        y_km: The same, north of the centre.
        leaves_in_min: In how many minutes they can leave that junction.
        at_counter: Whether they are being served at a restaurant.
        off_min: When their shift is planned to end.
        speed: The factor on the streets' speeds at which they ride.
        capacity: How many meals they can carry.
        accepted_mean: The running mean of the wages that they accepted, in reference wages.
        refused_mean: That of the wages that they refused.
        stops: Their routes ahead.
    """

    id: Ints
    shares: Bools
    available: Bools
    idle: Bools
    free_slots: Ints
    load: Ints
    node: Ints
    x_km: Floats
    y_km: Floats
    leaves_in_min: Floats
    at_counter: Bools
    off_min: Floats
    speed: Floats
    capacity: Floats
    accepted_mean: Floats
    refused_mean: Floats
    stops: Stops

    def __len__(self) -> int:
        return len(self.id)


@dataclass(frozen=True, eq=False)
class Orders(ReadOnly):
    """A row for each open order, oldest first.

    Attributes:
        id: Names the order in an offer.
        placed_min: When it was placed.
        ready_min: When its meal was ready, or is expected to be.
        expires_min: When it is lost, unless a courier has accepted it.
        due_min: It is late if it is delivered after this.
        pickup_node: The restaurant's junction.
        pickup_x_km: The same, east of the centre.
        pickup_y_km: The same, north of the centre.
        dropoff_node: The customer's junction.
        dropoff_x_km: The same, east of the centre.
        dropoff_y_km: The same, north of the centre.
        direct_km: The road distance between the two.
        direct_min: The riding time between the two, at speed factor 1.
        revenue: What the platform earns by delivering it.
        basket: What the meal is worth, or 0 without `[customers]`.
        tip: What its customer has promised the courier. A tip that is given after delivery shows as 0.
    """

    id: Ints
    placed_min: Floats
    ready_min: Floats
    expires_min: Floats
    due_min: Floats
    pickup_node: Ints
    pickup_x_km: Floats
    pickup_y_km: Floats
    dropoff_node: Ints
    dropoff_x_km: Floats
    dropoff_y_km: Floats
    direct_km: Floats
    direct_min: Floats
    revenue: Floats
    basket: Floats = field(default_factory=lambda: np.empty(0))
    tip: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.id)


@dataclass(frozen=True, eq=False)
class Summary(ReadOnly):
    """The market in a few numbers.

    Attributes:
        bands: How many sharers fall in each of ten bands of estimated reservation value.
        withholding: How many couriers withhold their data.
        fleet: How many couriers there are, with those at home.
        orders_per_hour: The level of demand.
    """

    bands: Ints
    withholding: int
    fleet: int
    orders_per_hour: float


@dataclass(frozen=True, eq=False)
class Outcomes(ReadOnly):
    """Last round's offers, in the order they were made and under that round's ids.

    Attributes:
        courier: Who was asked.
        orders: The offer's orders, padded with -1.
        price: The multiplier on base pay, as the law left it.
        pay: What was offered, in the scenario's currency.
        accepted: The answer.
        refused_moves: The couriers who were sent somewhere and did not go. This is no column of the offers.
    """

    courier: Ints
    orders: Ints
    price: Floats
    pay: Floats
    accepted: Bools
    refused_moves: Ints = field(default_factory=lambda: np.empty(0, int))

    def __len__(self) -> int:
        return len(self.courier)


@dataclass(frozen=True, eq=False)
class ClosedPairs(ReadOnly):
    """Under `rules.offer_again = false`, the couriers to whom an order may not be offered, alone or in a bundle.

    Attributes:
        courier: A courier's id in this round.
        order: The id of an order that is closed to them.
    """

    courier: Ints
    order: Ints

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, int), np.empty(0, int))

    def __len__(self) -> int:
        return len(self.courier)

    def holds(self, courier: ArrayLike, order: ArrayLike) -> Bools:
        """Whether each pair of ids is closed. The arguments broadcast."""
        _, is_closed = find_rows(_pair_numbers(self.courier, self.order), _pair_numbers(courier, order))
        return is_closed


def _pair_numbers(courier: ArrayLike, order: ArrayLike) -> Ints:
    return np.asarray(courier, np.int64) * 2 * MOST_ORDERS + np.asarray(order, np.int64)


@dataclass(frozen=True)
class Prior:
    """What is commonly known about couriers in general.

    Attributes:
        reservation: The fleet's lowest and highest reservation value, in reference wages.
        capacity: Its lowest and highest capacity.
        speed: Its lowest and highest speed factor.
        reference_wage: Money a minute.
        trial_sigma: The spread of the trial prices behind the price means, or None after a cold start.
        curve: `curve.at(wage, reservation)` is the platform's belief about acceptance.
        couriers_log_off: Whether couriers leave if offers keep falling short of their reservation value.
    """

    reservation: tuple[float, float]
    capacity: tuple[int, int]
    speed: tuple[float, float]
    reference_wage: float
    trial_sigma: float | None
    curve: Curve
    couriers_log_off: bool = False
