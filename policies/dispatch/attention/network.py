"""The attention network: couriers become queries, orders become keys, and every output is a mean of dot products."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from waimai.policies.dispatch.neural.pairs import (
    COURIER_FIELDS,
    ORDER_FIELDS,
    STOP_FIELDS,
    SUMMARY_FIELDS,
    WITHHELD,
    Pairs,
    Sides,
)

WITHHOLDS, PLANNED = COURIER_FIELDS.index("withholds"), STOP_FIELDS.index("planned")


class Inputs(nn.Module):
    """Picks the `wanted` fields, and appends sines and cosines of the positions among them, which let a small MLP
    tell nearby streets apart."""

    columns: Tensor
    frequencies: Tensor

    def __init__(self, fields: Sequence[str], wanted: Callable[[str], bool], waves: int, shortest: float) -> None:
        super().__init__()
        columns = [at for at, name in enumerate(fields) if wanted(name)]
        self.points = sum(name.split("_")[-1] == "x" for name in fields)  # Positions come first.
        self.size = len(columns) + 2 * waves * self.points
        turn = torch.arange(waves) * math.pi * (3 - math.sqrt(5))  # The golden angle spreads the directions.
        length = 2 * (shortest / 2) ** torch.linspace(0, 1, waves)
        frequencies = 2 * math.pi / length * torch.stack([turn.cos(), turn.sin()])
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, fields: Tensor) -> Tensor:
        phase = (fields[..., : 2 * self.points].unflatten(-1, (self.points, 2)) @ self.frequencies).flatten(-2)
        picked = fields if len(self.columns) == fields.shape[-1] else fields[..., self.columns]
        return torch.cat([picked, 0.5 * phase.sin(), 0.5 * phase.cos()], dim=-1)


class Mlp(nn.Module):
    """Two layers. With `gated`, the input is first multiplied by a learned gate."""

    def __init__(self, inputs: int, width: int, gated: bool = False) -> None:
        super().__init__()
        self.gate = nn.Linear(inputs, inputs) if gated else None
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.LeakyReLU(), nn.Linear(width, width), nn.LeakyReLU())
        for layer in self.layers[::2].children():
            nn.init.kaiming_normal_(layer.get_parameter("weight"))

    def forward(self, fields: Tensor) -> Tensor:
        return self.layers(fields if self.gate is None else fields * 2 * self.gate(fields).sigmoid())


class CourierEncoder(nn.Module):
    def __init__(self, inputs: Inputs, stop_inputs: Inputs, width: int, bidirectional: bool) -> None:
        super().__init__()
        self.inputs, self.stop_inputs = inputs, stop_inputs
        self.own = Mlp(inputs.size, width, gated=True)
        self.routes = nn.ModuleList(
            nn.LSTM(stop_inputs.size, width, batch_first=True) for _ in range(1 + bidirectional)
        )
        self.fuse = Mlp((2 + bidirectional) * width, width)

    def forward(self, courier: Tensor, stops: Tensor) -> Tensor:
        # Routes are padded at the end, so each direction's state is read at the last planned stop.
        count = stops[..., PLANNED].sum(dim=1).long()
        rows, last = torch.arange(len(count), device=count.device), (count - 1).clamp(min=0)
        parts, stops = [self.own(self.inputs(courier))], self.stop_inputs(stops)
        for direction, lstm in enumerate(self.routes):
            if direction:
                backwards = (last[:, None] - torch.arange(stops.shape[1], device=count.device)).clamp(min=0)
                stops = stops[rows[:, None], backwards]
            parts.append(lstm(stops)[0][rows, last] * (count > 0)[:, None])
        return self.fuse(torch.cat(parts, dim=1))


class OrderEncoder(nn.Module):
    def __init__(self, inputs: Inputs, summary_inputs: Inputs, width: int) -> None:
        super().__init__()
        self.inputs, self.summary_inputs = inputs, summary_inputs
        self.own, self.market = Mlp(inputs.size, width, gated=True), Mlp(summary_inputs.size, width, gated=True)
        self.fuse = Mlp(2 * width, width)

    def forward(self, order: Tensor, summary: Tensor) -> Tensor:
        return self.fuse(torch.cat([self.own(self.inputs(order)), self.market(self.summary_inputs(summary))], dim=1))


class Projections(nn.Module):
    """`count` separate MLPs, width → 2·width → 4·width, run as one batch."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(count, width, 2 * width) * (2 / width) ** 0.5)
        self.first_bias = nn.Parameter(torch.zeros(count, 1, 2 * width))
        self.second = nn.Parameter(torch.randn(count, 2 * width, 4 * width) * (2 * width) ** -0.5 / 2)
        self.second_bias = nn.Parameter(torch.zeros(count, 1, 4 * width))

    def hidden(self, encoded: Tensor) -> Tensor:
        return functional.leaky_relu_(
            torch.baddbmm(self.first_bias, encoded.expand(len(self.first), -1, -1), self.first)
        )

    def forward(self, encoded: Tensor) -> Tensor:
        return torch.baddbmm(self.second_bias, self.hidden(encoded), self.second)


