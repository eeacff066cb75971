"""The parts of a courier who pursues a quest: updates, the bank, masks and induction."""

import itertools

import numpy as np
import pytest
import torch
from support import edges

from waimai.model.config.quests.automaton import UNFINISHED, Automaton
from waimai.model.config.quests.events import ARRIVED, FLAT, HOME, LATE, ON_TIME, PICKED, STATION, Condition, Event
from waimai.model.config.quests.settings import read_rule
from waimai.model.quests.situations import Situations
from waimai.policies.couriers.quests.bank import Bank
from waimai.policies.couriers.quests.experience import Shift, spans_of, steps_of
from waimai.policies.couriers.quests.induction import NoAutomaton, induce
from waimai.policies.couriers.quests.learner import Learner
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.pursuer import Exploring, Pursuer, Turn
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.updates import update_choosers, update_options
from waimai.policies.couriers.quests.values import Cells, values_of

WEST, FEATURES, ACTIONS = Event({"west"}), ("shift_left", "ends_west"), ("accept", "refuse", "wait", "ride_west")
FORKED = "start: picked and west -> a", "start: station -> a", "a: on_time -> goal", "any: flat -> dead"
PENCIL = {
    "form": "tabular",
    "table_rate": 0.5,
    "discount": 0.9,
    "step_cost": 0.01,
    "dead_end": 2.0,
    "gap": 0.0,
    "carry": 0.0,
}


def rule(*lines):
    return read_rule(edges(*lines), ["west"], batteries=True)


def learner_of(automaton, device="cpu", **settings):
    mind = OptionPolicy("options", ["west"], True, "", False, automaton, Bank(automaton.events), {}, {})
    return Learner(mind, FEATURES, len(ACTIONS), OptionsConfig(**settings), torch.device(device))


def turn(in_west, minute, heard=0, state=0, edge=-1, action=0):
    return Turn(np.float32([0, in_west]), np.ones(4, bool), action, state, edge, minute, heard)


def row_of(values, in_west):
    return values.online.table[values.online.cells.of(np.float32([[0, in_west]]))[0]]


def test_the_semi_markov_update_matches_a_pencil():
    learner = learner_of(rule(*FORKED), **PENCIL)
    row_of(learner.choosers, 1)[:] = torch.tensor([9, 9, 0.6, 9, 9])  # Only the third edge is open at `a`.
    # The option for `station` lasts three rounds and two decisions, and the next wins in its second round.
    turns = [turn(0, 0, edge=1), turn(0, 1), turn(1, 3, heard=1, state=1, edge=2)]
    spans = spans_of([Shift((STATION, ON_TIME), "goal", 4.5, turns)], learner.mind(), 1.0, 2.0)
    update_choosers(learner.choosers, list(map(torch.from_numpy, spans)), learner.settings, 1.0)
    assert row_of(learner.choosers, 0).tolist() == pytest.approx([0, 0.5 * 0.9**3 * 0.6, 0, 0, 0])
    assert row_of(learner.choosers, 1)[2].item() == pytest.approx(0.6 + 0.5 * (0.9 - 0.6))


@pytest.mark.parametrize(
    ("event", "outcome", "more", "wanted"),
    [
        (STATION, UNFINISHED, {}, [0.81 * 0.5, 0.9, 0.81 * 0.5, 0.81 * 0.5]),
        (STATION, UNFINISHED, {"gap": 0.5}, [0.405 - 0.1, 0.9 - 0.1, 0.405 - 0.1, 0.405 - 0.1]),
        (STATION, UNFINISHED, {"carry": 0.2}, [0.405, 0.9 + 0.2 * 0.405, 0.405, 0.405]),
        (FLAT, "dead", {}, [-1.8, -1.8, -1.8, -0.9]),
    ],
)
def test_every_option_learns_from_a_step_by_its_own_reward(event, outcome, more, wanted):
    learner = learner_of(rule(*FORKED), **PENCIL | more)
    row_of(learner.options, 1)[1::4], row_of(learner.options, 0)[0::4] = 0.5, 0.2
    turns = [turn(0, 0, action=3), *[turn(1, 2, heard=1)] * (outcome == UNFINISHED)]
    steps = [
        torch.from_numpy(part[:1]) for part in steps_of([Shift((event,), outcome, 2, turns)], learner.bank.events, 1)
    ]
    update_options(learner.options, steps, torch.from_numpy(learner.bank.met_by()).float(), learner.settings, 1.0)
    assert row_of(learner.options, 0)[3::4].tolist() == pytest.approx([0.5 * (one - 0.02) for one in wanted])


