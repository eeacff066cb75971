"""What a network is given, and what it must do with it."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

# Stored weights depend on the number and the order of the fields. docs/training.md says what each field is.
LANDMARKS = 8
DETOURS = tuple(f"detour_{way}_{landmark}" for way in ("to", "from") for landmark in range(LANDMARKS))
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

WITHHELD = ("speed", "capacity", "accepted_mean", "refused_mean", "price")
"""The fields of a courier and of their stops that are 0 if the courier withholds their data."""


class _PairTensors(NamedTuple):
    courier: Tensor
    stops: Tensor
    order: Tensor
    summary: Tensor
    quote: Tensor


class Pairs(_PairTensors):
    """A network's input: a row for each pair of a courier and an order, scaled to about ±1.

    Attributes:
        courier: The courier, as [pair, field].
        stops: The courier's planned stops, as [pair, stop, field].
        order: The order, as [pair, field].
        summary: The market as a whole, as [pair, field].
        quote: The pair's times, pay and expected reward, as [pair, field].
        FIELDS: For each of those five, the names of its fields.
    """

    FIELDS: ClassVar = {
        "courier": COURIER_FIELDS,
        "stops": STOP_FIELDS,
        "order": ORDER_FIELDS,
        "summary": SUMMARY_FIELDS,
        "quote": QUOTE_FIELDS,
    }

    def map(self, change: Callable[[Tensor], Tensor]) -> "Pairs":
        """Return the pairs with a function applied to each of the five tensors.

        Args:
            change: The function.
        """
        return Pairs(*map(change, self))

    def take(self, rows: Tensor) -> "Pairs":
        """Return some of the pairs.

        Args:
            rows: Their row numbers, or a mask.
        """
        return self.map(lambda part: part[rows])

    @staticmethod
    def join(parts: Sequence["Pairs"]) -> "Pairs":
        """Return several sets of pairs as one.

        Args:
            parts: The sets, in order.
        """
        return Pairs(*map(torch.cat, zip(*parts, strict=True)))


class RoundFeatures(NamedTuple):
    """A round's features before any pairing. `courier` and `stops` have a row a courier, and the others an order."""

    courier: Tensor
    stops: Tensor
    order: Tensor
    summary: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        """How many couriers and orders there are."""
        return len(self.courier), len(self.order)

    def take(self, couriers: Tensor, orders: Tensor) -> "RoundFeatures":
        """Return the couriers and the orders with the given row numbers."""
        rows = (couriers, couriers, orders, orders)
        return RoundFeatures(*(part.index_select(0, taken) for part, taken in zip(self, rows, strict=True)))

    @staticmethod
    def join(parts: Sequence["RoundFeatures"]) -> "RoundFeatures":
        """Return several rounds' features as one."""
        return RoundFeatures(*map(torch.cat, zip(*parts, strict=True)))


class Encodings(NamedTuple):
    """A network's own vectors for some couriers and some orders, each as [row, feature]."""

    courier: Tensor
    order: Tensor

    def take(self, couriers: Tensor, orders: Tensor) -> "Encodings":
        """Return the couriers and the orders with the given row numbers."""
        return Encodings(self.courier.index_select(0, couriers), self.order.index_select(0, orders))

    def split(self, shapes: Sequence[tuple[int, int]]) -> list["Encodings"]:
        """Cut them into rounds, whose `shapes` say how many couriers and orders each has."""
        courier_counts, order_counts = zip(*shapes, strict=True)
        return list(map(Encodings, self.courier.split(courier_counts), self.order.split(order_counts)))


class Candidates(NamedTuple):
    """Some pairs of a round, with each courier's and each order's features held only once.

    Attributes:
        sides: The features of the couriers and the orders.
        rows: Each pair's courier, as a row of those.
        columns: Each pair's order, likewise.
        quote: Each pair's quote, as [pair, field].
    """

    sides: RoundFeatures
    rows: Tensor
    columns: Tensor
    quote: Tensor

    def pairs(self) -> Pairs:
        """Return the same pairs, with all features in every row."""
        return Pairs(*self.sides.take(self.rows, self.columns), self.quote)

    def split(self, size: int) -> list["Candidates"]:
        """Cut the pairs into runs of at most `size`."""
        chunks = zip(self.rows.split(size), self.columns.split(size), self.quote.split(size), strict=True)
        return [Candidates(self.sides, *chunk) for chunk in chunks]

    @staticmethod
    def join(parts: Sequence["Candidates"]) -> "Candidates":
        """Return several rounds' candidates as one."""
        rows = []
        columns = []
        couriers_before = 0
        orders_before = 0
        for part in parts:
            rows.append(part.rows + couriers_before)
            columns.append(part.columns + orders_before)
            couriers_before += len(part.sides.courier)
            orders_before += len(part.sides.order)
        sides = RoundFeatures.join([part.sides for part in parts])
        return Candidates(sides, torch.cat(rows), torch.cat(columns), torch.cat([part.quote for part in parts]))


class PairNetwork(Protocol):
    """A `torch.nn.Module` with these two methods can be trained and run.

    Three things are optional:

    - A network with `critic_tables` has all of `AttentionNetwork`'s short cuts. It encodes a round's couriers and
      orders once, and scores and prices their pairs from those `Encodings`.
    - `encode_couriers(courier, stops)` gives the vectors by which a training mix clusters the couriers.
    - Submodules whose names end in `encoder` are the ones that `train.freeze_encoders` freezes.
    """

    def score(self, pairs: Pairs) -> Tensor:
        """Return [pair, 2]: two independent estimates of what offering the pair is worth."""

    def price(self, pairs: Pairs) -> Tensor:
        """Return [pair, 2]: the price's mean and deviation, each before the sigmoid that puts it into its range."""
