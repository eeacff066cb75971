"""Training a network on a scenario, into a folder."""

import json
import os
import platform
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from waimai.model.errors import WaimaiError, blame, warn
from waimai.model.ledger import settle
from waimai.model.storage import whole
from waimai.policies.learning.course import STATE, Course
from waimai.policies.learning.loading import Blueprint, find_device, plan_network
from waimai.policies.learning.trainer import Trainer
from waimai.policies.lookahead import values
from waimai.policies.lookahead.evolution import Evolver, Trial
from waimai.policies.lookahead.policy import weights_path
from waimai.policies.plugins import refuse_while_loading, source_hash, split_file
from waimai.policies.registry import find_policy, is_lookahead, is_network, is_trained, load_policy
from waimai.policies.rule import Rule
from waimai.scenarios.loader import Overrides, Source, load_scenario, parse_overrides
from waimai.scenarios.results import FORMAT, claim_folder, write_json
from waimai.scenarios.runs import PolicyName, Progress, name_policy
from waimai.scenarios.schema import Scenario, flattened
from waimai.scenarios.stage import Stage, run_staged
from waimai.scenarios.workers import Pool, count_workers

OUTPUTS = ("best.safetensors", "latest.safetensors", STATE, "curves.csv", "curves.png", "evaluation.json")


