"""One courier's shift in the live market, as a Gymnasium environment."""

from collections.abc import Generator
from typing import Any

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.config.quests.automaton import DEAD, GOAL
from waimai.model.config.quests.events import in_words
from waimai.model.errors import WaimaiError
from waimai.model.quests.situations import MOST_SEEN, REFUSE, WAIT, actions_of, features_of
from waimai.scenarios.config.loader import Overrides, Source
from waimai.scenarios.envs.seeding import Box, gymnasium, world_seed
from waimai.scenarios.loading.behaviours import need_quest
from waimai.scenarios.loading.scenario import PolicyName, prepare_scenario


class ShiftEnv(gymnasium.Env[Any, Any]):
    """A step lasts from one decision to the next. The reward is 1 at the goal and -1 at a dead end."""

    def __init__(self, scenario: Source = "quest-easy", policy: PolicyName = None, settings: Overrides = None) -> None:
        self._loaded = prepare_scenario(scenario, policy, None, settings)
        need_quest(config := self._loaded.scenario, "waimai/Shift-v0")
        self._states = [] if config.quest.hidden else config.automaton.states
        self.actions, self.features = (
            actions_of(config),
            (*features_of(config), *(f"at_{name}" for name in self._states)),
        )
        self.observation_space = Box(-MOST_SEEN, MOST_SEEN, (len(self.features),))
        self.action_space = gymnasium.spaces.Discrete(len(self.actions))
        self._turns: Generator[None, int, None] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        loaded = self._loaded
        model: Any = loaded.episode(world_seed(seed, self.np_random), policy=loaded.factory.make())
        self.model, fleet, order = model, model.fleet, model.followers.order
        if not len(working := order[fleet.works(loaded.scenario.scored_span)[order]]):
            raise WaimaiError("Nobody has a shift in this scenario. Check [couriers] and privacy.stay_home.")
        self.courier, self._heard, self._minute = int(working[0]), 0, 0.0
        model.followers.keen[self.courier] = True
        self._seen, self._allowed = np.zeros(len(features_of(loaded.scenario))), np.arange(len(self.actions)) >= WAIT
        self._turns = self._shift()
        next(self._turns, None)
        return self._report()

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if self._turns is None:
            raise WaimaiError("There is no shift under way. Call reset().")
        if not self.action_space.contains(action):
            raise WaimaiError(f"The action {action!r} will not do. Give a number from 0 to {len(self.actions) - 1}.")
        try:
            self._turns.send(int(action) if self._allowed[action] else WAIT if self._allowed[WAIT] else REFUSE)
        except StopIteration:
            self._turns = None
        seen, info = self._report()
        return seen, {GOAL: 1.0, DEAD: -1.0}.get(info["outcome"], 0.0), self._turns is None, False, info

    def action_masks(self) -> Bools:
        return self._allowed.copy()

    def _shift(self) -> Generator[None, int, None]:
        model, followers = self.model, self.model.followers
        while model.running and followers.pursuing[self.courier]:
            for situations, actions in model._play(model.decide()):
                actions[:] = followers.answer(situations)
                for row in np.flatnonzero(situations.courier == self.courier):
                    self._seen, self._allowed = situations.seen[row], situations.allowed[row]
                    actions[row] = yield

    def _report(self) -> tuple[Floats, dict[str, Any]]:
        model, quest = self.model, self.model.quest
        events, minutes = quest.traces[self.courier][self._heard :], model.minute - self._minute
        self._heard, self._minute = self._heard + len(events), model.minute
        seen = np.r_[self._seen, [state == quest.state[self.courier] for state in self._states]].astype(np.float32)
        info = {"events": [tuple(in_words(event)) for event in events], "minutes": minutes}
        return seen, info | {"outcome": quest.outcome(self.courier), "action_mask": self._allowed.astype(np.int8)}
