"""Working out a hidden rule from traces."""

import itertools

import pytest
from support import edges

from waimai.model.config.quests.automaton import UNFINISHED, Automaton
from waimai.model.config.quests.events import ARRIVED, HOME, LATE, ON_TIME, PICKED, STATION, Condition, Event
from waimai.model.config.quests.settings import read_rule
from waimai.policies.couriers.quests.induction import InductionError, induce
from waimai.policies.couriers.quests.settings import OptionsConfig

WEST = Event({"west"})


def rule(*lines):
    return read_rule(edges(*lines), ["west"], batteries=True)


def every_trace(truth, events, longest):
    """Each trace of these events that does not go on after its quest has ended, with its outcome."""
    traces = {}
    for length in range(1, longest + 1):
        for trace in itertools.product(events, repeat=length):
            if truth.classify(trace[:-1]) == UNFINISHED:
                traces[trace] = truth.classify(trace)
    return traces


def test_an_automaton_is_recovered_exactly_from_a_small_complete_set():
    truth = rule("start: picked and west -> s1", "s1: on_time -> s2", "s2: station -> goal", "any: late -> dead")
    events = [PICKED, PICKED | WEST, ON_TIME, ON_TIME | WEST, LATE, LATE | WEST, STATION, ARRIVED | WEST]
    induced = induce(every_trace(truth, events, 4), Automaton([], truth.events), [], OptionsConfig())
    assert set(induced.edges) == set(truth.edges)


def test_a_rule_that_goes_back_needs_cycles_and_the_limits_are_told():
    truth = rule("start: on_time -> s1", "s1: late -> start", "s1: station -> goal")
    traces = every_trace(truth, [ON_TIME, ON_TIME | HOME, LATE, STATION], 6)
    empty = Automaton([], truth.events)
    assert set(induce(traces, empty, [], OptionsConfig(cycles=True)).edges) == set(truth.edges)
    with pytest.raises(InductionError, match=r"most_states = 3 fits.*options\.cycles = true"):
        induce(traces, empty, [], OptionsConfig(most_states=3))
    with pytest.raises(InductionError, match=r"within options\.induction_seconds"):
        induce(traces, empty, [], OptionsConfig(induction_seconds=1e-6))


def test_a_condition_reads_as_it_is_written():
    assert Condition.parse("!home&& picked & west", ["west"]) == (PICKED | WEST, HOME)
    assert str(Condition.parse("north and not home and picked", ["north"])) == "picked and north and not home"
