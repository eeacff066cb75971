"""Zone control as Gymnasium and PettingZoo environments."""

from typing import Any, ClassVar

import numpy as np

from waimai.model.arrays import Floats
from waimai.model.errors import WaimaiError
from waimai.policies.zones.settings import GOALS
from waimai.policies.zones.view import FEATURES, from_actions
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.envs.rewards import reward_of
from waimai.scenarios.envs.seeding import Box, ParallelEnv, gymnasium, world_seed
from waimai.scenarios.envs.zone_episode import ZoneEpisode, for_agents
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, name_policy
from waimai.scenarios.loading.zone_task import ZoneTask

USUAL = "futian-moving"


class _Core:
    """What the two environments share."""

    def __init__(self, scenario: Source, policy: PolicyName, settings: Overrides) -> None:
        name, found = name_policy(policy)
        loaded = LoadedScenario(load_scenario(scenario, settings, policy=name), found, with_policy=False)
        if name and loaded.is_steered:
            raise WaimaiError(f"`policy` is the dispatcher, and {name} is a controller. Name it as control.frozen.")
        self.field = ZoneTask(loaded.varied("control", dispatcher=None) if name else loaded)
        self.board, self.settings = self.field.board, self.field.board.settings
        self.reward, self.make_frozen = reward_of(self.settings), self.field.frozen(self.settings)
        self.day: ZoneEpisode | None = None

    def reset(self, seed: int) -> Floats:
        self.day, self.frozen = ZoneEpisode(self.field, seed), self.make_frozen()
        return self.day.view.features(self.board.usual_orders)

    def step(self, actions: Any) -> tuple[Floats, Floats, bool]:
        """What each zone then sees, its goals, and whether the run is over."""
        if not (day := self.day) or not day.model.running:
            raise WaimaiError("There is no run under way. Call reset().")
        if np.size(actions) != (size := len(self.board.zones) * len(self.settings.levers)):
            raise WaimaiError(f"The actions hold {np.size(actions)} numbers. Give {size}: one for each zone and lever.")
        goals, _ = day.step(from_actions(np.asarray(actions, float), self.settings, self.frozen, day.view))
        return day.view.features(self.board.usual_orders), goals, not day.model.running


def _named(goals: Floats) -> dict[str, Any]:
    return {"goals": dict(zip(GOALS, goals.tolist(), strict=True))}


class ZonesEnv(gymnasium.Env[Any, Any]):
    """One agent for all zones. Observations and actions go zone by zone."""

    def __init__(self, scenario: Source = USUAL, policy: PolicyName = None, settings: Overrides = None) -> None:
        self._core = _Core(scenario, policy, settings)
        self.zones, self.usual_orders = self._core.board.zones.names, self._core.board.usual_orders
        self.observation_space = Box(-5, 5, (len(self.zones) * FEATURES,))
        self.action_space = Box(-1, 1, (len(self.zones) * len(self._core.settings.levers),))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        return self._core.reset(world_seed(seed, self.np_random)).ravel(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        seen, goals, over = self._core.step(action)
        return seen.ravel(), float(self._core.reward(goals.sum(axis=0))), over, False, _named(goals.sum(axis=0))


class ParallelZones(ParallelEnv[str, Any, Any]):
    """An agent for each zone, which is named after it."""

    metadata: ClassVar[dict[str, Any]] = {"name": "waimai_zones_v0", "render_modes": []}  # type: ignore[misc]
    render_mode = None

    def __init__(self, scenario: Source = USUAL, policy: PolicyName = None, settings: Overrides = None) -> None:
        self._core, self._rng = _Core(scenario, policy, settings), np.random.default_rng()
        self.possible_agents, self.agents = list(self._core.board.zones.names), list[str]()
        self.observation_spaces = {agent: Box(-5, 5, (FEATURES,)) for agent in self.possible_agents}
        self.action_spaces = {agent: Box(-1, 1, (len(self._core.settings.levers),)) for agent in self.possible_agents}
        self.usual_orders = self._core.board.usual_orders
        self.state_space = Box(-5, 5, (len(self.possible_agents) * FEATURES,))

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def state(self) -> Floats:
        return self._seen.ravel()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Floats], dict[str, Any]]:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.agents, self._seen = list(self.possible_agents), self._core.reset(world_seed(seed, self._rng))
        return self._each(self._seen), self._each({} for _ in self.agents)

    def step(self, actions: dict[str, Floats]) -> Any:
        for agent in self.agents:
            if np.size(actions.get(agent, ())) != (levers := len(self._core.settings.levers)):
                raise WaimaiError(f"The action of {agent} is missing or misshapen. Give each agent {levers} numbers.")
        self._seen, goals, over = self._core.step([np.ravel(actions[agent]) for agent in self.agents])
        rewards = self._core.reward(for_agents(goals, self._core.settings.local_share)).tolist()
        self.agents = [] if over else self.agents
        parts = self._seen, rewards, [over] * len(goals), [False] * len(goals), map(_named, goals)
        return tuple(map(self._each, parts))

    def _each(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))
