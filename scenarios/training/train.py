"""Training a dispatcher, a controller or a courier on a scenario, into a folder."""

import hashlib
import json
import platform
from pathlib import Path
from typing import Any

import torch

from waimai.model.config.quests.settings import USUAL
from waimai.model.errors import WaimaiError, plugin_error, warn
from waimai.model.storage import atomic_write
from waimai.policies.plugins import refuse_while_loading
from waimai.policies.registry import is_behaviour, is_lookahead
from waimai.policies.rl.devices import find_device
from waimai.policies.rl.trainer import STATE, BaseTrainer
from waimai.scenarios.config.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.config.schema import Scenario, flattened
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.behaviours import find_behaviour
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, name_policy
from waimai.scenarios.results.result import FORMAT, claim_folder, write_json
from waimai.scenarios.training.dispatch import LookaheadTrainerFactory, NetworkTrainerFactory
from waimai.scenarios.training.factory import TrainerFactory
from waimai.scenarios.training.quest_rules import RULE_FILES

OUTPUTS = ("best.safetensors", "latest.safetensors", STATE, "curves.csv", "curves.png", "evaluation.json", *RULE_FILES)


def train(
    scenario: Source,
    policy: PolicyName = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    episodes: int | None = None,
    start_from: str | Path | None = None,
    device: str = "auto",
    resume: bool = False,
    settings: Overrides = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Train from fresh weights, or from `start_from`. Returns what evaluation.json holds, and its `folder`.

    That is `out`, or else named from the settings, and is then a policy.

    `progress` is called with the episodes done, their total, and a line about the best evaluation.
    """
    refuse_while_loading()
    name, found = name_policy(policy)
    overrides = dict(parse_overrides(settings)) | ({} if episodes is None else {"train.episodes": episodes})
    resolved = load_scenario(scenario, overrides, policy=name, seed=seed)
    loaded = LoadedScenario(resolved, found, with_policy=False)
    for_couriers = is_behaviour(name, Path.cwd()) if name else resolved.quest.behaviour != USUAL
    factory, out = _coach_for(loaded, for_couriers)(loaded), out or _folder_name(scenario, loaded, for_couriers)
    begun = resume and (Path(out).expanduser() / "settings.json").is_file()
    folder = claim_folder(out, overwrite=overwrite or begun, flags="--resume or --overwrite")
    start_from = start_from or (None if for_couriers else resolved.policy.get("weights"))
    factory.prepare(start_from)
    if resuming := begun and (folder / STATE).is_file():
        _check_same(loaded.scenario, recorded := load_scenario(folder / "scenario.toml"))
        loaded.scenario = loaded.scenario.model_copy(update={"provenance": recorded.provenance})
        start_from = json.loads((folder / "settings.json").read_text("utf-8"))["from"]
    elif resume:
        warn(f"{out} holds no checkpoint to resume from, so the training begins anew.")

    weights, chosen = folder / "latest.safetensors" if resuming else start_from, find_device(device)
    batched = factory.batches_on_gpu and chosen.type != "cpu"
    with Pool(workers or (1 if batched else resolved.train.threads), cluster) as pool:
        trainer = factory.make_trainer(weights, folder, chosen, pool)

        def report(trainer: BaseTrainer) -> None:
            if progress:
                progress(
                    min(trainer.episodes_done, trainer.total_episodes),
                    trainer.total_episodes,
                    f"best {trainer.best['evaluation']:,.6g}",
                )

        with plugin_error(f"Training {resolved.policy_name}"):
            if resuming:
                trainer.resume()
            else:
                trainer.begin()
            # Only now, with a policy that plays, is anything in the folder touched. Drafts are what a kill cut short.
            for stale in (*folder.glob(".draft-*"), *(folder / output for output in OUTPUTS if not resuming)):
                stale.unlink(missing_ok=True)
            _record(loaded, trainer, start_from)
            trainer.run(report)
            evaluation = {"folder": str(out)} | _evaluation(trainer) | factory.final_evaluation(trainer, pool)
    if trainer.episodes_done and not trainer.best["episode"]:
        warn(f"No evaluation beat the starting weights, which stay the best. {factory.advice}.")
    with atomic_write(folder / "evaluation.json") as draft:
        write_json(draft, {key: value for key, value in evaluation.items() if key != "folder"})
    return evaluation


def _coach_for(loaded: LoadedScenario, for_couriers: bool) -> type[TrainerFactory]:
    if for_couriers:
        from waimai.scenarios.training import couriers

        return getattr(couriers, "CourierTrainerFactory", None) or getattr(couriers, "CourierCoach")  # noqa: B009
    find_behaviour(loaded.scenario, untrained=False)
    if loaded.is_steered:
        from waimai.scenarios.training import zones

        return getattr(zones, "ControllerTrainerFactory", None) or getattr(zones, "ControllerCoach")  # noqa: B009
    if loaded.policy_class is None and is_lookahead(loaded.scenario.policy_name):
        return LookaheadTrainerFactory
    return NetworkTrainerFactory


def _folder_name(source: Source, loaded: LoadedScenario, for_couriers: bool) -> str:
    """What most often differs, in words, and a hash of all the rest."""
    scenario = loaded.scenario
    words = ["scenario" if isinstance(source, Scenario) else Path(source).stem, Path(scenario.policy_name).stem]
    if for_couriers:
        words[1:] = [Path(scenario.quest.behaviour).stem, scenario.options.form, *["hidden"] * scenario.quest.hidden]
    elif loaded.is_steered:
        words += [scenario.control.agents, "+".join(scenario.control.levers)]
    settings = {key: value for key, value in flattened(scenario.to_dict()).items() if key != "train.episodes"}
    return "-".join([*words, f"seed{scenario.seed}", hashlib.sha256(repr(settings).encode()).hexdigest()[:6]])


def _check_same(scenario: Scenario, recorded: Scenario) -> None:
    folder = recorded.folder
    was, now = flattened(recorded.to_dict()), flattened(scenario.to_dict())
    for key in sorted(was.keys() | now.keys()):
        if was.get(key) != now.get(key) and key != "train.episodes" and not key.startswith("provenance."):
            raise WaimaiError(
                f"{folder} was begun with {key} = {was.get(key)!r}, not {now.get(key)!r}. Resume with the same "
                f"settings, or begin a new folder with --from {folder}."
            )


def _record(loaded: LoadedScenario, trainer: BaseTrainer, start_from: str | Path | None) -> None:
    scenario = loaded.scenario.model_copy(update={"provenance": loaded.provenance()})
    with atomic_write(trainer.folder / "scenario.toml") as draft:
        draft.write_text(scenario.to_toml(trainer.folder), "utf-8")
    path = trainer.folder / "settings.json"
    device = trainer.device
    record = {
        "format": FORMAT,
        **trainer.metadata,
        "seed": trainer.seed,
        "from": start_from and str(start_from),
        "train": trainer.settings.model_dump(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": trainer.settings.threads or torch.get_num_threads(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }
    with atomic_write(path) as draft:
        write_json(draft, record)


def _evaluation(trainer: BaseTrainer) -> dict[str, Any]:
    def figures(row: dict[str, Any]) -> dict[str, Any]:
        agreement = {key: value for key, value in row.items() if key.endswith("agreement")}
        return {"episode": row["episode"], "reward": row["evaluation"], **agreement}

    rows, warm = trainer.rows, trainer.settings.warm_episodes
    return {
        "format": FORMAT,
        "episodes": trainer.episodes_done,
        "seconds": rows[-1]["seconds"],
        "skipped_steps": rows[-1].get("skipped", 0),
        "start": figures(rows[0]),
        **({"warm_start": figures(rows[warm])} if warm else {}),
        "best": figures(trainer.best),
        "latest": figures(rows[-1]),
    }
