"""Turning followers' decisions in a finished episode into transitions to learn from.

A transition's fields are stored by position in a checkpoint's replay buffers, so their order must stay.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from waimai.model.arrays import Bools
from waimai.model.config.quests.automaton import DEAD, GOAL
from waimai.model.config.quests.events import Event
from waimai.policies.couriers.quests.behaviours import NO_EDGE, Decision
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.q_values import without_time_left

Columns = list[np.ndarray]
"""Many transitions, as one array for each field. The list is empty if there are none."""


class Trajectory(NamedTuple):
    """One follower's quest in one episode.

    Attributes:
        trace: Their events.
        outcome: "goal", "dead" or "unfinished".
        ended_min: When their quest ended, or else their shift.
        decisions: Their decisions, in order.
    """

    trace: tuple[Event, ...]
    outcome: str
    ended_min: float
    decisions: list[Decision]


class OptionTransition(NamedTuple):
    """From one decision to the next. In a batch, each field is a tensor with a row for each transition.

    It holds events and no reward, so that an option which is added later can learn from it too.

    Attributes:
        observation: The features, without the time left.
        allowed: The actions that were allowed.
        action: The action taken.
        rounds: Rounds until the next decision.
        events: For each possible event, whether it happened in between.
        hit_dead_end: Whether the quest was lost in between.
        next_observation: The features at the next decision.
        next_allowed: The actions allowed at the next decision. None is allowed after a trajectory's last.
    """

    observation: Any
    allowed: Any
    action: Any
    rounds: Any
    events: Any
    hit_dead_end: Any
    next_observation: Any
    next_allowed: Any


class MetaTransition(NamedTuple):
    """A semi-Markov transition, from one choice of a meta-controller to its next: the whole run of an option.

    A choice is an edge. For `flat-dqn` it is a pair of a state and an action, and lasts until the next decision. In a
    batch, each field is a tensor with a row for each transition.

    Attributes:
        observation: The features.
        allowed: The choices that were allowed.
        choice: The choice made.
        rounds: Rounds until the next choice.
        reward: 1 at the goal, minus the penalty at a dead end, and otherwise 0.
        next_observation: The features at the next choice.
        next_allowed: The choices allowed then. None is allowed after a trajectory's last.
    """

    observation: Any
    allowed: Any
    choice: Any
    rounds: Any
    reward: Any
    next_observation: Any
    next_allowed: Any


def option_transitions(trajectories: Sequence[Trajectory], events: Sequence[Event], round_min: float) -> Columns:
    """Return an `OptionTransition` for every decision. `events` are all that can happen."""
    event_index = {event: index for index, event in enumerate(events)}
    transitions = []
    for trajectory in trajectories:
        for decision, following in _with_following(trajectory.decisions, trajectory):
            happened = np.zeros(len(events), bool)
            for event in trajectory.trace[decision.events_seen : following.events_seen]:
                happened[event_index[event]] = True
            is_last = not following.allowed.any()
            transition = OptionTransition(
                observation=without_time_left(decision.observation),
                allowed=decision.allowed,
                action=decision.action,
                rounds=_rounds_between(decision, following, round_min),
                events=happened,
                hit_dead_end=is_last and trajectory.outcome == DEAD,
                next_observation=without_time_left(following.observation),
                next_allowed=following.allowed,
            )
            transitions.append(transition)
    return _as_columns(transitions)


def meta_transitions(
    trajectories: Sequence[Trajectory], policy: OptionPolicy, round_min: float, dead_end_penalty: float
) -> Columns:
    """Return a `MetaTransition` for every choice of a meta-controller, or for every decision of `flat-dqn`."""
    transitions = []
    for trajectory in trajectories:
        final_reward = {GOAL: 1.0, DEAD: -dead_end_penalty}.get(trajectory.outcome, 0.0)
        decisions = [decision for decision in trajectory.decisions if policy.is_flat or decision.edge != NO_EDGE]
        for decision, following in _with_following(decisions, trajectory):
            goes_on = following.allowed.any()
            transition = MetaTransition(
                observation=decision.observation,
                allowed=_allowed_choices(decision, policy),
                choice=_choice_made(decision, policy),
                rounds=_rounds_between(decision, following, round_min),
                reward=np.float32(0 if goes_on else final_reward),
                next_observation=following.observation,
                next_allowed=_allowed_choices(following, policy) & goes_on,
            )
            transitions.append(transition)
    return _as_columns(transitions)


def _allowed_choices(decision: Decision, policy: OptionPolicy) -> Bools:
    if not policy.is_flat:
        return policy.allowed_edges[decision.state]
    is_own_state = np.arange(len(policy.automaton.states)) == decision.state
    return np.outer(is_own_state, decision.allowed).ravel()


def _choice_made(decision: Decision, policy: OptionPolicy) -> int:
    if not policy.is_flat:
        return decision.edge
    return decision.state * len(decision.allowed) + decision.action


def _with_following(decisions: list[Decision], trajectory: Trajectory) -> Iterator[tuple[Decision, Decision]]:
    """Pair each decision with the next. The last is paired with the trajectory's end, at which nothing is allowed."""
    if not decisions:
        return
    last = decisions[-1]
    end = last._replace(
        allowed=np.zeros_like(last.allowed), minute=trajectory.ended_min, events_seen=len(trajectory.trace)
    )
    yield from pairwise([*decisions, end])


def _rounds_between(decision: Decision, following: Decision, round_min: float) -> np.float32:
    """Rounded up, and at least 1. The tolerance keeps a rounding error from adding a round."""
    rounds = np.ceil((following.minute - decision.minute) / round_min - 1e-6)
    return np.float32(max(rounds, 1))


def _as_columns(transitions: Sequence[tuple[Any, ...]]) -> Columns:
    return [np.array(column) for column in zip(*transitions, strict=True)]
