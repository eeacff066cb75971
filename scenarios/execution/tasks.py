"""Jobs whose first argument is a stage, which each worker loads for itself."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from waimai.model.errors import WaimaiError
from waimai.policies.plugins import is_from_file
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.bundles import ROOT, needed_files, relocated
from waimai.scenarios.execution.pool import Answer, Pool
from waimai.scenarios.loading.scenario import LoadedScenario

Job = tuple[LoadedScenario, *tuple[Any, ...]]


class ScenarioSpec(NamedTuple):
    """All that makes a stage again. A class that was read from a file is read again by its name."""

    scenario_toml: str
    folder: str | None
    policy_class: type | None
    with_policy: bool
    hashes: tuple[tuple[str, str], ...]


class TaskRunner:
    """Some stages, and the pool that plays them. `more` names files or classes that their settings do not."""

    def __init__(self, pool: Pool, stages: Iterable[LoadedScenario], *more: str) -> None:
        self.pool, self.tickets = pool, {loaded: _ticket(loaded) for loaded in stages}

        @cache
        def files() -> dict[str, Path]:
            return {
                name: path for loaded in self.tickets for name, path in needed_files(loaded.scenario, *more).items()
            }

        self.files = files

    def run(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> Iterator[tuple[int, Answer]]:
        """As `Pool.run`."""
        if self.pool.workers is None:
            return self.pool.run(work, jobs)
        return self.pool.run(_in_worker, _Ticketed(work, jobs, self.tickets), self.files)

    def attempt(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> Iterator[tuple[int, Answer | Exception]]:
        """As `Pool.attempt`, in a pool that is `apart`."""
        return self.pool.attempt(_in_worker, _Ticketed(work, jobs, self.tickets), self.files)

    def all(self, work: Callable[..., Answer], jobs: Sequence[Job]) -> list[Answer]:
        """The answers in the jobs' order."""
        answers = dict(self.run(work, jobs))
        return [answers[number] for number in range(len(jobs))]


class _Ticketed(Sequence[Any]):
    """A view of the jobs, so that it grows with them."""

    def __init__(
        self, work: Callable[..., Any], jobs: Sequence[Job], tickets: dict[LoadedScenario, ScenarioSpec]
    ) -> None:
        self.work, self.jobs, self.tickets = work, jobs, tickets

    def __len__(self) -> int:
        return len(self.jobs)

    def __getitem__(self, number: Any) -> Any:
        loaded, *rest = self.jobs[number]
        return self.work, self.tickets[loaded], *rest


def _ticket(loaded: LoadedScenario) -> ScenarioSpec:
    found = None if loaded.policy_class is None or is_from_file(loaded.policy_class) else loaded.policy_class
    hashes = tuple((name, value) for name, value in loaded.hashes.items() if value and not (found and "policy" in name))
    return ScenarioSpec(loaded.scenario.to_toml(), loaded.scenario.folder, found, loaded.with_policy, hashes)


def _in_worker(work: Callable[..., Answer], ticket: ScenarioSpec, *rest: Any) -> Answer:
    return work(_load(ticket, ROOT.get()), *rest)


@lru_cache(maxsize=8)
def _load(ticket: ScenarioSpec, parcel: Path | None) -> LoadedScenario:
    """A cluster's worker outlives the files that it was sent, but a `parcel` is named by their content."""
    scenario = Scenario.model_validate(relocated(tomllib.loads(ticket.scenario_toml)))
    scenario = scenario.model_copy(update={"folder": None if parcel else ticket.folder})
    loaded = LoadedScenario(scenario, ticket.policy_class, with_policy=ticket.with_policy)
    for name in (name for name, value in ticket.hashes if (loaded.hashes.get(name) or value) != value):
        raise WaimaiError(f"A worker's {name} file is not the one that this began with. Was it edited? Run it again.")
    return loaded
