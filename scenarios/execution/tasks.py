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
from waimai.scenarios.loading.scenario import Stage

Job = tuple[Stage, *tuple[Any, ...]]


class Ticket(NamedTuple):
    """All that makes a stage again. A class that was read from a file is read again by its name."""

    scenario_toml: str
    folder: str | None
    policy_class: type | None
    with_policy: bool
    hashes: tuple[tuple[str, str], ...]


class Errands:
    """Some stages, and the pool that plays them. `more` names files or classes that their settings do not."""

    def __init__(self, pool: Pool, stages: Iterable[Stage], *more: str) -> None:
        self.pool, self.tickets = pool, {stage: _ticket(stage) for stage in stages}

        @cache
        def files() -> dict[str, Path]:
            return {name: path for stage in self.tickets for name, path in needed_files(stage.scenario, *more).items()}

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

    def __init__(self, work: Callable[..., Any], jobs: Sequence[Job], tickets: dict[Stage, Ticket]) -> None:
        self.work, self.jobs, self.tickets = work, jobs, tickets

    def __len__(self) -> int:
        return len(self.jobs)

    def __getitem__(self, number: Any) -> Any:
        stage, *rest = self.jobs[number]
        return self.work, self.tickets[stage], *rest


def _ticket(stage: Stage) -> Ticket:
    found = None if stage.policy_class is None or is_from_file(stage.policy_class) else stage.policy_class
    hashes = tuple((name, value) for name, value in stage.hashes.items() if value and not (found and "policy" in name))
    return Ticket(stage.scenario.to_toml(), stage.scenario.folder, found, stage.with_policy, hashes)


def _in_worker(work: Callable[..., Answer], ticket: Ticket, *rest: Any) -> Answer:
    return work(_load(ticket, ROOT.get()), *rest)


@lru_cache(maxsize=8)
def _load(ticket: Ticket, parcel: Path | None) -> Stage:
    """A cluster's worker outlives the files that it was sent, but a `parcel` is named by their content."""
    scenario = Scenario.model_validate(relocated(tomllib.loads(ticket.scenario_toml)))
    scenario = scenario.model_copy(update={"folder": None if parcel else ticket.folder})
    stage = Stage(scenario, ticket.policy_class, with_policy=ticket.with_policy)
    for name in (name for name, value in ticket.hashes if (stage.hashes.get(name) or value) != value):
        raise WaimaiError(f"A worker's {name} file is not the one that this began with. Was it edited? Run it again.")
    return stage
