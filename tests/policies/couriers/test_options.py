"""How a quest's followers learn and act: the updates, the library of options, and the masks."""

import numpy as np
import pytest
import torch
from support import edges

from waimai.model.config.quests.automaton import DEAD, GOAL, UNFINISHED
from waimai.model.config.quests.events import FLAT, ON_TIME, STATION
from waimai.model.config.quests.settings import read_rule
from waimai.model.quests.situations import Situations
from waimai.policies.couriers.quests.behaviours import NO_EDGE, Decision, FollowerExploration, OptionBehaviour
from waimai.policies.couriers.quests.learner import OptionLearner
from waimai.policies.couriers.quests.library import OptionLibrary
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.q_values import Discretizer, compute_q_values
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.quests.transitions import (
    MetaTransition,
    OptionTransition,
    Trajectory,
    meta_transitions,
    option_transitions,
)
from waimai.policies.couriers.quests.updates import update_meta_controllers, update_options

FEATURES = ("shift_left", "ends_west")
ACTIONS = ("accept", "refuse", "wait", "ride_west")
# It has five edges, because the last line stands for one from `start` and one from `a`.
FORKED = ("start: picked and west -> a", "start: station -> a", "a: on_time -> goal", "any: flat -> dead")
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
    policy = OptionPolicy("options", ["west"], True, "", False, automaton, OptionLibrary(automaton.events), {}, {})
    return OptionLearner(policy, FEATURES, len(ACTIONS), OptionsConfig(**settings), torch.device(device))


def decision(*, in_west, minute, events_seen=0, state=0, edge=NO_EDGE, action=0):
    return Decision(np.float32([0, in_west]), np.ones(4, bool), action, state, edge, minute, events_seen)


def table_row(q_function, *, in_west):
    """A view of the table's row for a courier who is, or is not, in the west."""
    (row,) = q_function.online.discretizer.rows(np.float32([[0, in_west]]))
    return q_function.online.table[row]


def test_the_semi_markov_update_matches_a_pencil():
    learner = learner_of(rule(*FORKED), **PENCIL)
    table_row(learner.meta_q, in_west=True)[:] = torch.tensor([9, 9, 0.6, 9, 9])  # Only the third edge is open at `a`.
    # The option for `station` lasts three rounds and two decisions, and the next wins in its second round.
    decisions = [
        decision(in_west=False, minute=0, edge=1),
        decision(in_west=False, minute=1),
        decision(in_west=True, minute=3, events_seen=1, state=1, edge=2),
    ]
    trajectory = Trajectory((STATION, ON_TIME), GOAL, 4.5, decisions)
    columns = meta_transitions([trajectory], learner.policy(), round_min=1.0, dead_end_penalty=2.0)

    update_meta_controllers(learner.meta_q, MetaTransition._make(map(torch.from_numpy, columns)), learner.settings, 1.0)

    assert table_row(learner.meta_q, in_west=False).tolist() == pytest.approx([0, 0.5 * 0.9**3 * 0.6, 0, 0, 0])
    assert table_row(learner.meta_q, in_west=True)[2].item() == pytest.approx(0.6 + 0.5 * (0.9 - 0.6))


@pytest.mark.parametrize(
    ("event", "outcome", "settings", "targets_before_step_cost"),
    [
        (STATION, UNFINISHED, {}, [0.81 * 0.5, 0.9, 0.81 * 0.5, 0.81 * 0.5]),
        (STATION, UNFINISHED, {"gap": 0.5}, [0.405 - 0.1, 0.9 - 0.1, 0.405 - 0.1, 0.405 - 0.1]),
        (STATION, UNFINISHED, {"carry": 0.2}, [0.405, 0.9 + 0.2 * 0.405, 0.405, 0.405]),
        (FLAT, DEAD, {}, [-1.8, -1.8, -1.8, -0.9]),
    ],
)
def test_every_option_learns_from_a_transition_by_its_own_reward(event, outcome, settings, targets_before_step_cost):
    learner = learner_of(rule(*FORKED), **PENCIL | settings)
    table_row(learner.option_q, in_west=True)[1::4] = 0.5
    table_row(learner.option_q, in_west=False)[0::4] = 0.2
    decisions = [decision(in_west=False, minute=0, action=3)]
    if outcome == UNFINISHED:
        decisions.append(decision(in_west=True, minute=2, events_seen=1))
    columns = option_transitions([Trajectory((event,), outcome, 2, decisions)], learner.library.events, round_min=1)
    first_transition = OptionTransition._make(torch.from_numpy(column[:1]) for column in columns)
    event_meets_option = torch.from_numpy(learner.library.event_meets_option()).float()

    update_options(learner.option_q, first_transition, event_meets_option, learner.settings, 1.0)

    expected = [0.5 * (target - 0.02) for target in targets_before_step_cost]
    assert table_row(learner.option_q, in_west=False)[3::4].tolist() == pytest.approx(expected)


