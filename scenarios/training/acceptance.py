"""Training couriers' `learned` acceptance on a scenario. A study does this before its other courier stages."""

from pathlib import Path

from waimai.model.core.model import Model
from waimai.policies.couriers.acceptance_trainer import AcceptanceTrainer
from waimai.policies.rl.metadata import STATE_FILE
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.loading.scenario import LoadedScenario


def train_acceptance(loaded: LoadedScenario, path: Path, progress: Progress | None = None) -> None:
    """Train the acceptance model against the scenario's dispatch policy.

    Args:
        loaded: The scenario. Its own acceptance model plays no part.
        path: The answers.safetensors to write, which appears only when the training is over. Until then a checkpoint
            lies beside it, from which a training that was cut short carries on.
        progress: Called with the episodes done, their total, and a remark.
    """

    def make_episode(seed: int) -> Model:
        return loaded.episode(seed, policy=loaded.factory.make())

    def report(trainer: AcceptanceTrainer) -> None:
        if progress:
            progress(trainer.episodes_done, trainer.total_episodes, "learning to answer")

    scenario = loaded.scenario
    checkpoint_path = path.with_name(STATE_FILE)
    trainer = AcceptanceTrainer(make_episode, scenario.answers, scenario.seed, checkpoint_path)
    if checkpoint_path.exists():
        trainer.resume()
    trainer.run(report)
    trainer.acceptance.save(path)
    checkpoint_path.unlink()
