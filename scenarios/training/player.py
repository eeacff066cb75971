"""The one call with which a trainer has its episodes played, on any device and with any workers."""

import copy
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import cloudpickle
import torch

from waimai.model.errors import plugin_error
from waimai.model.memory import rare_collection
from waimai.policies.registry import try_find_entry
from waimai.policies.rl.actors import MakeActor, Networks, RowActor, TimedActor, evaluation_mode
from waimai.policies.rl.devices import CPU, no_onednn, torch_threads
from waimai.policies.rl.queries import answer_alone
from waimai.scenarios.execution.episode_groups import EpisodeFunction
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.execution.vector import VectorEpisodes
from waimai.scenarios.loading.scenario import LoadedScenario


class EpisodePlayer:
    """Plays batches of episodes that ask networks, as `policies/rl/queries.py` describes.

    On a GPU, the episodes step together: workers simulate, and one actor in this process answers all their queries.
    On a CPU, waiting for that actor would cost more than it saves. There, and on a cluster, each episode is played
    alone with a copy of the networks, so any number of workers gives the same results.

    Args:
        loaded: The scenario.
        pool: The workers. Any that the player starts end with it.
        device: Where the networks are.
        make_actor: Makes the actor from the networks and a device. It must be possible to pickle it.
        files: Files or classes that the episodes need, and that the scenario's settings do not name.

    Attributes:
        seconds: The time spent in `play` so far.
        actor_seconds: The part of it that was spent in the actor. Where workers have actors of their own, it is
            `seconds` times the share of their time that they spent in them.
    """

    def __init__(
        self,
        loaded: LoadedScenario,
        pool: Pool,
        device: torch.device,
        make_actor: MakeActor = RowActor,
        files: Sequence[str] = (),
    ) -> None:
        self._loaded = loaded
        self._device = device
        self._make_actor = make_actor
        self._runner = TaskRunner(pool, [loaded], *files)
        self._steps_together = device.type != "cpu" and not pool.cluster
        self._vector = pool.exit_stack.enter_context(VectorEpisodes(loaded, pool.count))
        self.seconds = 0.0
        self.actor_seconds = 0.0

    def play(
        self,
        episode_function: EpisodeFunction,
        tasks: Sequence[Any],
        networks: Networks,
        meanwhile: Callable[[], None] | None = None,
        learn: Callable[[Any, Any], None] | None = None,
    ) -> list[Any]:
        """Play an episode for each task, and return their results in the tasks' order.

        Args:
            episode_function: A generator function of the loaded scenario and a task, defined in a module.
            tasks: Anything that can be pickled. An episode's random numbers must follow from its task.
            networks: The networks that the episodes ask, by name. They answer in evaluation mode.
            meanwhile: Work that may change the networks, unseen by these episodes. It is done while workers play with
                their copies, and where there are no copies, after the episodes.
            learn: Is called with each task and its result, in their order, and may change the networks too. If torch
                has one thread, that begins while workers still play the later episodes.
        """
        pool = self._runner.pool
        if tasks and pool.workers and not self._steps_together:
            shared = _pickled(episode_function, self._make_actor, networks)
            # Several threads wait for each other, so they are very slow when the workers take one's core.
            learns_early = torch.get_num_threads() == 1
            with _in_background(pool) as begin:
                if meanwhile:
                    begin(meanwhile)
                on_result = partial(begin, learn) if learn and learns_early else None
                results = self._timed(partial(self._play_in_workers, shared, tasks, on_result))
            if learns_early:
                return results
        else:
            play = self._play_together if self._steps_together else self._play_here
            with evaluation_mode(networks):
                results = self._timed(partial(play, episode_function, tasks, networks)) if tasks else []
            if meanwhile:
                meanwhile()
        if learn:
            for task, result in zip(tasks, results, strict=True):
                learn(task, result)
        return results

    def _timed(self, play: Callable[[], tuple[list[Any], float]]) -> list[Any]:
        """Call one of the three methods below, each of which returns the results and the actor's share of the time."""
        start = perf_counter()
        results, actor_share = play()
        seconds = perf_counter() - start
        self.seconds += seconds
        self.actor_seconds += actor_share * seconds
        return results

    def _play_together(
        self, episode_function: EpisodeFunction, tasks: Sequence[Any], networks: Networks
    ) -> tuple[list[Any], float]:
        start = perf_counter()
        actor = TimedActor(self._make_actor(networks, self._device))
        results = self._vector.play(episode_function, tasks, actor)
        return results, actor.seconds / (perf_counter() - start)

    def _play_here(
        self, episode_function: EpisodeFunction, tasks: Sequence[Any], networks: Networks
    ) -> tuple[list[Any], float]:
        played = [_play_alone(self._loaded, episode_function, self._make_actor, networks, task) for task in tasks]
        return _results_and_share(played)

    def _play_in_workers(
        self, shared: bytes, tasks: Sequence[Any], on_result: Callable[[Any, Any], None] | None
    ) -> tuple[list[Any], float]:
        played: list[_Played] = []
        out_of_turn = {}
        for index, episode in self._runner.run(_play_in_worker, [(self._loaded, shared, task) for task in tasks]):
            out_of_turn[index] = episode
            while (turn := len(played)) in out_of_turn:
                played.append(out_of_turn.pop(turn))
                if on_result:
                    on_result(tasks[turn], played[turn].result)
        return _results_and_share(played)


