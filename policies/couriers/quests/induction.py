"""Working a hidden rule out from traces, after Furelos-Blanco and others (2021).

clingo is shown only traces that an earlier guess got wrong, the shortest first. Each guess is then held against all.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from waimai.model.config.quests.automaton import ANY, DEAD, GOAL, START, UNFINISHED, Automaton, Edge, Example
from waimai.model.config.quests.events import Event, Trace
from waimai.model.errors import WaimaiError
from waimai.policies.couriers.quests.conditions import Catalogue, catalogue, tidied
from waimai.policies.couriers.quests.settings import OptionsConfig

try:
    import clingo
except ImportError:
    raise WaimaiError("Working out a hidden rule needs clingo: pip install 'waimai[learning]'") from None

NEW_EXAMPLES = 5
LOOSER = "If the rule can go back, set options.cycles = true; or raise options.parallel_edges."


class NoAutomaton(Exception):
    """None was found within the limits."""


def contradiction(automaton: Automaton, trace: Trace, outcome: str) -> Example | None:
    """The shortest start of the trace that the automaton gets wrong."""
    state = START
    for count, event in enumerate(trace, 1):
        if (state := automaton.step(state, event)) in (GOAL, DEAD) and count < len(trace):
            return tuple(trace[:count]), UNFINISHED
    return None if outcome == (state if state in (GOAL, DEAD) else UNFINISHED) else (tuple(trace), outcome)


def induce(
    traces: Mapping[tuple[Event, ...], str], guess: Automaton, examples: list[Example], settings: OptionsConfig
) -> Automaton:
    """An automaton with the fewest states that fits the `traces`. It is `guess`, if that fits.

    `examples` are those that clingo has been shown on the way to `guess`, and are added to.
    """
    deadline, known = monotonic() + settings.induction_seconds, catalogue(guess.events)
    states = len(guess.states) if examples else 1

    def fits(automaton: Automaton) -> bool:
        return not any(contradiction(automaton, *example) for example in examples)

    while wrong := dict.fromkeys(filter(None, (contradiction(guess, *pair) for pair in traces.items()))):
        examples += [one for one in sorted(wrong, key=lambda one: len(one[0]))[:NEW_EXAMPLES] if one not in examples]
        facts = "".join(_facts(examples, guess.events, known, settings))
        while (edges := _solve(f"open(0..{states - 1}).{facts}", known, deadline)) is None:
            if (states := states + 1) > settings.most_states:
                raise NoAutomaton(f"No automaton of options.most_states = {states - 1} fits the traces. {LOOSER}")
        guess = tidied(edges, guess.events, known, fits)
    return guess


def _solve(facts: str, known: Catalogue, deadline: float) -> list[Edge] | None:
    control: Any = clingo.Control()
    control.add("base", [], Path(__file__).with_name("automata.lp").read_text("utf-8") + facts)
    control.ground([("base", [])])
    found: list[Any] = []
    with control.solve(on_model=lambda model: found.append(model.symbols(shown=True)), async_=True) as search:
        if monotonic() > deadline or not search.wait(max(deadline - monotonic(), 0)):
            raise NoAutomaton(f"No automaton was found within options.induction_seconds. {LOOSER}")
    if not found:
        return None

    def name(state: Any) -> str:
        return {"0": START, ANY: ANY, GOAL: GOAL, DEAD: DEAD}.get(str(state), f"s{state}")

    conditions, edges = list(known), sorted(symbol.arguments for symbol in found[0])
    return [Edge(name(at), conditions[when.number], name(to)) for at, when, to in edges]


def _facts(
    examples: Iterable[Example], events: Sequence[Event], known: Catalogue, settings: OptionsConfig
) -> Iterator[str]:
    yield f"parallel({settings.parallel_edges})." + "cycles." * settings.cycles
    for number, among in enumerate(known.values()):
        yield from (f"holds({number},{at})." for at, event in enumerate(events) if event in among)
    nodes: dict[tuple[int, int], int] = {}
    for trace, outcome in examples:
        node = 0
        for event in trace:
            node = nodes.setdefault((node, events.index(event)), len(nodes) + 1)
        if outcome != UNFINISHED:
            yield f"ends({node},{outcome})."
    yield from (f"next({node},{event},{following})." for (node, event), following in nodes.items())
