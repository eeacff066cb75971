"""Naming the decision that breaks a rule."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.errors import WaimaiError
from waimai.model.market.decisions import Move, Offer

Value = TypeVar("Value")


class DecisionError(WaimaiError):
    """A decision that breaks the rules."""


def fault(decision: object, problem: str) -> DecisionError:
    """The error that names a decision, and says what is wrong with it."""
    return DecisionError(f"{_describe(decision)}: {problem.rstrip('.')}.")


def require(holds: Bools, decisions: Sequence[object], problem: str, values: Any = None) -> None:
    """Raise for the first of the decisions for which a rule does not hold. Its value fills the `{}` of `problem`."""
    if not holds.all():
        first = int(holds.argmin())
        raise fault(decisions[first], problem if values is None else problem.format(values[first]))


def converted(
    convert: Callable[[Any], Value], values: list[Any], owners: Iterable[object], problem: str
) -> list[Value]:
    """Convert each value. One that cannot be is the fault of its owner, and fills the `{}` of `problem`."""
    done: list[Value] = []
    try:
        done.extend(map(convert, values))  # It keeps those before a failure.
    except (TypeError, ValueError):
        raise fault(list(owners)[len(done)], problem.format(values[len(done)])) from None
    return done


def _describe(decision: object) -> str:
    if isinstance(decision, Offer):
        orders = f"[{', '.join(map(str, decision.orders))}]" if np.iterable(decision.orders) else decision.orders
        return f"Offer(courier={decision.courier}, orders={orders})"
    if isinstance(decision, Move):
        return f"Move(courier={decision.courier}, node={decision.node})"
    return repr(decision)
