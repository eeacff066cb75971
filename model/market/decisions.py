"""What a policy may decide."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, SupportsFloat, SupportsIndex

Stop = SupportsIndex | tuple[Literal["pickup", "dropoff"], SupportsIndex]


@dataclass(slots=True)
class Offer:
    """Offer a job to a courier, who may refuse it.

    Attributes:
        courier: The courier's id in this round.
        orders: The ids of one or more open orders.
        price: The multiplier on the job's base pay.
        stops: The whole new route, where the rules allow one: `("pickup", order)` and `("dropoff", order)` for the
            new orders, and for each stop that the courier already has, its column in `market.couriers.stops`.
            Without it, the route is the one that `market.quotes()` assumed.
    """

    courier: SupportsIndex
    orders: Sequence[SupportsIndex]
    price: SupportsFloat = 1.0
    stops: Sequence[Stop] | None = None


@dataclass(slots=True)
class Move:
    """Send an idle courier somewhere. The courier can take offers on the way.

    Attributes:
        courier: The courier's id in this round.
        node: A node of the map.
        price: The pay for each minute of the ride, in reference wages. Under `rules.refusable_moves` the courier holds
            it against their reservation value, and may stay where they are.
    """

    courier: SupportsIndex
    node: SupportsIndex
    price: SupportsFloat = 0.0


def stop_names(own_count: int, orders: Iterable[SupportsIndex]) -> list[Stop]:
    """What `Offer.stops` calls each stop of a job, in the order in which the kernel numbers them."""
    names: list[Stop] = list(range(own_count))
    for order in map(int, orders):
        names += [("pickup", order), ("dropoff", order)]
    return names
