"""Entering orders in Mesa's lists of agents only once somebody reads those lists."""

import itertools
from collections.abc import Iterator
from typing import Any

import mesa

from waimai.model.core.courier import Courier
from waimai.model.core.orders import Order


class _AgentIds:
    def __getitem__(self, model: "LazyRegistry") -> Iterator[int]:
        return model._agent_ids


# Mesa 3.3 counts agent ids in a class-level table keyed by model, which would keep every model alive for ever.
_MESA_HAS_ID_TABLE = isinstance(getattr(mesa.Agent, "_ids", None), dict)
if _MESA_HAS_ID_TABLE:
    Courier._ids = Order._ids = _AgentIds()


class LazyRegistry(mesa.Model):
    """A Mesa model whose orders join `agents` and `agents_by_type` when one is first read, and at once from then on.

    Most runs never read them, and entering each order there and taking it out again would take a tenth of their time.

    Attributes:
        orders: The orders that are in the model, by their row in the order book.
        registers_orders: Whether they are in Mesa's lists yet.
    """

    def __init__(self, seed: int) -> None:
        self.orders: dict[int, Order] = {}
        self.registers_orders = False
        self._last_order: Order | None = None
        self._agent_ids = itertools.count(1)
        self.agent_id_counter = 1  # Later versions of Mesa count with this.
        super().__init__(rng=seed)

    @property
    def agents(self) -> Any:
        self._register_orders()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        self._register_orders()
        return super().agents_by_type

    @property
    def agent_types(self) -> list[type]:
        self._register_orders()
        return super().agent_types

    def register_agent(self, agent: mesa.Agent) -> None:
        """Enter an agent in Mesa's lists. Mesa calls this for each new one.

        Args:
            agent: If it is an order, it may be entered later.
        """
        if self.registers_orders or type(agent) is not Order:
            if _MESA_HAS_ID_TABLE and not isinstance(agent, Courier | Order):
                agent.unique_id = next(self._agent_ids)  # The table's id for a user's agent may be a courier's.
            super().register_agent(agent)
            return
        self._last_order = agent
        if agent.unique_id is None:  # Later versions of Mesa number an agent only here.
            agent.unique_id = self.agent_id_counter
            self.agent_id_counter += 1

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Take an agent off Mesa's lists. Its `remove` calls this.

        Args:
            agent: Any agent of this model.
        """
        self._register_orders()
        super().deregister_agent(agent)

    def remove_all_agents(self) -> None:
        """As in Mesa, for the orders too."""
        self._register_orders()
        super().remove_all_agents()

    def _register_orders(self) -> None:
        """Enter the orders under the ids that they have, which so do not depend on when the lists are first read."""
        if self.registers_orders:
            return
        self.registers_orders = True
        next_id = self.agent_id_counter
        for order in self.orders.values():
            self.agent_id_counter = order.unique_id
            self.register_agent(order)
        if self._last_order and not self.orders:  # Mesa lists a type only once it has seen an agent of it.
            self.register_agent(self._last_order)
            self._last_order.remove()
        self.agent_id_counter = next_id
