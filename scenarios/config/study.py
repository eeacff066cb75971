"""The `[study]` table."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from waimai.model.config.sections import Count, Section, Share, Whole, explain
from waimai.model.errors import suggest
from waimai.policies.rl.settings import TrainingConfig

Regime = Literal["no-regulation", "consent", "ban"]

FINETUNE = {"rate": 1e-5, "price_rate": 1e-5}
# What `--quick` lays under the caller's own settings.
QUICK = {
    "study.seeds": 4,
    "study.inference_seeds": 1,
    "study.regret_seeds": 2,
    "study.pretrain_episodes": 8,
    "study.finetune_episodes": 4,
    "choice.episodes": 30,
    "answers.episodes": 20,
    "train.evaluation_episodes": 1,
}


class StudyConfig(Section):
    regimes: Annotated[list[Regime], Field(min_length=2)] = Field(default=["no-regulation", "consent", "ban"])
    seeds: Annotated[int, Field(ge=2)] = 20
    inference_seeds: Whole = 3
    regret_seeds: Annotated[int, Field(ge=2)] = 10
    deviators: Annotated[Share, Field(gt=0)] = 0.1
    pretrain_episodes: Count = 1000
    finetune_episodes: Whole = 40
    finetune: dict[str, Any] = Field(default=FINETUNE)
    rounds: Count = 1

    @field_validator("finetune")
    @classmethod
    def _keys_of_train(cls, keys: dict[str, Any]) -> dict[str, Any]:
        try:
            TrainingConfig.model_validate(keys)
        except ValidationError as error:
            key, problem = explain(error)
            hint = f" {suggest(key, TrainingConfig.model_fields)}" * (key not in TrainingConfig.model_fields)
            raise ValueError(f"as a key of [train], {key}: {problem}{hint}") from None
        return FINETUNE | keys

    @field_validator("regimes")
    @classmethod
    def _each_once(cls, regimes: list[Regime]) -> list[Regime]:
        if len(set(regimes)) < len(regimes):
            raise ValueError("name each regime once")
        return regimes