def test_a_double_dqn_picks_by_one_network_and_values_by_the_other():
    values = learner_of(rule(*FORKED)).choosers
    values.online, values.target = (lambda _, row=row: torch.tensor([row]) for row in ([1.0, 2, 9], [7.0, 3, 8]))
    assert values.later(torch.zeros(1), torch.tensor([[True, True, False]])).item() == 3


@pytest.mark.parametrize("form", ["dqn", "tabular"])
def test_a_new_condition_starts_from_the_most_similar_and_on_a_tie_the_most_trained(form):
    learner = learner_of(rule("start: on_time -> a", "start: late -> a", "a: picked -> goal"), form=form)
    for tensor in learner.options.target.parameters():
        tensor.data.normal_()
    learner.bank.trained = [5, 8, 99]
    learner.adopt(rule("start: on_time and west -> a", "a: delivered -> b", "b: delivered and on_time -> goal"))
    assert list(map(str, learner.bank.conditions)) == ["on_time", "late", "picked", "on_time and west", "delivered"]
    values = values_of(learner.mind().options, np.float32([[0, 1]]), Cells(FEATURES)).reshape(5, 4)
    assert values[3:] == pytest.approx(values[:2], rel=1e-4)
    assert values[0] != pytest.approx(values[1])


@pytest.mark.parametrize("form", ["dqn", "tabular"])
@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_a_masked_option_or_action_is_never_chosen(form, epsilon):
    learner, rng = learner_of(rule(*FORKED), form=form), np.random.default_rng(0)
    mind = learner.mind()
    mind.choosers["table" if form == "tabular" else "last.bias"][..., 3:] = 1e6  # The ways to the dead end.
    pursuer, couriers = Pursuer(mind, rng, Exploring(epsilon)), np.arange(300)
    for minute, events in enumerate(([], [STATION])):
        allowed = np.eye(4, dtype=bool)[rng.integers(4, size=300)] | (rng.random((300, 4)) < 0.3)
        seen = rng.random((300, 2), np.float32)
        actions = pursuer.act(Situations(couriers, minute, seen, allowed, [events] * 300, None, FEATURES, ACTIONS))
        assert allowed[couriers, actions].all()
    first, second = ({one.turns[at].edge for one in pursuer.followers.values()} for at in (0, 1))
    assert (first == {0, 1} if epsilon else first <= {0, 1}, second) == (True, {2})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("form", ["dqn", "tabular"])
def test_a_gpu_learns_what_the_cpu_does(form):
    shifts, found = [Shift((STATION,), UNFINISHED, 5, [turn(0, 0, edge=1), turn(1, 2, 1, 1, 2)])], []
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        learner = learner_of(rule(*FORKED), device, form=form)
        learner.remember(steps_of(shifts, learner.bank.events, 1), spans_of(shifts, learner.mind(), 1, 1))
        found.append(learner.learn(8, 1.0, np.random.default_rng(0)))
    assert found[0] == pytest.approx(found[1], rel=1e-2)


def complete_set(truth, events, longest):
    """Every trace of these events, up to the end of its quest."""
    traces = (trace for size in range(1, longest + 1) for trace in itertools.product(events, repeat=size))
    return {trace: truth.classify(trace) for trace in traces if truth.classify(trace[:-1]) == UNFINISHED}


def test_an_automaton_is_recovered_exactly_from_a_small_complete_set():
    truth = rule("start: picked and west -> s1", "s1: on_time -> s2", "s2: station -> goal", "any: late -> dead")
    traces = complete_set(
        truth, [PICKED, PICKED | WEST, ON_TIME, ON_TIME | WEST, LATE, LATE | WEST, STATION, ARRIVED | WEST], 4
    )
    assert set(induce(traces, Automaton([], truth.events), [], OptionsConfig()).edges) == set(truth.edges)


def test_a_rule_that_goes_back_needs_cycles_and_the_limits_are_told():
    truth = rule("start: on_time -> s1", "s1: late -> start", "s1: station -> goal")
    traces, empty = complete_set(truth, [ON_TIME, ON_TIME | HOME, LATE, STATION], 6), Automaton([], truth.events)
    assert set(induce(traces, empty, [], OptionsConfig(cycles=True)).edges) == set(truth.edges)
    with pytest.raises(NoAutomaton, match=r"most_states = 3 fits.*options\.cycles = true"):
        induce(traces, empty, [], OptionsConfig(most_states=3))
    with pytest.raises(NoAutomaton, match=r"within options\.induction_seconds"):
        induce(traces, empty, [], OptionsConfig(induction_seconds=1e-6))


def test_a_condition_reads_as_it_is_written():
    assert Condition.parse("!home&& picked & west", ["west"]) == (PICKED | WEST, HOME)
    assert str(Condition.parse("north and not home and picked", ["north"])) == "picked and north and not home"
