"""A sweep's file, and the arms that it spans."""

import itertools
import json
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError

from waimai.model.config.sections import Count, Section, Seed, explain
from waimai.model.errors import WaimaiError, suggest
from waimai.model.storage import check_format
from waimai.scenarios.config.loader import load_scenario, read_toml
from waimai.scenarios.config.schema import Scenario, flattened

FORMAT = 1
MOST_ARMS, MOST_CELLS = 10_000, 1_000_000

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


class Arm(NamedTuple):
    """One combination, which is run on every seed. `policy` is None for the scenario's own."""

    scenario: str
    policy: str | None
    varied: dict[str, Any]

    def columns(self) -> dict[str, Any]:
        plain = {
            key: json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value
            for key, value in self.varied.items()
        }
        return {"scenario": self.scenario, "policy": self.policy or "default", **plain}


class Grid(Section):
    format: int = FORMAT
    description: str = ""
    scenario: Annotated[Names, Field(min_length=1)]
    policies: Names = Field(default=[])
    seeds: Count | Annotated[list[Seed], Field(min_length=1)] = 10
    seed: Seed = 0
    settings: dict[str, Any] = Field(default={})
    grid: dict[str, Any] = Field(default={})

    @staticmethod
    def read(path: Path) -> "Grid":
        if not path.is_file():
            raise WaimaiError(f"There is no sweep file {path}. `waimai new sweep NAME` writes one to start from.")
        content = read_toml(path)[1]
        check_format(content.get("format"), FORMAT, path)
        for one, other in (("scenarios", "scenario"), ("policy", "policies")):
            if one in content and other not in content:
                content[other] = content.pop(one)
        try:
            grid = Grid.model_validate(content)
        except ValidationError as error:
            key, problem = explain(error)
            hint = f" {suggest(key, Grid.model_fields)} Settings go under [settings] or [grid]." * (
                "no such" in problem
            )
            raise WaimaiError(f"{path}: {key}: {problem}{hint}") from None
        grid._check(path)
        return grid

    @property
    def axes(self) -> dict[str, list[Any]]:
        return flattened(self.grid)

    @property
    def seed_list(self) -> list[int]:
        return self.seeds if isinstance(self.seeds, list) else list(range(self.seed, self.seed + self.seeds))

    def arms(self) -> Iterator[Arm]:
        lists: list[list[Any]] = [self.scenario, *self.axes.values(), [*self.policies] or [None]]
        for scenario, *values, policy in itertools.product(*lists):
            yield Arm(scenario, policy, dict(zip(self.axes, values, strict=True)))

    def load(self, arm: Arm, folder: Path) -> Scenario:
        """Paths are relative to `folder`."""
        return load_scenario(arm.scenario, flattened(self.settings) | arm.varied, policy=arm.policy, near=folder)

    def _check(self, path: Path) -> None:
        for key, values in self.axes.items():
            if not isinstance(values, list) or not values:
                raise WaimaiError(
                    f"{path}: grid.{key} is not a list of values. Write [1, 2], or move it to [settings]."
                )
        for key in {"seed", "policy.name"} & {*self.axes, *flattened(self.settings)}:
            raise WaimaiError(f"{path}: {key} cannot be set there. Use `seeds` and `policies`, at the top.")
        seeds = len(self.seeds) if isinstance(self.seeds, list) else self.seeds
        arms = len(self.scenario) * max(len(self.policies), 1) * prod(map(len, self.axes.values()))
        if arms > MOST_ARMS or arms * seeds > MOST_CELLS:
            raise WaimaiError(
                f"{path} has {arms:,} combinations and {arms * seeds:,} runs, and the limits are {MOST_ARMS:,} and "
                f"{MOST_CELLS:,}. Split it into several files."
            )
        lists: dict[str, list[Any]] = {"scenario": self.scenario, "policies": self.policies, "seeds": self.seed_list}
        for key, values in (lists | self.axes).items():
            if len({repr(float(value) if type(value) is int and key != "seeds" else value) for value in values}) < len(
                values
            ):
                raise WaimaiError(f"{path}: {key} lists a value twice. Remove one.")
