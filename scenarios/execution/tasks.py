"""Jobs on a loaded scenario. Each worker receives the settings, loads the scenario for itself, and runs the job."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from waimai.model.errors import WaimaiError
from waimai.policies.plugins import is_from_file
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.bundles import BUNDLE_ROOT, relocated_settings
from waimai.scenarios.execution.needed_files import needed_files
from waimai.scenarios.execution.pool import Answer, Pool
from waimai.scenarios.loading.scenario import LoadedScenario

Job = tuple[LoadedScenario, *tuple[Any, ...]]
"""The arguments of one call, of which the first is a loaded scenario."""


class ScenarioSpec(NamedTuple):
    """All that a worker needs to load a scenario again. It is hashable, so that the worker does so only once.

    Attributes:
        settings_json: Every setting.
        folder: Where the scenario's file is.
        policy_class: The policy's class, unless the worker can read it from a file by its name.
        with_policy: Whether the policy is loaded too.
        hashes: The name and hash of each input file, which the worker's must match.
    """

    settings_json: str
    folder: str | None
    policy_class: type | None
    with_policy: bool
    hashes: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, loaded: LoadedScenario) -> Self:
        """The spec from which a worker makes the like of `loaded`."""
        sent_class = loaded.policy_class
        if sent_class and is_from_file(sent_class):
            sent_class = None
        hashes = {name: value for name, value in loaded.hashes.items() if value}
        if sent_class:  # A class that is sent by value has no file there to hash.
            hashes = {name: value for name, value in hashes.items() if "policy" not in name}
        settings_json = json.dumps(loaded.scenario.to_dict())
        return cls(settings_json, loaded.scenario.folder, sent_class, loaded.with_policy, tuple(hashes.items()))

    def load(self) -> LoadedScenario:
        """In a worker: load the scenario, or return it if this process has done so before."""
        return _load(self, BUNDLE_ROOT.get())


class TaskRunner:
    """Runs jobs on some loaded scenarios in a pool.

    Args:
        pool: The workers.
        scenarios: Every scenario that a job may name.
        more: Files or classes that the jobs need, and that the scenarios' settings do not name.
    """

    def __init__(self, pool: Pool, scenarios: Iterable[LoadedScenario], *more: str) -> None:
        self.pool = pool
        self._specs = {loaded: ScenarioSpec.of(loaded) for loaded in scenarios}
        self._list_files = cache(partial(_files_of, list(self._specs), more))

    def run(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> Iterator[tuple[int, Answer]]:
        """Yield each job's index and `work(*job)`, as `Pool.run` does."""
        if self.pool.workers is None:
            return self.pool.run(work, jobs)
        return self.pool.run(_run_in_worker, _WorkerJobs(work, jobs, self._specs), self._list_files)

    def attempt(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> Iterator[tuple[int, Answer | Exception]]:
        """As `run`, but a job that fails yields its error. The pool must be `apart`."""
        return self.pool.attempt(_run_in_worker, _WorkerJobs(work, jobs, self._specs), self._list_files)

    def all(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> list[Answer]:
        """Run all the jobs, and return their answers in the jobs' order."""
        answers = dict(self.run(work, jobs))
        return [answers[index] for index in range(len(jobs))]


class _WorkerJobs(Sequence[Any]):
    """The jobs as arguments of `_run_in_worker`. It is a view, so that it grows when the caller appends a job."""

    def __init__(
        self, work: Callable[..., Any], jobs: Sequence[Job], specs: dict[LoadedScenario, ScenarioSpec]
    ) -> None:
        self._work = work
        self._jobs = jobs
        self._specs = specs

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, index: Any) -> Any:
        loaded, *arguments = self._jobs[index]
        return self._work, self._specs[loaded], *arguments


def _files_of(scenarios: Iterable[LoadedScenario], more: Sequence[str]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for loaded in scenarios:
        files |= needed_files(loaded.scenario, *more)
    return files


def _run_in_worker(work: Callable[..., Answer], spec: ScenarioSpec, *arguments: Any) -> Answer:
    return work(spec.load(), *arguments)


@lru_cache(maxsize=8)
def _load(spec: ScenarioSpec, bundle_root: Path | None) -> LoadedScenario:
    """A cluster's worker may be sent new files under old paths, so `bundle_root` is part of the cache's key."""
    settings = relocated_settings(json.loads(spec.settings_json))
    folder = None if bundle_root else spec.folder
    scenario = Scenario.model_validate(settings).model_copy(update={"folder": folder})
    loaded = LoadedScenario(scenario, spec.policy_class, with_policy=spec.with_policy)
    for name, senders_hash in spec.hashes:
        own_hash = loaded.hashes.get(name)
        if own_hash and own_hash != senders_hash:
            raise WaimaiError(
                f"A worker's {name} file is not the one that this began with. Was it edited? Run it again."
            )
    return loaded
