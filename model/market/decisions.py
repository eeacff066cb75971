"""What a policy may decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, SupportsFloat, SupportsIndex

Stop = SupportsIndex | tuple[Literal["pickup", "dropoff"], SupportsIndex]


@dataclass(slots=True)
class Offer:
    """Offer `orders` to `courier`, for `price` times the job's base pay. Both are named by this round's ids.

    `stops` gives the whole new route, where the rules allow it: `("pickup", order)` and `("dropoff", order)` for the
    new orders, and for each stop that the courier already has, its column in `market.couriers.stops`.
    Without it, the route is the one that `market.quotes()` assumed.
    """

    courier: SupportsIndex
    orders: Sequence[SupportsIndex]
    price: SupportsFloat = 1.0
    stops: Sequence[Stop] | None = None


@dataclass(slots=True)
class Move:
    """Send an idle `courier` to `node`, unpaid. The courier can take offers on the way."""

    courier: SupportsIndex
    node: SupportsIndex
