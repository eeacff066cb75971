"""The whole study: train what learns, then set the regimes side by side."""

import json
import warnings
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.policies.couriers.choosing import Choices
from waimai.scenarios.config.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.config.study import QUICK
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.experiments.study.measures import SETTLED, TABLES, measure
from waimai.scenarios.experiments.study.stages import Stages, playable
from waimai.scenarios.loading.scenario import LoadedScenario, prepare_scenario
from waimai.scenarios.results.result import (
    FORMAT,
    claim_folder,
    read_csv,
    read_summary,
    reading,
    records,
    write_csv,
    write_json,
)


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
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Study:
    """Train couriers' choices under each regime, and compare the regimes. Calling it again resumes."""
    if isinstance(policy, type):
        raise WaimaiError("A study stores what it trains, so it needs its policy by name, as in file.py:Class.")
    overrides = (QUICK if quick else {}) | dict(parse_overrides(settings))
    overrides |= {"privacy.regime": "consent", "privacy.withhold": 0, "privacy.stay_home": 0}
    resolved = load_scenario(scenario, overrides, policy=str(policy) if policy else None, seed=seed)
    # Choices learned under one regime would rig the others.
    resolved = resolved.model_copy(
        update={"choice": resolved.choice.model_copy(update={"weights": None}), "provenance": {}}
    )
    loaded = prepare_scenario(playable(resolved))
    settled = loaded.scenario.couriers.model_copy(update={"acceptance": resolved.couriers.acceptance})
    resolved = loaded.scenario.model_copy(update={"couriers": settled})
    if not resolved.couriers.count:
        raise WaimaiError("A study needs couriers. Set couriers.count.")
    Choices.fresh(resolved.choice, loaded.episode(0).roster(), None, 0)  # Finds mistakes now.
    inputs = loaded.fingerprint(resolved.to_dict())[:10]
    folder = _claim(out, inputs, overwrite)

    with warnings.catch_warnings(), Pool(workers, cluster) as pool:
        warnings.filterwarnings("ignore", "No offer was made|.*trained on another map|.*is untrained")
        training = Stages(folder / "stages", pool, progress)
        adapted = training.regimes(training.answers(training.pretrain(resolved)))
        stages = {regime: LoadedScenario(final) for regime, final in adapted.items()}
        tables = measure(stages, folder / "stages", pool, progress)
    summary = {
        "format": FORMAT,
        "version": version("waimai"),
        "inputs": inputs,
        "description": resolved.description,
        "policy": resolved.policy_name,
        "couriers": resolved.couriers.count,
        "choice": resolved.choice.name,
        "outside_per_hour": resolved.choice.outside_per_hour,
        "currency": resolved.currency,
        "map": loaded.city.describe(),
        "seeds": sorted(set(tables["runs"].seed.tolist())),
        "regimes": records(tables["regimes"]),
        "claims": records(tables["claims"]),
        "regret": records(tables["regret"].query("decile == 0").drop(columns="decile")),
        "convergence": records(tables["convergence"]),
        "assumptions": _assumptions(resolved),
        "cautions": _cautions(resolved, tables, quick),
    }
    with atomic_write(folder) as draft:
        draft.mkdir()
        for name, table in tables.items():
            write_csv(draft / f"{name}.csv", table)
        for regime, final in adapted.items():
            final = final.model_copy(update={"provenance": stages[regime].provenance()})
            (draft / f"{regime}.toml").write_text(final.to_toml(folder), "utf-8")
        write_json(draft / "study.json", summary)
    return Study(folder, tables, summary)


def load_study(folder: Path) -> Study:
    with reading(folder, "study"):
        summary = read_summary(folder / "study.json")
        return Study(folder, {name: read_csv(folder / f"{name}.csv") for name in TABLES}, summary)


def _assumptions(scenario: Scenario) -> dict[str, Any]:
    """What most often tells one study of a scenario from another."""
    always = ["couriers.reservation", "couriers.acceptance", "privacy.cold_start", "privacy.trial_sigma"]
    always += ["choice.weigh", "choice.outside_spread", "choice.episodes", "study.rounds"]
    levers = [f"regulation.{key}" for key in scenario.regulation.model_dump(exclude_defaults=True)]
    settings = scenario.to_dict()
    return {key: settings[key.split(".")[0]][key.split(".")[1]] for key in (*always, *levers)}


def _cautions(scenario: Scenario, tables: dict[str, pd.DataFrame], quick: bool) -> list[str]:
    curves, runs = tables["convergence"], tables["runs"]
    unsettled = curves.regime[(curves.episodes > 0) & ~(curves.moved.astype(float) < SETTLED)].tolist()
    cautions = {
        "This is a quick study, which only shows that everything runs.": quick,
        f"The choices have not been seen to settle under {', '.join(unsettled)}. Raise choice.episodes.": unsettled,
        "Nobody works under any regime. Is the outside option too high for choice.weigh?": not runs.working.any(),
        "Under consent, thompson draws twice for working and once for staying home, which brings out more couriers "
        'even where sharing changes nothing. choice.name = "annealed" does not.': (
            scenario.choice.name == "thompson" and "consent" in scenario.study.regimes
        ),
    }
    return [text for text, applies in cautions.items() if applies]


def _claim(out: str | Path, inputs: str, overwrite: bool) -> Path:
    """An unfinished study, or a finished one of the same inputs, may be carried on unasked."""
    folder = Path(out).expanduser()
    finished = None
    with suppress(OSError, ValueError, KeyError):
        finished = json.loads((folder / "study.json").read_text("utf-8"))["inputs"]
    return claim_folder(
        out,
        overwrite=overwrite or ((folder / "stages").is_dir() and finished in (None, inputs)),
        flags="--overwrite, which keeps the stages",
    )
