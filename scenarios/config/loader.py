"""Scenario files: `extends`, overrides, and mistakes traced back to their line."""

import copy
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, ValidationError

from waimai.model.config.sections import explain
from waimai.model.errors import WaimaiError, suggest, warn
from waimai.model.storage import check_format
from waimai.model.text import read_text
from waimai.policies.plugins import anchor, split_file
from waimai.policies.registry import NAMED, is_behaviour, pricing_keys
from waimai.scenarios.config.schema import FORMAT, Scenario
from waimai.scenarios.data.grubhub import Instance, is_instance

BUNDLED = Path(__file__).parents[1] / "bundled"
INSTANCE_PRESETS: dict[str, Any] = {
    "rolling": {"horizon_min": 30, "urgency": 0, "busy": 0.3, "slack_min": 0, "nearest": 6, "scarcity": 0}
    | {"margin_min": 2, "notice_min": 3, "ahead_min": 1.5, "lead_min": 0.1, "reach_min": 3, "roam_min": 15}
}
PATH_KEYS = ("file", "instance", "nodes", "edges", "area")
MAP_SOURCES = ("file", "nodes", "edges", "name", "place", "bbox", "generated", "instance")

Source = str | Path | Scenario
Overrides = Mapping[str, Any] | Iterable[str] | None


@dataclass(frozen=True)
class _Layer:
    """One file's settings, or one override."""

    settings: dict[str, Any]
    place: str
    text: str = ""


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def load_scenario(
    source: Source,
    settings: Overrides = None,
    *,
    policy: str | None = None,
    seed: int | None = None,
    near: Path | None = None,
) -> Scenario:
    """Read a file or a bundled name, and lay `policy`, `settings` and `seed` over it.

    `settings` maps dotted keys to values, or lists them as "KEY=VALUE". Paths are relative to `near`, which is by
    default the working folder.
    """
    near = near or Path.cwd()
    if isinstance(source, Scenario):
        layers, folder = [_Layer(source.to_dict(), "The scenario")], source.folder
    else:
        path = _find(str(source), near)
        layers, folder = _file_layers(path, ()), None if path.parent == BUNDLED else str(path.parent)
    named = "quest.behaviour" if policy and is_behaviour(policy, near) else "policy.name"
    overrides = [(named, policy)] * (policy is not None) + parse_overrides(settings)
    for key, value in overrides + [("seed", seed)] * (seed is not None):
        if value is None or isinstance(value, type):
            hint = (
                "Leave it out to keep the scenario's" if value is None else "Name it as file.py:Class or module:Class"
            )
            raise WaimaiError(f"Setting {key}: {value} will not do. {hint}.")
        nested = _plain(value)
        for part in reversed(key.split(".")):
            nested = {part: nested}
        layers.append(_Layer(_anchored(nested, near), f"Setting {key}"))

    merged: dict[str, Any] = {}
    replaced = list(source.replaced) if isinstance(source, Scenario) else []
    for layer in layers:
        if isinstance(was := merged.get("policy"), dict) and "policy" in layer.settings:
            replaced.append(copy.deepcopy(was))
        _drop_replaced(merged, layer.settings)
        _merge(merged, copy.deepcopy(layer.settings))
    if "map" not in merged:
        raise WaimaiError(f'{layers[0].place} has no [map]. Add one, or start the file with extends = "shenzhen".')
    try:
        return Scenario.model_validate(merged).model_copy(update={"folder": folder, "replaced": replaced})
    except ValidationError as error:
        raise WaimaiError(_locate(*explain(error), layers)) from None


