"""What happened in a run, in the order in which it happened."""

import struct
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np

from waimai.model.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Offers:
    """A row an offer, in the order that the policy made them. `orders` is padded with -1; `reward` is as quoted."""

    minute: Floats
    courier: Ints
    orders: Ints
    price: Floats
    wage: Floats
    work_min: Floats
    pay: Floats
    reward: Floats
    accepted: Bools


@dataclass(frozen=True)
class Moves:
    """One round's moves, a row each. `wage` is the pay for a minute of the ride, in reference wages."""

    minute: float
    courier: Ints
    ride_min: Floats
    wage: Floats
    pay: Floats
    accepted: Bools


class Stop(NamedTuple):
    """A place where a courier stopped or turned. `order` is -1 unless the `kind` is "pickup" or "dropoff"."""

    courier: int
    kind: str
    order: int
    node: int
    arrive_min: float
    leave_min: float


KINDS = ("start", "wait", "divert", "move", "pickup", "dropoff", "swap")
STOP = np.dtype(list(zip(Stop._fields, (int, int, int, int, float, float), strict=True)))
"""The fields of `Stop`, with the kind as its place in `KINDS`."""
KIND_NUMBER = {kind: number for number, kind in enumerate(KINDS)}
pack_stop = struct.Struct("=4q2d").pack
"""Gives the bytes of one `STOP`."""


@dataclass
class Log:
    """The offers, stops and spells of work of one run. `bundle` is the most orders that an offer may hold."""

    bundle: int
    rounds: list[Offers] = field(default_factory=list)
    """The offers of each round that had any."""
    offer_count: int = 0
    trips_before_round: list[int] = field(default_factory=list)
    """How many trips had ended before each of `rounds`."""
    moves: list[Moves] = field(default_factory=list)
    """The moves of each round that had any."""
    packed_stops: bytearray = field(default_factory=bytearray)
    """One `STOP` after another. As tuples they would take four times the memory."""
    trips: list[tuple[int, float, float]] = field(default_factory=list)
    """Courier, start_min and end_min of each unbroken spell of work."""
    own_rides: list[tuple[int, float, float]] = field(default_factory=list)
    """The same of each ride that a courier made for themselves, with the stay at its end, and of each rest."""
    past_shifts: list[tuple[int, float, float]] = field(default_factory=list)
    """The same of the time online in each shift after which its courier has begun another."""

    def add_round(self, offers: Offers) -> None:
        self.rounds.append(offers)
        self.trips_before_round.append(len(self.trips))
        self.offer_count += len(offers.minute)

    @property
    def stop_count(self) -> int:
        return len(self.packed_stops) // STOP.itemsize

    def stops(self, first: int = 0) -> np.ndarray:
        """An array of `STOP`, in the order in which they were reached, from the `first` on."""
        return np.frombuffer(self.packed_stops[first * STOP.itemsize :], STOP)

    def offers(self) -> Offers:
        """All the offers so far."""
        return self.joined(self.rounds)

    def offers_at(self, minute: float) -> Offers:
        """The offers of the round just played, which was at `minute`."""
        return self.joined([offers for offers in self.rounds[-1:] if offers.minute[0] == minute])

    def joined(self, rounds: list[Offers]) -> Offers:
        """The offers of several rounds, or of none, as one table."""
        parts = [self._no_offers(), *rounds]
        columns = [np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Offers)]
        return Offers(*columns)

    def _no_offers(self) -> Offers:
        floats = np.empty(0)
        return Offers(
            minute=floats,
            courier=np.empty(0, int),
            orders=np.empty((0, self.bundle), int),
            price=floats,
            wage=floats,
            work_min=floats,
            pay=floats,
            reward=floats,
            accepted=np.empty(0, bool),
        )
