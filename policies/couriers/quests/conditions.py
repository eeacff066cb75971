"""The conditions that an induced rule may have, and making a rule's as few and as plain as its examples allow."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from waimai.model.config.quests.automaton import ANY, DEAD, START, Automaton, Edge
from waimai.model.config.quests.events import Condition, Event

Catalogue = dict[Condition, frozenset[Event]]
"""Conditions with the events that meet them: the shortest first, and among those the broadest."""


def catalogue(events: Sequence[Event]) -> Catalogue:
    """One way to write each set of events that needs at most one `not`; and each event exactly."""
    words, found = sorted(Event().union(*events)), dict[frozenset[Event], Condition]()
    trues = {Event(part) for event in events for size in (1, 2, 3) for part in itertools.combinations(event, size)}
    written = [Condition(true, Event(false)) for true in trues for false in ((), *([word] for word in words))]
    written += [Condition(event, Event().union(*(more for more in events if more > event)) - event) for event in events]
    for condition in sorted(written, key=lambda one: (len(one.true | one.false), -len(one.among(events)), str(one))):
        found.setdefault(condition.among(events), condition)
    return {condition: among for among, condition in found.items() if among}


def tidied(
    edges: list[Edge], events: Sequence[Event], known: Catalogue, fits: Callable[[Automaton], bool]
) -> Automaton:
    """Take small steps to a plainer rule, for as long as one still `fits`. A plain rule carries over to new traces."""

    def will_do(trial: list[Edge]) -> bool:
        with suppress(ValueError):  # It is not deterministic.
            return fits(Automaton(trial, events))
        return False

    improved = True
    while improved:
        improved = False
        for edge in edges:
            if edge in edges and (better := next(filter(will_do, _plainer(edge, edges, known)), None)) is not None:
                edges, improved = better, True
    return Automaton(sorted(edges, key=lambda edge: (edge.at != START, edge.at == ANY, edge.at, edge.to)), events)


def _plainer(edge: Edge, edges: list[Edge], known: Catalogue) -> Iterator[list[Edge]]:
    """The rule without the edge, or with a plainer one in the place of it and of those that that takes in."""
    yield [other for other in edges if other != edge]
    earlier = [when for when in itertools.takewhile(edge.when.__ne__, known) if known[when] & known[edge.when]]
    trials = [Edge(ANY, when, DEAD) for when in (*earlier, edge.when) if edge.to == DEAD and edge.at != ANY]
    for new in trials + [edge._replace(when=when) for when in earlier]:
        taken_in = [
            one for one in edges if one.to == new.to and new.at in (ANY, one.at) and known[one.when] <= known[new.when]
        ]
        yield [*(one for one in edges if one not in (edge, *taken_in)), new]