@contextmanager
def _in_background(pool: Pool) -> Iterator[Callable[..., None]]:
    """Yield a function that queues a call for another thread. The end of the block waits for all those calls.

    Once one has failed, no later one is made, and queuing another raises its error.
    """
    calls: list[Future[None]] = []

    def work_after(earlier: list[Future[None]], work: Callable[[], None]) -> None:
        for call in earlier:
            call.result()
        work()

    def begin(work: Callable[..., None], *arguments: Any) -> None:
        for call in filter(Future.done, calls):
            call.result()
        pool.own_work = executor.submit(work_after, calls[-1:], partial(work, *arguments))
        calls.append(pool.own_work)

    # Each thread has its own count of torch's threads, which decides how sums are rounded.
    executor = ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(torch.get_num_threads(),))
    try:
        yield begin
        for call in calls:
            call.result()
    finally:
        executor.shutdown(cancel_futures=True)


def _pickled(episode_function: EpisodeFunction, make_actor: MakeActor, networks: Networks) -> bytes:
    """What `_play_in_worker` needs, with copies of the networks as they now are."""
    copies = {name: copy.deepcopy(network).to(CPU).eval() for name, network in networks.items()}
    return cloudpickle.dumps((episode_function, make_actor, copies))


class _Played(NamedTuple):
    result: Any
    seconds: float
    actor_seconds: float


def _results_and_share(played: Sequence[_Played]) -> tuple[list[Any], float]:
    actor_seconds = sum(episode.actor_seconds for episode in played)
    seconds = sum(episode.seconds for episode in played)
    return [episode.result for episode in played], actor_seconds / seconds


def _play_alone(
    loaded: LoadedScenario, episode_function: EpisodeFunction, make_actor: MakeActor, networks: Networks, task: Any
) -> _Played:
    start = perf_counter()
    actor = TimedActor(make_actor(networks, CPU))
    with torch_threads(1), no_onednn(), rare_collection():
        result = answer_alone(episode_function(loaded, task), actor)
    return _Played(result, perf_counter() - start, actor.seconds)


def _play_in_worker(loaded: LoadedScenario, shared: bytes, task: Any) -> _Played:
    # Classes from a user's file are pickled by name, so that file must have been imported.
    try_find_entry(loaded.scenario.policy_name, loaded.policy_class)
    with plugin_error("An episode"):
        episode_function, make_actor, networks = pickle.loads(shared)
        return _play_alone(loaded, episode_function, make_actor, networks, task)
