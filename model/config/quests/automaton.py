"""A quest's rule: a deterministic automaton over events. An event that meets no edge leaves the state as it is."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from waimai.model.config.quests.events import FLAT, STATION, Condition, Event, Trace, in_words
from waimai.model.errors import suggest

START = "start"
GOAL = "goal"
DEAD = "dead"
ANY = "any"  # An edge at this state leaves every open state.
UNFINISHED = "unfinished"
OUTCOMES = (GOAL, DEAD, UNFINISHED)

Example = tuple[tuple[Event, ...], str]
"""A trace and its outcome. All that comes before its last event is an unfinished trace."""


class Edge(NamedTuple):
    """At the state `at`, an event that meets `when` leads to the state `to`."""

    at: str
    when: Condition
    to: str

    def written(self) -> dict[str, str]:
        """The edge as a scenario writes it."""
        return {"at": self.at, "when": str(self.when), "to": self.to}


class Automaton:
    """A quest's rule. A faulty one raises `ValueError`.

    Attributes:
        events: Every event that can happen.
        states: The states in which the quest is still open, from `start` on.
        edges: The edges that change the state. One at `any` is given once for each open state.
    """

    def __init__(self, edges: Iterable[Edge], events: Sequence[Event]) -> None:
        written = list(edges)
        open_states = [state for state in _states_in(written) if state not in (GOAL, DEAD, ANY)]
        unfolded = _unfold(written, open_states)
        self.events = events
        self._transitions = _transitions(unfolded, events)
        self.edges = [edge for edge in dict.fromkeys(unfolded) if edge.at != edge.to]
        # Stored values go by the order of the states, so it must be one that `edges` alone give again.
        in_order = dict.fromkeys(_states_in(self.edges) + open_states)
        self.states = [state for state in in_order if state in open_states]

    def step(self, state: str, event: Event) -> str:
        """The state after one event."""
        edge = self._transitions.get((state, event))
        return edge.to if edge else state

    def follow(self, trace: Trace, state: str = START) -> str:
        """The state after all the events of a trace."""
        for event in trace:
            state = self.step(state, event)
        return state

    def classify(self, trace: Trace) -> str:
        """The outcome of a trace, as one of `OUTCOMES`."""
        state = self.follow(trace)
        return state if state in (GOAL, DEAD) else UNFINISHED

    def promising(self, state: str) -> list[Edge]:
        """The edges from a state that can be taken, and after which the goal can still be reached."""
        usable = [edge for edge in self.edges if edge.when.among(self.events)]
        can_win = {GOAL}
        while more := {edge.at for edge in usable if edge.to in can_win} - can_win:
            can_win |= more
        return [edge for edge in usable if edge.at == state and edge.to in can_win]

    def folded(self) -> list[Edge]:
        """The edges, with one that every state has given once, at `any`."""
        counts = Counter((edge.when, edge.to) for edge in self.edges)
        shared = [Edge(ANY, when, to) for (when, to), count in counts.items() if 1 < count == len(self.states)]
        own = [edge for edge in self.edges if edge._replace(at=ANY) not in shared]
        return own + shared

    def digest(self) -> str:
        """A hash that tells two rules apart without disclosing either."""
        written = sorted(str(edge.written()) for edge in self.edges)
        return hashlib.sha256(repr(written).encode()).hexdigest()[:16]

    def check_whole(self) -> None:
        """Refuse a state that is never entered or never left, which is mostly misspelt, and an edge never taken."""
        entered = {START} | {edge.to for edge in self.edges}
        left = {edge.at for edge in self.edges}
        for state in self.states:
            if state not in entered or state not in left:
                fault = "leads to" if state not in entered else "leaves"
                others = [other for other in (*self.states, GOAL, DEAD) if other != state]
                raise ValueError(f"no edge {fault} {state!r}. Add one, or mend the name. {suggest(state, others)}")
        for edge in self.edges:
            if not edge.when.among(self.events):
                raise ValueError(f"'{edge.when}' is true of no event. An edge takes one event; give each its own")

    def check_winnable(self, most_orders: int) -> None:
        """Refuse a quest that no shift can win, when a courier has at most `most_orders` in hand."""
        reachable = self._reachable_states(most_orders)
        if GOAL in reachable:
            return
        blocked = [edge for edge in self.edges if edge.at in reachable and edge.to not in reachable | {DEAD}]
        if not blocked:
            advice = "Add an edge to it"
        elif blocked[-1].when.among(self.events):
            advice = f"At {blocked[-1].at!r}, '{blocked[-1].when}' can never be met; mend the edges before it"
        else:
            advice = f"'{blocked[-1].when}' needs batteries; set battery.range_km"
        raise ValueError(f"the quest cannot be won: no shift reaches {GOAL!r}. {advice}")

    def _reachable_states(self, most_orders: int) -> set[str]:
        """Nobody delivers what they have not picked up, or runs flat twice on one battery."""
        reached = [(START, 0, False)]
        for state, load, is_flat in reached:
            for event in self.events:
                next_load = load + ("picked" in event) - ("delivered" in event)
                if not 0 <= next_load <= most_orders or (is_flat and event == FLAT):
                    continue
                next_is_flat = event == FLAT or (is_flat and event != STATION)
                following = (self.step(state, event), next_load, next_is_flat)
                if following not in reached:
                    reached.append(following)
        return {state for state, _, _ in reached}


def _states_in(edges: Iterable[Edge]) -> list[str]:
    """`start`, and then each state in the order in which the edges first name it."""
    named = [START]
    for edge in edges:
        named += [edge.at, edge.to]
    return list(dict.fromkeys(named))


def _unfold(edges: Iterable[Edge], open_states: Sequence[str]) -> list[Edge]:
    """The edges, with each one at `any` given once for every open state."""
    unfolded = []
    for edge in edges:
        sources = open_states if edge.at == ANY else [edge.at]
        unfolded += [edge._replace(at=state) for state in sources]
    return unfolded


def _transitions(edges: Iterable[Edge], events: Sequence[Event]) -> dict[tuple[str, Event], Edge]:
    """The edge that each event takes from each state."""
    transitions: dict[tuple[str, Event], Edge] = {}
    for edge in edges:
        if edge.at in (GOAL, DEAD) or edge.to == ANY:
            raise ValueError(f"no edge can lead from {edge.at!r} to {edge.to!r}; remove it, or name another state")
        for event in filter(edge.when.holds, events):
            first = transitions.setdefault((edge.at, event), edge)
            if first.to != edge.to:
                raise ValueError(
                    f"the quest is not deterministic: at {edge.at!r}, the event {', '.join(in_words(event))} meets "
                    f"both '{first.when}' (to {first.to!r}) and '{edge.when}' (to {edge.to!r}). Add a `not` to one"
                )
    return transitions
