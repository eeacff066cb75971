"""Which options a follower has."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.config.quests.events import Condition, Event


@dataclass
class OptionLibrary:
    """One option for each condition, shared by all the states that have the condition on an edge.

    An option is known by its index here. Its Q-values are kept elsewhere, in the same order.

    Attributes:
        events: Every event that can happen in the scenario.
        conditions: The condition that each option tries to make true.
        transitions_learned: How many sampled transitions each option has learned from.
    """

    events: Sequence[Event]
    conditions: list[Condition] = field(default_factory=list)
    transitions_learned: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.conditions)

    def copy(self) -> "OptionLibrary":
        """Return a library that later additions and training leave unchanged."""
        return OptionLibrary(self.events, list(self.conditions), list(self.transitions_learned))

    def add(self, condition: Condition) -> None:
        """Add an untrained option."""
        self.conditions.append(condition)
        self.transitions_learned.append(0)

    def find(self, condition: Condition) -> int | None:
        """Return the option whose condition is true of the same events, however it is written, or None."""
        wanted_events = condition.among(self.events)
        for option, own_condition in enumerate(self.conditions):
            if own_condition.among(self.events) == wanted_events:
                return option
        return None

    def most_similar(self, condition: Condition) -> int | None:
        """Return the option whose events are most like the condition's, or None if the library is empty.

        Similarity is the Jaccard index of the two sets of events. A tie goes to the option that is most trained.
        """
        wanted_events = condition.among(self.events)

        def similarity_then_training(option: int) -> tuple[float, int]:
            own_events = self.conditions[option].among(self.events)
            jaccard = len(own_events & wanted_events) / max(len(own_events | wanted_events), 1)
            return jaccard, self.transitions_learned[option]

        return max(range(len(self)), key=similarity_then_training, default=None)

    def event_meets_option(self) -> Bools:
        """Return [event, option]: whether the event meets the option's condition."""
        meets = np.zeros((len(self.events), len(self)), bool)
        for option, condition in enumerate(self.conditions):
            meets[:, option] = [condition.holds(event) for event in self.events]
        return meets
