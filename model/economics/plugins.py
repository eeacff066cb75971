"""A user's own component, with its answers checked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.economics.component import EventKind, Events, Money, QuotedJobs
from waimai.model.economics.ledger import BUILT_IN_KINDS
from waimai.model.errors import WaimaiError, plugin_error, suggest

EVENT_KINDS = get_args(EventKind)


@dataclass(frozen=True)
class PluginComponent:
    """`plugin` may answer with one `Money`, with several, or with None. `label` is its kind in the ledger.

    It is told only of the kinds of event that it lists as `settles`, so that it cannot book for others by oversight.
    """

    label: str
    plugin: Any

    def __post_init__(self) -> None:
        name = f"economics.{self.label}: {type(self.plugin).__name__}"
        kinds = getattr(self.plugin, "settles", None)
        if not isinstance(kinds, list | tuple | set):
            raise WaimaiError(
                f'{name} must list the kinds of event that it books, as in settles = ["delivered"]. '
                f"They are {', '.join(EVENT_KINDS)}."
            )
        for kind in kinds:
            if kind not in EVENT_KINDS:
                raise WaimaiError(
                    f"{name}.settles: no event is of the kind {kind!r}. {suggest(str(kind), EVENT_KINDS)}"
                )

    def quote(self, jobs: QuotedJobs) -> list[Money]:
        return self._ask("quote", lambda: self.plugin.quote(jobs), len(jobs))

    def settle(self, events: Events) -> list[Money]:
        if events.kind not in self.plugin.settles:
            return []
        answers = self._ask("settle", lambda: self.plugin.settle(events), len(events))
        for money in answers:
            goes_to_a_courier = np.add(np.abs(money.pay), np.abs(money.tip)) > 0
            if (goes_to_a_courier & (events.courier < 0)).any():
                raise WaimaiError(
                    f"{self._name('settle')} gave pay or a tip for a {events.kind} order that has no courier. "
                    "Multiply it by (events.courier >= 0)."
                )
        return answers

    def _ask(self, method: str, call: Callable[[], Any], rows: int) -> list[Money]:
        if not rows:
            return []
        name = self._name(method)
        with plugin_error(name):
            answer = call()
            if answer is None:
                return []
            answers = list(answer) if isinstance(answer, Iterable) else [answer]
        if not all(isinstance(money, Money) for money in answers):
            raise WaimaiError(f"{name} must return waimai.Money(...), or None. It returned {type(answer).__name__}.")
        return [self._checked(money, name, rows) for money in answers]

    def _checked(self, money: Money, name: str, rows: int) -> Money:
        kind = money.kind or self.label
        if kind in BUILT_IN_KINDS:
            raise WaimaiError(f"{name} books under {kind!r}, which is a built-in kind of the ledger. Choose another.")
        platform, pay, tip = (_column(getattr(money, field), field, name, rows) for field in ("platform", "pay", "tip"))
        return Money(platform, pay, tip, kind)

    def _name(self, method: str) -> str:
        return f"economics.{self.label}: {type(self.plugin).__name__}.{method}()"


def _column(amount: Any, field: str, name: str, rows: int) -> Floats:
    try:
        column = np.broadcast_to(np.asarray(amount, float), rows)
    except (TypeError, ValueError):
        raise WaimaiError(f"{name} must give `{field}` as one number, or one for each of the {rows} rows.") from None
    if not np.isfinite(column).all():
        raise WaimaiError(f"{name} gave a NaN or infinite `{field}`. Return a finite amount for every row.")
    return column
