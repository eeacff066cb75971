"""What the platform pays couriers: for jobs and moves, by the hour, and for quests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen, spread
from waimai.model.config.economics import PaySettings
from waimai.model.economics.component import Events, Money, MoveEvents, OfferEvents, QuotedJobs
from waimai.model.errors import WaimaiError, plugin_error

JOB_PAY = "pay"
"""The ledger's kind for the pay of accepted offers."""


class BasePay(Protocol):
    """A pay scheme."""

    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        """Each job's pay at price 1, from its added work, its number of orders and their direct km."""


@dataclass(frozen=True)
class LinearPay:
    """So much per added minute, per order and per direct km, and at least a minimum."""

    rates: PaySettings

    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        pay = self.rates.per_minute * work_min
        if self.rates.per_order or self.rates.per_km:
            pay = pay + self.rates.per_order * orders + self.rates.per_km * direct_km
        return np.maximum(pay, self.rates.minimum) if self.rates.minimum else pay


@dataclass(frozen=True)
class JobPay:
    """The price times a scheme's base pay, owed once the offer is accepted. A unit costs the reward `weight`."""

    scheme: BasePay
    weight: float

    def base_pay(self, work_min: Floats, orders: Ints, direct_km: Floats) -> Floats:
        """The scheme's answer, checked, in single precision."""
        if type(self.scheme) is LinearPay:  # Its rates are checked already.
            return frozen(np.asarray(self.scheme.base_pay(work_min, orders, direct_km), np.float32))
        name = f"Pay scheme {type(self.scheme).__name__}"
        with plugin_error(name):
            answer = self.scheme.base_pay(work_min, orders, direct_km)
            pay = spread(np.asarray(answer, np.float32), len(work_min))
        if len(pay) and not (pay.min() >= 0 and pay.max() < np.inf):
            raise WaimaiError(f"{name} gave a negative, infinite or NaN base pay. Return 0 or more for every job.")
        return pay

    def reward(self, price: Floats, base_pay: Floats) -> Floats:
        """What the pay does to the platform's reward."""
        return -self.weight * price * base_pay

    def quote(self, jobs: QuotedJobs) -> Iterator[Money]:
        """Only the platform's side: the courier's is the offer itself."""
        yield Money(self.reward(jobs.price, jobs.base_pay))

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, OfferEvents) and events.kind == "accepted":
            yield Money(pay=events.pay * events.share, kind=JOB_PAY)


class MovePay:
    """What the platform offered for a move, owed once the courier sets out."""

    def quote(self, jobs: QuotedJobs) -> tuple[()]:
        """A move is no part of a job."""
        return ()

    def settle(self, events: Events) -> Iterator[Money]:
        if isinstance(events, MoveEvents):
            yield Money(pay=events.pay, kind="move")


@dataclass(frozen=True)
class HourlyWage:
    """Pay for time online."""

    per_hour: float

    def quote(self, jobs: QuotedJobs) -> tuple[()]:
        """It is owed with or without the job."""
        return ()

    def settle(self, events: Events) -> Iterator[Money]:
        if events.kind == "online_minute" and self.per_hour:
            yield Money(pay=self.per_hour / 60, kind="wage")


@dataclass(frozen=True)
class QuestBonus:
    """Pay for completing the quest."""

    bonus: float

    def quote(self, jobs: QuotedJobs) -> tuple[()]:
        """The platform does not see how far a courier has come."""
        return ()

    def settle(self, events: Events) -> Iterator[Money]:
        if events.kind == "quest_won":
            yield Money(pay=self.bonus, kind="bonus")
