"""The actor of a network: it answers the queries of many episodes, with one forward pass for each kind of query."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.neural.pairs import Candidates, Pairs, RoundFeatures
from waimai.policies.rl.actors import Networks

NETWORK = "network"
"""The name under which the actor is given its network."""

MAX_PAIRS_PER_PASS = 65_536


class NetworkQuery(NamedTuple):
    """What an episode asks of the network. The inputs and the answer are tensors on the CPU.

    | `output` | `inputs` | The answer |
    |---|---|---|
    | "table" | `RoundFeatures` | The critics' mean, as [courier, order] |
    | "scores" | `Candidates` | The critics' mean, as [pair] |
    | "prices" | `Pairs` | What `price` returns |
    | "encodings" | `RoundFeatures` | The network's vector for each courier if it has one, or else their features |
    """

    output: Literal["table", "scores", "prices", "encodings"]
    inputs: RoundFeatures | Candidates | Pairs


class NetworkActor:
    """Answers `NetworkQuery`s.

    Args:
        networks: Holds a `torch.nn.Module` that is a `PairNetwork`, under the name `NETWORK`.
        device: Where it is.
    """

    def __init__(self, networks: Networks, device: torch.device) -> None:
        self.network: Any = networks[NETWORK]
        self.device = device

    @torch.no_grad()
    def __call__(self, queries: Sequence[NetworkQuery]) -> list[Tensor]:
        """Return the answer to each query, in their order."""
        methods: dict[str, Any] = {
            "table": self._tables,
            "scores": self._scores,
            "prices": self._prices,
            "encodings": self._encodings,
        }
        positions_by_output = defaultdict(list)
        for position, query in enumerate(queries):
            positions_by_output[query.output].append(position)
        answers: dict[int, Any] = {}
        for output, positions in positions_by_output.items():
            results = methods[output]([queries[position].inputs for position in positions])
            answers.update(zip(positions, results, strict=True))
        return [answers[position] for position in range(len(queries))]

    def _tables(self, rounds: list[RoundFeatures]) -> list[Tensor]:
        tables = self.network.critic_tables(to_device(rounds, self.device))
        return [self._finite(table.mean(dim=0).cpu()) for table in tables]

    def _scores(self, rounds: list[Candidates]) -> Sequence[Tensor]:
        candidates = to_device(Candidates.join(rounds), self.device)
        chunks = candidates.split(MAX_PAIRS_PER_PASS)
        values = torch.cat([score_candidates(self.network, chunk).mean(dim=1) for chunk in chunks])
        return self._finite(values.cpu()).split([len(part.quote) for part in rounds])

    def _prices(self, rounds: list[Pairs]) -> Sequence[Tensor]:
        outputs = _checked_call(self.network, "price", to_device(Pairs.join(rounds), self.device))
        return outputs.cpu().split([len(part.quote) for part in rounds])

    def _encodings(self, fleets: list[RoundFeatures]) -> Sequence[Tensor]:
        if not hasattr(self.network, "encode_couriers"):
            return [fleet.courier for fleet in fleets]
        joined = to_device(RoundFeatures.join(fleets), self.device)
        encodings = self.network.encode_couriers(joined.courier, joined.stops)
        return encodings.cpu().split([len(fleet.courier) for fleet in fleets])

    def _finite(self, scores: Tensor) -> Tensor:
        if not scores.isfinite().all():
            name = type(self.network).__name__
            raise WaimaiError(f"Network {name} gave a NaN or infinite score. Lower train.rate, or mend score().")
        return scores


def scores_tables(network: Any) -> bool:
    """Whether a network scores a whole round at once, without its quotes."""
    return hasattr(network, "critic_tables") and not _reads_quotes(network)


def score_candidates(network: Any, candidates: Candidates) -> Tensor:
    """Return the critics' values, as [pair, 2], by the network's short cut if it has one."""
    if _reads_quotes(network):
        return network.score_candidates(candidates)
    return _checked_call(network, "score", candidates.pairs())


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


def _reads_quotes(network: Any) -> bool:
    return hasattr(network, "critic_tables") and getattr(network, "reads_quotes", False)


def _checked_call(network: Any, method: str, pairs: Pairs) -> Tensor:
    outputs = getattr(network, method)(pairs)
    shape = tuple(getattr(outputs, "shape", ()))
    if shape != (len(pairs.quote), 2):
        name = type(network).__name__
        raise WaimaiError(f"Network {name}: {method}() gave the shape {shape}. Return a tensor of [pairs, 2].")
    return outputs
