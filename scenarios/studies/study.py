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
from waimai.policies.learning.weights import read_tensors
from waimai.scenarios.audits.audit import TABLES as AUDIT_TABLES
from waimai.scenarios.audits.audit import audit_played
from waimai.scenarios.audits.inference import infer
from waimai.scenarios.comparisons import half_interval, headline, paired_differences
from waimai.scenarios.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.results import FORMAT, claim_folder, records, write_csv, write_json
from waimai.scenarios.runs import Progress, play, set_stage
from waimai.scenarios.schema import Scenario
from waimai.scenarios.stage import Stage
from waimai.scenarios.studies.regret import deviations, regret
from waimai.scenarios.studies.report import write_report
from waimai.scenarios.studies.settings import QUICK
from waimai.scenarios.studies.stages import Stages, fingerprint, planned_episodes
from waimai.scenarios.workers import count_workers, run_jobs

WINDOW = 50  # Episodes in each of the two means whose difference tells convergence.
SHARES = ["share", "withhold", "stay_home"]
CURVES = ["episode", *SHARES, *(f"{name}_earnings" for name in SHARES), "mse", "mse_of_means", "mape"]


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
    stage = set_stage(load_scenario(loaded, {"couriers.acceptance": "logistic"}) if _unanswered(loaded) else loaded)
    loaded = loaded.model_copy(update={"map": stage.scenario.map})
    if not loaded.couriers.count:
        raise WaimaiError("A study needs couriers. Set couriers.count.")
    inputs, workers = fingerprint(loaded.to_dict(), stage), count_workers(workers)
    folder = _claim(out, inputs, overwrite)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No offer was made|.*trained on another map|.*is untrained")
        adapted = _adapt(loaded, folder / "stages", workers, progress)
        tables = _measure(adapted, workers, progress)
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
        "convergence": records(tables["convergence"]),
    }
    with whole(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            write_csv(draft / f"{name}.csv", table)
        for regime, final in adapted.items():
            final = final.model_copy(update={"provenance": Stage(final).provenance()})
            (draft / f"{regime}.toml").write_text(final.to_toml(folder), "utf-8")
        write_report(draft / "report.html", summary, tables)
        write_json(draft / "study.json", summary)
    return Study(folder, tables, summary)


def _unanswered(scenario: Scenario) -> bool:
    return scenario.couriers.acceptance == "learned" and not scenario.answers.weights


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

        pretrained = alone("pre-training", scenario.study.pretrain_episodes).pretrain(
            load_scenario(scenario, {"couriers.acceptance": "logistic"}) if _unanswered(scenario) else scenario
        )
        scenario = scenario.model_copy(update={"policy": pretrained.policy})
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


def _measure(adapted: dict[str, Scenario], workers: int, progress: Progress | None) -> dict[str, pd.DataFrame]:
    first = next(iter(adapted.values()))
    compared = range(first.seed, first.seed + first.study.seeds)
    tested = range(compared.stop, compared.stop + 2 * first.study.regret_seeds)
    jobs = [(scenario, seed, seed in tested) for scenario in adapted.values() for seed in (*compared, *tested)]
    answers = {}
    for number, answer in run_jobs(_one_seed, jobs, workers):
        answers[number] = answer
        if progress:
            progress(len(answers), len(jobs), "seeds compared")

    def gathered(name: str) -> pd.DataFrame:
        parts = [
            answers[number][name].assign(regime=scenario.privacy.regime, seed=seed)
            for number, (scenario, seed, _) in enumerate(jobs)
            if name in answers[number]
        ]
        table = pd.concat(parts, ignore_index=True)
        return table[["regime", *table.columns.drop("regime")]]

    runs = gathered("runs")
    tables = {
        "runs": runs,
        "regimes": paired_differences(runs.rename(columns={"regime": "arm"})).rename(columns={"arm": "regime"}),
    }
    for name in AUDIT_TABLES:
        tables[name] = _over_seeds(gathered(name))
    regrets = {regime: regret(tried) for regime, tried in gathered("deviations").groupby("regime", sort=False)}
    curves = {regime: pd.DataFrame(_learned(scenario), columns=CURVES) for regime, scenario in adapted.items()}
    for name, parts in (("regret", regrets), ("curves", curves)):
        tables[name] = pd.concat(parts, names=["regime", None]).reset_index(level=0).reset_index(drop=True)
    tables["convergence"] = pd.DataFrame([{"regime": regime} | _convergence(curve) for regime, curve in curves.items()])
    return tables


def _one_seed(scenario: Scenario, seed: int, for_regret: bool) -> dict[str, pd.DataFrame]:
    stage = Stage(scenario)
    if for_regret:
        return {"deviations": deviations(stage, seed)}
    result = play(stage, seed)
    found = audit_played(result, infer(stage.episode(seed, policy=stage.recipe.make())))
    row = headline(result.summary)
    working = row["couriers"] * (1 - row["stay_home_share"])
    row |= {
        "working": working,
        "share_share": max(1 - row["withhold_share"] - row["stay_home_share"], 0),
        "gini": found.gini,
    }
    row |= {"earnings": row["pay"] / working if working else None}
    return {"runs": pd.DataFrame([row]).astype(float), **{name: getattr(found, name) for name in AUDIT_TABLES}}


def _over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of an audit's table. A gap's interval is now that of its mean over the seeds."""
    keys = [key for key in ("regime", "decile", "choice", "method", "of", "between") if key in table]
    groups = table.drop(columns="seed").groupby(keys, sort=False)
    means = groups.mean()
    if "gap" in table:
        half = half_interval(groups.gap)
        means = means.assign(low=means.gap - half, high=means.gap + half)
    return means.reset_index()


def _learned(scenario: Scenario) -> list[dict[str, float]]:
    return read_tensors(Path(str(scenario.choice.weights)))[1]["rows"]


def _convergence(curve: pd.DataFrame) -> dict[str, Any]:
    last, before = curve.iloc[-WINDOW:].astype(float), curve.iloc[-2 * WINDOW : -WINDOW].astype(float)
    moved = (last[SHARES].mean() - before[SHARES].mean()).abs().max() if len(before) == WINDOW else None
    return {"episodes": len(curve), "moved": moved, **last[["mse", "mse_of_means", "mape"]].mean().to_dict()}
