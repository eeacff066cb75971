"""A whole scenario, resolved and checked."""

from pathlib import Path
from typing import Any

import tomli_w
from pydantic import Field, field_validator

from waimai.model.config.simulation import MapSettings, SimulationConfig
from waimai.policies.couriers.quests.settings import OptionsConfig
from waimai.policies.couriers.settings import AcceptanceConfig, ChoiceConfig
from waimai.policies.rl.settings import TrainingConfig
from waimai.policies.zones.settings import ControlConfig
from waimai.scenarios.config.study import StudyConfig

FORMAT = 1


class Scenario(SimulationConfig):
    """The world's settings, with its map, its policy and how to train one. Paths in it are absolute."""

    format: int = FORMAT
    description: str = ""
    map: MapSettings
    policy: dict[str, Any] = Field(default={"name": "myopic"})
    presets: dict[str, dict[str, Any]] = Field(default={})
    train: TrainingConfig = TrainingConfig()
    control: ControlConfig = ControlConfig()
    options: OptionsConfig = OptionsConfig()
    choice: ChoiceConfig = ChoiceConfig()
    answers: AcceptanceConfig = AcceptanceConfig()
    study: StudyConfig = StudyConfig()
    provenance: dict[str, str] = Field(default={})
    folder: str | None = Field(default=None, exclude=True)
    """Where its file is, if a user wrote it."""

    replaced: list[dict[str, Any]] = Field(default=[], exclude=True)
    """The `[policy]` as it stood before each change. A controller goes above the policy that it replaces."""

    @field_validator("policy")
    @classmethod
    def _named(cls, policy: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(policy.setdefault("name", "myopic"), str):
            raise ValueError('`name` must be text, such as "myopic"')
        return policy

    @property
    def policy_name(self) -> str:
        return self.policy["name"]

    @property
    def policy_keys(self) -> dict[str, Any]:
        """The policy's preset, with the keys under `[policy]` on top."""
        return self.keys_for(self.policy_name, {key: value for key, value in self.policy.items() if key != "name"})

    def keys_for(self, name: str, keys: dict[str, Any]) -> dict[str, Any]:
        preset = self.presets.get(name, {})
        if keys.get("pricer", "flat" if "price" in keys else "personal") != "personal":
            preset = {key: value for key, value in preset.items() if key != "sharer_stake"}  # Only `personal` has it.
        return preset | keys

    def to_dict(self) -> dict[str, Any]:
        left_open = self.demand.file and "start_time" not in self.model_fields_set  # For the orders to settle.
        settings = self.model_dump(mode="json", exclude_none=True, exclude={"start_time"} if left_open else None)
        return {"format": self.format} | settings

    def to_toml(self, saved_in: Path | None = None) -> str:
        """Every setting, defaults included, so that the file means the same in a later release.

        With the folder that it is `saved_in`, the file can still find its inputs when they move with it.
        """
        settings = self.to_dict()
        if saved_in:
            settings["provenance"] |= {"saved_in": str(saved_in)}
        return tomli_w.dumps(settings)


def flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Settings by their dotted keys."""
    found: dict[str, Any] = {}
    for key, value in table.items():
        found |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return found
