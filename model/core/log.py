"""What happened in a run, in the order it happened."""

from dataclasses import dataclass, field, fields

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


@dataclass
class Log:
    bundle: int
    rounds: list[Offers] = field(default_factory=list)
    stops: list[tuple[int, str, int, int, float, float]] = field(default_factory=list)
    """Courier, kind, order, node, arrive_min, leave_min."""
    trips: list[tuple[int, float, float]] = field(default_factory=list)
    """Courier, start_min and end_min of each unbroken spell of work."""
    own_rides: list[tuple[int, float, float]] = field(default_factory=list)
    """The same of each ride of a courier's own, with its swap."""

    def offers(self) -> Offers:
        return self.joined(self.rounds)

    def offers_at(self, minute: float) -> Offers:
        """Those of the round just played, which was at `minute`."""
        return self.joined([part for part in self.rounds[-1:] if part.minute[0] == minute])

    def joined(self, rounds: list[Offers]) -> Offers:
        none = np.empty(0)
        empty = Offers(
            none, none.astype(int), np.empty((0, self.bundle), int), none, none, none, none, none, none.astype(bool)
        )
        return Offers(*(np.concatenate([getattr(part, f.name) for part in (empty, *rounds)]) for f in fields(Offers)))
