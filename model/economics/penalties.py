"""Costs that the platform's reward counts, though no money changes hands."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.economics.component import Events, Money, OfferEvents, OrderEvents, QuotedJobs


@dataclass(frozen=True)
class DelayPenalty:
    """Customers' waiting: a cost for each minute, a further one for each minute of a long wait, and one if late."""

    per_minute: float
    per_long_minute: float
    long_after_min: float
    per_late_order: float

    def quote(self, jobs: QuotedJobs) -> Iterator[Money]:
        yield Money(-self.per_late_order * jobs.late - self.per_minute * jobs.delay_min)
        if self.per_long_minute:
            yield Money(-self.per_long_minute * self._long_min(jobs.delay_min))

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, OrderEvents) and events.kind == "delivered":
            waited_min = events.since_placed_min
            yield Money(-self.per_minute * waited_min - self.per_long_minute * self._long_min(waited_min), kind="delay")
            yield Money(-self.per_late_order * events.late, kind="late")

    def _long_min(self, waited_min: Floats) -> Floats:
        return (waited_min - self.long_after_min).clip(0, np.inf)


@dataclass(frozen=True)
class EventPenalty:
    """A fixed cost for each event of one kind."""

    kind: Literal["lost", "cancelled", "logged_off"]
    per_event: float

    def quote(self, jobs: QuotedJobs) -> tuple[()]:
        """An accepted job is expected to be delivered, and its courier to stay."""
        return ()

    def settle(self, events: Events) -> Iterator[Money]:
        if events.kind == self.kind:
            yield Money(-self.per_event, kind=self.kind)


@dataclass(frozen=True)
class PricePenalty:
    """A cost for each unit of price above 1, whatever the size of the job."""

    per_unit: float

    def reward(self, price: Floats) -> Floats:
        return -self.per_unit * (price - 1)

    def quote(self, jobs: QuotedJobs) -> Iterator[Money]:
        if self.per_unit:
            yield Money(self.reward(jobs.price))

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, OfferEvents) and events.kind == "accepted":
            yield Money(self.reward(events.price) * events.share, kind="price")


@dataclass(frozen=True)
class RefusalPenalty:
    """A cost for each refused offer."""

    per_offer: float

    def quote(self, jobs: QuotedJobs) -> tuple[()]:
        """A quote is of a job that is accepted."""
        return ()

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, OfferEvents) and events.kind == "refused":
            yield Money(-self.per_offer * events.share, kind="refusal")