def parse_overrides(settings: Overrides) -> list[tuple[str, Any]]:
    if isinstance(settings, Mapping):
        return list(settings.items())
    overrides = []
    for item in [settings] if isinstance(settings, str) else settings or ():
        key, equals, text = (part.strip() for part in item.partition("="))
        if not key or not equals:
            raise WaimaiError(f"Setting {item!r} is not KEY=VALUE. Write it as in couriers.count=500.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = {"True": True, "False": False}.get(text, text)  # Text needs no quotes here.
            if re.fullmatch(r"-?(\.\d+|\d+\.)", text):
                value = float(text)
        overrides.append((key, value))
    return overrides


def _plain(value: Any) -> Any:
    """A Python caller's value as TOML would have given it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _find(name: str, folder: Path) -> Path:
    if name in bundled_names():
        return BUNDLED / f"{name}.toml"
    path = folder / Path(name).expanduser()
    if (path / "best.safetensors").is_file():
        raise WaimaiError(f"{name} is a training folder, so it is a policy. Name a scenario, with --policy {name}.")
    if is_instance(path):
        return path.resolve()
    for candidate in (path, path / "scenario.toml", Path(f"{path}.toml")):
        if candidate.is_file():
            return candidate.resolve()
    raise WaimaiError(
        f"There is no scenario file {path}, and none bundled as {name!r}. {suggest(name, bundled_names())}"
    )


def _file_layers(path: Path, children: tuple[Path, ...]) -> list[_Layer]:
    if path in children:
        raise WaimaiError(f"{children[-1]}: `extends` goes in a circle, back to {path.name}. Remove one.")
    if path.is_dir():
        own = {"map": {"instance": str(path)}, "policy": {"name": "rolling"}, "presets": INSTANCE_PRESETS}
        return [_Layer(copy.deepcopy(own) | Instance.read(path).settings(), str(path))]
    text, settings = read_toml(path)
    check_format(settings.get("format"), FORMAT, path)

    if isinstance(provenance := settings.get("provenance"), dict) and (saved_in := provenance.pop("saved_in", None)):
        settings = _moved(settings, Path(str(saved_in)), path.parent)

    layers = []
    if (parent := settings.pop("extends", None)) is not None:
        try:
            parent_path = _find(str(parent), path.parent)
        except WaimaiError as error:
            raise WaimaiError(f"{path}, extends: {error}") from None
        layers = _file_layers(parent_path, (*children, path))
        if parent_path.parent == BUNDLED and path.parent != BUNDLED:
            for layer in layers:  # A user's results never come from made-up streets unless they ask.
                layer.settings.get("map", {}).pop("stand_in", None)
    return [*layers, _Layer(_anchored(settings, path.parent), str(path), text)]


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    text = read_text(path)
    try:
        return text, tomllib.loads(_with_windows_paths(text))
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
        hint = "Write paths with / or in 'single quotes'" if "\\" in line else 'Write key = "text" or key = 1'
        hint = 'Write plain quotes, as in "text"' if re.search("[“”‘’]", line) else hint
        raise WaimaiError(f"{path} is not valid TOML: {error}, in {line[:80]!r}. {hint}.") from None


def _with_windows_paths(text: str) -> str:
    """In "data\\new.csv" TOML would see a line end. No path holds one, so the backslashes part folders."""
    keys = "|".join((*PATH_KEYS, "extends", "weights", "scenario"))
    path = re.compile(rf'(?m)^(\s*(?:\w+\.)*(?:{keys})\s*=\s*")([^"\n]*)(?="\s*(?:#.*)?$)')
    return path.sub(lambda found: found[1] + re.sub(r"\\\\|\\(?!u[0-9a-fA-F]{4})", "/", found[2]), text)


def _moved(value: Any, saved_in: Path, folder: Path) -> Any:
    """A result's paths, each turned to the file that stands to `folder` as the original stood to `saved_in`, if any."""
    if isinstance(value, dict):
        return {key: _moved(item, saved_in, folder) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    path, name = split_file(value) or (Path(value), None)
    if (
        path.is_absolute()
        and path.drive == saved_in.drive
        and (new := folder / os.path.relpath(path, saved_in)).exists()
    ):
        return str(new.resolve()) + ("" if name is None else f":{name}")
    return value


def _anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make one layer's paths absolute, while it is still known what they are relative to."""

    def table(*keys: str) -> dict[str, Any]:
        found: Any = settings
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def texts(within: dict[str, Any], *keys: str) -> Iterator[str]:
        return (key for key in keys if isinstance(within.get(key), str) and within[key])

    zones = [table("quest", "zones", name) for name in table("quest", "zones")]
    for within in (*map(table, ("map", "demand", "couriers", "restaurants")), *zones):
        for key in texts(within, *PATH_KEYS):
            within[key] = str((folder / Path(within[key].replace("\\", "/")).expanduser()).resolve())
    for key in texts(control := table("control"), "zones", "reward"):
        if (key, control[key]) not in (("zones", "grid"), ("zones", "clusters")):
            control[key] = str((folder / Path(control[key]).expanduser()).resolve())
    if isinstance(control.get("dispatcher"), str):
        control["dispatcher"] = {"name": control["dispatcher"]}
    presets = [table("presets", name) for name in table("presets")]
    for within in (
        table("couriers"),
        table("pay"),
        table("policy"),
        table("control", "dispatcher"),
        table("train", "teacher"),
        table("choice"),
        table("control"),
        table("answers"),
        table("quest"),
        *presets,
        table("demand"),
        *(table("economics", label) for label in table("economics")),
    ):
        for key in texts(
            within, "acceptance", "scheme", "name", "pricer", "weights", "frozen", "behaviour", "response", "component"
        ):
            value, path = within[key], folder / Path(within[key]).expanduser()
            trained = path.is_file() or (path / "scenario.toml").is_file() or (path.is_dir() and "/" in value)
            if (
                key in ("name", "weights", "frozen", "behaviour")
                and trained
                and value not in (*NAMED, "thompson", "annealed")
                and path.suffix != ".py"
            ):
                within[key] = str(path.resolve())
            else:
                within[key] = anchor(value, folder)
    return settings


def _drop_replaced(old: dict[str, Any], new: dict[str, Any]) -> None:
    """A new map, source of demand or policy replaces the inherited one, where a merge would mix them."""

    def both(section: str, old: Any = old, new: Any = new) -> tuple[dict[str, Any], dict[str, Any]]:
        pair = old.get(section), new.get(section)
        return pair if isinstance(pair[0], dict) and isinstance(pair[1], dict) else ({}, {})

    was, now = both("map")
    if any(now.get(key) and now[key] != was.get(key) for key in MAP_SOURCES):
        tables = bool(was.get("nodes") and now.keys() & {"nodes", "edges"})  # One of a pair may be replaced alone.
        for key in () if tables else (*MAP_SOURCES, "stand_in", "crs", "junctions"):
            was.pop(key, None)
    if isinstance(now.get("speed_kmh"), dict) and isinstance(was.get("speed_kmh", 20.0), int | float) and now:
        was["speed_kmh"] = {"default": was.get("speed_kmh", 20.0)}
    was, now = both("demand")
    if "orders_per_hour" in now and was.pop("file", None) and "file" not in now:
        warn(
            "demand.orders_per_hour replaces the order file with generated demand. To thin the file, set demand.sample."
        )
    was, now = both("couriers")
    if "count" in now and "file" not in now and was.get("file"):
        raise WaimaiError('couriers.file lists the couriers. Leave out couriers.count, or set couriers.file = "".')
    was, now = both("control")
    if "goals" in now and "reward" not in now:
        was.pop("reward", None)
    for was, now in (both(name, *both("zones", *both("quest"))) for name in both("zones", *both("quest"))[1]):
        for key in ("lon", "lat") if "area" in now else ("area",) if "lon" in now else ():
            was.pop(key, None)
    for was, now in (both("policy"), both("teacher", *both("train")), both("dispatcher", *both("control"))):
        if "name" in now and now["name"] != was.get("name", now["name"]):
            kept = pricing_keys(str(was.pop("name")), was, str(now["name"]))
            was.clear()
            was.update(kept)


def _merge(old: dict[str, Any], new: dict[str, Any]) -> None:
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _merge(old[key], value)
        else:
            old[key] = value


def _locate(key: str, problem: str, layers: list[_Layer]) -> str:
    """Name the last layer that set the key, and its line."""
    parts = key.split(".") if key else []
    if "no such setting" in problem:
        problem += " " + _hint(parts)
    for layer in reversed(layers):
        found: Any = layer.settings
        for part in parts:
            found = found[0] if isinstance(found, list) and found else found
            found = found.get(part) if isinstance(found, dict) else None
        if found is not None:
            break
    else:
        layer = next((layer for layer in reversed(layers) if layer.text), layers[0])
    if not parts:  # Settings that clash, of which no one layer is to blame.
        return problem[0].upper() + problem[1:]
    if not layer.text:
        return f"{layer.place}: {problem}"
    return f"{layer.place}{_line(layer.text, parts)}: {key + ': ' if key else ''}{problem}"


def _line(text: str, parts: list[str]) -> str:
    table: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if header := re.match(r"\s*\[+\s*([\w.-]+)\s*]+\s*(#|$)", line):
            table = here = header[1].split(".")
        elif key := re.match(r"\s*([\w.-]+)\s*=", line):
            here = table + key[1].split(".")
        else:
            continue
        if here == parts:
            return f", line {number}"
    return ""


def _hint(parts: list[str]) -> str:
    """The right spelling of a key, or the right table for it."""
    known = list(_keys(Scenario))
    if elsewhere := [key for key in known if key.split(".")[-1] == parts[-1]]:
        return f"Did you mean {elsewhere[0]!r}?" if "." in elsewhere[0] else "Put it at the top, above every [table]."
    if parts[-1] == "extends":
        return "Put it at the top of a scenario file, above every [table]."
    siblings = [key.split(".")[-1] for key in known if key.split(".")[:-1] == parts[:-1]]
    return suggest(parts[-1], siblings + ["extends"] * (len(parts) == 1))


def _keys(section: type[BaseModel]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if not field.exclude:
            yield name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{name}.{key}" for key in _keys(kind))
