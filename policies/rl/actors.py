"""Actors: what answers episodes' queries with torch networks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from time import perf_counter
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.errors import WaimaiError, suggest
from waimai.policies.rl.passes import in_passes
from waimai.policies.rl.queries import Actor, Query

Networks = Mapping[str, nn.Module]
"""Networks by the names that queries give."""

MakeActor = Callable[[Networks, torch.device], Actor]
"""Makes the actor of some networks, which are on that device."""


class RowActor:
    """Answers `Query`s. The rows of all the queries to one network go through it together.

    Each input is copied to the device once, and the output is copied back once, however many rows there are.

    Args:
        networks: The networks, or methods of theirs, by name. Each returns one tensor, in which a row depends only on
            that row of the inputs.
        device: Where the networks are.
    """

    def __init__(self, networks: Mapping[str, Callable[..., Tensor]], device: torch.device) -> None:
        self.networks = networks
        self.device = device

    def __call__(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """Return the answer to each query, in their order."""
        positions_by_network = defaultdict(list)
        for position, query in enumerate(queries):
            positions_by_network[query.network].append(position)
        answers: dict[int, np.ndarray] = {}
        for name, positions in positions_by_network.items():
            outputs = self._forward(name, [queries[position] for position in positions])
            answers.update(zip(positions, outputs, strict=True))
        return [answers[position] for position in range(len(queries))]

    @torch.no_grad()
    def _forward(self, name: str, queries: Sequence[Query]) -> list[np.ndarray]:
        if name not in self.networks:
            raise WaimaiError(
                f"An episode asks for the network {name!r}, and there is none. {suggest(name, self.networks)}"
            )
        parts_by_argument = zip(*(query.inputs for query in queries), strict=True)
        arguments = [torch.from_numpy(np.concatenate(parts)).to(self.device) for parts in parts_by_argument]
        output = np.concatenate([self._checked_pass(name, inputs) for inputs in in_passes(*arguments)])
        bounds = accumulate((len(query.inputs[0]) for query in queries), initial=0)
        return [output[start:stop] for start, stop in pairwise(bounds)]

    def _checked_pass(self, name: str, inputs: Sequence[Tensor]) -> np.ndarray:
        output = self.networks[name](*inputs).cpu().numpy()
        if output.shape[:1] != (len(inputs[0]),):
            raise WaimaiError(
                f"The network {name!r} was given {len(inputs[0])} rows, and returned the shape {output.shape}. "
                "Return a row for each."
            )
        return output


class TimedActor:
    """Wraps an actor, and adds up the time spent in it. An answer is on the CPU, so a GPU's work is all counted.

    Attributes:
        seconds: The time so far.
    """

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self.seconds = 0.0

    def __call__(self, queries: Sequence[Any]) -> list[Any]:
        """Return the wrapped actor's answers."""
        start = perf_counter()
        answers = self._actor(queries)
        self.seconds += perf_counter() - start
        return answers


@contextmanager
def evaluation_mode(networks: Networks) -> Iterator[None]:
    """Turn off dropout and batch statistics within the block, so that no answer depends on the other queries."""
    was_training = {module: module.training for network in networks.values() for module in network.modules()}
    for network in networks.values():
        network.eval()
    try:
        yield
    finally:
        for module, training in was_training.items():
            module.training = training
