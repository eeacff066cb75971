"""The `[rules]` and `[regulation]` tables, which bind every policy."""

from typing import Annotated, Literal

from pydantic import Field

from waimai.model.config.couriers import Slots
from waimai.model.config.sections import Amount, Minutes, Positive, Section

Metres = Annotated[float, Field(ge=0, le=1e5)]


class Rules(Section):
    """How the market works.

    Attributes:
        dispatch_every: The minutes between rounds.
        lost_after_min: An order that nobody has accepted is lost so many minutes after it is ready.
        late_after_min: An order is late if it takes more than so many minutes from placement to door.
        counter_min: The service time at a restaurant, in minutes.
        door_min: The service time at a customer's door, in minutes.
        route: Where a new order's stops may go in a courier's route.
        offers_en_route: Whether a courier who is bound for a pickup can get offers.
        bundle: The most orders in one offer.
        queue: How many orders a courier may accept beyond capacity, to collect after a drop-off.
        moves: Whether a policy may send idle couriers somewhere, unpaid.
        strict_shifts: Whether couriers refuse pickups after their shift, and are paid for no time online beyond it.
    """

    dispatch_every: Annotated[float, Field(ge=0.01, le=60)] = 1.0
    lost_after_min: Annotated[Minutes, Field(gt=0)] = 5.0
    late_after_min: Positive = 40.0
    counter_min: Minutes = 0.0
    door_min: Minutes = 0.0
    route: Literal["pickup-first", "flexible", "trips"] = "pickup-first"
    offers_en_route: bool = False
    bundle: Slots = 1
    queue: Annotated[int, Field(ge=0, le=20)] = 0
    moves: bool = False
    strict_shifts: bool = False


class Regulation(Section):
    """The laws that the engine enforces.

    Attributes:
        price_floor: A lower price is raised to this multiple of base pay before the courier sees it.
        hourly_guarantee: A courier who earned less than this much money for each hour online is topped up.
        equal_pay: Whether offers of like work in one round are raised to the highest price among them.
        like_work_min: Work is alike within bands of quoted added work so many minutes wide.
        position_noise_m: The deviation of the noise on each axis of the positions that the platform sees, in metres.
        position_grid_m: The grid that those positions are rounded to, in metres.
    """

    price_floor: Amount = 0.0
    hourly_guarantee: Amount = 0.0
    equal_pay: bool = False
    like_work_min: Positive = 10.0
    position_noise_m: Metres = 0.0
    position_grid_m: Metres = 0.0
