"""One option for each condition, whichever states have it on an edge."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.config.quests.events import Condition, Event


@dataclass
class Bank:
    """`trained` counts the steps that each option has learned from."""

    events: Sequence[Event]
    conditions: list[Condition] = field(default_factory=list)
    trained: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.conditions)

    def copy(self) -> "Bank":
        return Bank(self.events, list(self.conditions), list(self.trained))

    def find(self, condition: Condition) -> int | None:
        wanted = condition.among(self.events)
        return next((at for at, own in enumerate(self.conditions) if own.among(self.events) == wanted), None)

    def most_similar(self, condition: Condition) -> int | None:
        """By the share of their events that two conditions have in common; on a tie, the most trained."""
        wanted = condition.among(self.events)

        def likeness(at: int) -> tuple[float, int]:
            own = self.conditions[at].among(self.events)
            return len(own & wanted) / max(len(own | wanted), 1), self.trained[at]

        return max(range(len(self)), key=likeness, default=None)

    def add(self, condition: Condition) -> None:
        self.conditions.append(condition)
        self.trained.append(0)

    def met_by(self) -> Bools:
        """[event, option]."""
        return np.array([[condition.holds(event) for condition in self.conditions] for event in self.events], bool)
