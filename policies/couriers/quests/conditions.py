"""The conditions that an induced rule may use, and simplifying a rule as far as its examples allow."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from waimai.model.config.quests.automaton import ANY, DEAD, START, Automaton, Edge
from waimai.model.config.quests.events import Condition, Event

Candidates = dict[Condition, frozenset[Event]]
"""Conditions, each with the events that meet it. The simplest come first: the shortest, and of those the broadest."""

MOST_TRUE_WORDS = 3


def candidate_conditions(events: Sequence[Event]) -> Candidates:
    """Return the conditions that an edge may have. Of several that mean the same, only the simplest is kept."""

    def complexity(condition: Condition) -> tuple[int, int, str]:
        word_count = len(condition.true | condition.false)
        return word_count, -len(condition.among(events)), str(condition)

    conditions = _short_conditions(events) + [_exact_condition(event, events) for event in events]
    simplest_for: dict[frozenset[Event], Condition] = {}
    for condition in sorted(conditions, key=complexity):
        simplest_for.setdefault(condition.among(events), condition)
    return {condition: met_by for met_by, condition in simplest_for.items() if met_by}


def _short_conditions(events: Sequence[Event]) -> list[Condition]:
    """A few words that can be true together, with at most one `not`."""
    word_sets: set[Event] = set()
    for event in events:
        for size in range(1, MOST_TRUE_WORDS + 1):
            word_sets.update(Event(words) for words in itertools.combinations(event, size))

    all_words = Event().union(*events)
    conditions = []
    for true_words in word_sets:
        conditions.append(Condition(true_words))
        conditions += [Condition(true_words, Event({word})) for word in all_words]
    return conditions


def _exact_condition(event: Event, events: Sequence[Event]) -> Condition:
    """The condition that is true of this event alone."""
    longer_events = [other for other in events if other > event]
    return Condition(event, Event().union(*longer_events) - event)


def simplify(
    edges: list[Edge], events: Sequence[Event], candidates: Candidates, fits: Callable[[Automaton], bool]
) -> Automaton:
    """Drop edges and simplify conditions, one at a time, for as long as the rule still `fits`.

    A simpler rule is more likely to be right about traces that it has not been shown.
    """

    def is_acceptable(trial: list[Edge]) -> bool:
        try:
            automaton = Automaton(trial, events)
        except ValueError:  # It is not deterministic.
            return False
        return fits(automaton)

    improved = True
    while improved:
        improved = False
        for edge in list(edges):
            if edge not in edges:  # An earlier step of this pass has replaced it.
                continue
            for trial in _simpler_rules(edge, edges, candidates):
                if is_acceptable(trial):
                    edges = trial
                    improved = True
                    break
    return Automaton(sorted(edges, key=_reading_order), events)


def _reading_order(edge: Edge) -> tuple[bool, bool, str, str]:
    """Edges from `start` come first, and edges from `any` last."""
    return edge.at != START, edge.at == ANY, edge.at, edge.to


def _simpler_rules(edge: Edge, edges: list[Edge], candidates: Candidates) -> Iterator[list[Edge]]:
    """The rule without the edge, and then the rule with each simpler edge in its place."""
    yield [other for other in edges if other != edge]
    for replacement in _simpler_edges(edge, candidates):
        kept = [other for other in edges if other != edge and not _covers(replacement, other, candidates)]
        yield [*kept, replacement]


def _simpler_edges(edge: Edge, candidates: Candidates) -> list[Edge]:
    """The edge with each simpler condition that shares an event with its own. A dead end is first tried from `any`."""
    simpler = itertools.takewhile(lambda condition: condition != edge.when, candidates)
    overlapping = [condition for condition in simpler if candidates[condition] & candidates[edge.when]]
    from_same_state = [edge._replace(when=condition) for condition in overlapping]
    if edge.to != DEAD or edge.at == ANY:
        return from_same_state
    from_any_state = [Edge(ANY, condition, DEAD) for condition in (*overlapping, edge.when)]
    return from_any_state + from_same_state


def _covers(edge: Edge, other: Edge, candidates: Candidates) -> bool:
    """Whether `edge` is taken whenever `other` is, and leads to the same state."""
    return edge.to == other.to and edge.at in (ANY, other.at) and candidates[other.when] <= candidates[edge.when]
