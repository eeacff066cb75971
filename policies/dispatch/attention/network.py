"""The attention network: couriers become queries, orders become keys, and every output is a mean of dot products.

Stored weights are named by the attributes of these modules, so an attribute that holds parameters keeps its name.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence

from waimai.policies.dispatch.neural.pairs import (
    COURIER_FIELDS,
    ORDER_FIELDS,
    QUOTE_FIELDS,
    STOP_FIELDS,
    SUMMARY_FIELDS,
    WITHHELD,
    Candidates,
    Encodings,
    Pairs,
    RoundFeatures,
)
from waimai.policies.rl.passes import in_passes

WITHHOLDS_COLUMN = COURIER_FIELDS.index("withholds")
PLANNED_COLUMN = STOP_FIELDS.index("planned")
REWARD_COLUMN = QUOTE_FIELDS.index("reward")
GOLDEN_ANGLE = 3 - math.sqrt(5)  # In half turns. Its multiples spread evenly around a circle.
LONGEST_WAVE = 2  # In the map's radii.
LEAST_KEY_LENGTH = 1e-12


class Inputs(nn.Module):
    """Picks some fields, and appends Fourier features of the positions, which let a small MLP tell streets apart.

    Args:
        fields: The names of the input's columns. Positions come first, each as an x and a y.
        wanted: Says whether a field is kept.
        waves: How many plane waves are laid over the map. Each gives a sine and a cosine of each position.
        shortest: The shortest wavelength, in the map's radii.

    Attributes:
        size: The width of the output.
    """

    columns: Tensor
    frequencies: Tensor

    def __init__(self, fields: Sequence[str], wanted: Callable[[str], bool], waves: int, shortest: float) -> None:
        super().__init__()
        columns = [index for index, name in enumerate(fields) if wanted(name)]
        self.position_count = sum(name.split("_")[-1] == "x" for name in fields)
        self.size = len(columns) + 2 * waves * self.position_count
        angles = torch.arange(waves) * math.pi * GOLDEN_ANGLE
        wavelengths = LONGEST_WAVE * (shortest / LONGEST_WAVE) ** torch.linspace(0, 1, waves)
        frequencies = 2 * math.pi / wavelengths * torch.stack([angles.cos(), angles.sin()])
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, fields: Tensor) -> Tensor:
        positions = fields[..., : 2 * self.position_count].unflatten(-1, (self.position_count, 2))
        phases = (positions @ self.frequencies).flatten(-2)
        keeps_all = len(self.columns) == fields.shape[-1]
        picked = fields if keeps_all else fields.index_select(-1, self.columns)
        return torch.cat([picked, phases.sin().mul_(0.5), phases.cos().mul_(0.5)], dim=-1)


class Mlp(nn.Module):
    """Two layers of `width`. With `gated`, the input is first multiplied by a learned gate between 0 and 2."""

    def __init__(self, inputs: int, width: int, gated: bool = False) -> None:
        super().__init__()
        self.gate = nn.Linear(inputs, inputs) if gated else None
        first = nn.Linear(inputs, width)
        second = nn.Linear(width, width)
        nn.init.kaiming_normal_(first.weight)
        nn.init.kaiming_normal_(second.weight)
        self.layers = nn.Sequential(first, nn.LeakyReLU(inplace=True), second, nn.LeakyReLU(inplace=True))

    def forward(self, fields: Tensor) -> Tensor:
        if self.gate is not None:
            fields = fields * 2 * self.gate(fields).sigmoid()
        return self.layers(fields)


class CourierEncoder(nn.Module):
    """Encodes a courier's own fields by an MLP and their planned stops by an LSTM, and fuses the two."""

    def __init__(self, inputs: Inputs, stop_inputs: Inputs, width: int, bidirectional: bool) -> None:
        super().__init__()
        directions = 2 if bidirectional else 1
        self.inputs = inputs
        self.stop_inputs = stop_inputs
        self.own = Mlp(inputs.size, width, gated=True)
        self.routes = nn.ModuleList(nn.LSTM(stop_inputs.size, width, batch_first=True) for _ in range(directions))
        self.fuse = Mlp((1 + directions) * width, width)

    def forward(self, courier: Tensor, stops: Tensor) -> Tensor:
        own = self.own(self.inputs(courier))
        of_routes = own.new_zeros(len(own), len(self.routes) * own.shape[1])
        stop_count = (stops[..., PLANNED_COLUMN] > 0).sum(dim=1).cpu().numpy()
        longest_first = np.argsort(-stop_count, kind="stable")[: np.count_nonzero(stop_count)]
        if len(longest_first):
            rows = torch.from_numpy(longest_first).to(stops.device)
            states = self._read_routes(stops.index_select(0, rows), torch.from_numpy(stop_count[longest_first]))
            of_routes.index_copy_(0, rows, states)
        return self.fuse(torch.cat([own, of_routes], dim=1))

    def _read_routes(self, stops: Tensor, stop_count: Tensor) -> Tensor:
        """Each LSTM's state at the last planned stop, side by side. Routes are padded at the end, and longest first."""
        parts = []
        for reads_backwards, lstm in enumerate(self.routes):
            if reads_backwards:
                backwards = (stop_count[:, None] - 1 - torch.arange(stops.shape[1])).clamp(min=0)
                stops = stops.take_along_dim(backwards[..., None].to(stops.device), dim=1)
            planned = pack_padded_sequence(stops, stop_count, batch_first=True)
            _, (last_state, _) = lstm(planned._replace(data=self.stop_inputs(planned.data)))
            parts.append(last_state[0])
        return torch.cat(parts, dim=1)


