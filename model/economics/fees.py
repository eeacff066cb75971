"""What customers pay the platform."""

from collections.abc import Iterator
from dataclasses import dataclass

from waimai.model.arrays import Floats
from waimai.model.economics.component import Events, Money, OrderEvents, QuotedJobs


@dataclass(frozen=True)
class DeliveryFee:
    """So much for each order and for each direct km, earned at the door."""

    per_order: float
    per_km: float

    def of_order(self, direct_km: Floats) -> Floats:
        """The fee for each order of this direct road distance."""
        return self.per_order + self.per_km * direct_km

    def quote(self, jobs: QuotedJobs) -> Iterator[Money]:
        """The jobs come with `of_order` summed over their orders, as it is needed for millions of quotes."""
        yield Money(jobs.delivery_fee)

    def settle(self, events: Events) -> Iterator[Money]:
        """An order that is lost or cancelled brings nothing."""
        if isinstance(events, OrderEvents) and events.kind == "delivered":
            yield Money(self.of_order(events.direct_km), kind="revenue")
