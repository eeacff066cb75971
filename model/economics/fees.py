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
        return self.per_order + self.per_km * direct_km

    def quote(self, jobs: QuotedJobs) -> Iterator[Money]:
        yield Money(jobs.delivery_fee)

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, OrderEvents) and events.kind == "delivered":
            yield Money(self.of_order(events.direct_km), kind="revenue")
