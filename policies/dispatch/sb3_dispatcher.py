"""An agent that Stable-Baselines3 trained on `waimai/Dispatch-v0`, as a dispatch policy."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waimai.model.config.sections import Section, Span
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Offer
from waimai.model.market.market import Market
from waimai.model.storage import file_hash
from waimai.policies.dispatch.pair_grid import PRICE_RANGE, PairGrid, empty_observation
from waimai.policies.plugins import PolicyFactory, checked_keys

if TYPE_CHECKING:
    from waimai.policies.rl.sb3_policy import Sb3Policy


class Sb3DispatcherKeys(Section):
    """What the agent's file does not say of its environment."""

    weights: str
    """The agent's file. It is filled in from the policy's name."""
    vec_normalize: str | None = None
    """The statistics that `VecNormalize.save` wrote."""
    price_range: Span = PRICE_RANGE
    """The prices, as multiples of base pay, that the actions -1 and 1 stood for."""


class Sb3Dispatcher:
    """Shows the agent each round as the environment does, and makes the offers of its action.

    Args:
        agent: The loaded policy. Its action's shape says how many orders and couriers it is shown.
        price_range: The prices, as multiples of base pay, that the actions -1 and 1 stand for.
    """

    def __init__(self, agent: "Sb3Policy", price_range: tuple[float, float]) -> None:
        self._agent = agent
        self._price_range = price_range
        self._state = None

    def dispatch(self, market: Market) -> list[Offer]:
        _, orders, nearest = self._agent.action_space.shape
        grid = PairGrid(market, orders, nearest)
        action, self._state = self._agent.act(grid.observation(), self._state)
        return grid.offers(action, self._price_range)


def load_sb3_dispatcher(_: None, keys: Mapping[str, Any]) -> PolicyFactory:
    """Load the agent once. All episodes share it."""
    from waimai.policies.rl.sb3_policy import Sb3Policy  # It imports torch.

    path = Path(keys["weights"])
    settings = checked_keys(Sb3DispatcherKeys, keys, f"Agent {path.name}")
    agent = Sb3Policy(path, settings.vec_normalize)

    _, orders, nearest = agent.action_space.shape
    shown = {name: array.shape for name, array in empty_observation(orders, nearest).items()}
    expected = {name: space.shape for name, space in agent.observation_space.items()}
    if expected != shown:
        raise WaimaiError(
            f"{path.name} observes {expected}, and waimai/Dispatch-v0 shows {shown}. "
            "Train it with no wrapper that changes observations, other than VecNormalize."
        )
    return PolicyFactory(partial(Sb3Dispatcher, agent, settings.price_range), {"weights": file_hash(path)})