def test_a_double_dqn_picks_by_one_network_and_values_by_the_other():
    q_function = learner_of(rule(*FORKED)).meta_q
    q_function.online = lambda _: torch.tensor([[1.0, 2, 9]])
    q_function.target = lambda _: torch.tensor([[7.0, 3, 8]])
    assert q_function.next_value(torch.zeros(1), torch.tensor([[True, True, False]])).item() == 3


@pytest.mark.parametrize("form", ["dqn", "tabular"])
def test_a_new_condition_starts_from_the_most_similar_and_on_a_tie_the_most_trained(form):
    learner = learner_of(rule("start: on_time -> a", "start: late -> a", "a: picked -> goal"), form=form)
    for tensor in learner.option_q.target.parameters():
        tensor.data.normal_()
    learner.library.transitions_learned = [5, 8, 99]

    learner.set_automaton(rule("start: on_time and west -> a", "a: delivered -> b", "b: delivered and on_time -> goal"))

    conditions = [str(condition) for condition in learner.library.conditions]
    assert conditions == ["on_time", "late", "picked", "on_time and west", "delivered"]
    q_values = compute_q_values(learner.policy().option_weights, np.float32([[0, 1]]), Discretizer(FEATURES))
    by_option = q_values.reshape(5, 4)
    assert by_option[3:] == pytest.approx(by_option[:2], rel=1e-4)
    assert by_option[0] != pytest.approx(by_option[1])


@pytest.mark.parametrize("form", ["dqn", "tabular"])
@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_a_masked_option_or_action_is_never_chosen(form, epsilon):
    policy = learner_of(rule(*FORKED), form=form).policy()
    policy.meta_weights["table" if form == "tabular" else "last.bias"][..., 3:] = 1e6  # The edges to the dead end.
    behaviour = OptionBehaviour(policy, 0, FollowerExploration(epsilon))
    rng = np.random.default_rng(0)
    couriers = np.arange(300)
    for minute, events in enumerate(([], [STATION])):
        allowed = rng.random((300, 4)) < 0.3
        allowed[couriers, rng.integers(4, size=300)] = True
        seen = rng.random((300, 2), np.float32)
        actions = behaviour.act(Situations(couriers, minute, seen, allowed, [events] * 300, None, FEATURES, ACTIONS))
        assert allowed[couriers, actions].all()

    first_edges = {follower.decisions[0].edge for follower in behaviour.followers.values()}
    second_edges = {follower.decisions[1].edge for follower in behaviour.followers.values()}
    assert first_edges == {0, 1} if epsilon else first_edges <= {0, 1}
    assert second_edges == {2}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("form", ["dqn", "tabular"])
def test_a_gpu_learns_what_the_cpu_does(form):
    decisions = [
        decision(in_west=False, minute=0, edge=1),
        decision(in_west=True, minute=2, events_seen=1, state=1, edge=2),
    ]
    trajectories = [Trajectory((STATION,), UNFINISHED, 5, decisions)]
    losses = {}
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        learner = learner_of(rule(*FORKED), device, form=form)
        learner.store(
            option_transitions(trajectories, learner.library.events, round_min=1),
            meta_transitions(trajectories, learner.policy(), round_min=1, dead_end_penalty=1),
        )
        losses[device] = learner.train(8, 1.0, np.random.default_rng(0))
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=1e-2)
