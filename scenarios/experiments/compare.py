"""Comparing policies, scenarios or settings on paired seeds."""

import itertools
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import stdtrit

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.scenarios.config.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.pool import Pool, count_workers
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.experiments.run import play
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, prepare_scenario
from waimai.scenarios.results.result import (
    FORMAT,
    REPORT,
    Result,
    claim_folder,
    load_result,
    read_csv,
    read_summary,
    reading,
    records,
    write_csv,
    write_json,
    write_run,
)

Row = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`runs` has a row for each arm and seed. `differences` has one for each arm and figure: its `mean`, and its mean
    `difference` from the first arm with the 95% interval `low` to `high`. `summary` is what comparison.json holds,
    and `first_runs` has each arm's whole result on the first seed."""

    runs: pd.DataFrame
    differences: pd.DataFrame
    summary: dict[str, Any]
    scenarios: dict[str, Scenario]
    first_runs: dict[str, Result]

    def __repr__(self) -> str:
        return repr(self.differences[self.differences.figure == "reward"].set_index("arm"))

    def save(self, out: str | Path, *, overwrite: bool = False) -> None:
        """Write the comparison's folder, whole or not at all."""
        with atomic_write(folder := claim_folder(out, overwrite=overwrite)) as draft:
            draft.mkdir()
            write_csv(draft / "runs.csv", self.runs)
            write_csv(draft / "differences.csv", self.differences)
            for number, scenario in enumerate(self.scenarios.values(), 1):
                (draft / f"arm-{number}.toml").write_text(scenario.to_toml(folder), "utf-8")
            for number, result in enumerate(self.first_runs.values(), 1):
                write_run(result, draft / f"arm-{number}", folder / f"arm-{number}")
            write_json(draft / "comparison.json", self.summary)
            (folder / REPORT).unlink(missing_ok=True)
        for number in itertools.count(len(self.scenarios) + 1):
            if not (stale := folder / f"arm-{number}.toml").exists():
                break
            stale.unlink()
            shutil.rmtree(stale.with_suffix(""), ignore_errors=True)


def load_comparison(folder: Path) -> Comparison:
    with reading(folder, "compare"):
        summary = read_summary(folder / "comparison.json")
        arms = {arm["label"]: folder / f"arm-{number}" for number, arm in enumerate(summary["arms"], 1)}
        # The labels come from the JSON, where none has been guarded against spreadsheets.
        runs = read_csv(folder / "runs.csv").assign(arm=[label for label in arms for _ in summary["seeds"]])
    scenarios = {label: load_scenario(arm.with_suffix(".toml")) for label, arm in arms.items()}
    first_runs = {label: load_result(arm) for label, arm in arms.items() if arm.is_dir()}
    return Comparison(runs, paired_differences(runs), summary, scenarios, first_runs)


