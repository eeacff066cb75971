"""What a network is given, and what it must do with it."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

LANDMARKS = 8
# How much longer than the straight line suggests it takes to ride from a place to each landmark, and back.
DETOURS = tuple(f"detour_{way}_{landmark}" for way in ("to", "from") for landmark in range(LANDMARKS))
WITHHELD = ("speed", "capacity", "accepted_mean", "refused_mean", "price")  # Zero for a courier who withholds.

COURIER_FIELDS = (
    *("x", "y", "free_slots", "load", "delay", "route_left", "time", "withholds"),
    *("speed", "capacity", "accepted_mean", "refused_mean", *DETOURS),
)
STOP_FIELDS = ("x", "y", "planned", "is_pickup", "minutes_left", "minutes_total", "price", *DETOURS)
ORDER_FIELDS = (
    *("pickup_x", "pickup_y", "dropoff_x", "dropoff_y", "waited", "until_ready", "direct_km"),
    *(f"{end}_{name}" for end in ("pickup", "dropoff") for name in DETOURS),
)
SUMMARY_FIELDS = (*(f"band_{band}" for band in range(10)), "withholding", "demand", "working")
QUOTE_FIELDS = ("pickup", "wait", "dropoff", "work", "delay", "late", "base_pay", "reward")


class _Parts(NamedTuple):
    courier: Tensor
    stops: Tensor
    order: Tensor
    summary: Tensor
    quote: Tensor


class Pairs(_Parts):
    """A row for each pair of a courier and an order, scaled to about ±1. `Pairs.FIELDS` names the last axes.

    `stops` is [pair, stop, field]; the others are [pair, field].
    """

    FIELDS: ClassVar = {
        "courier": COURIER_FIELDS,
        "stops": STOP_FIELDS,
        "order": ORDER_FIELDS,
        "summary": SUMMARY_FIELDS,
        "quote": QUOTE_FIELDS,
    }

    def map(self, change: Callable[[Tensor], Tensor]) -> "Pairs":
        return Pairs(*map(change, self))

    def take(self, rows: Tensor) -> "Pairs":
        return self.map(lambda part: part[rows])

    @staticmethod
    def join(parts: Sequence["Pairs"]) -> "Pairs":
        return Pairs(*map(torch.cat, zip(*parts, strict=True)))


class Sides(NamedTuple):
    """One round before any pairing: a row a courier in the first two, and a row an order in the others."""

    courier: Tensor
    stops: Tensor
    order: Tensor
    summary: Tensor


class PairNetwork(Protocol):
    """A `torch.nn.Module` with these two methods can be trained and run.

    Optional: `critic_tables(rounds: list[Sides]) -> list[Tensor]` gives the scores as [2, courier, order] without
    building pairs; `encode_couriers(courier, stops)` gives the vectors that training mixes cluster on; and submodules
    whose names end in `encoder` are the ones that `freeze_encoders` freezes.
    """

    def score(self, pairs: Pairs) -> Tensor:
        """[pair, 2]: two independent estimates of what offering the pair is worth."""

    def price(self, pairs: Pairs) -> Tensor:
        """[pair, 2]: the price's mean and deviation, each before the sigmoid that puts it into its range."""
