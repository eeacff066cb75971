"""The couriers who answer offers and choose rides by a behaviour, until their quest is over."""

from collections.abc import Generator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from waimai.model.arrays import Bools, Ints
from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.quests.places import Places
from waimai.model.quests.progress import Progress
from waimai.model.quests.situations import (
    ACCEPT,
    FIRST_RIDE,
    WAIT,
    Behaviour,
    Situations,
    actions_of,
    features_of,
    look,
)
from waimai.model.streams import stream

if TYPE_CHECKING:
    from waimai.model.core.model import Model, Offered

Asking = Generator[tuple[Situations, Ints], None, None]
"""Whoever drives it fills in the array of actions."""


class Followers:
    """`rows` are the same couriers under any behaviour, and a larger share holds a smaller one."""

    def __init__(self, model: "Model", places: Places, progress: Progress, behaviour: Behaviour | None) -> None:
        config, count = model.config, len(model.fleet)
        self.model, self.places, self.progress, self.behaviour = model, places, progress, behaviour
        self.order = stream(config.seed, "followers").random(count).argsort()
        self.rows = np.sort(self.order[: round(config.quest.followers * count)])
        self.keen = np.isin(np.arange(count), self.rows) & (behaviour is not None)
        self.features, self.actions = features_of(config), actions_of(config)
        self.heard, self.asked_min = np.zeros(count, int), np.full(count, -np.inf)
        self.last_action, self.waits_since = np.full(count, WAIT), np.full(count, np.nan)

    @property
    def working(self) -> Ints:
        """Those of them who are at work while the quest is open."""
        return self.rows[self.model.fleet.works(self.model.config.scored_span)[self.rows]]

    @property
    def pursuing(self) -> Bools:
        """Those with a behaviour whose quest is not over."""
        progress = self.progress
        return self.keen & np.isnan(progress.ended_min) & (self.model.minute < progress.deadline_min)

    def catch_up(self) -> None:
        """Before the quest opens and after it is over, a follower is as any other courier."""
        self.progress.catch_up(self.model.clock.now)
        self.model.fleet.steering[:] = self.pursuing & (self.progress.opens_min <= self.model.minute)

    def ask(self, offered: "Offered | None") -> Asking:
        """A follower decides at an offer, after an event, and after waiting idle for `quest.wait_min`.

        The ride that they have just made is not open to them.
        """
        model, progress, fleet = self.model, self.progress, self.model.fleet
        job = np.full(len(fleet), -1)
        if offered:
            job[offered.couriers] = np.arange(len(offered.couriers))
        bored = (fleet.done == fleet.planned) & (self.asked_min + model.config.quest.wait_min <= model.minute + 1e-9)
        due = (job >= 0) | (self.heard < progress.events) | bored
        if not len(rows := np.flatnonzero(due & fleet.steering & fleet.online(model.minute))):
            return
        job, waiting = job[rows], (self.last_action[rows] < FIRST_RIDE) & (fleet.done == fleet.planned)[rows]
        self.waits_since[rows] = np.where(waiting, np.fmin(self.waits_since[rows], model.minute), np.nan)
        seen, targets = look(
            model, self.places, rows, offered, job, np.nan_to_num(model.minute - self.waits_since[rows])
        )
        allowed, action = np.ones((len(rows), len(self.actions)), bool), np.full(len(rows), WAIT)
        allowed[:, :WAIT], allowed[:, WAIT] = job[:, None] >= 0, job < 0
        allowed[:, FIRST_RIDE:] = self.last_action[rows, None] != np.arange(FIRST_RIDE, len(self.actions))
        events = [progress.traces[row][self.heard[row] :] for row in rows.tolist()]
        state = None if model.config.quest.hidden else [progress.state[row] for row in rows.tolist()]
        self.heard[rows], self.asked_min[rows] = progress.events[rows], model.minute
        yield Situations(rows.copy(), model.minute, seen, allowed, events, state, self.features, self.actions), action

        self.last_action[rows] = action
        if offered:
            offered.chance[job[job >= 0]] = action[job >= 0] == ACCEPT
        for at in np.flatnonzero(action >= FIRST_RIDE).tolist():
            node, swap = targets.item(at, action[at] - FIRST_RIDE), self.actions[action[at]] == "ride_station"
            model.couriers[rows[at]].leave_for(node, swap=swap)
            self.asked_min[rows[at]] = -np.inf
            self.places.draw_spots(rows[at : at + 1])

    def answer(self, situations: Situations) -> ArrayLike:
        if self.behaviour is None:  # The caller of `ask` decides for them.
            return WAIT
        name, allowed = f"Behaviour {type(self.behaviour).__name__}", situations.allowed.copy()
        with plugin_error(name):
            action = np.asarray(self.behaviour.act(situations))
        if action.shape != (len(allowed),) or not np.isin(action, np.arange(len(self.actions))).all():
            raise WaimaiError(f"{name} must return a number from 0 to {len(self.actions) - 1} for each courier.")
        for row in np.flatnonzero(~allowed[np.arange(len(allowed)), action.astype(int)]):
            raise WaimaiError(f"{name} chose to {self.actions[int(action[row])]} out of turn. Mind `allowed`.")
        return action
