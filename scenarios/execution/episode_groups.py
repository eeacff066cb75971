"""The episodes that one process steps, be it this process or a worker at the other end of a pipe."""

import os
import pickle
import signal
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import cloudpickle
from loky.backend import get_context

from waimai.model.errors import WaimaiError, plugin_error
from waimai.model.memory import rare_collection
from waimai.policies.rl.queries import AnyAsking
from waimai.scenarios.execution.pool import WORKER_DIED
from waimai.scenarios.execution.processes import ONE_THREAD, set_up_worker
from waimai.scenarios.execution.tasks import ScenarioSpec
from waimai.scenarios.loading.scenario import LoadedScenario

EpisodeFunction = Callable[[LoadedScenario, Any], AnyAsking[Any]]
"""A generator function of a loaded scenario and a task. The task says which episode to play, such as by its seed."""


class Finished(NamedTuple):
    """Stands in place of the next query of an episode that has ended.

    Attributes:
        result: What its generator returned.
    """

    result: Any


class Start(NamedTuple):
    """Stands in place of an answer, to start an episode under a number. Any earlier one of that number is dropped."""

    episode_function: EpisodeFunction
    task: Any


Messages = Mapping[int, Any]
"""By episode number: answers or `Start` on the way to the episodes, and queries or `Finished` on the way back."""


class LocalGroup:
    """Episodes in this process. `send` hands each its message, and `receive` returns their replies."""

    def __init__(self, loaded: LoadedScenario) -> None:
        self._loaded = loaded
        self._episodes: dict[int, AnyAsking[Any]] = {}
        self._replies: Messages = {}

    def send(self, messages: Messages) -> None:
        """Run each of these episodes to its next query, or to its end."""
        with rare_collection():
            self._replies = {number: self._advance(number, message) for number, message in messages.items()}

    def receive(self) -> Messages:
        """Return the replies to the last `send`."""
        return self._replies

    def close(self) -> None:
        """Drop the episodes that are under way."""
        self._episodes.clear()

    def _advance(self, number: int, message: Any) -> Any:
        if isinstance(message, Start):
            self._episodes[number] = message.episode_function(self._loaded, message.task)
            message = None
        try:
            return self._episodes[number].send(message)
        except StopIteration as stop:
            del self._episodes[number]
            return Finished(stop.value)


class WorkerGroup:
    """As `LocalGroup`, in a process of its own, which works between `send` and `receive`.

    It is not a `Pool`'s worker, since a pool may give a job to any process, and replaces those that have grown.
    """

    def __init__(self, spec: ScenarioSpec) -> None:
        context = get_context("loky")
        self._connection, workers_end = context.Pipe()
        arguments = (workers_end, cloudpickle.dumps(spec), os.getpid())
        self._process = context.Process(target=_serve, args=arguments, env=ONE_THREAD, daemon=True)
        self._process.start()
        workers_end.close()  # So that the worker's death closes the pipe.

    def send(self, messages: Messages) -> None:
        """Have the worker run each of these episodes to its next query, or to its end."""
        try:
            self._connection.send_bytes(cloudpickle.dumps(messages))
        except OSError:
            raise WaimaiError(WORKER_DIED) from None

    def receive(self) -> Messages:
        """Wait for the replies to the last `send`, and return them."""
        try:
            replies = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise WaimaiError(WORKER_DIED) from None
        if isinstance(replies, _Failure):
            raise WaimaiError(replies.message) from RuntimeError(f"In the worker:\n{replies.traceback}")
        return replies

    def close(self) -> None:
        """End the process, whatever it is doing."""
        self._process.terminate()
        self._process.join()
        self._connection.close()


class _Failure(NamedTuple):
    """An error in a worker, as text, since not every exception can be pickled."""

    message: str
    traceback: str


def _serve(connection: Connection, pickled_spec: bytes, parent_id: int) -> None:
    """The life of a worker: it replies to each batch of messages, until the pipe is closed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its workers.
    set_up_worker(parent_id)
    group = None
    with suppress(EOFError, ConnectionError):
        while request := connection.recv_bytes():
            try:
                with plugin_error("An episode"):
                    group = group or LocalGroup(pickle.loads(pickled_spec).load())
                    group.send(pickle.loads(request))
                    reply = cloudpickle.dumps(group.receive())
            except WaimaiError as error:
                reply = pickle.dumps(_Failure(str(error), traceback.format_exc()))
            connection.send_bytes(reply)
