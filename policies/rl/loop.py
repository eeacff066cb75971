"""The training loop that every learner runs: learn from a batch of episodes, log a row for each, and checkpoint.

Every random number comes from a stream that is named by the seed and the episode. A checkpoint therefore holds no
generator's state, and a resumed training gives the same weights as an unbroken one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from waimai.model.errors import WaimaiError
from waimai.policies.rl.weights import Checkpoint, read_tensors, write_tensors

Row = dict[str, Any]
"""What is logged about one episode, by column name."""


class TrainingLoop(ABC):
    """Counts episodes, keeps their log, and saves and resumes checkpoints.

    A learner that keeps a single file subclasses this. One that fills a training folder subclasses `BaseTrainer`.

    Attributes:
        total_episodes: The episode at which the training ends.
        checkpoint_path: The file that `save_checkpoint` writes and `resume` reads.
        checkpoint_every: Episodes between checkpoints. The last episode is always followed by one.
        episodes_per_batch: The most episodes that one call of `learn` is given.
        rows: A row for each episode so far.
    """

    def __init__(
        self, total_episodes: int, checkpoint_path: Path, checkpoint_every: int, episodes_per_batch: int = 1
    ) -> None:
        self.total_episodes = total_episodes
        self.checkpoint_path = checkpoint_path
        self.checkpoint_every = checkpoint_every
        self.episodes_per_batch = episodes_per_batch
        self.rows: list[Row] = []

    @abstractmethod
    def learn(self, episodes: range) -> list[Row]:
        """Play some episodes and update the weights.

        Args:
            episodes: The episodes' numbers, counted from 0.

        Returns:
            A row of figures for each episode that was played, such as `{"reward": 812.5}`. The loop counts these
            rows as the episodes done.
        """

    @abstractmethod
    def get_state(self) -> Checkpoint:
        """Return everything that `set_state` needs to carry on exactly. The loop adds the rows."""

    @abstractmethod
    def set_state(self, checkpoint: Checkpoint) -> None:
        """Take up what `get_state` returned.

        Args:
            checkpoint: Its tensors, which are on the CPU, and its metadata.
        """

    @property
    def episodes_done(self) -> int:
        """How many episodes have been learned from."""
        return self.rows[-1]["episode"] if self.rows else 0

    def run(self, callback: Callable[[Self], None] | None = None) -> None:
        """Train until `total_episodes`.

        Args:
            callback: Called with the trainer before each batch, and once at the end.
        """
        while self.next_episodes():
            if callback:
                callback(self)
            self.step()
        if callback:
            callback(self)

    def next_episodes(self) -> range:
        """Return the numbers of the next batch of episodes. It is empty once the training is over."""
        first = self.episodes_done
        return range(first, min(first + self.episodes_per_batch, self.total_episodes))

    def step(self) -> None:
        """Make one pass of the loop: learn from the next batch, log it, and checkpoint if that is due."""
        episodes = self.next_episodes()
        rows = self._learned_rows(episodes)
        if not rows:
            raise WaimaiError(f"{type(self).__name__}.learn() returned no rows. Return a dict for each episode played.")
        self._log(rows)
        if self.is_checkpoint_due(episodes.start):
            self.save_checkpoint()

    def is_checkpoint_due(self, done_before: int) -> bool:
        """Say whether a checkpoint follows the batch that has just been logged.

        Args:
            done_before: The episodes that were done before that batch.
        """
        passed_a_multiple = self.episodes_done // self.checkpoint_every > done_before // self.checkpoint_every
        return passed_a_multiple or self.episodes_done >= self.total_episodes

    def save_checkpoint(self) -> None:
        """Write the state and the rows to `checkpoint_path`, whole or not at all."""
        tensors, metadata = self.get_state()
        write_tensors(self.checkpoint_path, tensors, metadata | {"rows": self.rows})

    def resume(self) -> None:
        """Go back to the checkpoint at `checkpoint_path`."""
        checkpoint = read_tensors(self.checkpoint_path)
        self.rows[:] = checkpoint.metadata["rows"]
        self.set_state(checkpoint)

    def _learned_rows(self, episodes: range) -> list[Row]:
        """Call `learn`. Where that is a user's code, a subclass checks what it returns."""
        return self.learn(episodes)

    def _log(self, rows: list[Row]) -> None:
        for episode, row in enumerate(rows, start=self.episodes_done + 1):
            logged = {"episode": episode} | row
            logged["episode"] = episode  # The loop counts by it, so a row's own value must not stand.
            self.rows.append(logged)
