"""The base of a user's network that acts as an agent of `waimai/Dispatch-v0`, and how it runs as a policy."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError, warn
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.storage import file_hash
from waimai.policies.dispatch.agents.options import GridOptions
from waimai.policies.dispatch.pair_grid import PRICE_RANGE, PairGrid
from waimai.policies.plugins import PolicyFactory, build, keys_of, source_hash
from waimai.policies.rl.actors import Networks, RowActor, evaluation_mode
from waimai.policies.rl.devices import CPU, no_onednn, torch_seed, torch_threads
from waimai.policies.rl.metadata import best_weights_path
from waimai.policies.rl.queries import Query
from waimai.policies.rl.weights import read_tensors


class DispatchAgent(nn.Module):
    """A network of your own that turns observations of `waimai/Dispatch-v0` into actions. It is a dispatch policy.

    A subclass implements `forward`, may implement `explore`, and names an `AgentTrainer` as its class attribute
    `trainer`. Its constructor's arguments are the policy's keys. waimai loads trained weights into it.

    Attributes:
        orders: How many open orders it is shown. A subclass may change this and the next three.
        nearest: How many couriers it is shown for each order.
        price_range: The prices, as multiples of base pay, that the actions -1 and 1 stand for.
        noise: The standard deviation of the noise that `explore` adds by default.
    """

    orders: int = 64
    nearest: int = 8
    price_range: tuple[float, float] = PRICE_RANGE
    noise: float = 0.1

    _waimai_loader = "waimai.policies.dispatch.agents.agent:load_agent"

    def __init__(self) -> None:
        """Unlike that of `nn.Module`, this takes no arguments, so that a mistyped key is noticed."""
        super().__init__()

    def forward(self, pairs: Tensor, mask: Tensor) -> Tensor:
        """Return the actions without exploring, as [batch, 2, order, courier]: the pairs' scores, and their prices.

        The best matching of the pairs that score above 0 is offered. Prices are clipped to lie between -1 and 1.

        Args:
            pairs: [batch, order, courier, feature]: the ten features of each pair.
            mask: [batch, order, courier]: 1 where a pair is shown, and otherwise 0.
        """
        raise WaimaiError(f"{type(self).__name__} has no method forward(pairs, mask). Add it; see docs/learners.md.")

    def explore(self, pairs: Tensor, mask: Tensor) -> Tensor:
        """Return the actions of a training episode. By default they are those of `forward`, with normal noise.

        Draw random numbers from torch, which waimai seeds.

        Args:
            pairs: As for `forward`.
            mask: As for `forward`.
        """
        actions = self(pairs, mask)
        return actions + self.noise * torch.randn_like(actions)

    def dispatch(self, market: Market) -> list[Offer]:
        """Return the offers that `forward` makes in a round. waimai calls this in a run.

        Args:
            market: The round.
        """
        options = grid_options(self)
        grid = PairGrid(market, *options.shape)
        networks = {"agent": self}
        device = next((parameter.device for parameter in self.parameters()), CPU)
        with evaluation_mode(networks), torch_threads(1), no_onednn():
            [action] = AgentActor(networks, device)([AgentQuery(grid.observation(), explores=False, seed=0)])
        return grid.offers(action, options.price_range)


class AgentQuery(NamedTuple):
    """Asks an agent for one round's action.

    Attributes:
        observation: The round's `pairs` and `mask`.
        explores: Whether `explore` answers, and not `forward`.
        seed: Seeds torch's CPU generator for the answer.
    """

    observation: Mapping[str, Floats]
    explores: bool
    seed: int


class AgentActor:
    """Answers `AgentQuery`s, in one forward pass for those that explore and one for the others.

    Args:
        networks: The agent, under the name "agent".
        device: Where it is.
    """

    def __init__(self, networks: Networks, device: torch.device) -> None:
        agent: Any = networks["agent"]
        name = type(agent).__name__
        methods = {
            "forward": partial(_checked_actions, f"{name}.forward()", agent),
            "explore": partial(_checked_actions, f"{name}.explore()", agent.explore),
        }
        self._name = name
        self._row_actor = RowActor(methods, device)

    def __call__(self, queries: Sequence[AgentQuery]) -> list[Floats]:
        """Return each query's action, as [2, order, courier]."""
        row_queries = []
        for observation, explores, _ in queries:
            inputs = (observation["pairs"][None], observation["mask"][None])
            row_queries.append(Query("explore" if explores else "forward", inputs))
        with torch_seed(queries[0].seed):
            actions = [answer[0] for answer in self._row_actor(row_queries)]
        if not np.isfinite(actions).all():
            raise WaimaiError(
                f"{self._name} gave an action that is not finite. Has its training diverged? Lower its learning rate, "
                "and allow for rounds and orders whose mask is all 0."
            )
        return actions


def _checked_actions(call: str, method: Callable[..., Any], pairs: Tensor, mask: Tensor) -> Tensor:
    actions = method(pairs, mask)
    shape = (len(mask), 2, *mask.shape[1:])
    if not isinstance(actions, Tensor) or actions.shape != shape:
        given = f"the shape {tuple(actions.shape)}" if isinstance(actions, Tensor) else f"a {type(actions).__name__}"
        raise WaimaiError(f"{call} returned {given}. Return a tensor of [batch, 2, order, courier], here {shape}.")
    return actions


def grid_options(agent: DispatchAgent) -> GridOptions:
    """Return what an agent is shown and what its prices mean, from its attributes."""
    return GridOptions.checked(type(agent).__name__, agent.orders, agent.nearest, agent.price_range)


def make_agent(agent_class: Any, keys: Mapping[str, Any], seed: int) -> DispatchAgent:
    """Build an agent on the CPU.

    Args:
        agent_class: A subclass of `DispatchAgent`.
        keys: Its constructor's arguments, and optionally `weights`: a training folder or a weights file.
        seed: Decides the weights where none are given.
    """
    if "weights" in (keys_of(agent_class) or ()):
        raise WaimaiError(f"{agent_class.__name__} takes `weights`, which waimai loads itself. Leave that out.")
    arguments = {key: value for key, value in keys.items() if key != "weights"}
    with torch_seed(seed):
        agent: DispatchAgent = build(agent_class, arguments, "agent", "forward")
    grid_options(agent)
    if keys.get("weights"):
        _load_weights(agent, keys["weights"])
    return agent


def load_agent(agent_class: Any, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load an agent as a policy. The arguments are those of `make_agent`."""
    agent = make_agent(agent_class, keys, seed=0)
    hashes = {"policy": source_hash(agent_class)}
    if keys.get("weights"):
        hashes["weights"] = file_hash(best_weights_path(keys["weights"]))
    else:
        warn(f"{agent_class.__name__} is untrained. Train it with `waimai train`, and name the training folder.")
    return PolicyFactory(lambda: agent, hashes)


def _load_weights(agent: DispatchAgent, weights: str) -> None:
    path = best_weights_path(weights)
    if not path.is_file():
        raise WaimaiError(
            f"There are no weights at {path}. Give a folder written by `waimai train`, or a .safetensors file from one."
        )
    try:
        agent.load_state_dict(read_tensors(path).tensors)
    except RuntimeError as error:
        first_mismatch = str(error).splitlines()[1].strip()
        raise WaimaiError(
            f"The weights {path} do not fit {type(agent).__name__}: {first_mismatch[:200]} "
            "Restore the class and keys that they were trained with, or train again."
        ) from error
