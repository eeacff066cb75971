"""How an extra, such as a quest or batteries, takes part in a run without the core knowing of it."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from waimai.model.arrays import Bools
from waimai.model.core.log import Moves, Stop
from waimai.model.economics.component import Events

if TYPE_CHECKING:
    from waimai.model.core.model import Model
    from waimai.model.core.offers import PendingOffers


class RoundHook:
    """The model calls these methods at fixed points. Each does nothing until a subclass overrides it."""

    def before_round(self) -> None:
        """The clock has reached a round and new orders are open, but the policy has seen nothing yet."""

    def before_answers(self, offers: "PendingOffers | None") -> Iterator[Any]:
        """The policy has decided, and a hook may now change `offers.chance`. Without any offer it is given None.

        Whatever it yields pauses the round, and goes to the caller of `Model.play_round`.
        """
        yield from ()

    def after_answers(self, offers: "PendingOffers", accepted: Bools) -> None:
        """The couriers have answered, and have taken on what they accepted."""

    def after_moves(self, moves: Moves) -> None:
        """The couriers have answered the policy's moves, and those who go have set out."""

    def leg_speed_factor(self, courier: int, target: int, factor: float) -> float:
        """A courier sets out for the node `target`. Return the factor on their own speed, given the one so far."""
        return factor

    def on_stop(self, stop: Stop) -> None:
        """A courier has reached a stop."""

    def ledger_events(self) -> Iterable[Events]:
        """What has happened since the last call that an economics component may pay for."""
        return ()


HookFactory = Callable[["Model"], Iterable[RoundHook]]
"""Called once the model has its fleet and its orders. It gives no hooks where the scenario does not ask for them."""
