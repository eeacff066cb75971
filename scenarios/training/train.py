"""Training any policy that has a trainer, on a scenario and into a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from inspect import isclass
from pathlib import Path
from typing import Any

import torch

from waimai.model.config.quests.settings import USUAL
from waimai.model.errors import WaimaiError, plugin_error, warn
from waimai.policies.dispatch.agents.trainer import AgentTrainer
from waimai.policies.plugins import refuse_while_loading
from waimai.policies.registry import DISPATCH_KINDS, ENTRIES, PolicyEntry, PolicyKind, find_entry, peek_entry
from waimai.policies.rl.devices import find_device
from waimai.policies.rl.metadata import LATEST_FILE, STATE_FILE
from waimai.policies.rl.policy_trainer import PolicyTrainer
from waimai.policies.rl.trainer import BaseTrainer
from waimai.scenarios.config.loader import Source, load_scenario
from waimai.scenarios.config.overrides import Overrides, parse_overrides
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.scenario import LoadedScenario, PolicyName, name_policy
from waimai.scenarios.results.folders import claim_folder
from waimai.scenarios.training import folders
from waimai.scenarios.training.agents import AgentTrainerFactory
from waimai.scenarios.training.factory import TrainerFactory
from waimai.scenarios.training.plugins import PluginTrainerFactory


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
    """Train a dispatch policy, a controller or a courier's behaviour. The folder that it writes is then a policy.

    Args:
        scenario: A bundled scenario's name, a scenario file, or a loaded scenario.
        policy: What to train: a name, `file.py:Class`, a class or a training folder. By default it is the scenario's
            `quest.behaviour` if that is set, and otherwise its policy. With `resume` it is the one that `out` records.
        out: The training folder. By default it is named from the settings.
        seed: The seed of the training, in place of the scenario's.
        episodes: How many episodes to train for, after any warm start. By default `train.episodes`.
        start_from: The weights to start from: a training folder, a weights file or a shipped name.
        device: Where the updates are computed: "auto", "cpu", "cuda" or "cuda:N".
        resume: Carry on from the last checkpoint in `out`.
        settings: Changes to the scenario, by dotted key or as "KEY=VALUE".
        overwrite: Replace a training that is already in `out`.
        workers: How many processes play the episodes.
        cluster: The address of a Dask scheduler, whose workers then play them.
        progress: Called with the episodes done, their total, and a line about the best evaluation.

    Returns:
        What evaluation.json holds, and the training folder as `folder`.
    """
    refuse_while_loading()
    name, policy_class = name_policy(policy)
    if name is None and resume and out:
        name = folders.read_policy_name(Path(out).expanduser())
    overrides = dict(parse_overrides(settings))
    if episodes is not None:
        overrides["train.episodes"] = episodes
    resolved = load_scenario(scenario, overrides, policy=name, seed=seed)
    loaded = LoadedScenario(resolved, policy_class, with_policy=False)
    entry = _entry_to_train(loaded, name)
    factory = make_factory(entry, loaded)
    if resolved.train.reward and not factory.uses_offer_rewards:
        warn(f"train.reward is unused, as {entry.name} does not learn from the rewards of single offers.")

    out = out or folders.default_name(scenario, loaded.scenario, factory.folder_words())
    was_begun = resume and (Path(out).expanduser() / folders.SETTINGS_FILE).is_file()
    folder = claim_folder(out, overwrite=overwrite or was_begun, flags="--resume or --overwrite")
    start_from = start_from or factory.default_weights()
    factory.prepare(start_from)
    resuming = was_begun and (folder / STATE_FILE).is_file()
    if resuming:
        loaded.scenario = folders.resumed_scenario(folder, loaded.scenario)
        start_from = folders.read_start_from(folder)
    elif resume:
        warn(f"{out} holds no checkpoint to resume from, so the training begins anew.")

    torch_device = find_device(device)
    with Pool(workers or _default_workers(factory, torch_device), cluster) as pool:
        weights = folder / LATEST_FILE if resuming else start_from
        trainer = factory.make_trainer(weights, folder, torch_device, pool)
        if device != "auto" and trainer.device.type != torch_device.type:
            warn(f"{entry.name} trains on the CPU, as its networks are too small for {device} to speed them up.")
        with plugin_error(f"Training {resolved.policy_name}"):
            if resuming:
                trainer.resume()
            else:
                trainer.begin()
            # Only now, with a policy that plays, is anything in the folder touched.
            folders.remove_stale_files(folder, keep_outputs=resuming)
            folders.write_settings(loaded, trainer, start_from)
            with _noting_checkpoint(folder):
                trainer.run(lambda trainer: _report(trainer, progress))
                evaluation = folders.summarise(trainer) | factory.final_evaluation(trainer, pool)
    if trainer.episodes_done and trainer.best["episode"] == 0:
        warn(f"No evaluation beat the starting weights, which stay the best. {factory.advice}.")
    folders.write_evaluation(folder, evaluation)
    return {"folder": str(out)} | evaluation


@contextmanager
def _noting_checkpoint(folder: Path) -> Iterator[None]:
    """Add a note to a Ctrl-C in the block, which says how to carry on."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if (folder / STATE_FILE).is_file():
            interrupt.add_note(f"The last checkpoint is in {folder}. The same command with --resume carries on.")
        raise