def compare(
    scenarios: Source | Sequence[Source],
    policies: PolicyName | Sequence[PolicyName] = None,
    *,
    arms: Mapping[str, Overrides] | None = None,
    seeds: int = 10,
    seed: int | None = None,
    settings: Overrides = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Run every scenario × policy × labelled arm on the same `seeds` seeds, counted from `seed`, over all cores or a
    Dask `cluster`.

    `arms` maps a label to settings of its own, which are laid over `settings`. The first combination is the baseline.
    """
    if not isinstance(seeds, Integral) or seeds < 2:
        raise WaimaiError(f"An interval needs a count of at least 2 seeds, not {seeds}. `seed` gives the first.")
    workers = count_workers(workers)
    if out is not None:
        claim_folder(out, overwrite=overwrite)
    stages = _set_stages(as_list(scenarios), as_list(policies) or [None], arms or {"": None}, settings, seed)
    first = next(iter(stages.values())).scenario.seed
    jobs = list(itertools.product(stages, range(first, first + seeds)))
    rows: dict[int, Row] = {}
    results: dict[tuple[str, int], Result | None] = {}
    with Pool(min(workers, len(jobs)), cluster) as pool:
        runner = TaskRunner(pool, stages.values())
        for job, answer in runner.run(_row, [(stages[label], label, seed, seed == first) for label, seed in jobs]):
            rows[job], results[jobs[job]] = answer
            if progress:
                progress(len(rows), len(jobs), "")

    runs = pd.DataFrame([{"arm": label, **rows[job]} for job, (label, _) in enumerate(jobs)])
    differences = paired_differences(runs)
    recorded = {
        label: loaded.scenario.model_copy(update={"seed": first, "provenance": loaded.provenance()})
        for label, loaded in stages.items()
    }
    first_runs = {  # A worker's paths are of no use here.
        label: replace(result, scenario=scenario, summary=result.summary | {"policy": scenario.policy_name})
        for label, scenario in recorded.items()
        if (result := results[label, first])
    }
    summary = _summary(stages, differences, range(first, first + seeds))
    comparison = Comparison(runs, differences, summary, recorded, first_runs)
    if out is not None:
        comparison.save(out, overwrite=overwrite)
    return comparison


def paired_differences(runs: pd.DataFrame) -> pd.DataFrame:
    """Student's t interval of each figure's seed-by-seed difference from the first arm."""
    arms = {
        arm: rows.drop(columns="arm").set_index("seed").astype(float) for arm, rows in runs.groupby("arm", sort=False)
    }
    baseline, parts = next(iter(arms.values())), []
    for arm, figures in arms.items():
        gaps = figures - baseline
        half = half_interval(gaps)
        part = {
            "mean": figures.mean(),
            "difference": gaps.mean(),
            "low": gaps.mean() - half,
            "high": gaps.mean() + half,
        }
        parts.append(pd.DataFrame({"arm": arm, "figure": figures.columns} | part))
    return pd.concat(parts, ignore_index=True)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _set_stages(
    scenarios: list[Source],
    policies: list[PolicyName],
    arms: Mapping[str, Overrides],
    settings: Overrides,
    seed: int | None,
) -> dict[str, LoadedScenario]:
    """Everything is loaded here, so that a mistake in the last arm does not wait for the first to run."""
    if len(scenarios) * len(policies) * len(arms) < 2:
        raise WaimaiError("There is nothing to compare. Give two or more policies, scenarios or arms.")
    stages = {}
    for (number, scenario), policy, (arm, own) in itertools.product(enumerate(scenarios, 1), policies, arms.items()):
        names = [f"scenario {number}" if isinstance(scenario, Scenario) else str(scenario)] * (len(scenarios) > 1)
        names += [getattr(policy, "__name__", str(policy))] * (len(policies) > 1)
        if (label := " / ".join(filter(None, [*names, arm]))) in stages:
            raise WaimaiError(
                f"Two arms are called {label!r}. Give each once; to vary its settings, use labelled arms."
            )
        if "seed" in dict(parse_overrides(own)):
            raise WaimaiError(f"Arm {arm!r} sets a seed, but arms are paired on the same seeds. Use --seed.")
        stages[label] = prepare_scenario(scenario, policy, seed, dict(parse_overrides(settings) + parse_overrides(own)))
    return stages


def _row(loaded: LoadedScenario, label: str, seed: int, keep: bool) -> tuple[Row, Result | None]:
    try:
        result = play(loaded, seed)
    except WaimaiError as error:
        raise WaimaiError(f"{label}, seed {seed}: {error}") from error
    return timed_headline(result.summary), result if keep else None


def timed_headline(summary: dict[str, Any]) -> Row:
    return headline(summary) | {"simulate_seconds": summary["seconds"]["simulate"]}


def headline(summary: dict[str, Any]) -> Row:
    """A run's seed and single numbers."""
    return {key: value for key, value in summary.items() if isinstance(value, int | float | None) and key != "format"}


def half_interval(values: Any) -> pd.Series:
    """Half the width of Student's 95% interval for the mean of each column, or each group."""
    return stdtrit(values.count() - 1, 0.975) * values.sem()


def _summary(stages: dict[str, LoadedScenario], differences: pd.DataFrame, seeds: range) -> dict[str, Any]:
    def figures(label: str) -> dict[str, Any]:
        return {row.pop("figure"): row for row in records(differences[differences.arm == label].drop(columns="arm"))}

    arms = [
        {"label": label, "policy": loaded.scenario.policy_name, "currency": loaded.scenario.currency}
        | {"map": loaded.city.describe(), "figures": figures(label)}
        for label, loaded in stages.items()
    ]
    return {"format": FORMAT, "version": version("waimai"), "seeds": list(seeds), "arms": arms}
