"""A training folder's name and its records: the scenario, the settings and the evaluation.

The trainer itself writes the weights, the checkpoint and the curves.
"""

import hashlib
import json
import platform
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError
from waimai.model.replacing import remove_all
from waimai.model.storage import atomic_write, remove_side_file, write_error
from waimai.policies.rl.curves import PICTURE_FILE, TABLE_FILE
from waimai.policies.rl.loop import Row
from waimai.policies.rl.metadata import BEST_FILE, LATEST_FILE, SEED_PREFIX, STATE_FILE, read_weights
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.differences import changed_settings
from waimai.scenarios.config.loader import Source, load_scenario
from waimai.scenarios.config.schema import Scenario, flattened
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.results.folders import REPORT, damaged_file_error
from waimai.scenarios.results.formats import FORMAT, write_json
from waimai.scenarios.training.factory import Weights
from waimai.scenarios.training.quest_rules import RULE_FILES
from waimai.scenarios.training.record import EVALUATION_FILE, SCENARIO_FILE, SETTINGS_FILE

# What a training of any kind may have left in a folder that is being overwritten.
OUTPUTS = (BEST_FILE, LATEST_FILE, STATE_FILE, EVALUATION_FILE)
SIDE_FILES = (TABLE_FILE, PICTURE_FILE, *RULE_FILES)
RESUMABLE_KEY = "train.episodes"  # The one setting that may change when a training is resumed.


def default_name(source: Source, scenario: Scenario, words: list[str]) -> str:
    """Name a folder by the scenario, the `words` for what is trained, the seed, and a hash of all the settings."""
    scenario_name = "scenario" if isinstance(source, Scenario) else Path(source).stem
    digest = hashlib.sha256(repr(_fixed_settings(scenario)).encode()).hexdigest()
    return "-".join([scenario_name, *words, f"seed{scenario.seed}", digest[:6]])


def seed_folder(parent: Path, seed: int) -> Path:
    """Return the folder of one of the trainings of `train --seeds`."""
    return parent / f"{SEED_PREFIX}{seed}"


def stored_seeds(parent: Path) -> list[int]:
    """Return the seeds, in order, for which `train --seeds` has begun a training in `parent`."""
    names = [file.parent.name for file in parent.glob(f"{SEED_PREFIX}*/{SETTINGS_FILE}")]
    numbers = [name.removeprefix(SEED_PREFIX) for name in names]
    return sorted(int(number) for number in numbers if number.isdecimal())


def resumed_scenario(folder: Path, scenario: Scenario) -> Scenario:
    """Check that `scenario` is the one that `folder` was begun with, and give it the hashes recorded there."""
    recorded = load_scenario(folder / SCENARIO_FILE)
    for key, (before, now) in changed_settings(recorded, scenario).items():
        if key != RESUMABLE_KEY:
            raise WaimaiError(
                f"{folder} was begun with {key} = {_as_written(before)}, not {_as_written(now)}. Resume with the same "
                f"settings, or begin a new folder with --from {folder}."
            )
    return scenario.model_copy(update={"provenance": recorded.provenance})


def read_policy_name(folder: Path) -> str | None:
    """Return the reference to what is being trained in `folder`, or None if no training has a checkpoint there."""
    seeds = stored_seeds(folder)
    if seeds and not (folder / SETTINGS_FILE).is_file():
        folder = seed_folder(folder, seeds[0])
    if not all((folder / name).is_file() for name in (SCENARIO_FILE, LATEST_FILE)):
        return None
    _, metadata = read_weights(folder / LATEST_FILE)
    recorded = load_scenario(folder / SCENARIO_FILE)
    return recorded.quest.behaviour if "courier" in metadata else recorded.policy_name


def read_start_from(folder: Path) -> Weights:
    """Return the weights that the training in `folder` started from."""
    advice = f"Restore it, or begin a new folder with --from {folder}."
    with damaged_file_error(folder / SETTINGS_FILE, advice):
        return json.loads((folder / SETTINGS_FILE).read_text("utf-8"))["from"]


def remove_outputs(folder: Path) -> None:
    """Remove an earlier training's outputs. If its weights or its evaluation cannot be removed, it all stays."""
    with write_error(folder):
        remove_all(folder, OUTPUTS)
    for name in SIDE_FILES:
        remove_side_file(folder / name)


def write_settings(loaded: LoadedScenario, trainer: BaseTrainer, start_from: Weights, worlds: dict[str, Any]) -> None:
    """Record what is trained and on what, in scenario.toml and settings.json. Any report is about to be outdated."""
    folder = trainer.folder
    remove_side_file(folder / REPORT)
    scenario = loaded.scenario.model_copy(update={"provenance": loaded.provenance()})
    with atomic_write(folder / SCENARIO_FILE) as draft:
        draft.write_text(scenario.to_toml(folder), "utf-8")
    device = trainer.device
    record = {
        "format": FORMAT,
        **trainer.metadata,
        "seed": trainer.seed,
        "from": str(start_from) if start_from else None,
        "train": trainer.settings.model_dump(),
        "worlds": worlds,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": trainer.settings.threads or torch.get_num_threads(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }
    with atomic_write(folder / SETTINGS_FILE) as draft:
        write_json(draft, record)


def summarise(trainer: BaseTrainer) -> dict[str, Any]:
    """Return the entries of evaluation.json that every training has."""
    rows = trainer.rows
    summary = {
        "format": FORMAT,
        "episodes": trainer.episodes_done,
        "seconds": rows[-1]["seconds"],
        "skipped_steps": rows[-1].get("skipped", 0),
        "start": _summarise_evaluation(rows[0]),
    }
    warm_rows = [row for row in rows if row.get("phase") == "warm"]
    if warm_rows:
        summary["warm_start"] = _summarise_evaluation(warm_rows[-1])
    return summary | {"best": _summarise_evaluation(trainer.best), "latest": _summarise_evaluation(rows[-1])}


def write_evaluation(folder: Path, evaluation: dict[str, Any]) -> None:
    """Write evaluation.json, which marks the training as finished."""
    with atomic_write(folder / EVALUATION_FILE) as draft:
        write_json(draft, evaluation)


def _summarise_evaluation(row: Row) -> dict[str, Any]:
    agreements = {key: value for key, value in row.items() if key.endswith("agreement")}
    return {"episode": row["episode"], "reward": row["evaluation"], **agreements}


def _fixed_settings(scenario: Scenario) -> dict[str, Any]:
    return {key: value for key, value in flattened(scenario.to_dict()).items() if key != RESUMABLE_KEY}


def _as_written(value: Any) -> str:
    return "(unset)" if value is None else json.dumps(value, ensure_ascii=False)
