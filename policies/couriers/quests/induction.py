"""Inducing a hidden rule from traces, after Furelos-Blanco and others (2021).

The search is guided by counterexamples. The solver, clingo, is shown only traces that an earlier guess got wrong, the
shortest first, and each new guess is then checked against all traces. automata.lp is the program that it solves.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from waimai.model.config.quests.automaton import ANY, DEAD, GOAL, START, UNFINISHED, Automaton, Edge, Example
from waimai.model.config.quests.events import Event, Trace
from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.conditions import Candidates, candidate_conditions, simplify
from waimai.policies.couriers.quests.settings import OptionsConfig

try:
    import clingo
except ImportError:
    raise WaimaiError("Working out a hidden rule needs clingo: pip install 'waimai[learning]'") from None

PROGRAM = Path(__file__).with_name("automata.lp")
COUNTEREXAMPLES_PER_GUESS = 5
ADVICE = "If the rule can go back, set options.cycles = true; or raise options.parallel_edges."


class InductionError(Exception):
    """No automaton was found within the limits on time and size."""


def induce(
    traces: Mapping[tuple[Event, ...], str], guess: Automaton, counterexamples: list[Example], settings: OptionsConfig
) -> Automaton:
    """Find an automaton with the fewest states that gives every trace its outcome.

    Args:
        traces: The outcome of each trace.
        guess: The automaton so far. If it fits, this very object is returned.
        counterexamples: What the solver was shown on the way to `guess`. New ones are appended.
        settings: The limits of the search.

    Raises:
        InductionError: There is none within those limits.
    """
    deadline = monotonic() + settings.induction_seconds
    events = guess.events
    candidates = candidate_conditions(events)
    state_count = len(guess.states) if counterexamples else 1

    def fits(automaton: Automaton) -> bool:
        return all(find_counterexample(automaton, trace, outcome) is None for trace, outcome in counterexamples)

    while shortest := _shortest_counterexamples(guess, traces):
        counterexamples += [example for example in shortest if example not in counterexamples]
        facts = "".join(_facts(counterexamples, events, candidates, settings))
        while (edges := _solve(state_count, facts, candidates, deadline)) is None:
            if state_count >= settings.most_states:
                raise InductionError(f"No automaton of options.most_states = {state_count} fits the traces. {ADVICE}")
            state_count += 1
        guess = simplify(edges, events, candidates, fits)
    return guess


def find_counterexample(automaton: Automaton, trace: Trace, outcome: str) -> Example | None:
    """Return the shortest start of the trace that the automaton gets wrong, with its true outcome, or None."""
    state = START
    for length, event in enumerate(trace, start=1):
        state = automaton.step(state, event)
        ends_too_soon = state in (GOAL, DEAD) and length < len(trace)
        if ends_too_soon:
            return tuple(trace[:length]), UNFINISHED
    predicted = state if state in (GOAL, DEAD) else UNFINISHED
    return None if predicted == outcome else (tuple(trace), outcome)


def _shortest_counterexamples(automaton: Automaton, traces: Mapping[tuple[Event, ...], str]) -> list[Example]:
    found = (find_counterexample(automaton, trace, outcome) for trace, outcome in traces.items())
    distinct = dict.fromkeys(example for example in found if example is not None)
    return sorted(distinct, key=lambda example: len(example[0]))[:COUNTEREXAMPLES_PER_GUESS]


def _solve(state_count: int, facts: str, candidates: Candidates, deadline: float) -> list[Edge] | None:
    """The edges of an automaton with so many open states that fits the facts, or None if there is no such automaton."""
    control: Any = clingo.Control()
    control.add("base", [], f"{PROGRAM.read_text('utf-8')}open(0..{state_count - 1}).{facts}")
    control.ground([("base", [])])
    solutions: list[Any] = []
    with control.solve(on_model=lambda model: solutions.append(model.symbols(shown=True)), async_=True) as search:
        seconds_left = deadline - monotonic()
        if seconds_left < 0 or not search.wait(seconds_left):
            raise InductionError(f"No automaton was found within options.induction_seconds. {ADVICE}")
    if not solutions:
        return None

    conditions = list(candidates)
    edges = []
    for source, condition, destination in sorted(symbol.arguments for symbol in solutions[0]):
        edges.append(Edge(_state_name(source), conditions[condition.number], _state_name(destination)))
    return edges


def _state_name(symbol: Any) -> str:
    """The solver numbers the open states from 0."""
    text = str(symbol)
    if text in (ANY, GOAL, DEAD):
        return text
    return START if text == "0" else f"s{text}"


def _facts(
    examples: Iterable[Example], events: Sequence[Event], candidates: Candidates, settings: OptionsConfig
) -> Iterator[str]:
    """The facts that automata.lp is given, except for the number of states."""
    yield f"parallel({settings.parallel_edges})."
    if settings.cycles:
        yield "cycles."
    for condition_index, met_by in enumerate(candidates.values()):
        for event_index, event in enumerate(events):
            if event in met_by:
                yield f"holds({condition_index},{event_index})."
    yield from _prefix_tree_facts(examples, events)


def _prefix_tree_facts(examples: Iterable[Example], events: Sequence[Event]) -> Iterator[str]:
    """The traces as a tree whose root is node 0. Traces that begin alike share their first nodes."""
    children: dict[tuple[int, int], int] = {}
    for trace, outcome in examples:
        node = 0
        for event in trace:
            node = children.setdefault((node, events.index(event)), len(children) + 1)
        if outcome != UNFINISHED:
            yield f"ends({node},{outcome})."
    for (node, event_index), child in children.items():
        yield f"next({node},{event_index},{child})."
