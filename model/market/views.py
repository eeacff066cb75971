"""The tables inside a `Market`: read-only numpy columns, copied from the model. Times ending in `_min` are on the
run's clock unless a docstring says otherwise; `x_km` and `y_km` are east and north of the map's centre."""

from dataclasses import dataclass

from waimai.model.arrays import Bools, Floats, Ints, ReadOnly
from waimai.model.behaviour.acceptance import Curve


@dataclass(frozen=True, eq=False)
class Stops(ReadOnly):
    """Each courier's route ahead, as [courier, stop]. Where `planned` is False, the other columns mean nothing.

    `order` is -1 and `price` is NaN for a courier who withholds. `eta_min` is when the meal will change hands.
    `dropoff` is the column of the same order's drop-off.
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


@dataclass(frozen=True, eq=False)
class Couriers(ReadOnly):
    """A row for each courier on shift: those who share in order, with those who withhold shuffled in among them.

    `id` names the courier in an offer. A sharer's lasts; a withholder's is new each round. A withholder's `off_min`,
    `speed`, `capacity`, `accepted_mean` and `refused_mean` are NaN. The position is the junction that the courier is at
    or comes to next, and can leave in `leaves_in_min` minutes. `off_min` is when the shift is planned to end.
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
    """A row for each open order, oldest first. One is lost at `expires_min`, and late if delivered after `due_min`."""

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

    def __len__(self) -> int:
        return len(self.id)


@dataclass(frozen=True, eq=False)
class Summary(ReadOnly):
    """The market in a few numbers: sharers in ten `bands` of estimated reservation value, and the level of demand."""

    bands: Ints
    withholding: int
    fleet: int
    orders_per_hour: float


@dataclass(frozen=True, eq=False)
class Outcomes(ReadOnly):
    """Last round's offers, in the order they were made and under that round's ids. `orders` is padded with -1."""

    courier: Ints
    orders: Ints
    price: Floats
    pay: Floats
    accepted: Bools

    def __len__(self) -> int:
        return len(self.courier)


@dataclass(frozen=True)
class Prior:
    """What is commonly known about couriers in general.

    `reservation`, `capacity` and `speed` are the fleet's ranges, `trial_sigma` is the spread of the trial prices (None
    after a cold start), and `curve.at(wage, reservation)` is the platform's belief about acceptance.
    """

    reservation: tuple[float, float]
    capacity: tuple[int, int]
    speed: tuple[float, float]
    reference_wage: float
    trial_sigma: float | None
    curve: Curve
