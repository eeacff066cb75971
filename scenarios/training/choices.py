"""Training couriers' choice between sharing, withholding and staying home, on a study's scenarios."""

from collections.abc import Sequence
from pathlib import Path

from waimai.model.arrays import Floats, Ints
from waimai.model.memory import rare_collection
from waimai.policies.couriers.choice.context import choice_context, realised_earnings
from waimai.policies.couriers.choice.model import ChoiceModel
from waimai.policies.couriers.choice.trainer import ChoiceTrainer
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario


def train_choices(
    scenarios: Sequence[LoadedScenario], paths: Sequence[Path], pool: Pool, progress: Progress | None = None
) -> None:
    """Train a choice model for each scenario. One scenario's episodes follow one another, and the scenarios overlap.

    Args:
        scenarios: One for each privacy regime. A training starts from `choice.weights`, or afresh without them.
        paths: The choices.safetensors to write for each. A training whose file is there carries on from it.
        pool: The workers that play the episodes. All learning and all files stay in this process.
        progress: Called with the episodes done in all the trainings, their total, and a remark.
    """
    trainers: dict[LoadedScenario, ChoiceTrainer] = {}
    for loaded, path in zip(scenarios, paths, strict=True):
        # In training it is the trainer who chooses, so the episodes must not choose by the scenario's weights.
        without_weights = loaded.varied("choice", weights=None)
        trainers[without_weights] = _make_trainer(loaded, without_weights, path)

    # The pool takes up the jobs that are appended while it runs.
    jobs: list[tuple[LoadedScenario, int, Ints]] = []

    def queue_next_episode(loaded: LoadedScenario) -> None:
        if episode := trainers[loaded].ask():
            jobs.append((loaded, episode.seed, episode.choice))

    for loaded in trainers:
        queue_next_episode(loaded)
    total = sum(trainer.total_episodes for trainer in trainers.values())
    for job_index, earnings in TaskRunner(pool, trainers).run(episode_earnings, jobs):
        loaded, _, _ = jobs[job_index]
        trainers[loaded].tell(earnings)
        queue_next_episode(loaded)
        if progress:
            done = sum(trainer.episodes_done for trainer in trainers.values())
            progress(done, total, "learning to choose")


def episode_earnings(loaded: LoadedScenario, seed: int, choice: Ints) -> Floats:
    """Play an episode in which each courier has made the given choice, and return what each got, in money."""
    settings = loaded.scenario.choice
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make(), choice=choice)
        context = choice_context(model, settings)
        while model.running:
            model.step()
    return realised_earnings(model, context, settings)


def _make_trainer(loaded: LoadedScenario, without_weights: LoadedScenario, path: Path) -> ChoiceTrainer:
    settings = loaded.scenario.choice
    seed = loaded.scenario.seed
    roster = without_weights.episode(0).roster()
    if settings.weights:
        choice_model = ChoiceModel.load(settings, roster, Path(settings.weights))
    else:
        choice_model = ChoiceModel.create(settings, roster, loaded.factory.weights, seed)

    trainer = ChoiceTrainer(choice_model, without_weights.episode, seed, path)
    if path.exists():
        trainer.resume()
    elif not choice_model.learns:  # It has no episodes, and so would never reach a checkpoint.
        trainer.save_checkpoint()
    return trainer
