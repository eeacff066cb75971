"""Running a sweep, and its tables."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.scenarios.execution.pool import Pool, count_workers
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.experiments.compare import Row, half_interval, timed_headline
from waimai.scenarios.experiments.run import play
from waimai.scenarios.experiments.sweep.cells import Cells
from waimai.scenarios.experiments.sweep.grid import Arm, Grid
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.results.result import FORMAT, claim_folder, read_summary, reading, records, write_csv, write_json

LEFT_OUT = ("invalid", "outside", "before_start", "after_end")
TABLES = ("runs", "means", "failures")


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """`runs` has a row for each finished cell, `means` one for each combination and figure, and `failures` one for each
    cell that failed. `summary` is what sweep.json holds."""

    folder: Path
    runs: pd.DataFrame
    means: pd.DataFrame
    failures: pd.DataFrame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"Sweep({str(self.folder)!r}, {len(self.runs)} runs, {len(self.failures)} failures)"


def sweep(
    file: str | Path,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run every cell of a sweep's file that `out` does not hold yet. By default that is FILE-sweep, beside it."""
    grid = Grid.read(path := Path(file).expanduser().resolve())
    out, workers = Path(out or path.with_name(f"{path.stem}-sweep")).expanduser(), count_workers(workers)
    folder = claim_folder(out, overwrite=overwrite or _is_own(out, path.stem))
    arms, seeds = list(grid.arms()), grid.seed_list
    stages = _set_stages(grid, arms, path)
    cells = {loaded: Cells(folder / "cells", loaded) for loaded in stages if isinstance(loaded, LoadedScenario)}

    answers: dict[tuple[int, int], Row | Exception | None] = {
        (arm, seed): cells[loaded].read(seed) if isinstance(loaded, LoadedScenario) else loaded
        for seed in seeds  # Seed by seed, so that an unfinished sweep has some of everything.
        for arm, loaded in enumerate(stages)
    }
    due, kept = (
        [cell for cell, answer in answers.items() if answer is None],
        sum(isinstance(a, dict) for a in answers.values()),
    )
    jobs: list[Any] = [(stages[arm], seed) for arm, seed in due]
    with Pool(max(min(workers, len(due)), 1), cluster if due else None, apart=True) as pool:
        failed = len(answers) - len(due) - kept
        for done, (number, answer) in enumerate(TaskRunner(pool, cells).attempt(_row, jobs), 1):
            answers[due[number]] = answer
            if isinstance(answer, dict):
                cells[jobs[number][0]].write(due[number][1], answer)
            failed += isinstance(answer, Exception)
            if progress:
                progress(len(answers) - len(due) + done, len(answers), f"{failed} failed")

    if not grid.policies and len(own := {loaded.scenario.policy_name for loaded in cells}) == 1:
        arms = [arm._replace(policy=min(own)) for arm in arms]
    rows = [(arms[arm].columns() | {"seed": seed}, answers[arm, seed]) for arm in range(len(arms)) for seed in seeds]
    summary = {
        "format": FORMAT,
        "version": version("waimai"),
        "name": path.stem,
        "description": grid.description,
        "axes": list(arms[0].columns()),
        "baseline": arms[0].columns()["policy"],
        "seeds": seeds,
        "kept": kept,
        "maps": list({loaded.city.hash: loaded.city.describe() for loaded in cells}.values()),
        "runs": [cell | answer for cell, answer in rows if isinstance(answer, dict)],
        "failures": [cell | {"error": _why(answer)} for cell, answer in rows if isinstance(answer, Exception)],
    }
    found = _tabulate(folder, summary)
    with atomic_write(folder) as draft:
        (draft / "cells").mkdir(parents=True)
        for name in TABLES:
            write_csv(draft / f"{name}.csv", getattr(found, name))
        write_json(draft / "sweep.json", found.summary)
    return found


def load_sweep(folder: Path) -> Sweep:
    with reading(folder, "sweep"):
        return _tabulate(folder, read_summary(folder / "sweep.json"))


def _is_own(folder: Path, name: str) -> bool:
    """Whether it holds this sweep's results, or cells without any."""
    with suppress(OSError, ValueError, KeyError):
        return read_summary(folder / "sweep.json")["name"] == name
    return (folder / "cells").is_dir()


def _set_stages(grid: Grid, arms: list[Arm], path: Path) -> list[LoadedScenario | WaimaiError]:
    """A combination that cannot be loaded fails by itself. If none can be, the file is at fault."""
    stages: list[LoadedScenario | WaimaiError] = []
    for arm in arms:
        try:
            stages.append(LoadedScenario(grid.load(arm, path.parent)))
        except WaimaiError as error:
            stages.append(error)
    if not any(isinstance(loaded, LoadedScenario) for loaded in stages):
        raise WaimaiError(f"{path}: {stages[0]}")
    return stages


def _row(loaded: LoadedScenario, seed: int) -> Row:
    left_out = {f"{table}_left_out": sum(rows.get(why, 0) for why in LEFT_OUT) for table, rows in loaded.rows.items()}
    return timed_headline(play(loaded, seed).summary) | left_out


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, WaimaiError) else f"{type(error).__name__}: {error}"


def _tabulate(folder: Path, summary: dict[str, Any]) -> Sweep:
    axes = summary["axes"]
    runs = pd.DataFrame(summary["runs"], columns=None if summary["runs"] else [*axes, "seed"])
    means = _means(runs, axes, summary["baseline"])
    failures = pd.DataFrame(summary["failures"], columns=[*axes, "seed", "error"])
    return Sweep(folder, runs, means, failures, summary | {"means": records(means)})


def _means(runs: pd.DataFrame, axes: list[str], first: str) -> pd.DataFrame:
    """Each mean with its 95% interval; and its difference from the first policy's, paired by seed."""
    config = [axis for axis in axes if axis != "policy"]
    figures = [name for name in runs if name not in (*axes, "seed")]
    long = runs.set_index([*axes, "seed"])[figures].astype(float).rename_axis(columns="figure").stack().dropna()
    long = long.rename("value").reset_index()
    baseline = long[long.policy == first].drop(columns="policy").rename(columns={"value": "baseline"})
    long = long.merge(baseline, "left", [*config, "seed", "figure"])
    groups = long.assign(gap=long.value - long.baseline).groupby([*axes, "figure"], sort=False)
    mean, gap, half, gap_half = groups.value.mean(), groups.gap.mean(), *map(half_interval, (groups.value, groups.gap))
    columns = {"seeds": groups.size(), "mean": mean, "low": mean - half, "high": mean + half}
    columns |= {"difference": gap, "difference_low": gap - gap_half, "difference_high": gap + gap_half}
    return pd.DataFrame(columns).reset_index()
