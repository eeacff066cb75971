"""How `train` makes the trainer of any policy. A policy's registry entry names its `TrainerFactory`."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch

from waimai.policies.plugins import split_file
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.loading.behaviours import find_behaviour
from waimai.scenarios.loading.scenario import LoadedScenario

Weights = str | Path | None
"""A training folder, a weights file or a shipped name. None stands for fresh weights."""


class TrainerFactory(ABC):
    """Connects one kind of trainer to a scenario. Only `make_trainer` has to be implemented.

    `train` calls the methods in the order in which they stand here. Nothing is written until the trainer has been
    made and has played, so a factory refuses whatever it can in `prepare` and `make_trainer`.

    Attributes:
        loaded: The scenario, loaded without its policy.
        advice: What to tell a user whose training never beat its starting weights.
        batches_on_gpu: Whether a GPU plays a batch of episodes side by side, so that workers are off by default.
        uses_offer_rewards: Whether the trainer learns from each offer's reward, and so heeds `train.reward`.
    """

    advice: ClassVar[str] = "Train longer"
    batches_on_gpu: ClassVar[bool] = False
    uses_offer_rewards: ClassVar[bool] = False

    def __init__(self, loaded: LoadedScenario) -> None:
        self.loaded = loaded

    def folder_words(self) -> list[str]:
        """Return the words that say what is trained, for the default name of the training folder."""
        return [Path(self.loaded.scenario.policy_name).stem]

    def default_weights(self) -> Weights:
        """Return the weights to start from where the caller names none."""
        return self.loaded.scenario.policy.get("weights")

    def prepare(self, start_from: Weights) -> None:
        """Check the scenario, and give it any settings that the starting weights need.

        The platform is trained against couriers who are ready to run, so by default their behaviour is checked.
        """
        find_behaviour(self.loaded.scenario, untrained=False)

    @abstractmethod
    def make_trainer(self, weights: Weights, folder: Path, device: torch.device, pool: Pool) -> BaseTrainer:
        """Make the trainer.

        Args:
            weights: What it starts from. In a resumed training these are the folder's latest weights.
            folder: The training folder, which may not exist yet.
            device: Where the updates are computed.
            pool: The workers that play its episodes.
        """

    def final_evaluation(self, trainer: BaseTrainer, pool: Pool) -> dict[str, Any]:
        """Return more entries for evaluation.json, once the training is over."""
        return {}

    def context(self, folder: Path, metadata: dict[str, Any], device: torch.device) -> TrainingContext:
        """Return the first argument of a trainer, with the scenario's settings and seed."""
        scenario = self.loaded.scenario
        return TrainingContext(scenario.train, scenario.seed, folder, metadata, device)


def relative_reference(reference: str, folder: Path) -> str:
    """Make the path in `file.py:Class` relative to a training folder, so that a project can be moved whole."""
    parts = split_file(reference)
    if parts is None or parts[0].drive != folder.drive:
        return reference
    file, class_name = parts
    return f"{Path(os.path.relpath(file, folder)).as_posix()}:{class_name}"
