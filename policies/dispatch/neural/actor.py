"""The actor of a network: it answers the queries of many episodes, with one forward pass for each kind of query."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.neural.pairs import Candidates, Encodings, Pairs, RoundFeatures
from waimai.policies.rl.actors import Networks
from waimai.policies.rl.devices import CPU

NETWORK = "network"
"""The name under which the actor is given its network."""

MAX_PAIRS_PER_PASS = 65_536


class Scores(NamedTuple):
    """The critics' mean for a round's pairs, and the round's encodings if the network has any."""

    values: Tensor
    encodings: Encodings | None


class EncodedPairs(NamedTuple):
    """Some pairs, as the `Encodings` of each one's courier and order, and its quote."""

    courier: Tensor
    order: Tensor
    quote: Tensor


class NetworkQuery(NamedTuple):
    """What an episode asks of the network. The inputs and the answer hold tensors on the CPU.

    | `output` | `inputs` | The answer |
    |---|---|---|
    | "table" | `RoundFeatures` | `Scores`, as [courier, order] |
    | "scores" | `Candidates` | `Scores`, as [pair] |
    | "prices" | `Pairs` | What `price` returns |
    | "encoded prices" | `EncodedPairs` | The same |
    | "encodings" | `RoundFeatures` | The network's vector for each courier if it has one, or else their features |
    """

    output: Literal["table", "scores", "prices", "encoded prices", "encodings"]
    inputs: RoundFeatures | Candidates | Pairs | EncodedPairs


class NetworkActor:
    """Answers `NetworkQuery`s.

    Args:
        networks: Holds a `torch.nn.Module` that is a `PairNetwork`, under the name `NETWORK`.
        device: Where it is.
    """

    def __init__(self, networks: Networks, device: torch.device) -> None:
        self.network: Any = networks[NETWORK]
        self.device = device

    def __call__(self, queries: Sequence[NetworkQuery]) -> list[Any]:
        """Return the answer to each query, in their order."""
        methods: dict[str, Any] = {
            "table": self._tables,
            "scores": self._scores,
            "prices": self._prices,
            "encoded prices": self._encoded_prices,
            "encodings": self._encodings,
        }
        positions_by_output = defaultdict(list)
        for position, query in enumerate(queries):
            positions_by_output[query.output].append(position)
        answers: dict[int, Any] = {}
        for output, positions in positions_by_output.items():
            # Inference mode is quicker, but a user's network might keep a tensor from it, and then could not learn.
            with torch.inference_mode(has_short_cuts(self.network)), torch.no_grad():
                results = methods[output]([queries[position].inputs for position in positions])
            answers.update(zip(positions, results, strict=True))
        return [answers[position] for position in range(len(queries))]

    def _tables(self, rounds: list[RoundFeatures]) -> list[Scores]:
        shapes = [sides.shape for sides in rounds]
        encodings = self.network.encode(to_device(RoundFeatures.join(rounds), self.device))
        tables = [self._finite(table.mean(dim=0).cpu()) for table in self.network.critic_tables(encodings, shapes)]
        return list(map(Scores, tables, to_device(encodings, CPU).split(shapes)))

    def _scores(self, rounds: list[Candidates]) -> list[Scores]:
        candidates = to_device(Candidates.join(rounds), self.device)
        encodings = encode(self.network, candidates.sides)
        chunks = candidates.split(MAX_PAIRS_PER_PASS)
        values = torch.cat([score_candidates(self.network, encodings, chunk).mean(dim=1) for chunk in chunks])
        by_round = self._finite(values.cpu()).split([len(part.quote) for part in rounds])
        if encodings is None:
            return [Scores(part, None) for part in by_round]
        return list(map(Scores, by_round, to_device(encodings, CPU).split([part.sides.shape for part in rounds])))

    def _prices(self, rounds: list[Pairs]) -> Sequence[Tensor]:
        outputs = _checked_call(self.network, "price", to_device(Pairs.join(rounds), self.device))
        return outputs.cpu().split([len(part.quote) for part in rounds])

    def _encoded_prices(self, rounds: list[EncodedPairs]) -> Sequence[Tensor]:
        courier, order, quote = (torch.cat(parts).to(self.device) for parts in zip(*rounds, strict=True))
        outputs = self.network.price_encoded(Encodings(courier, order), quote)
        return outputs.cpu().split([len(part.quote) for part in rounds])

    def _encodings(self, fleets: list[RoundFeatures]) -> Sequence[Tensor]:
        if not hasattr(self.network, "encode_couriers"):
            return [fleet.courier for fleet in fleets]
        joined = to_device(RoundFeatures.join(fleets), self.device)
        encodings = self.network.encode_couriers(joined.courier, joined.stops)
        return encodings.cpu().split([len(fleet.courier) for fleet in fleets])

    def _finite(self, scores: Tensor) -> Tensor:
        if not np.isfinite(scores.numpy()).all():
            name = type(self.network).__name__
            raise WaimaiError(f"Network {name} gave a NaN or infinite score. Lower train.rate, or mend score().")
        return scores


def scores_tables(network: Any) -> bool:
    """Whether a network scores a whole round at once, without its quotes."""
    return has_short_cuts(network) and not network.reads_quotes


def has_short_cuts(network: Any) -> bool:
    """Whether a network scores and prices pairs from the `Encodings` of their couriers and orders."""
    return hasattr(network, "critic_tables")


def encode(network: Any, features: Pairs | RoundFeatures) -> Encodings | None:
    """Return the encodings of some couriers and orders, if the network has any."""
    return network.encode(features) if has_short_cuts(network) else None


def score_candidates(network: Any, encodings: Encodings | None, candidates: Candidates) -> Tensor:
    """Return the critics' values, as [pair, 2], given what `encode` made of the candidates' sides."""
    if encodings is None:
        return _checked_call(network, "score", candidates.pairs())
    return network.score_candidates(encodings, candidates)


def score_and_price(network: Any, pairs: Pairs, priced_count: int) -> tuple[Tensor, Tensor]:
    """Return the network's `score` of all the pairs, and its `price` of the first `priced_count`."""
    priced = pairs.map(lambda part: part[:priced_count])
    encodings = encode(network, pairs)
    if encodings is None:
        return network.score(pairs), network.price(priced)
    of_priced = Encodings(*(side[:priced_count] for side in encodings))
    return network.score_encoded(encodings, pairs.quote), network.price_encoded(of_priced, priced.quote)


def to_device(value: Any, device: torch.device) -> Any:
    """Return a tensor, or any nest of lists, named tuples and dataclasses, with all of its tensors on `device`."""
    if isinstance(value, Tensor):
        return value.to(device)
    if isinstance(value, list):
        return [to_device(part, device) for part in value]
    if is_dataclass(value) and not isinstance(value, type):
        return type(value)(**{field.name: to_device(getattr(value, field.name), device) for field in fields(value)})
    if hasattr(value, "_fields"):
        return type(value)(*(to_device(part, device) for part in value))
    return value


def _checked_call(network: Any, method: str, pairs: Pairs) -> Tensor:
    outputs = getattr(network, method)(pairs)
    shape = tuple(getattr(outputs, "shape", ()))
    if shape != (len(pairs.quote), 2):
        name = type(network).__name__
        raise WaimaiError(f"Network {name}: {method}() gave the shape {shape}. Return a tensor of [pairs, 2].")
    return outputs
