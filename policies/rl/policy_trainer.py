"""The base of the trainer that a user writes for a dispatch policy of their own."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, Protocol

import torch
from torch import Tensor

from waimai.model.arrays import Floats
from waimai.model.core.model import Model
from waimai.model.errors import WaimaiError
from waimai.policies.rl.checks import check_state, check_tensors, checked_evaluation, checked_rows
from waimai.policies.rl.devices import torch_seed
from waimai.policies.rl.loop import Row
from waimai.policies.rl.optimizer import get_moments, set_moments
from waimai.policies.rl.rewards import offer_rewards
from waimai.policies.rl.trainer import BaseTrainer, TrainingContext
from waimai.policies.rl.weights import merge_groups, select_group

LOOP_METHODS = ("begin", "best", "resume", "run", "save_checkpoint", "step")
"""The training loop calls these, so a subclass must not use their names for methods of its own."""

Collect = Callable[[Model, Any], Any]
"""Returns what a trainer needs of a finished model, and of the policy that played it."""


class PlayEpisode(Protocol):
    """Plays the scenario with the policy that is trained."""

    def __call__(self, seed: int) -> Model:
        """As `PolicyTrainer.play`."""

    def play_copies(self, seeds: Sequence[int], collect: Collect) -> list[Any]:
        """As `PolicyTrainer.play_copies`."""


class PolicyTrainer(BaseTrainer):
    """Trains a dispatch policy of your own. The policy's class names a subclass of this as its `trainer`.

    A subclass implements `learn`, `get_weights`, `get_state` and `set_state`, and may implement `setup`.
    `waimai train` makes it, and takes care of evaluations, checkpoints, curves and resuming. The attributes and
    methods that it inherits, such as `step`, `best` and `rows`, cannot be assigned to.

    Args:
        context: The training's settings, seed, folder and device.
        policy: The policy that is trained.
        play_episode: Plays the scenario with that policy, on a seed.

    Attributes:
        policy: An instance of your class. It or a copy plays every episode, so a change takes effect in the next.
        settings: The scenario's `[train]` table.
        seed: The training's seed. Torch's own generators are seeded from it before each `learn`. Seed any other
            generator from it and the episode's number, so that resuming is exact.
        device: The `torch.device` that `--device` chose.
    """

    def __init__(self, context: TrainingContext, policy: Any, play_episode: PlayEpisode) -> None:
        super().__init__(context)
        self.policy = policy
        self._play_episode = play_episode
        for name in LOOP_METHODS:
            if getattr(type(self), name) is not getattr(PolicyTrainer, name):
                raise WaimaiError(f"{type(self).__name__} defines {name}, which the training loop uses. Rename yours.")
        inherited = [*vars(self), *dir(PolicyTrainer)]
        self._reserved_names = {name for name in inherited if not name.startswith("_")}
        self.setup()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_reserved_names", ()):
            raise WaimaiError(f"{type(self).__name__} sets self.{name}, which the training loop uses. Rename yours.")
        super().__setattr__(name, value)

    def setup(self) -> None:
        """Make what the trainer needs, such as an optimizer. It is called once, before any `set_state`."""

    def play(self, seed: int) -> Model:
        """Play the scenario to its end with `policy` in this process, and return the finished model.

        Args:
            seed: The simulation's seed. `episode_seed` gives one for each training episode.
        """
        return self._play_episode(seed)

    def play_copies(self, seeds: Sequence[int], collect: Collect) -> list[Any]:
        """Have the training's workers play an episode for each seed, each with a pickled copy of `policy`.

        Torch's CPU generator is seeded from the episode's seed, so the results do not depend on the number of workers.

        Args:
            seeds: The simulations' seeds.
            collect: A function of the finished model and the copy that played it. It runs in the worker, and returns
                what is needed of them, in a form that can be pickled.

        Returns:
            What `collect` returned, in the seeds' order.
        """
        return self._play_episode.play_copies(seeds, collect)

    def offer_rewards(self, model: Model) -> Floats:
        """Return each offer's reward, in the order in which the offers were made.

        It is the settled reward, from the ledger, unless `train.reward` is "quoted".

        Args:
            model: A finished episode.
        """
        return offer_rewards(model, self.settings.reward or "settled")

    def optimizer_state(self, optimizer: torch.optim.Optimizer, name: str = "optimizer") -> dict[str, Tensor]:
        """Return an optimizer's running state, such as Adam's moments, as tensors for `get_state`.

        Its settings, such as the learning rate, are not included.

        Args:
            optimizer: A torch optimizer.
            name: What the tensors' names begin with. Give each optimizer its own.
        """
        return merge_groups({name: get_moments(optimizer)})

    def load_optimizer_state(
        self, optimizer: torch.optim.Optimizer, tensors: Mapping[str, Tensor], name: str = "optimizer"
    ) -> None:
        """Give an optimizer the state that `optimizer_state` returned.

        Args:
            optimizer: A torch optimizer.
            tensors: All of a checkpoint's tensors.
            name: As it was given to `optimizer_state`.
        """
        set_moments(optimizer, select_group(tensors, name))

    def evaluate(self) -> Row:
        """Return the mean reward on the evaluation seeds, as `evaluation`. It decides which weights are the best."""
        return {"evaluation": fmean(self.play(seed).ledger.reward() for seed in self.evaluation_seeds())}

    def begin(self) -> None:
        """Evaluate the starting weights, and check that they and the state can be saved."""
        with torch_seed(self.seed):
            super().begin()
        self._check_saved_values()

    def step(self) -> None:
        """Make one pass of the training loop, with torch's random numbers as they would be in any other run."""
        with torch_seed(self.episode_seed(self.episodes_done)):
            super().step()

    def save_checkpoint(self) -> None:
        """Check the weights and the state, and write them."""
        self._check_saved_values()
        super().save_checkpoint()

    def _learned_rows(self, episodes: range) -> list[Row]:
        return checked_rows(f"{type(self).__name__}.learn()", self.learn(episodes), episodes)

    def _evaluation_row(self) -> Row:
        return checked_evaluation(f"{type(self).__name__}.evaluate()", self.evaluate())

    def _check_saved_values(self) -> None:
        check_tensors(f"{type(self).__name__}.get_weights()", self.get_weights())
        check_state(f"{type(self).__name__}.get_state()", self.get_state())
