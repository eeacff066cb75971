"""A run up to now, live or from its tables, in a form that can be asked about any past moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from waimai.model.arrays import Bools, Floats, Ints
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.log import Offers
from waimai.model.core.model import Model
from waimai.model.core.orders import Status
from waimai.model.metrics.accounts import Entries, entries, late_orders, scored_orders
from waimai.model.metrics.tables import CHOICE_NAMES, Tables
from waimai.model.roads.network import Roads

AFTER_MIN = 1e-6  # A round's offers come this much after its minute, so at that minute they are yet to be made.
RECENT_MIN = 5.0
AT_THE_DOOR = ("revenue", "delay", "late")
GAUGES = (
    *("minute", "waiting", "under_way", "delivered", "lost", "late", "delivery_min", "reward", "pay"),
    *("recent_delivery_min", "recent_accepted_price", "recent_refused_price"),
)


class Orders(NamedTuple):
    """A time is NaN for what has not happened. `pickup` and `dropoff` are rows of the roads."""

    scored: Bools
    late: Bools
    courier: Ints
    pickup: Ints
    dropoff: Ints
    placed_min: Floats
    ready_min: Floats
    accepted_min: Floats
    picked_min: Floats
    delivered_min: Floats
    lost_min: Floats
    cancelled_min: Floats


class Couriers(NamedTuple):
    choice: Ints
    reservation: Floats
    speed: Floats
    capacity: Ints
    start_min: Floats
    end_min: Floats


@dataclass(frozen=True, eq=False)
class History:
    """The ledger's `minute` is here when the model learns of an entry: a delivery, as the courier leaves the door."""

    config: SimulationConfig
    orders: Orders
    couriers: Couriers
    offers: Offers
    ledger: Entries
    ids: dict[str, Sequence[str] | None]
    """The user's own, of each "order" and "courier", if their tables have them."""

    @classmethod
    def of_model(cls, model: Model) -> Self:
        book, fleet, config = model.book, model.fleet, model.config
        times = book.placed_min, book.ready_min, book.accepted_min, book.picked_min, book.delivered_min
        lost_min = np.where(book.status == Status.LOST.value, book.expires_min, np.nan)
        orders = Orders(
            scored_orders(model),
            late_orders(model),
            book.courier,
            book.pickup,
            book.dropoff,
            *times,
            lost_min,
            book.cancelled_min,
        )
        end_min = np.where(fleet.shift_end_min < config.end_min, fleet.shift_end_min, np.inf)
        couriers = Couriers(
            fleet.choice, fleet.reservation, fleet.speed, fleet.capacity, fleet.shift_start_min, end_min
        )
        parts = [rows._replace(minute=rows.minute + _lag(kind, config)) for kind, rows in entries(model)]
        ledger = Entries._make(map(np.concatenate, zip(*parts, strict=True)))
        ids: dict[str, Any] = {"order": book.ids.get("order_id"), "courier": fleet.ids}
        return cls(config, orders, couriers, model.log.offers(), ledger, ids)

    @classmethod
    def of_tables(cls, tables: Tables, config: SimulationConfig, roads: Roads) -> Self:
        orders, couriers, offers, ledger = tables.orders, tables.couriers, tables.offers, tables.ledger
        orders = orders.assign(
            pickup=roads.rows(orders.pickup_node),
            dropoff=roads.rows(orders.dropoff_node),
            lost_min=(orders.ready_min + config.rules.lost_after_min).where(orders.status == "lost"),
            cancelled_min=orders.get("cancelled_min", np.nan),
        )
        starts = tables.stops[tables.stops.kind == "start"].set_index("courier").arrive_min
        start_min = starts.reindex(couriers.courier, fill_value=np.inf).to_numpy()
        end_min = start_min + couriers.online_min
        couriers = couriers.assign(
            choice=couriers.choice.map(CHOICE_NAMES.tolist().index).astype(int),
            start_min=start_min,
            end_min=end_min.where(end_min < config.end_min - AFTER_MIN, np.inf),
        )
        ledger = ledger.assign(minute=ledger.minute + [_lag(kind, config) for kind in ledger.kind])
        bundles = np.full((len(offers), config.rules.bundle), -1)
        for row, listed in enumerate(offers.orders.str.split()):
            bundles[row, : len(listed)] = listed
        terms = columns(offers, "price", "wage", "work_min", "pay", "quoted_reward", "accepted")
        return cls(
            config,
            Orders._make(columns(orders, *Orders._fields)),
            Couriers._make(columns(couriers, *Couriers._fields)),
            Offers(offers.minute.to_numpy(), offers.courier.to_numpy(), bundles, *terms),
            Entries._make(columns(ledger, *Entries._fields)),
            {"order": orders.get("order_id"), "courier": couriers.get("courier_id")},
        )

    def name(self, kind: str, number: int) -> str:
        """What the user calls an "order" or a "courier"."""
        return str(number) if (ids := self.ids[kind]) is None else ids[number]

    @property
    def done_min(self) -> Floats:
        """When each order's courier left the door."""
        return self.orders.delivered_min + self.config.rules.door_min / 2

    @property
    def last_min(self) -> float:
        """When a finished run is over."""
        return float(np.nanmax(np.r_[self.config.end_min, self.done_min, self.orders.lost_min, self.ledger.minute]))

    def holding(self, minute: float) -> tuple[Ints, Ints]:
        """For each courier, how many orders they have accepted and not delivered, and how many of those they carry."""
        orders = self.orders
        held = (orders.accepted_min + AFTER_MIN <= minute) & ~(np.fmin(self.done_min, orders.cancelled_min) <= minute)
        carried = held & (orders.picked_min <= minute)
        return self._by_courier(orders.courier[held]), self._by_courier(orders.courier[carried])

    def earnings(self, minute: float) -> Floats:
        ledger = self.ledger
        paid = (ledger.minute <= minute) & (ledger.paid != 0)
        return self._by_courier(ledger.courier[paid], ledger.paid[paid])

    def gauges(self, minutes: Floats) -> dict[str, Floats]:
        """The figures of `GAUGES` at each of the rising `minutes`. docs/viewer.md says what they mean."""
        orders, offers, ledger, done_min = self.orders, self.offers, self.ledger, self.done_min

        def total(when: Floats, amount: Floats | Bools | None = None, by: Floats = minutes) -> Floats:
            return np.bincount((by + AFTER_MIN / 2).searchsorted(when), amount, len(by) + 1)[:-1].cumsum()

        def mean(when: Floats, values: Floats, among: Bools, span: float = np.inf) -> Floats:
            sums = [
                total(when, part) - total(when, part, minutes - span) for part in (np.where(among, values, 0), among)
            ]
            return sums[0] / np.where(sums[1] > 0, sums[1], np.nan)

        taken, offered = total(orders.accepted_min + AFTER_MIN), offers.minute + AFTER_MIN
        was_taken = np.isfinite(orders.accepted_min)
        delivery_min = orders.delivered_min - orders.placed_min
        return {
            "minute": minutes,
            "waiting": total(orders.placed_min)
            - taken
            - total(np.fmin(orders.lost_min, orders.cancelled_min)[~was_taken]),
            "under_way": taken - total(np.fmin(done_min, orders.cancelled_min)[was_taken]),
            "delivered": total(done_min[orders.scored]),
            "lost": total(orders.lost_min[orders.scored]),
            "late": total(done_min[orders.scored & orders.late]),
            "delivery_min": mean(done_min, delivery_min, orders.scored),
            "reward": total(ledger.minute, ledger.amount * ledger.scored),
            "pay": total(ledger.minute, ledger.paid * ledger.scored),
            "recent_delivery_min": mean(done_min, delivery_min, np.isfinite(done_min), RECENT_MIN),
            "recent_accepted_price": mean(offered, offers.price, offers.accepted, RECENT_MIN),
            "recent_refused_price": mean(offered, offers.price, ~offers.accepted, RECENT_MIN),
        }

    def _by_courier(self, courier: Ints, amount: Floats | None = None) -> np.ndarray:
        return np.bincount(courier, amount, len(self.couriers.choice))


def columns(table: pd.DataFrame, *names: str) -> list[np.ndarray]:
    """An empty cell among ids becomes -1."""
    return [
        table[name].to_numpy(int, na_value=-1) if table[name].dtype == "Int64" else table[name].to_numpy()
        for name in names
    ]


def _lag(kind: str, config: SimulationConfig) -> float:
    return config.rules.door_min / 2 if kind in AT_THE_DOOR else 0.0 if kind in ("lost", "cancelled") else AFTER_MIN
