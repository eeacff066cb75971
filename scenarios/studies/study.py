"""The whole study: train what learns, then set the regimes side by side."""

import json
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import whole
from waimai.scenarios.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.results import FORMAT, claim_folder, records, write_csv, write_json
from waimai.scenarios.runs import Progress, set_stage
from waimai.scenarios.schema import Scenario
from waimai.scenarios.stage import Stage
from waimai.scenarios.studies.measures import measure
from waimai.scenarios.studies.report import write_report
from waimai.scenarios.studies.settings import QUICK
from waimai.scenarios.studies.stages import Stages, fingerprint, planned_episodes, playable
from waimai.scenarios.workers import count_workers, run_jobs


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """`tables` holds a DataFrame for each CSV file in the study's `folder`; `summary` is what study.json holds."""

    folder: Path
    tables: dict[str, pd.DataFrame]
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"


def study(
    scenario: Source,
    policy: str | Path | None = None,
    *,
    out: str | Path,
    seed: int | None = None,
    quick: bool = False,
    settings: Overrides = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Train couriers' choices under each regime, and compare the regimes. Calling it again resumes."""
    if isinstance(policy, type):
        raise WaimaiError("A study stores what it trains, so it needs its policy by name, as in file.py:Class.")
    overrides = (QUICK if quick else {}) | dict(parse_overrides(settings))
    overrides |= {"privacy.regime": "consent", "privacy.withhold": 0, "privacy.stay_home": 0}
    loaded = load_scenario(scenario, overrides, policy=str(policy) if policy else None, seed=seed)
    stage = set_stage(playable(loaded))
    loaded = loaded.model_copy(update={"map": stage.scenario.map})
    if not loaded.couriers.count:
        raise WaimaiError("A study needs couriers. Set couriers.count.")
    inputs, workers = fingerprint(loaded.to_dict(), stage), count_workers(workers)
    folder = _claim(out, inputs, overwrite)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No offer was made|.*trained on another map|.*is untrained")
        adapted = _adapt(loaded, folder / "stages", workers, progress)
        stages = {regime: Stage(final) for regime, final in adapted.items()}
        tables = measure(stages, folder / "stages", workers, progress)
    summary = {
        "format": FORMAT,
        "version": version("waimai"),
        "inputs": inputs,
        "description": loaded.description,
        "policy": loaded.policy_name,
        "couriers": loaded.couriers.count,
        "choice": loaded.choice.name,
        "outside_per_hour": loaded.choice.outside_per_hour,
        "currency": loaded.currency,
        "map": stage.city.describe(),
        "seeds": sorted(set(tables["runs"].seed.tolist())),
        "regimes": records(tables["regimes"]),
        "claims": records(tables["claims"]),
        "regret": records(tables["regret"].query("decile == 0").drop(columns="decile")),
        "convergence": records(tables["convergence"]),
    }
    with whole(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            write_csv(draft / f"{name}.csv", table)
        for regime, final in adapted.items():
            final = final.model_copy(update={"provenance": stages[regime].provenance()})
            (draft / f"{regime}.toml").write_text(final.to_toml(folder), "utf-8")
        write_report(draft / "report.html", summary, tables)
        write_json(draft / "study.json", summary)
    return Study(folder, tables, summary)


def _claim(out: str | Path, inputs: str, overwrite: bool) -> Path:
    """An unfinished study, or a finished one of the same inputs, may be carried on unasked."""
    folder = Path(out).expanduser()
    finished = None
    with suppress(OSError, ValueError, KeyError):
        finished = json.loads((folder / "study.json").read_text("utf-8"))["inputs"]
    return claim_folder(out, overwrite=overwrite or ((folder / "stages").is_dir() and finished in (None, inputs)))


def _adapt(scenario: Scenario, root: Path, workers: int, progress: Progress | None) -> dict[str, Scenario]:
    regimes = scenario.study.regimes
    with tempfile.TemporaryDirectory() as tallies:

        def reporter(total: int, remark: str, *names: str) -> Callable[[], None]:
            def report() -> None:
                files = [file for name in names if (file := Path(tallies, name)).exists()]
                if progress:
                    progress(min(sum(int(file.read_text() or 0) for file in files), total), total, remark)

            return report

        def alone(name: str, total: int) -> Stages:
            return Stages(root, Path(tallies, name), reporter(total, name, name))

        scenario = alone("pre-training", scenario.study.pretrain_episodes).pretrain(scenario)
        scenario = alone("learning to answer", scenario.answers.episodes).answers(scenario)

        report = reporter(len(regimes) * planned_episodes(scenario), "adapting", *regimes)
        jobs = [
            (
                Stages(root, Path(tallies, regime), report if workers == 1 else None),
                load_scenario(scenario, {"privacy.regime": regime}),
            )
            for regime in regimes
        ]
        # Three long jobs end sooner sharing two cores than queueing for them.
        done = dict(run_jobs(Stages.regime, jobs, len(jobs) if workers > 1 else 1, report))
    return {regime: done[number] for number, regime in enumerate(regimes)}