class TwoScores(nn.Module):
    """Two scores, each the mean over its own heads of query·key."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key = Projections(2 * heads, width), Projections(2 * heads, width)

    def keys(self, orders: Tensor) -> Tensor:
        return functional.normalize(self.key(orders).square(), dim=-1)

    def forward(self, couriers: Tensor, orders: Tensor) -> Tensor:
        """[pair, 2], row by row."""
        return torch.linalg.vecdot(self.query(couriers), self.keys(orders)).unflatten(0, (2, self.heads)).mean(dim=1).T

    def factors(self, couriers: Tensor, orders: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Left, right and offset, such that `left @ right.mT + offset` is the table [2, courier, order].

        The query's last layer is linear, so it is applied to the keys instead, which halves the product's inner size.
        """
        keys = self.keys(orders)
        left, right = self.query.hidden(couriers), keys @ self.query.second.mT / self.heads
        left, right = (part.unflatten(0, (2, self.heads)).transpose(1, 2).flatten(2) for part in (left, right))
        return left, right, (self.query.second_bias @ keys.mT).unflatten(0, (2, self.heads)).mean(dim=1)


class AttentionNetwork(nn.Module):
    """Scores and prices pairs from places and times alone: it reads no quote.

    `waves` and `context` (each trip's length, each place's detours to the landmarks, and the share of couriers who
    are working) are additions to the study's network, which is `waves=0, context=False`.
    """

    def __init__(
        self,
        width: int = 64,
        heads: int = 3,
        bidirectional: bool = False,
        waves: int = 16,
        shortest_wave: float = 0.2,
        context: bool = True,
    ) -> None:
        super().__init__()
        if min(width, heads) < 1 or waves < 0 or shortest_wave <= 0:
            raise ValueError("width, heads and shortest_wave must be above 0, and waves at least 0")

        def inputs(fields: Sequence[str], hidden: Sequence[str] = ()) -> Inputs:
            def wanted(name: str) -> bool:
                return name not in hidden and (context or not ("detour" in name or name in ("direct_km", "working")))

            return Inputs(fields, wanted, waves, shortest_wave)

        self.sharing_encoder, self.withholding_encoder = (
            CourierEncoder(inputs(COURIER_FIELDS, hidden), inputs(STOP_FIELDS, hidden), width, bidirectional)
            for hidden in ((), WITHHELD)
        )
        self.order_encoder = OrderEncoder(inputs(ORDER_FIELDS), inputs(SUMMARY_FIELDS), width)
        self.critics, self.pricing = TwoScores(heads, width), TwoScores(heads, width)

    def encode_couriers(self, courier: Tensor, stops: Tensor) -> Tensor:
        withholds = courier[:, WITHHOLDS] > 0
        encoded = courier.new_zeros(len(courier), self.critics.query.first.shape[1])
        for chosen, encoder in ((~withholds, self.sharing_encoder), (withholds, self.withholding_encoder)):
            if len(rows := chosen.nonzero()[:, 0]):
                encoded[rows] = encoder(courier[rows], stops[rows])
        return encoded

    def score(self, pairs: Pairs) -> Tensor:
        return self.critics(*self._encode(pairs))

    def price(self, pairs: Pairs) -> Tensor:
        return self.pricing(*self._encode(pairs))

    def critic_tables(self, rounds: Sequence[Sides]) -> list[Tensor]:
        """[critic, courier, order] for several rounds, in one pass."""
        left, right, offset = self.critics.factors(*self._encode(Sides(*map(torch.cat, zip(*rounds, strict=True)))))
        couriers, orders = [len(sides.courier) for sides in rounds], [len(sides.order) for sides in rounds]
        parts = zip(offset.split(orders, dim=2), left.split(couriers, dim=1), right.split(orders, dim=1), strict=True)
        return [torch.baddbmm(offset, left, right.mT) for offset, left, right in parts]

    def _encode(self, seen: Pairs | Sides) -> tuple[Tensor, Tensor]:
        return self.encode_couriers(seen.courier, seen.stops), self.order_encoder(seen.order, seen.summary)
