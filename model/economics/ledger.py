"""The platform's accounts, settled on what really happened. A run's reward is the sum of the scored entries."""

from collections.abc import Sequence

import numpy as np

from waimai.model.arrays import Floats, Ints, frozen
from waimai.model.economics.component import Events, Money

_OF_ORDERS = ("revenue", "delay", "late", "lost", "cancelled")
_OF_OFFERS = ("pay", "price", "refusal", "move", "logged_off")
BUILT_IN_KINDS = (*_OF_ORDERS, *_OF_OFFERS, "bonus", "wage", "top_up")
"""Entries of one minute are listed in this order, with users' kinds last."""
PENALTY_KINDS = ("delay", "late", "lost", "cancelled", "price", "refusal", "logged_off")
"""These count toward the reward, but no money changes hands."""

ENTRY = np.dtype(
    [
        ("minute", float),
        ("kind", np.int32),  # Its place in `Ledger.kinds`.
        ("scored", bool),
        ("for_time", bool),  # Whether it is for minutes online.
        ("courier", int),  # These three are -1 where there is none.
        ("order", int),
        ("offer", int),
        ("sequence", int),
        ("amount", float),  # Added to the reward.
        ("platform", float),  # The part of `amount` that is not the cost of pay.
        ("paid", float),  # Handed to the courier.
        ("tip", float),  # The part of `paid` that the platform does not pay.
    ],
    align=True,
)
Entries = np.ndarray
"""An array of `ENTRY`, whose columns are read as `entries["amount"]`."""
Columns = dict[str, np.ndarray]
"""Some columns of such an array, which are read alike."""


class Ledger:
    """An append-only list of entries: once booked, an entry keeps its place and its value.

    Pay for time online is known only when the run ends, since a guarantee covers a whole shift. Until then `accrued`
    holds the entries that would be booked if it ended now.
    """

    def __init__(self) -> None:
        self.kinds = list(BUILT_IN_KINDS)
        self.accrued: Entries = np.empty(0, ENTRY)
        self.offer_count = 0
        self._storage: Entries = np.empty(256, ENTRY)
        self._count = 0
        self._booked_reward = 0.0

    def __len__(self) -> int:
        return self._count

    def booked(self, start: int = 0) -> Entries:
        """The entries from number `start` on, without a copy. Keep `len(ledger)` to read only what is new next time."""
        return frozen(self._storage[start : self._count])

    def entries(self) -> Entries:
        """All entries, booked and accrued, by time. Their order does not depend on when the ledger was read."""
        entries, by_time = self._unsorted()
        return entries.take(by_time)

    def columns(self, *names: str) -> Columns:
        """Some columns of `entries()`, which take less memory and are quicker to read."""
        entries, by_time = self._unsorted()
        return {name: entries[name][by_time] for name in names}

    def _unsorted(self) -> tuple[Entries, Ints]:
        """All entries, and the order that sorts them."""
        entries = np.concatenate([self.booked(), self.accrued]) if len(self.accrued) else self.booked()
        return entries, np.lexsort((entries["sequence"], entries["kind"], entries["minute"]))

    def reward(self) -> float:
        """The run's reward so far, exactly as its summary gives it."""
        return _scored_sum(self.columns("amount", "scored"))

    def running_reward(self) -> float:
        """The same but for rounding, at a cost that does not grow with the run: for reading at every step."""
        return self._booked_reward + _scored_sum(self.accrued)

    def offer_rewards(self) -> Floats:
        """What each offer so far has brought, scored or not, in the order in which the offers were made.

        That is its pay or the cost of its refusal, and the fees and penalties of its orders once they have ended.
        Lost orders and pay by the hour belong to no offer.
        """
        entries = self.booked()
        has_offer = entries["offer"] >= 0
        return np.bincount(entries["offer"][has_offer], entries["amount"][has_offer], self.offer_count).astype(float)

    def draft(self, events: Events, money: Money, amount: Floats | float) -> Entries:
        """The entries for one component's answer, not yet booked. Rows in which nothing changes hands are left out."""
        if money.kind not in self.kinds:
            self.kinds.append(str(money.kind))
        entries = np.empty(len(events), ENTRY)
        for name in ("minute", "scored", "courier", "order", "offer", "sequence"):
            entries[name] = getattr(events, name)
        entries["kind"] = self.kinds.index(str(money.kind))
        entries["for_time"] = events.kind == "online_minute"
        entries["amount"] = amount + 0.0  # Turns -0.0 into 0.0.
        entries["platform"] = money.platform
        entries["paid"] = money.pay + money.tip
        entries["tip"] = money.tip
        return entries.compress((entries["amount"] != 0) | (entries["paid"] != 0))

    def append(self, drafts: Sequence[Entries]) -> None:
        """Book entries."""
        for entries in drafts:
            end = self._count + len(entries)
            if end > len(self._storage):
                larger = np.empty(2 * end, ENTRY)  # What is never written to takes no memory.
                larger[: self._count] = self.booked()
                self._storage = larger
            self._storage[self._count : end] = entries
            self._count = end
            self._booked_reward += _scored_sum(entries)


def _scored_sum(entries: Entries | Columns) -> float:
    return float(entries["amount"][entries["scored"]].sum())