def train(
    scenario: Source,
    policy: PolicyName = None,
    *,
    out: str | Path,
    seed: int | None = None,
    episodes: int | None = None,
    start_from: str | Path | None = None,
    device: str = "auto",
    resume: bool = False,
    settings: Overrides = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Train from fresh weights, or from `start_from`. Returns what evaluation.json holds; `out` is then a policy.

    `progress` is called with the episodes done, their total, and a line about the best evaluation.
    """
    refuse_while_loading()
    name, found = name_policy(policy)
    overrides = dict(parse_overrides(settings)) | ({} if episodes is None else {"train.episodes": episodes})
    loaded = load_scenario(scenario, overrides, policy=name, seed=seed)
    begun = resume and (Path(out).expanduser() / "settings.json").is_file()
    folder = claim_folder(out, overwrite=overwrite or begun, flags="--resume or --overwrite")
    stage, start_from = Stage(loaded, with_policy=False), start_from or loaded.policy.get("weights")
    if resuming := begun and (folder / STATE).is_file():
        _check_same(stage.scenario, recorded := load_scenario(folder / "scenario.toml"))
        stage.scenario = stage.scenario.model_copy(update={"provenance": recorded.provenance})
        start_from = json.loads((folder / "settings.json").read_text("utf-8"))["from"]
    elif resume:
        warn(f"{out} holds no checkpoint to resume from, so the training begins anew.")

    weights, chosen = folder / "latest.safetensors" if resuming else start_from, find_device(device)
    evolves = found is None and is_lookahead(loaded.policy_name)
    with Pool(count_workers(loaded.train.threads) if evolves else 1) as pool:
        trainer = (
            _evolver(stage, weights, folder, chosen, pool)
            if evolves
            else _trainer(stage, found, weights, folder, chosen)
        )

        def report(trainer: Course) -> None:
            if progress:
                progress(min(trainer.done, trainer.total), trainer.total, f"best {trainer.best['evaluation']:,.0f}")

        with blame(f"Training {loaded.policy_name}"):
            if resuming:
                trainer.resume()
            else:
                trainer.begin()
            # Only now, with a policy that plays, is anything in the folder touched. Drafts are what a kill cut short.
            for stale in (*folder.glob(".draft-*"), *(folder / output for output in OUTPUTS if not resuming)):
                stale.unlink(missing_ok=True)
            _record(stage, trainer, start_from)
            trainer.run(report)
    if trainer.done and not trainer.best["episode"]:
        advice = "Train longer" if evolves else "Train longer, or set train.warm_episodes"
        warn(f"No evaluation beat the starting weights, which stay the best. {advice}.")
    with whole(folder / "evaluation.json") as draft:
        write_json(draft, evaluation := _evaluation(trainer))
    return evaluation


def _trainer(stage: Stage, found: Any, weights: str | Path | None, folder: Path, device: torch.device) -> Course:
    scenario = stage.scenario
    blueprint = _plan(scenario, found, weights)
    stage.hashes["policy"] = source_hash(blueprint.network_class)
    card = {"network": _portable(blueprint.name, folder), "keys": blueprint.keys, "version": version("waimai")}
    actor = blueprint.actor(device, scenario.seed)
    return Trainer(actor, stage.episode, _teacher(scenario), scenario.train, scenario.seed, folder, card)


def _evolver(stage: Stage, weights: str | Path | None, folder: Path, device: torch.device, pool: Pool) -> Course:
    scenario = stage.scenario
    weights = weights or (None if scenario.policy_name == values.NAME else scenario.policy_name)
    start = (
        values.read_weights(weights_path(None if weights == values.NAME else str(weights)))
        if weights
        else values.blank()
    )
    if start is None or scenario.train.warm_episodes:
        raise WaimaiError("lookahead starts only from weights of its own. Leave out --from and train.warm_episodes.")

    def play(trials: Sequence[Trial]) -> list[tuple[float, float]]:
        return [answer for _, answer in sorted(run_staged(_try, [(stage, trial) for trial in trials], pool))]

    card = {"network": values.NAME, "version": version("waimai")}
    return Evolver(start, play, scenario.train, scenario.seed, folder, card, device)


def _try(stage: Stage, trial: Trial) -> tuple[float, float]:
    """The reward, and all the costs that went into it."""
    policy: Any = stage.recipe.make()
    policy.planner.adopt(trial.weights)
    if trial.withhold is not None:
        stage = stage.varied("privacy", withhold=trial.withhold * (1 - stage.scenario.privacy.stay_home))
    model = stage.episode(trial.seed, trial.orders_per_hour, policy)
    while model.running:
        model.step()
    amount = settle(model).query("scored").amount
    return float(amount.sum()), float(-amount[amount < 0].sum())


def _plan(scenario: Scenario, found: Any, start_from: str | Path | None) -> Blueprint:
    name = scenario.policy_name
    keys = {key: value for key, value in scenario.policy_keys.items() if key not in ("weights", "device")}
    if found is None and is_trained(name):
        return plan_network(name, None, keys, str(start_from or name))
    if not is_network(found := found or find_policy(name)):
        raise WaimaiError(
            f"Policy {name} has nothing to train. Use --policy lookahead or attention, or a torch.nn.Module with "
            "score() and price(): `waimai new policy NAME --template network` writes one."
        )
    return plan_network(name, found, keys, None if start_from is None else str(start_from))


def _teacher(scenario: Scenario) -> Callable[[], Any]:
    keys = dict(scenario.train.teacher)
    name = keys.pop("name", "myopic")
    recipe = load_policy(name, scenario.presets.get(name, {}) | keys)
    if not isinstance(recipe.make(), Rule):
        raise WaimaiError(f"train.teacher: {name} does not score pairs. Name a matcher, such as myopic or holding.")
    return recipe.make


def _portable(name: str, folder: Path) -> str:
    """Name a network's file relative to its weights, so that a project can be moved whole."""
    if (parts := split_file(name)) and parts[0].drive == folder.drive:
        return f"{Path(os.path.relpath(parts[0], folder)).as_posix()}:{parts[1]}"
    return name


def _check_same(scenario: Scenario, recorded: Scenario) -> None:
    folder = recorded.folder
    was, now = flattened(recorded.to_dict()), flattened(scenario.to_dict())
    for key in sorted(was.keys() | now.keys()):
        if was.get(key) != now.get(key) and key != "train.episodes" and not key.startswith("provenance."):
            raise WaimaiError(
                f"{folder} was begun with {key} = {was.get(key)!r}, not {now.get(key)!r}. Resume with the same "
                f"settings, or begin a new folder with --from {folder}."
            )


def _record(stage: Stage, trainer: Course, start_from: str | Path | None) -> None:
    scenario = stage.scenario.model_copy(update={"provenance": stage.provenance()})
    with whole(trainer.folder / "scenario.toml") as draft:
        draft.write_text(scenario.to_toml(trainer.folder), "utf-8")
    path = trainer.folder / "settings.json"
    device = trainer.device
    record = {
        "format": FORMAT,
        **trainer.card,
        "seed": trainer.seed,
        "from": start_from and str(start_from),
        "train": trainer.settings.model_dump(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": trainer.settings.threads or torch.get_num_threads(),
        "torch": torch.__version__,
        "python": platform.python_version(),
    }
    with whole(path) as draft:
        write_json(draft, record)


def _evaluation(trainer: Course) -> dict[str, Any]:
    def figures(row: dict[str, Any]) -> dict[str, Any]:
        agreement = {key: value for key, value in row.items() if key.endswith("agreement")}
        return {"episode": row["episode"], "reward": row["evaluation"], **agreement}

    rows, warm = trainer.rows, trainer.settings.warm_episodes
    return {
        "format": FORMAT,
        "episodes": trainer.done,
        "seconds": rows[-1]["seconds"],
        "skipped_steps": rows[-1].get("skipped", 0),
        "start": figures(rows[0]),
        **({"warm_start": figures(rows[warm])} if warm else {}),
        "best": figures(trainer.best),
        "latest": figures(rows[-1]),
    }
