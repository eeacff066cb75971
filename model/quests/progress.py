"""How far each courier has come in the quest. It is open to the whole fleet, once a shift."""

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.fleet import Fleet
from waimai.model.quests.automaton import DEAD, GOAL, START, UNFINISHED
from waimai.model.quests.events import Event
from waimai.model.settings import World


class Progress:
    """A trace stops with the event that ends its quest."""

    def __init__(self, world: World, fleet: Fleet) -> None:
        self.automaton, self.deadline_min = world.automaton, np.minimum(fleet.shift_end_min, world.end_min)
        self.state, self.traces = [START] * len(fleet), [list[Event]() for _ in range(len(fleet))]
        self.events, self.ended_min = np.zeros(len(fleet), int), np.full(len(fleet), np.nan)

    def record(self, courier: int, event: Event, minute: float) -> None:
        if event and self.state[courier] not in (GOAL, DEAD) and minute < self.deadline_min[courier]:
            self.traces[courier].append(event)
            self.events[courier] += 1
            self.state[courier] = state = self.automaton.step(self.state[courier], event)
            if state in (GOAL, DEAD):
                self.ended_min[courier] = minute

    def outcome(self, courier: int) -> str:
        return state if (state := self.state[courier]) in (GOAL, DEAD) else UNFINISHED

    @property
    def won(self) -> Bools:
        return np.array([state == GOAL for state in self.state], bool)
