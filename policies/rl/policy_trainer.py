"""The base of the trainer that a user writes for a dispatch policy of their own."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.loop import Row
from waimai.policies.rl.rewards import offer_rewards
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext


class PolicyTrainer(BaseTrainer):
    """Trains a dispatch policy of your own. The policy's class names a subclass of this as its `trainer`.

    A subclass implements `learn`, `get_weights`, `get_state` and `set_state`, and may implement `setup`.
    `waimai train` makes it, and takes care of evaluations, checkpoints, curves and resuming.

    Args:
        context: The training's settings, seed, folder and device.
        policy: The policy that is trained.
        play_episode: Plays the scenario with that policy, on a seed.

    Attributes:
        policy: An instance of your class. It plays every episode, so a change to it takes effect in the next.
        settings: The scenario's `[train]` table.
        seed: The training's seed. Torch's CPU generator is seeded from it before each `learn`. Seed any other
            generator from it and the episode's number, so that resuming is exact.
        device: The `torch.device` that `--device` chose.
    """

    def __init__(self, context: TrainingContext, policy: Any, play_episode: Callable[[int], Model]) -> None:
        super().__init__(context)
        self.policy = policy
        self._play_episode = play_episode
        self.setup()

    def setup(self) -> None:
        """Make what the trainer needs, such as an optimizer. It is called once, before any `set_state`."""

    def play(self, seed: int) -> Model:
        """Play the scenario to its end with `policy`, and return the finished model.

        Args:
            seed: The simulation's seed. `episode_seed` gives one for each training episode.
        """
        return self._play_episode(seed)

    def offer_rewards(self, model: Model) -> Floats:
        """Return each offer's reward, in the order in which the offers were made.

        It is the settled reward, from the ledger, unless `train.reward` is "quoted".

        Args:
            model: A finished episode.
        """
        return offer_rewards(model, self.settings.reward or "settled")

    def evaluate(self) -> Row:
        """Return the mean reward on the evaluation seeds, as `evaluation`. It decides which weights are the best."""
        return {"evaluation": fmean(self.play(seed).ledger.reward() for seed in self.evaluation_seeds())}

    def begin(self) -> None:
        """Evaluate the starting weights."""
        with torch_seed(self.seed):
            super().begin()

    def step(self) -> None:
        """Make one pass of the training loop, with torch's random numbers as they would be in any other run."""
        with torch_seed(self.episode_seed(self.episodes_done)):
            super().step()
