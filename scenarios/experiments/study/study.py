"""The whole study: train whatever learns, then measure the regimes side by side."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from waimai.model.errors import WaimaiError
from waimai.model.storage import atomic_write
from waimai.scenarios.config.loader import Source, load_scenario
from waimai.scenarios.config.overrides import Overrides, parse_overrides
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.config.study import QUICK
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.experiments.check import check_choice_settings
from waimai.scenarios.experiments.study.measures import TABLES, measure
from waimai.scenarios.experiments.study.stages import StageRunner, playable
from waimai.scenarios.experiments.study.summary import summarise
from waimai.scenarios.loading.scenario import LoadedScenario, prepare_scenario
from waimai.scenarios.results.folders import claim_folder, incomplete_folder_error
from waimai.scenarios.results.formats import read_csv, read_summary, write_csv, write_json

SUMMARY_FILE = "study.json"
JOURNAL_FOLDER = "stages"
# Couriers make their own choices in a study, so no share of them is fixed.
FREE_CHOICE = {"privacy.regime": "consent", "privacy.withhold": 0, "privacy.stay_home": 0}


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The results of a privacy study. docs/study.md describes every table.

    Attributes:
        folder: Where the tables, the trained stages and each regime's scenario are kept.
        tables: A DataFrame for each CSV file in the folder, by name: `runs`, `regimes`, `claims`, `deciles`, `choices`,
            `gaps`, `inference`, `regret`, `curves` and `convergence`. Each has a `regime` column. Times are minutes,
            shares run from 0 to 1, and money is in the scenario's currency.
        summary: What study.json holds: the main tables as lists of rows, the settings that matter most as
            `assumptions`, and `cautions` about how far to trust the results.
    """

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
    """Let couriers learn what to choose under each privacy regime, and compare the regimes. Calling it again resumes.

    Args:
        scenario: The scenario, as `run` takes it. Its `[study]` and `[choice]` tables set up the study.
        policy: The platform's policy, by name or path but not as a class. By default, the scenario's own.
        out: The folder for the results and the trained stages.
        seed: The seed of the training, and the first seed that is measured. By default, the scenario's own.
        quick: Whether to use very few episodes and seeds, which only shows that everything runs.
        settings: Settings to lay over the scenario's, as a dict of dotted keys or a list of "KEY=VALUE".
        overwrite: Whether to replace a finished study of other inputs in `out`. Stages that still apply are reused.
        workers: How many processes to play episodes in. By default, `WAIMAI_WORKERS` or one for each core.
        cluster: The address or scheduler file of a Dask cluster, to play them on instead.
        progress: Called with the amount of the current stage that is done, its total, and what the stage is.

    Returns:
        The study's tables and summary.

    Raises:
        WaimaiError: If the scenario or the policy has a mistake, there are no couriers, or `out` cannot be used.
    """
    if isinstance(policy, type):
        raise WaimaiError("A study stores what it trains, so it needs its policy by name, as in file.py:Class.")
    overrides = (QUICK if quick else {}) | dict(parse_overrides(settings)) | FREE_CHOICE
    requested = load_scenario(scenario, overrides, policy=str(policy) if policy else None, seed=seed)
    untrained, loaded = _load_and_check(requested)
    inputs_hash = loaded.fingerprint(untrained.to_dict())[:10]
    folder = claim_folder(
        out, overwrite=overwrite or _can_resume(out, inputs_hash), flags="--overwrite, which keeps the stages"
    )

    with warnings.catch_warnings(), Pool(workers, cluster) as pool:
        warnings.filterwarnings("ignore", "No offer was made|.*trained on another map|.*is untrained")
        trained = StageRunner(folder / JOURNAL_FOLDER, pool, progress).train_all(untrained)
        regimes = {regime: LoadedScenario(trained[regime]) for regime in trained}
        tables = measure(regimes, folder / JOURNAL_FOLDER, pool, progress)

    finished = Study(folder, tables, summarise(untrained, loaded.city, inputs_hash, tables, quick=quick))
    recorded = {
        regime: trained[regime].model_copy(update={"provenance": regimes[regime].provenance()}) for regime in trained
    }
    _save(finished, recorded)
    return finished


def load_study(folder: Path) -> Study:
    """Open a finished study's folder."""
    with incomplete_folder_error(folder, "study", "study"):
        summary = read_summary(folder / SUMMARY_FILE)
        return Study(folder, {name: read_csv(folder / f"{name}.csv") for name in TABLES}, summary)


def _load_and_check(requested: Scenario) -> tuple[Scenario, LoadedScenario]:
    """Load the scenario's files, and find its mistakes before any stage begins.

    Returns:
        The scenario that the stages start from, with all that its files settle, and its loaded `playable` form.
    """
    # Choices that were learned under one regime would bias the others.
    no_choices = requested.choice.model_copy(update={"weights": None})
    loaded = prepare_scenario(playable(requested.model_copy(update={"choice": no_choices, "provenance": {}})))
    couriers = loaded.scenario.couriers.model_copy(update={"acceptance": requested.couriers.acceptance})
    if not couriers.count:
        raise WaimaiError("A study needs couriers. Set couriers.count.")
    check_choice_settings(loaded.scenario.choice, loaded.episode(0))
    return loaded.scenario.model_copy(update={"couriers": couriers}), loaded


def _can_resume(out: str | Path, inputs_hash: str) -> bool:
    """Whether the folder holds an unfinished study, or a finished one of the same inputs."""
    folder = Path(out).expanduser()
    if not (folder / JOURNAL_FOLDER).is_dir():
        return False
    try:
        return json.loads((folder / SUMMARY_FILE).read_text("utf-8"))["inputs"] == inputs_hash
    except (OSError, ValueError, KeyError):
        return True


def _save(finished: Study, regimes: dict[str, Scenario]) -> None:
    with atomic_write(finished.folder) as draft:
        draft.mkdir()
        for name, table in finished.tables.items():
            write_csv(draft / f"{name}.csv", table)
        for regime, scenario in regimes.items():
            (draft / f"{regime}.toml").write_text(scenario.to_toml(finished.folder), "utf-8")
        write_json(draft / SUMMARY_FILE, finished.summary)
