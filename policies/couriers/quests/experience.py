"""What the learners learn from: the turns of a finished episode, as steps and as spans."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from waimai.model.config.quests.automaton import DEAD, GOAL
from waimai.model.config.quests.events import Event
from waimai.policies.couriers.quests.policy import OptionPolicy
from waimai.policies.couriers.quests.pursuer import Turn
from waimai.policies.couriers.quests.values import timeless


class Shift(NamedTuple):
    """`ended_min` is when its quest ended, or else the shift."""

    trace: tuple[Event, ...]
    outcome: str
    ended_min: float
    turns: list[Turn]


class Step(NamedTuple):
    """From one decision to the next. It holds events and no reward, so an option that is made later learns from it."""

    seen: np.ndarray
    choices: np.ndarray
    """The actions that were allowed."""
    action: int
    rounds: np.float32
    happened: np.ndarray
    """For each event that there is."""
    dead: bool
    after: np.ndarray
    allowed: np.ndarray
    """The next decision's actions; none after a shift's last."""


class Span(NamedTuple):
    """From one choice of a chooser to its next. `choices`, `choice` and `allowed` go by its outputs."""

    seen: np.ndarray
    choices: np.ndarray
    choice: int
    rounds: np.float32
    reward: np.float32
    after: np.ndarray
    allowed: np.ndarray


def steps_of(shifts: Sequence[Shift], events: Sequence[Event], round_min: float) -> list[np.ndarray]:
    rows, number = [], {event: at for at, event in enumerate(events)}
    for shift in shifts:
        for turn, following in _pairs(shift, shift.turns):
            happened = np.zeros(len(events), bool)
            happened[[number[event] for event in shift.trace[turn.heard : following.heard]]] = True
            dead = shift.outcome == DEAD and not following.allowed.any()
            rounds = _rounds(turn, following, round_min)
            rows.append(
                Step(
                    timeless(turn.seen),
                    turn.allowed,
                    turn.action,
                    rounds,
                    happened,
                    dead,
                    timeless(following.seen),
                    following.allowed,
                )
            )
    return _columns(rows)


def spans_of(shifts: Sequence[Shift], mind: OptionPolicy, round_min: float, dead_end: float) -> list[np.ndarray]:
    """An option's whole run for a meta-controller, and a single step for `flat-dqn`."""

    def choices(turn: Turn) -> np.ndarray:
        if mind.is_flat:
            return np.outer(np.arange(len(mind.automaton.states)) == turn.state, turn.allowed).ravel()
        return mind.open_edges[turn.state]

    rows = []
    for shift in shifts:
        prize = {GOAL: 1.0, DEAD: -dead_end}.get(shift.outcome, 0.0)
        for turn, following in _pairs(shift, [turn for turn in shift.turns if mind.is_flat or turn.edge >= 0]):
            goes_on = following.allowed.any()
            choice = turn.state * len(turn.allowed) + turn.action if mind.is_flat else turn.edge
            rounds, reward = _rounds(turn, following, round_min), np.float32(0 if goes_on else prize)
            rows.append(
                Span(turn.seen, choices(turn), choice, rounds, reward, following.seen, choices(following) & goes_on)
            )
    return _columns(rows)


def _pairs(shift: Shift, turns: list[Turn]) -> list[tuple[Turn, Turn]]:
    if not turns:
        return []
    end = turns[-1]._replace(allowed=turns[-1].allowed & False, minute=shift.ended_min, heard=len(shift.trace))
    return list(zip(turns, [*turns[1:], end], strict=True))


def _rounds(turn: Turn, following: Turn, round_min: float) -> np.float32:
    return np.float32(max(np.ceil((following.minute - turn.minute) / round_min - 1e-6), 1))


def _columns(rows: Sequence[tuple[object, ...]]) -> list[np.ndarray]:
    return [np.array(column) for column in zip(*rows, strict=True)]
