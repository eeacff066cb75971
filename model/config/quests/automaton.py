"""A quest's rule: a deterministic automaton over events. An event that meets no edge leaves the state as it is."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from waimai.model.config.quests.events import FLAT, STATION, Condition, Event, Trace, in_words
from waimai.model.errors import suggest

START, GOAL, DEAD, ANY = "start", "goal", "dead", "any"
UNFINISHED = "unfinished"
OUTCOMES = (GOAL, DEAD, UNFINISHED)
Example = tuple[tuple[Event, ...], str]
"""A trace and its outcome. All that comes before its last event is an unfinished trace."""


class Edge(NamedTuple):
    at: str
    when: Condition
    to: str

    def written(self) -> dict[str, str]:
        """As a scenario has it."""
        return {"at": self.at, "when": str(self.when), "to": self.to}


class Automaton:
    """`states` are those in which the quest is still open, from `start` on. A faulty rule raises `ValueError`."""

    def __init__(self, edges: Iterable[Edge], events: Sequence[Event]) -> None:
        edges, self.events = list(edges), events
        named = dict.fromkeys([START, *(state for edge in edges for state in (edge.at, edge.to))])
        self.states = [state for state in named if state not in (GOAL, DEAD, ANY)]
        spelt = [edge._replace(at=at) for edge in edges for at in (self.states if edge.at == ANY else [edge.at])]
        self._taken: dict[tuple[str, Event], Edge] = {}
        for edge in spelt:
            if edge.at in (GOAL, DEAD) or edge.to == ANY:
                raise ValueError(f"no edge can lead from {edge.at!r} to {edge.to!r}; remove it, or name another state")
            for event in filter(edge.when.holds, events):
                if (other := self._taken.setdefault((edge.at, event), edge)).to != edge.to:
                    raise ValueError(
                        f"the quest is not deterministic: at {edge.at!r}, the event {', '.join(in_words(event))} meets "
                        f"both '{other.when}' (to {other.to!r}) and '{edge.when}' (to {edge.to!r}). Add a `not` to one"
                    )
        self.edges = [edge for edge in dict.fromkeys(spelt) if edge.at != edge.to]
        # In an order that `edges` alone give again, as stored values go by it.
        order = dict.fromkeys([START, *(state for edge in self.edges for state in (edge.at, edge.to)), *self.states])
        self.states = [state for state in order if state in self.states]

    def step(self, state: str, event: Event) -> str:
        return edge.to if (edge := self._taken.get((state, event))) else state

    def follow(self, trace: Trace, state: str = START) -> str:
        for event in trace:
            state = self.step(state, event)
        return state

    def classify(self, trace: Trace) -> str:
        return state if (state := self.follow(trace)) in (GOAL, DEAD) else UNFINISHED

    def promising(self, state: str) -> list[Edge]:
        """The edges from a state that can be taken, and after which the goal can still be reached."""
        usable, hopeful = [edge for edge in self.edges if edge.when.among(self.events)], {GOAL}
        while more := {edge.at for edge in usable if edge.to in hopeful} - hopeful:
            hopeful |= more
        return [edge for edge in usable if edge.at == state and edge.to in hopeful]

    def folded(self) -> list[Edge]:
        """The edges, with one that every state has given once, at `any`."""
        counts = Counter(edge[1:] for edge in self.edges)
        shared = [Edge(ANY, *rest) for rest, count in counts.items() if 1 < count == len(self.states)]
        return [edge for edge in self.edges if edge._replace(at=ANY) not in shared] + shared

    def digest(self) -> str:
        """Tells two rules apart, and tells nothing of either."""
        return hashlib.sha256(repr(sorted(str(edge.written()) for edge in self.edges)).encode()).hexdigest()[:16]

    def check_whole(self) -> None:
        """These faults are mostly misspelt states."""
        entered, left = {START, *(edge.to for edge in self.edges)}, {edge.at for edge in self.edges}
        for state in self.states:
            others = [other for other in (*self.states, GOAL, DEAD) if other != state]
            if state not in entered or state not in left:
                fault = "leads to" if state not in entered else "leaves"
                raise ValueError(f"no edge {fault} {state!r}. Add one, or mend the name. {suggest(state, others)}")
        for edge in (edge for edge in self.edges if not edge.when.among(self.events)):
            raise ValueError(f"'{edge.when}' is true of no event. An edge takes one event; give each its own")

    def check_winnable(self, most_orders: int) -> None:
        """Nobody delivers what they have not picked up, or runs flat twice on one battery."""
        reached = [(START, 0, False)]
        for state, load, is_flat in reached:
            for event in self.events:
                carried = load + ("picked" in event) - ("delivered" in event)
                following = self.step(state, event), carried, event == FLAT or (is_flat and event != STATION)
                if 0 <= carried <= most_orders and not (is_flat and event == FLAT) and following not in reached:
                    reached.append(following)
        if GOAL in (states := dict.fromkeys(state for state, *_ in reached)):
            return
        why = "Add an edge to it"
        for edge in (edge for edge in self.edges if edge.at in states and edge.to not in (*states, DEAD)):
            why = f"At {edge.at!r}, '{edge.when}' can never be met; mend the edges before it"
            if not edge.when.among(self.events):
                why = f"'{edge.when}' needs batteries; set battery.range_km"
        raise ValueError(f"the quest cannot be won: no shift reaches {GOAL!r}. {why}")