class OrderEncoder(nn.Module):
    """Encodes an order's own fields and the market's summary, each by an MLP, and fuses the two."""

    def __init__(self, inputs: Inputs, summary_inputs: Inputs, width: int) -> None:
        super().__init__()
        self.inputs = inputs
        self.summary_inputs = summary_inputs
        self.own = Mlp(inputs.size, width, gated=True)
        self.market = Mlp(summary_inputs.size, width, gated=True)
        self.fuse = Mlp(2 * width, width)

    def forward(self, order: Tensor, summary: Tensor) -> Tensor:
        own = self.own(self.inputs(order))
        market = self.market(self.summary_inputs(summary))
        return self.fuse(torch.cat([own, market], dim=1))


class Projections(nn.Module):
    """`count` separate MLPs, width → 2·width → 4·width, which run as one batch. Outputs are [MLP, row, feature]."""

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(count, width, 2 * width) * (2 / width) ** 0.5)
        self.first_bias = nn.Parameter(torch.zeros(count, 1, 2 * width))
        self.second = nn.Parameter(torch.randn(count, 2 * width, 4 * width) * (2 * width) ** -0.5 / 2)
        self.second_bias = nn.Parameter(torch.zeros(count, 1, 4 * width))

    def hidden(self, encoded: Tensor) -> Tensor:
        """Return the output of the first layer."""
        for_each_mlp = encoded.expand(len(self.first), -1, -1)
        return functional.leaky_relu_(torch.baddbmm(self.first_bias, for_each_mlp, self.first))

    def forward(self, encoded: Tensor) -> Tensor:
        return torch.baddbmm(self.second_bias, self.hidden(encoded), self.second)


def _keys(roots: Tensor) -> tuple[Tensor, Tensor]:
    """A key is the square of its MLP's output, normalised. Returns the squares, and the lengths to divide them by."""
    keys = roots * roots  # The gradient of `square` is slower.
    return keys, torch.linalg.vector_norm(keys, dim=-1).clamp(min=LEAST_KEY_LENGTH)


class QueryTimesKey(torch.autograd.Function):
    """Each query's dot product with its key, given the key's roots. Both are [head, pair, feature].

    These are the network's largest tensors. The gradient takes four passes over them, where autograd's takes ten.
    """

    @staticmethod
    def forward(context: Any, queries: Tensor, roots: Tensor) -> Tensor:
        keys, lengths = _keys(roots)
        products = torch.linalg.vecdot(queries, keys) / lengths
        context.save_for_backward(queries, roots, keys, lengths, products)
        return products

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        queries, roots, keys, lengths, products = context.saved_tensors
        scale = (gradient / lengths)[..., None]
        # Normalising undoes any change along a key, so only the rest of the query counts.
        across_keys = queries.addcmul(keys, (products / lengths)[..., None], value=-1)
        return keys * scale, across_keys.mul_(roots).mul_(2 * scale)