def _entry_to_train(loaded: LoadedScenario, name: str | None) -> PolicyEntry:
    """A scenario has a policy and a quest's behaviour. Return the entry of the one that the caller means."""
    scenario = loaded.scenario
    if name is None:
        means_behaviour = scenario.quest.behaviour != USUAL
    else:
        named = peek_entry(name, Path.cwd())
        means_behaviour = named is not None and named.kind is PolicyKind.BEHAVIOUR
    if means_behaviour:
        return find_entry(scenario.quest.behaviour, expected=PolicyKind.BEHAVIOUR)
    return loaded.entry


def make_factory(entry: PolicyEntry, loaded: LoadedScenario) -> TrainerFactory:
    """Return what makes the trainer of an entry, which names a `TrainerFactory` or else a user's `PolicyTrainer`."""
    trainer_class = entry.load_trainer()
    if trainer_class is None:
        raise WaimaiError(f"{entry.name} has nothing to train. {_suggest_trainable(entry.kind, loaded)}")
    if isclass(trainer_class) and issubclass(trainer_class, TrainerFactory):
        return trainer_class(loaded)
    if isclass(trainer_class) and issubclass(trainer_class, AgentTrainer):
        return AgentTrainerFactory(loaded, entry, trainer_class)
    if isclass(trainer_class) and issubclass(trainer_class, PolicyTrainer):
        return PluginTrainerFactory(loaded, entry, trainer_class)
    raise WaimaiError(f"The trainer of {entry.name} must be a subclass of waimai.PolicyTrainer. See docs/learners.md.")


def _suggest_trainable(kind: PolicyKind, loaded: LoadedScenario) -> str:
    def trainable(*kinds: PolicyKind) -> str:
        return " or ".join(name for name, entry in ENTRIES.items() if entry.kind in kinds and entry.trainer)

    if kind in (PolicyKind.CONTROLLER, PolicyKind.BEHAVIOUR):
        return f"Use --policy {trainable(kind)}."
    advice = (
        f"Use --policy {trainable(*DISPATCH_KINDS)}, or a torch.nn.Module with score() and price(): "
        "`waimai new policy NAME --template network` writes one. A policy of your own can also name a "
        "waimai.PolicyTrainer as its `trainer = ...`; docs/learners.md shows how."
    )
    if loaded.scenario.quest.edges:
        advice += f" For a courier who pursues the quest, use --policy {trainable(PolicyKind.BEHAVIOUR)}."
    return advice


def _default_workers(factory: TrainerFactory, device: torch.device) -> int | None:
    if factory.batches_on_gpu and device.type != "cpu":
        return 1
    return factory.loaded.scenario.train.threads


def _report(trainer: BaseTrainer, progress: Progress | None) -> None:
    if progress:
        done = min(trainer.episodes_done, trainer.total_episodes)
        progress(done, trainer.total_episodes, f"best {trainer.best['evaluation']:,.6g}")
