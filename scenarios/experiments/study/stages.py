"""The study's training stages. Each has a folder named after its inputs, so it resumes, and is never done twice."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from waimai.model.arrays import Floats, Ints
from waimai.model.core.model import Model
from waimai.model.memory import rare_collection
from waimai.policies.couriers.answers import train_answers
from waimai.policies.couriers.choosing import Choices
from waimai.policies.couriers.workforce import earnings_of, workforce_of
from waimai.policies.dispatch.neural.loading import plan_network
from waimai.policies.registry import find_policy, is_controller, is_lookahead, is_network, is_trained, load_policy
from waimai.scenarios.config.loader import load_scenario
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.execution.pool import Pool
from waimai.scenarios.execution.progress import Progress
from waimai.scenarios.execution.tasks import TaskRunner
from waimai.scenarios.loading.scenario import LoadedScenario
from waimai.scenarios.training.train import train


def learns(scenario: Scenario) -> bool:
    """Whether it is fine-tuned. `lookahead` is not: one set of its weights serves every regime."""
    name = scenario.policy_name
    return not (is_lookahead(name) or is_controller(name)) and (is_trained(name) or is_network(find_policy(name)))


def playable(scenario: Scenario) -> Scenario:
    """Until `learned` couriers have been trained, they answer on the logistic curve."""
    untrained = scenario.couriers.acceptance == "learned" and not scenario.answers.weights
    return load_scenario(scenario, {"couriers.acceptance": "logistic"}) if untrained else scenario


@dataclass
class Stages:
    """Each method takes scenarios, and returns them with what the stage has learned in place.

    All learning and all files stay in this process. Only episodes go to the `pool`.
    """

    root: Path
    pool: Pool
    progress: Progress | None

    def pretrain(self, scenario: Scenario) -> Scenario:
        """Only a network without weights needs it."""
        if not learns(scenario) or _weights(scenario):
            return scenario
        trained = self._train_platform("pretrain", playable(scenario), {"episodes": scenario.study.pretrain_episodes})
        return scenario.model_copy(update={"policy": trained.policy})

    def answers(self, scenario: Scenario) -> Scenario:
        if (meanwhile := playable(scenario)) is scenario:
            return scenario
        loaded = LoadedScenario(meanwhile)
        path = stage_folder(self.root, "answers", loaded, "choice", "train") / "answers.safetensors"
        if not path.exists():
            note = partial(self._note, total=scenario.answers.episodes, remark="learning to answer")
            train_answers(_with_policy(loaded), scenario.answers, scenario.seed, path, note)
        return load_scenario(scenario, {"answers.weights": path})

    def regimes(self, scenario: Scenario) -> dict[str, Scenario]:
        """Platform and couriers adapt in turn. At first the platform meets random mixes, and then their choices."""
        study = scenario.study
        scenarios = [load_scenario(scenario, {"privacy.regime": regime}) for regime in study.regimes]
        for round_ in range(study.rounds):
            if study.finetune_episodes and learns(scenario):
                network = plan_network("", None, {}, str(_weights(scenario))).network_class
                usual = {"episodes": study.finetune_episodes, "warm_episodes": 0, "mixes": round_ == 0}
                usual |= {"freeze_encoders": hasattr(network, "encode_couriers")}
                settings = usual | {"orders_per_hour": max(scenario.demand.orders_per_hour, 1)} | study.finetune
                scenarios = [self._train_platform("platform", one, settings) for one in scenarios]
            scenarios = self._train_choices(scenarios)
        return dict(zip(study.regimes, scenarios, strict=True))

    def _train_platform(self, name: str, scenario: Scenario, settings: dict[str, Any]) -> Scenario:
        loaded = LoadedScenario(load_scenario(scenario, {"train": settings}))
        unused = ["answers"] * (scenario.couriers.acceptance != "learned") + ["choice"] * (not scenario.choice.weights)
        folder = stage_folder(self.root, name, loaded, *unused)
        if not (folder / "evaluation.json").exists():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*no checkpoint to resume from|No evaluation beat")
                arguments: dict[str, Any] = {"resume": True, "overwrite": True, "start_from": loaded.factory.weights}
                arguments |= {"workers": self.pool.asked, "cluster": self.pool.cluster}
                remark = f"training the platform, {scenario.privacy.regime}"
                train(
                    loaded.scenario,
                    out=folder,
                    progress=lambda done, total, _: self._note(done, total, remark),
                    **arguments,
                )
        return scenario.model_copy(update={"policy": {"name": str(folder / "best.safetensors")}})

    def _train_choices(self, scenarios: list[Scenario]) -> list[Scenario]:
        """Each regime's episodes follow one another, but the regimes run side by side."""
        resolved = [LoadedScenario(scenario) for scenario in scenarios]
        paths = [stage_folder(self.root, "choices", loaded, "train") / "choices.safetensors" for loaded in resolved]
        choices = list(map(_choices, resolved, paths))
        stages = [loaded.varied("choice", weights=None) for loaded in resolved]
        courses = {
            loaded: one.train(loaded.episode, loaded.scenario.seed, path)
            for loaded, one, path in zip(stages, choices, paths, strict=True)
        }
        jobs: list[Any] = [(loaded, *first) for loaded, course in courses.items() if (first := next(course, None))]
        for number, earned in TaskRunner(self.pool, stages).run(earnings, jobs):
            with suppress(StopIteration):
                jobs.append((loaded := jobs[number][0], *courses[loaded].send(earned)))
            done = sum(len(one.metadata["rows"]) for one in choices)
            self._note(done, len(stages) * scenarios[0].choice.episodes, "learning to choose")
        return [load_scenario(one, {"choice.weights": path}) for one, path in zip(scenarios, paths, strict=True)]

    def _note(self, done: int, total: int, remark: str) -> None:
        if self.progress:
            self.progress(done, total, remark)


def earnings(loaded: LoadedScenario, seed: int, choice: Ints) -> Floats:
    """What each courier gets from an episode with these choices."""
    settings = loaded.scenario.choice
    with rare_collection():
        model = loaded.episode(seed, policy=loaded.factory.make(), choice=choice)
        workforce = workforce_of(model, settings)
        while model.running:
            model.step()
    return earnings_of(model, workforce, settings)


def _choices(loaded: LoadedScenario, path: Path) -> Choices:
    """Those being learned at `path`; or else last round's, or fresh ones."""
    settings, roster = loaded.scenario.choice, loaded.varied("choice", weights=None).episode(0).roster()
    if path.exists():
        return Choices.load(settings, roster, path)
    if not settings.weights:
        return Choices.fresh(settings, roster, loaded.factory.weights, loaded.scenario.seed)
    choices = Choices.load(settings, roster, Path(settings.weights))
    choices.metadata["rows"] = []
    return choices


def stage_folder(root: Path, name: str, loaded: LoadedScenario, *unused: str) -> Path:
    """`unused` names the tables of settings that have no bearing on the stage."""
    settings = {key: value for key, value in loaded.scenario.to_dict().items() if key not in unused}
    return root / f"{name}-{loaded.scenario.privacy.regime}-{loaded.fingerprint(settings | {'study': None})[:10]}"


def _weights(scenario: Scenario) -> Path | None:
    return load_policy(scenario.policy_name, scenario.policy_keys).weights


def _with_policy(loaded: LoadedScenario) -> Callable[[int], Model]:
    return lambda seed: loaded.episode(seed, policy=loaded.factory.make())