class TwoScores(nn.Module):
    """Two scores for a pair. Each is the mean, over its own heads, of the courier's query times the order's key."""

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Projections(2 * heads, width)
        self.key = Projections(2 * heads, width)

    def forward(self, couriers: Tensor, orders: Tensor) -> Tensor:
        """Return [pair, 2], for encoded couriers and orders that are paired row by row."""
        passes = in_passes(couriers, orders)
        by_pass = [QueryTimesKey.apply(self.query(courier), self.key(order)) for courier, order in passes]
        products = torch.cat(by_pass, dim=1)
        return products.unflatten(0, (2, self.heads)).mean(dim=1).T

    def tables(self, couriers: Tensor, orders: Tensor, shapes: Sequence[tuple[int, int]]) -> list[Tensor]:
        """Return [2, courier, order] for some rounds, whose `shapes` say how many couriers and orders each has."""
        courier_counts, order_counts = zip(*shapes, strict=True)
        factors = self._factors(couriers, orders, sum(map(math.prod, shapes)))
        left, right, offset = (factor.unflatten(0, (2, self.heads)) for factor in factors)
        lefts = left.split(courier_counts, dim=2)
        rights = right.split(order_counts, dim=3)
        offsets = offset.sum(dim=1).split(order_counts, dim=2)
        by_round = zip(offsets, lefts, rights, strict=True)
        return [torch.stack(list(map(torch.addbmm, *by_score))) for by_score in by_round]

    def _factors(self, couriers: Tensor, orders: Tensor, pair_count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Left, right and offset, such that `left @ right + offset` is each head's share of a table.

        The query's last layer is linear, so it can be applied to the keys instead. That halves the cost of a pair, and
        is done unless the orders so outnumber the couriers that it costs more.
        """
        keys, lengths = _keys(self.key(orders))
        keys = (keys / (self.heads * lengths[..., None])).mT
        if keys.shape[1] * (len(orders) - len(couriers)) > pair_count:
            return self.query(couriers), keys, torch.zeros_like(keys[:, :1])
        return self.query.hidden(couriers), self.query.second @ keys, self.query.second_bias @ keys


class QuoteScores(nn.Module):
    """Two scores for a pair, from an MLP that reads its quote beside its courier and its order. Both start at 0."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = 2 * width
        self.courier = nn.Linear(width, hidden, bias=False)
        self.order = nn.Linear(width, hidden, bias=False)
        self.quote = nn.Linear(len(QUOTE_FIELDS), hidden)
        last = nn.Linear(width, 2)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(
            nn.LeakyReLU(inplace=True), nn.Linear(hidden, width), nn.LeakyReLU(inplace=True), last
        )

    def forward(self, couriers: Tensor, orders: Tensor, quote: Tensor) -> Tensor:
        """Return [pair, 2], for encoded couriers and orders that are paired row by row."""
        return self.layers(self.courier(couriers) + self.order(orders) + self.quote(quote))

    def of_candidates(self, couriers: Tensor, orders: Tensor, candidates: Candidates) -> Tensor:
        """Return [pair, 2], for the candidates' encoded couriers and orders, of which each is given once."""
        hidden = self.quote(candidates.quote)
        hidden += self.courier(couriers).index_select(0, candidates.rows)
        hidden += self.order(orders).index_select(0, candidates.columns)
        return self.layers(hidden)


class AttentionNetwork(nn.Module):
    """Scores and prices pairs from places and times, and with `quotes` from their quotes too.

    The network of Zhao and Li (2025) is `waves=0, context=False`.

    Args:
        width: The size of a courier's and an order's encoding.
        heads: The attention heads of each output.
        bidirectional: Whether a route is also read backwards.
        waves: How many plane waves give Fourier features of each position.
        shortest_wave: The shortest of their wavelengths, in the map's radii.
        context: Also read each trip's length, each place's detours, and the share of couriers who are working.
        quotes: Also read each pair's quote. A critic is then the quoted reward plus a correction, which starts at 0.
    """

    def __init__(
        self,
        width: int = 64,
        heads: int = 3,
        bidirectional: bool = False,
        waves: int = 16,
        shortest_wave: float = 0.2,
        context: bool = True,
        quotes: bool = False,
    ) -> None:
        super().__init__()
        if min(width, heads) < 1 or waves < 0 or shortest_wave <= 0:
            raise ValueError("width, heads and shortest_wave must be above 0, and waves at least 0")
        if not (width <= 4096 and heads <= 256 and waves <= 4096 and 1e-9 <= shortest_wave <= 1e9):
            raise ValueError("width and waves must be at most 4096, heads at most 256, and shortest_wave 1e-9 to 1e9")
        self.width = width

        def inputs(fields: Sequence[str], hidden: Sequence[str] = ()) -> Inputs:
            def wanted(name: str) -> bool:
                return name not in hidden and (context or not _is_context(name))

            return Inputs(fields, wanted, waves, shortest_wave)

        def courier_encoder(hidden: Sequence[str]) -> CourierEncoder:
            return CourierEncoder(inputs(COURIER_FIELDS, hidden), inputs(STOP_FIELDS, hidden), width, bidirectional)

        self.sharing_encoder = courier_encoder(hidden=())
        self.withholding_encoder = courier_encoder(hidden=WITHHELD)
        self.order_encoder = OrderEncoder(inputs(ORDER_FIELDS), inputs(SUMMARY_FIELDS), width)
        self.critics = TwoScores(heads, width)
        self.pricing = TwoScores(heads, width)
        self.reads_quotes = quotes
        if quotes:
            self.quote_critics = QuoteScores(width)
            self.quote_pricing = QuoteScores(width)
            nn.init.zeros_(self.critics.query.second)
            nn.init.zeros_(self.pricing.query.second)

    def score(self, pairs: Pairs) -> Tensor:
        """Return the two critics' values, as [pair, 2]."""
        return self.score_encoded(self.encode(pairs), pairs.quote)

    def price(self, pairs: Pairs) -> Tensor:
        """Return the price's mean and deviation before their sigmoid, as [pair, 2]."""
        return self.price_encoded(self.encode(pairs), pairs.quote)

    def score_encoded(self, encodings: Encodings, quote: Tensor) -> Tensor:
        """Return what `score` would, given the encodings of its pairs."""
        values = self.critics(*encodings)
        if not self.reads_quotes:
            return values
        return values + (quote[:, REWARD_COLUMN, None] + self.quote_critics(*encodings, quote))

    def price_encoded(self, encodings: Encodings, quote: Tensor) -> Tensor:
        """Return what `price` would, given the encodings of its pairs."""
        outputs = self.pricing(*encodings)
        return outputs + self.quote_pricing(*encodings, quote) if self.reads_quotes else outputs

    def score_candidates(self, encodings: Encodings, candidates: Candidates) -> Tensor:
        """With `quotes`, return what `score` would, given the encodings of the candidates' sides."""
        [table] = self.critic_tables(encodings, [candidates.sides.shape])
        quote_values = candidates.quote[:, REWARD_COLUMN, None] + self.quote_critics.of_candidates(
            *encodings, candidates
        )
        return table[:, candidates.rows, candidates.columns].T + quote_values

    def critic_tables(self, encodings: Encodings, shapes: Sequence[tuple[int, int]]) -> list[Tensor]:
        """Without `quotes`, return [critic, courier, order] for rounds of these shapes, from their encodings."""
        return self.critics.tables(*encodings, shapes)

    def encode(self, features: Pairs | RoundFeatures) -> Encodings:
        """Return a vector for each row of the couriers and of the orders."""
        couriers = self.encode_couriers(features.courier, features.stops)
        return Encodings(couriers, self.order_encoder(features.order, features.summary))

    def encode_couriers(self, courier: Tensor, stops: Tensor) -> Tensor:
        """Return [courier, width]. Those who share their data and those who withhold it have separate encoders."""
        withholds = courier[:, WITHHOLDS_COLUMN] > 0
        encoded = courier.new_zeros(len(courier), self.width)
        for is_in_group, encoder in ((~withholds, self.sharing_encoder), (withholds, self.withholding_encoder)):
            rows = is_in_group.nonzero()[:, 0]
            if len(rows):
                encoded.index_copy_(0, rows, encoder(courier.index_select(0, rows), stops.index_select(0, rows)))
        return encoded


def _is_context(field: str) -> bool:
    return "detour" in field or field in ("direct_km", "working")
