"""Going through the settings that name input files, which the annotation `InputFile` marks.

`convert_input_files` is the one walk over them. Resolving, moving, hashing and shipping each give it a function.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from waimai.model.config.input_files import OPTIONS, PLUGIN, POLICY, FileKind, InputFile
from waimai.policies.plugins import anchor, split_file
from waimai.policies.registry import ENTRIES, input_files_of
from waimai.scenarios.config.schema import DEFAULT_POLICY, Scenario

EACH = "*"
"""In a key's path, stands for every item of a table or a list."""

KeyPath = tuple[str, ...]
Convert = Callable[[str, InputFile], str]
"""From a value that may name a file, and its annotation, to the value that takes its place."""


@cache
def declared_input_files() -> dict[KeyPath, InputFile]:
    """The annotation of each setting that has one, by its path, such as ("quest", "zones", EACH, "area")."""
    return dict(_annotations(Scenario, ()))


def convert_input_files(
    settings: dict[str, Any], convert: Convert, inherited: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A copy of the settings, with `convert` applied to each value that may name an input file.

    Args:
        settings: All or some of a scenario's settings, as plain tables. They need not have been checked.
        convert: What to do with each such value.
        inherited: The settings that these are laid over. They name the policy of a table that does not.
    """
    for path, annotation in declared_input_files().items():
        settings = _convert_at(path, annotation, settings, convert, inherited)
    return settings


def convert_options(options: Any, convert: Convert) -> Any:
    """Apply `convert` to every string in keys that waimai passes on unread, as any of them may be a path."""
    if isinstance(options, dict):
        return {key: convert_options(value, convert) for key, value in options.items()}
    if isinstance(options, list):
        return [convert_options(value, convert) for value in options]
    return convert(options, OPTIONS) if isinstance(options, str) and options else options


def list_input_files(settings: dict[str, Any]) -> list[str]:
    """Every value in the settings that may name an input file."""
    values = []

    def note(value: str, _: InputFile) -> str:
        values.append(value)
        return value

    convert_input_files(settings, note)
    return values


def with_absolute_paths(settings: dict[str, Any], folder: Path, inherited: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of one file or override, whose paths are relative to `folder`, with those made absolute."""
    return convert_input_files(settings, partial(_absolute, folder), inherited)


def with_moved_paths(settings: dict[str, Any], saved_in: Path, folder: Path) -> dict[str, Any]:
    """The settings of a result that was saved in one folder and is read from another.

    An input that has moved along with it is taken from its new place. Any other is still sought in the old one.
    """

    def follow(value: str, _: InputFile) -> str:
        path, suffix = split_path(value)
        if not path.is_absolute() or path.drive != saved_in.drive:
            return value
        moved = folder / os.path.relpath(path, saved_in)
        return f"{moved.resolve()}{suffix}" if moved.exists() else value

    return convert_input_files(settings, follow)


def split_path(value: str) -> tuple[Path, str]:
    """The path in a value, and what follows it: the ":Class" of `file.py:Class`, or else nothing."""
    parts = split_file(value)
    if parts is None or value.endswith(".py"):
        return Path(value), ""
    path, class_name = parts
    return path, f":{class_name}"


def _annotations(hint: Any, path: KeyPath) -> Iterator[tuple[KeyPath, InputFile]]:
    if isinstance(hint, InputFile):
        yield path, hint
    elif get_origin(hint) in (dict, list):
        yield from _annotations(get_args(hint)[-1], (*path, EACH))
    elif get_args(hint):  # A union, or `Annotated`.
        for part in get_args(hint):
            yield from _annotations(part, path)
    elif isinstance(hint, type) and issubclass(hint, BaseModel):
        for name, field in hint.model_fields.items():
            yield from _annotations(field.rebuild_annotation(), (*path, name))


def _convert_at(path: KeyPath, annotation: InputFile, value: Any, convert: Convert, inherited: Any) -> Any:
    """Follow `path` into `value`, and convert the setting at its end."""
    if not path:
        return _convert_setting(annotation, value, convert, inherited)
    step, rest = path[0], path[1:]
    if isinstance(value, list) and step == EACH:
        return [_convert_at(rest, annotation, item, convert, None) for item in value]
    if not isinstance(value, dict):
        return value
    converted = dict(value)
    for key in value:
        if step in (key, EACH):
            converted[key] = _convert_at(rest, annotation, value[key], convert, _get(inherited, key))
    return converted


def _convert_setting(annotation: InputFile, value: Any, convert: Convert, inherited: Any = None) -> Any:
    """A value of the wrong type is left for the schema to report."""
    if annotation.kind is FileKind.POLICY_TABLE:
        name = _get(value, "name") or _get(inherited, "name") or DEFAULT_POLICY
        return _convert_table({"name": POLICY, **input_files_of(str(name))}, value, convert)
    if annotation.kind is FileKind.PRESETS:
        if not isinstance(value, dict):
            return value
        return {name: _convert_table(input_files_of(name), keys, convert) for name, keys in value.items()}
    if annotation.plugin_key:
        return _convert_table({annotation.plugin_key: PLUGIN}, value, convert)
    if annotation.kind is FileKind.OPTIONS or not isinstance(value, str):
        return convert_options(value, convert)
    return convert(value, annotation) if value and value not in annotation.names else value


def _convert_table(declared: Mapping[str, InputFile], table: Any, convert: Convert) -> Any:
    if not isinstance(table, dict):
        return table
    return {key: _convert_setting(declared.get(key, OPTIONS), value, convert) for key, value in table.items()}


def _get(table: Any, key: str) -> Any:
    return table.get(key) if isinstance(table, Mapping) else None


def _absolute(folder: Path, value: str, annotation: InputFile) -> str:
    if annotation.kind is FileKind.OPTIONS:
        return value  # Only the plugin knows whether it is a path.
    if annotation.kind is FileKind.DATA:
        return str((folder / Path(value.replace("\\", "/")).expanduser()).resolve())
    if annotation.kind in (FileKind.WEIGHTS, FileKind.POLICY) and (weights := _find_weights(value, folder)):
        return str(weights.resolve())
    return anchor(value, folder)


def _find_weights(value: str, folder: Path) -> Path | None:
    """The weights file or training folder that a value names. A plain word may name something else by chance."""
    path = folder / Path(value).expanduser()
    if value in ENTRIES or path.suffix == ".py":
        return None
    is_training_folder = (path / "scenario.toml").is_file() or (path.is_dir() and "/" in value)
    return path if path.is_file() or is_training_folder else None
