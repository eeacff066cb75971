"""Stepping many episodes together, in this process or in workers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from waimai.policies.rl.queries import Actor
from waimai.scenarios.execution.episode_groups import (
    EpisodeFunction,
    Finished,
    LocalGroup,
    Messages,
    Start,
    WorkerGroup,
)
from waimai.scenarios.execution.tasks import ScenarioSpec
from waimai.scenarios.loading.scenario import LoadedScenario


class VectorEpisodes:
    """Steps episodes together. Workers simulate them, and the caller answers all their queries at once.

    Episodes are generators, as `policies/rl/queries.py` describes. A worker starts with its first episode and stays
    until `close`, so it loads the scenario and its compiled code only once. Use this as a context manager.

    Args:
        loaded: The scenario.
        workers: The most processes to use. One alone is this process itself.
    """

    def __init__(self, loaded: LoadedScenario, workers: int = 1) -> None:
        self._loaded = loaded
        self._workers = workers
        self._groups: dict[int, LocalGroup | WorkerGroup] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def play(self, episode_function: EpisodeFunction, tasks: Sequence[Any], actor: Actor) -> list[Any]:
        """Play an episode for each task, side by side, and return their results in the tasks' order.

        Args:
            episode_function: Makes an episode from the loaded scenario and a task.
            tasks: Anything that can be pickled.
            actor: Is called once a step, with the query of each episode that has not ended.
        """
        results = {}
        replies = self.step({number: Start(episode_function, task) for number, task in enumerate(tasks)})
        while replies:
            queries = {}
            for number, reply in replies.items():
                if isinstance(reply, Finished):
                    results[number] = reply.result
                else:
                    queries[number] = reply
            answers = actor(list(queries.values())) if queries else []
            replies = self.step(dict(zip(queries, answers, strict=True)))
        return [results[number] for number in range(len(tasks))]

    def step(self, messages: Messages) -> Mapping[int, Any]:
        """Run some episodes to their next queries. After an error or Ctrl-C, all episodes are dropped.

        Args:
            messages: By episode number, the answer to its last query, or a `Start`.

        Returns:
            For each of those numbers, in the same order, the episode's next query or else `Finished`.
        """
        messages_by_worker: dict[int, dict[int, Any]] = {}
        for number, message in messages.items():
            messages_by_worker.setdefault(number % self._workers, {})[number] = message
        replies: dict[int, Any] = {}
        try:
            groups = [self._group(worker) for worker in messages_by_worker]
            for group, its_messages in zip(groups, messages_by_worker.values(), strict=True):
                group.send(its_messages)
            for group in groups:
                replies |= group.receive()
        except BaseException:
            self.close()  # Other workers' replies are still on their way, and would be taken for the next step's.
            raise
        return {number: replies[number] for number in messages}

    def close(self) -> None:
        """Drop all episodes, and end the workers. A later episode starts new ones."""
        while self._groups:
            _, group = self._groups.popitem()
            group.close()

    def _group(self, worker: int) -> LocalGroup | WorkerGroup:
        if worker not in self._groups:
            is_alone = self._workers == 1
            self._groups[worker] = LocalGroup(self._loaded) if is_alone else WorkerGroup(ScenarioSpec.of(self._loaded))
        return self._groups[worker]
