"""How far each courier has come in the quest. It is open to the whole fleet, once, in the scored minutes."""

from bisect import bisect_right

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.config.quests.automaton import DEAD, GOAL, START, UNFINISHED
from waimai.model.config.quests.events import Event
from waimai.model.config.simulation import SimulationConfig
from waimai.model.core.fleet import Fleet


class Progress:
    """A trace stops with the event that ends its quest."""

    def __init__(self, config: SimulationConfig, fleet: Fleet) -> None:
        self.automaton, (self.opens_min, closes_min) = config.automaton, config.scored_span
        self.deadline_min = np.minimum(fleet.shift_end_min, closes_min)
        self.state, self.traces = [START] * len(fleet), [list[Event]() for _ in range(len(fleet))]
        self.events, self.ended_min = np.zeros(len(fleet), int), np.full(len(fleet), np.nan)
        self._coming: list[tuple[float, int, Event]] = []

    def record(self, courier: int, event: Event, minute: float) -> None:
        """It may lie ahead: a courier who steps up to a counter has yet to get the meal."""
        if self.opens_min <= minute < self.deadline_min[courier]:
            self._coming.append((minute, courier, event))

    def catch_up(self, now: float) -> None:
        self._coming.sort(key=lambda coming: coming[0])
        due = bisect_right(self._coming, now, key=lambda coming: coming[0])
        for minute, courier, event in self._coming[:due]:
            if self.state[courier] not in (GOAL, DEAD):
                self.traces[courier].append(event)
                self.events[courier] += 1
                self.state[courier] = state = self.automaton.step(self.state[courier], event)
                self.ended_min[courier] = minute if state in (GOAL, DEAD) else np.nan
        del self._coming[:due]

    def outcome(self, courier: int) -> str:
        return state if (state := self.state[courier]) in (GOAL, DEAD) else UNFINISHED

    @property
    def won(self) -> Bools:
        return np.array([state == GOAL for state in self.state], bool)
