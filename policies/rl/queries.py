"""How an episode asks a network for its outputs, without holding the network.

An episode is a generator. It yields a query whenever it needs a network, is sent the answer, and returns its result:

    def episode(model):
        while model.running:
            scores = yield Query("critic", (features_of(model.observe()),))
            model.apply(offers_from(scores))
        return model.ledger.reward()

An actor answers queries. So the same episode can be played alone, or side by side with others in any process, while
one actor answers them all in one forward pass.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

Result = TypeVar("Result")


class Query(NamedTuple):
    """Asks one network for its output on some rows. The answer is an array with the same number of rows.

    Attributes:
        network: The network's name.
        inputs: The arguments of its `forward`, each with a row for each item on axis 0. Their other axes and their
            types must be the same in every query to that network.
    """

    network: str
    inputs: tuple[np.ndarray, ...]


Asking = Generator[Query, np.ndarray, Result]
"""A generator that yields queries, is sent their answers, and returns a result."""

AnyAsking = Generator[Any, Any, Result]
"""As `Asking`, for an actor that has its own types of query and answer."""

Actor = Callable[[Sequence[Any]], list[Any]]
"""Returns the answer to each of some queries, in their order."""


def answer_alone(asking: AnyAsking[Result], actor: Actor) -> Result:
    """Run one generator to its end in this process, and return its result.

    Args:
        asking: A generator that has not been started.
        actor: Answers each of its queries.
    """
    answer = None
    while True:
        try:
            query = asking.send(answer)
        except StopIteration as stop:
            return stop.value
        [answer] = actor([query])
