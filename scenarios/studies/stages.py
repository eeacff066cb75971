"""The study's training stages. Each has a folder named after its inputs, so it resumes, and is never done twice."""

import hashlib
import json
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from waimai.model.model import Model
from waimai.policies.couriers.answers import train_answers
from waimai.policies.couriers.choosing import Choices
from waimai.policies.learning.loading import plan_network
from waimai.policies.registry import find_policy, is_lookahead, is_network, is_trained, load_policy
from waimai.scenarios.loader import load_scenario
from waimai.scenarios.schema import Scenario
from waimai.scenarios.stage import Stage
from waimai.scenarios.trainings import train


def learns(scenario: Scenario) -> bool:
    """Whether it is fine-tuned. `lookahead` is not: one set of its weights serves every regime."""
    name = scenario.policy_name
    return not is_lookahead(name) and (is_trained(name) or is_network(find_policy(name)))


def playable(scenario: Scenario) -> Scenario:
    """Until `learned` couriers have been trained, they answer on the logistic curve."""
    untrained = scenario.couriers.acceptance == "learned" and not scenario.answers.weights
    return load_scenario(scenario, {"couriers.acceptance": "logistic"}) if untrained else scenario


def planned_episodes(scenario: Scenario) -> int:
    """Those of one regime."""
    study = scenario.study
    return study.rounds * (scenario.choice.episodes + study.finetune_episodes * learns(scenario))


class Stages:
    """Each method takes a scenario, and returns it with what the stage has learned in place."""

    def __init__(self, root: Path, tally: Path, report: Callable[[], None] | None = None) -> None:
        """`tally` is a file that always holds the episodes done, for a parent process to read."""
        self.root, self.tally, self.report, self.done = root, tally, report, 0

    def pretrain(self, scenario: Scenario) -> Scenario:
        """Only a network without weights needs it."""
        if not learns(scenario) or _weights(scenario):
            return scenario
        trained = self._train_platform("pretrain", playable(scenario), {"episodes": scenario.study.pretrain_episodes})
        return scenario.model_copy(update={"policy": trained.policy})

    def answers(self, scenario: Scenario) -> Scenario:
        if (meanwhile := playable(scenario)) is scenario:
            return scenario
        stage = Stage(meanwhile)
        path = stage_folder(self.root, "answers", stage, "choice", "train") / "answers.safetensors"
        if not path.exists():
            train_answers(_with_policy(stage), scenario.answers, scenario.seed, path, self._note)
        return load_scenario(scenario, {"answers.weights": path})

    def regime(self, scenario: Scenario) -> Scenario:
        """Platform and couriers adapt in turn. At first the platform meets random mixes, and then their choices."""
        for round_ in range(scenario.study.rounds):
            if scenario.study.finetune_episodes and learns(scenario):
                network = plan_network("", None, {}, str(_weights(scenario))).network_class
                usual = {"episodes": scenario.study.finetune_episodes, "warm_episodes": 0, "mixes": round_ == 0}
                usual |= {"freeze_encoders": hasattr(network, "encode_couriers")}
                level = {"orders_per_hour": max(scenario.demand.orders_per_hour, 1)}
                scenario = self._train_platform("platform", scenario, usual | level | scenario.study.finetune)
            scenario = self._train_choices(scenario)
        return scenario

    def _train_platform(self, name: str, scenario: Scenario, settings: dict[str, Any]) -> Scenario:
        stage = Stage(load_scenario(scenario, {"train": settings}))
        unused = ["answers"] * (scenario.couriers.acceptance != "learned") + ["choice"] * (not scenario.choice.weights)
        folder = stage_folder(self.root, name, stage, *unused)
        if not (folder / "evaluation.json").exists():
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*no checkpoint to resume from|No evaluation beat")
                arguments: dict[str, Any] = {"resume": True, "overwrite": True, "start_from": stage.recipe.weights}
                train(stage.scenario, out=folder, progress=lambda done, *_: self._note(done), **arguments)
        self._finish(settings["episodes"])
        return scenario.model_copy(update={"policy": {"name": str(folder / "best.safetensors")}})

    def _train_choices(self, scenario: Scenario) -> Scenario:
        path = stage_folder(self.root, "choices", stage := Stage(scenario), "train") / "choices.safetensors"
        stage = stage.varied("choice", weights=None)
        roster = stage.episode(0).roster()
        if path.exists():
            choices = Choices.load(scenario.choice, roster, path)
        elif scenario.choice.weights:
            choices = Choices.load(scenario.choice, roster, Path(scenario.choice.weights))
            choices.card["rows"] = []
        else:
            choices = Choices.fresh(scenario.choice, roster, stage.recipe.weights, scenario.seed)
        choices.train(_with_policy(stage), scenario.seed, path, self._note)
        self._finish(scenario.choice.episodes)
        return load_scenario(scenario, {"choice.weights": path})

    def _note(self, done: int) -> None:
        self.tally.write_text(str(self.done + done))
        if self.report:
            self.report()

    def _finish(self, episodes: int) -> None:
        self.done += episodes
        self._note(0)


def stage_folder(root: Path, name: str, stage: Stage, *unused: str) -> Path:
    """`unused` names the tables of settings that have no bearing on the stage."""
    settings = {key: value for key, value in stage.scenario.to_dict().items() if key not in unused}
    return root / f"{name}-{stage.scenario.privacy.regime}-{fingerprint(settings | {'study': None}, stage)}"


def fingerprint(settings: dict[str, Any], stage: Stage) -> str:
    """Changes with any setting or input file, but not with where the files are."""

    def placeless(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: placeless(item) for key, item in value.items() if key not in ("description", "provenance")}
        return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value

    text = json.dumps([placeless(settings), stage.hashes, version("waimai")], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _weights(scenario: Scenario) -> Path | None:
    return load_policy(scenario.policy_name, scenario.policy_keys).weights


def _with_policy(stage: Stage) -> Callable[[int], Model]:
    return lambda seed: stage.episode(seed, policy=stage.recipe.make())
