"""Many episodes of `waimai/Dispatch-v0` that step together, as a Gymnasium vector environment."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from waimai.model.arrays import Bools, Floats
from waimai.model.errors import WaimaiError
from waimai.policies.dispatch.agents.options import GridOptions
from waimai.policies.dispatch.pair_grid import PRICE_RANGE
from waimai.policies.rl.queries import AnyAsking
from waimai.scenarios.config.loader import Overrides, Source, load_scenario
from waimai.scenarios.envs.common import check_render_mode, episode_seed, gymnasium
from waimai.scenarios.envs.dispatch import dispatch_spaces
from waimai.scenarios.envs.dispatch_episode import DispatchEpisode
from waimai.scenarios.execution.episode_groups import Finished, Start
from waimai.scenarios.execution.pool import count_workers
from waimai.scenarios.execution.vector import VectorEpisodes
from waimai.scenarios.loading.scenario import LoadedScenario

Observations = dict[str, Floats]

MOST_COPIES = 10_000
MOST_PAIRS = 10_000_000  # In all the copies together.


class DispatchVectorEnv(gymnasium.vector.VectorEnv):  # type: ignore[type-arg]
    """Several copies of `waimai/Dispatch-v0` that step together, in worker processes.

    Observations and actions are those of that environment, with a first axis for the copy. Episodes end at different
    steps. A copy whose episode has ended starts its next one on the following step, which ignores its action and has a
    reward of 0. This is Gymnasium's "next-step autoreset". Call `close()` at the end, or use it as a context manager.

    Args:
        scenario: A bundled scenario's name, a scenario file, or a loaded scenario.
        num_envs: How many copies there are.
        workers: How many processes simulate them. With 1, this process does. By default it is WAIMAI_WORKERS, or else
            one for each core. The results do not depend on it.
        settings: Changes to the scenario, such as `{"couriers.count": 50}`.
        orders: How many open orders are shown. They are those closest to being lost.
        nearest: How many couriers are shown for each order. They are those who would reach it first.
        price_range: The prices, as multiples of base pay, that the actions -1 and 1 stand for.
        render_mode: None, as there is nothing to draw.
    """

    def __init__(
        self,
        scenario: Source = "tiny",
        num_envs: int = 4,
        *,
        workers: int | None = None,
        settings: Overrides = None,
        orders: int = 64,
        nearest: int = 8,
        price_range: tuple[float, float] = PRICE_RANGE,
        render_mode: str | None = None,
    ) -> None:
        self.closed = True  # Until it has workers. Older Gymnasium closes even an environment that failed to start.
        check_render_mode(render_mode)
        if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= MOST_COPIES:
            raise WaimaiError(
                f"DispatchVectorEnv, num_envs: give a whole number from 1 to {MOST_COPIES:,}, not {num_envs!r}."
            )
        self.num_envs = num_envs
        self.metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.NEXT_STEP}
        self._options = GridOptions.checked("DispatchVectorEnv", orders, nearest, price_range)
        if num_envs * orders * nearest > MOST_PAIRS:
            raise WaimaiError(
                f"DispatchVectorEnv would show over {MOST_PAIRS:,} pairs. Lower `num_envs`, `orders` or `nearest`."
            )
        self.single_observation_space, self.single_action_space = dispatch_spaces(self._options)
        self.observation_space = gymnasium.vector.utils.batch_space(self.single_observation_space, num_envs)
        self.action_space = gymnasium.vector.utils.batch_space(self.single_action_space, num_envs)

        loaded = LoadedScenario(load_scenario(scenario, settings), with_policy=False)
        self._episodes = VectorEpisodes(loaded, min(count_workers(workers), num_envs))
        self.closed = False
        self._seed_generators = [np.random.default_rng() for _ in range(num_envs)]
        self._last_steps: list[_Step] = []  # One for each copy, or none while no episodes are under way.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Start an episode in each copy.

        Args:
            seed: A seed for each copy, or one number: then copy `i` plays the world of `waimai run --seed SEED+i`.
                It also fixes the copy's later worlds, whose seeds are from the range that is kept for training.
            options: With `{"reset_mask": mask}`, only the copies where that array is True start again.

        Returns:
            The observations, and an empty info.
        """
        seeds = self._seed_of_each_copy(seed)
        starts = {}
        for copy in np.flatnonzero(self._reset_mask(options or {})).tolist():
            if seeds[copy] is not None:
                self._seed_generators[copy] = np.random.default_rng(seeds[copy])
            starts[copy] = self._start(copy, seeds[copy])
        self.closed = False
        return self._advance(starts), {}

    def step(self, actions: Floats) -> tuple[Observations, Floats, Bools, Bools, dict[str, Any]]:
        """Make one round's offers in each copy.

        Args:
            actions: [copy, 2, order, courier], from -1 to 1: the pairs' scores, and then their prices.

        Returns:
            The observations, the rewards in the scenario's currency, which episodes have ended, False for each
            `truncated`, and the infos. Where copy `i` has ended, `infos["decisions"][i]` is the table of its offers
            with their settled rewards, and `infos["summary"]` has its figures, as in `infos["summary"]["lost"][i]`.
        """
        if not self._last_steps:
            raise WaimaiError("There are no runs under way. Call reset().")
        if np.shape(actions) != self.action_space.shape or not np.isfinite(np.asarray(actions)).all():
            raise WaimaiError(f"Give actions of finite numbers, in the shape {self.action_space.shape}.")
        messages: dict[int, Any] = {}
        for copy, action in enumerate(np.asarray(actions)):
            messages[copy] = self._start(copy, None) if self._last_steps[copy].terminated else action
        observations = self._advance(messages)

        infos: dict[str, Any] = {}
        for copy, step in enumerate(self._last_steps):
            infos = self._add_info(infos, step.info, copy)
        rewards = np.array([step.reward for step in self._last_steps])
        terminated = np.array([step.terminated for step in self._last_steps])
        return observations, rewards, terminated, np.zeros_like(terminated), infos

    def close_extras(self) -> None:
        """End the workers. `close()` calls this."""
        self._last_steps = []
        self._episodes.close()

    def _seed_of_each_copy(self, seed: Any) -> list[int | None]:
        if seed is None:
            return [None] * self.num_envs
        seeds = np.ravel(seed).tolist()
        if isinstance(seed, int | np.integer):
            seeds = [seeds[0] + copy for copy in range(self.num_envs)]
        are_valid = all(one is None or (isinstance(one, int) and one >= 0) for one in seeds)
        if len(seeds) != self.num_envs or not are_valid:
            raise WaimaiError(f"Give as the seed a whole number of 0 or more, or a list of {self.num_envs} such.")
        return seeds

    def _reset_mask(self, options: Mapping[str, Any]) -> Bools:
        mask = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        if options.keys() - {"reset_mask"} or mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise WaimaiError(f"The only option of reset() is reset_mask. Give it as {self.num_envs} booleans.")
        if not self._last_steps and not mask.all():
            raise WaimaiError("There are no runs under way, so all copies must start. Call reset() without a mask.")
        return mask

    def _start(self, copy: int, seed: int | None) -> Start:
        return Start(_play, (episode_seed(seed, self._seed_generators[copy]), self._options))

    def _advance(self, messages: Mapping[int, Any]) -> Observations:
        """Step these copies, and return the observations of all."""
        steps = dict(enumerate(self._last_steps))
        self._last_steps = []  # An error drops all episodes.
        for copy, reply in self._episodes.step(messages).items():
            steps[copy] = reply.result if isinstance(reply, Finished) else reply
        self._last_steps = [steps[copy] for copy in range(self.num_envs)]
        observations = [step.observation for step in self._last_steps]
        return {name: np.stack([observation[name] for observation in observations]) for name in observations[0]}


class _Step(NamedTuple):
    """What one copy sends back from a reset or a step."""

    observation: Observations
    reward: float
    terminated: bool
    info: dict[str, Any]


def _play(loaded: LoadedScenario, task: tuple[int, GridOptions]) -> AnyAsking[_Step]:
    """An episode whose queries are its steps, and whose answers are actions. Its result is its last step."""
    seed, options = task
    episode = DispatchEpisode(loaded.episode(seed), options)
    reward = 0.0
    while not episode.is_over:
        action = yield _Step(episode.observation(), reward, terminated=False, info={})
        reward = episode.step(action)
    return _Step(episode.observation(), reward, terminated=True, info=episode.info())
