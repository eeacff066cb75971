"""Training a choice model, one episode at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from waimai.model.arrays import Floats, Ints
from waimai.model.core.fleet import Choice
from waimai.model.core.model import Model
from waimai.model.errors import plugin_error
from waimai.model.streams import stream
from waimai.policies.couriers.choice.context import ChoiceContext
from waimai.policies.couriers.choice.model import ChoiceModel
from waimai.policies.couriers.choice.thompson import ThompsonSampling
from waimai.policies.rl.devices import torch_threads
from waimai.policies.rl.loop import Row, TrainingLoop
from waimai.policies.rl.seeds import draw_seed
from waimai.policies.rl.weights import Checkpoint

CHECKPOINT_EVERY = 10
BASELINE_EPISODES = 20  # The network's error is compared with that of each alternative's mean over so many episodes.
MAPE_FLOOR = 0.05  # A percentage error is measured only on earnings above this share of the mean.
EARNINGS_COLUMNS = [f"{alternative.name.lower()}_earnings" for alternative in Choice]


class ChoiceEpisode(NamedTuple):
    """A training episode whose couriers have chosen.

    Attributes:
        seed: The simulation's seed.
        choice: Each courier's alternative.
        context: What the chooser was shown.
        rng: The episode's random numbers, which learning goes on drawing from.
    """

    seed: int
    choice: Ints
    context: ChoiceContext
    rng: np.random.Generator


class ChoiceTrainer(TrainingLoop):
    """Trains a choice model. Its checkpoint is also the model's file.

    The caller plays the episodes, so that several trainers can share a pool of workers. In place of `run`, it calls
    `ask` for an episode, plays it, and gives the earnings to `tell`, until `ask` returns None.

    Args:
        choice_model: What is trained.
        make_episode: Builds a model from a seed. The trainer reads its fleet and does not run it.
        seed: The seed from which all of the training's random numbers follow.
        path: The choices.safetensors to write.
    """

    def __init__(self, choice_model: ChoiceModel, make_episode: Callable[[int], Model], seed: int, path: Path) -> None:
        total_episodes = choice_model.settings.episodes if choice_model.learns else 0
        super().__init__(total_episodes, path, CHECKPOINT_EVERY)
        self.choice_model = choice_model
        choice_model.metadata["rows"] = []  # An earlier training's log is not this one's.
        self.make_episode = make_episode
        self.seed = seed

    def ask(self) -> ChoiceEpisode | None:
        """Return the next episode to play, or None once the training is over."""
        if not self.next_episodes():
            return None
        rng = stream(self.seed, "choosing", self.episodes_done)
        model = self.make_episode(draw_seed(rng))
        context = self.choice_model.choose(model)
        self.choice_model.metadata["regime"] = model.config.privacy.regime

        # In the first episode everybody explores.
        epsilon = self.choice_model.settings.explore if self.episodes_done else 1
        explores = rng.random(len(context)) < epsilon
        random_choice = rng.choice(np.flatnonzero(context.allowed), len(context))
        model.choose(np.where(explores, random_choice, model.fleet.choice))
        self._episode = ChoiceEpisode(model.config.seed, model.fleet.choice, context, rng)
        return self._episode

    def tell(self, earnings: Floats) -> None:
        """Learn from each courier's earnings in the episode that `ask` returned, and checkpoint if that is due."""
        self._earnings = earnings
        self.step()

    def learn(self, episodes: range) -> list[Row]:
        episode = self._episode
        earnings = self._earnings
        progress = episodes.stop / self.total_episodes
        with torch_threads(1), plugin_error(f"Choice {self.choice_model.settings.name}"):
            row = _shares_and_earnings(episode.choice, earnings) | self._prediction_errors(episode, earnings)
            self.choice_model.chooser.learn(episode.context, episode.choice, earnings, progress, episode.rng)
        return [row]

    def get_state(self) -> Checkpoint:
        return self.choice_model.get_state()

    def set_state(self, checkpoint: Checkpoint) -> None:
        self.choice_model.set_state(checkpoint)

    def _prediction_errors(self, episode: ChoiceEpisode, earnings: Floats) -> Row:
        """How well a built-in chooser predicts the earnings of those who worked, before it learns from them."""
        chooser = self.choice_model.chooser
        worked = episode.choice != Choice.STAY_HOME
        if not isinstance(chooser, ThompsonSampling) or not worked.any():
            return {}
        actual = earnings[worked]
        taken = episode.choice[worked]
        predicted, _ = chooser.predict(episode.context)
        errors = predicted[worked, taken] - actual

        recent = pd.DataFrame(self.rows[-BASELINE_EPISODES:], columns=EARNINGS_COLUMNS)
        recent_means = recent.astype(float).mean().fillna(0).to_numpy()
        baseline_errors = recent_means[taken] - actual
        row = {"mse": float(np.mean(errors**2)), "mse_of_means": float(np.mean(baseline_errors**2))}

        is_paid = actual > MAPE_FLOOR * actual.mean()
        if is_paid.any():
            row["mape"] = float(np.mean(np.abs(errors[is_paid] / actual[is_paid])))
        return row


def _shares_and_earnings(choice: Ints, earnings: Floats) -> Row:
    """The share of couriers who took each alternative, and the mean earnings of each that was taken."""
    row = {alternative.name.lower(): float(np.mean(choice == alternative)) for alternative in Choice}
    for alternative in np.unique(choice):
        row[EARNINGS_COLUMNS[alternative]] = float(earnings[choice == alternative].mean())
    return row
