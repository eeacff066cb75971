"""What answers the queries of `value`."""

from collections.abc import Sequence

import numpy as np
import torch

from waimai.policies.dispatch.pricing.network import PricingNetwork
from waimai.policies.dispatch.value.network import ValueNetwork
from waimai.policies.dispatch.value.perceptron import Perceptron
from waimai.policies.rl.actors import Networks, RowActor
from waimai.policies.rl.devices import no_onednn, torch_threads
from waimai.policies.rl.queries import Actor, Query


def make_actor(networks: Networks, device: torch.device) -> Actor:
    """The actor of the networks as they now are, on their device."""
    return CpuActor(networks, device) if device.type == "cpu" else RowActor(networks, device)


class CpuActor:
    """Answers with compiled copies of waimai's own networks. A user's pricing network answers for itself."""

    def __init__(self, networks: Networks, device: torch.device) -> None:
        self._in_torch = RowActor(networks, device)
        self._values: dict[str, Perceptron] = {}
        self._pricing: dict[str, Perceptron] = {}
        for name, network in networks.items():
            if type(network) is ValueNetwork:
                self._values[name] = Perceptron.of(network.hidden, network.head.weight, *network.linear.parameters())
            elif type(network) is PricingNetwork:
                head = network.head
                self._pricing[name] = Perceptron.of(network.hidden, head.weight, head.weight[:, :0], head.bias)

    def __call__(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """Return the answer to each query, in their order."""
        return [self._answer(query) for query in queries]

    def _answer(self, query: Query) -> np.ndarray:
        if query.network in self._values:
            return self._values[query.network].forward(*query.inputs)[:, 0]
        if query.network in self._pricing:
            return self._pricing[query.network].forward(*query.inputs)
        with torch_threads(1), no_onednn():
            return self._in_torch([query])[0]
