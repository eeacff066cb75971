"""Tracing a mistake in a scenario's settings back to the file and line, or the override, that made it."""

from collections.abc import Iterator, Sequence
from typing import get_args

from pydantic import BaseModel, ValidationError

from waimai.model.config.input_files import EACH, FileKind
from waimai.model.config.sections import NO_SUCH_SETTING, explain
from waimai.model.errors import suggest
from waimai.scenarios.config.input_files import declared_input_files
from waimai.scenarios.config.layers import Layer
from waimai.scenarios.config.schema import Scenario
from waimai.scenarios.config.toml_files import has_key, line_of_key


def describe_mistake(error: ValidationError, layers: Sequence[Layer]) -> str:
    """A message that names the place of the mistake and its fix."""
    key, problem = explain(error)
    if not key:  # Settings that clash, for which no one layer is to blame.
        return problem[0].upper() + problem[1:]
    key_path = key.split(".")
    if problem == NO_SUCH_SETTING:
        problem += " " + _hint(key_path)
    elif class_key := _key_naming_class(key_path, error):
        problem += f" Did you mean {key}.{class_key}=...?"

    layer = _layer_to_blame(key_path, layers)
    if not layer.text:
        return f"{layer.origin}: {problem}"
    line = line_of_key(layer.text, key_path)
    place = layer.origin if line is None else f"{layer.origin}, line {line}"
    return f"{place}: {key}: {problem}"


def dotted_keys(section: type[BaseModel]) -> Iterator[str]:
    """Every key of a table of settings and of the tables within it, such as "couriers.count"."""
    for name, field in section.model_fields.items():
        if not field.exclude:
            yield name
        for hint in (field.annotation, *get_args(field.annotation)):
            if isinstance(hint, type) and issubclass(hint, BaseModel):
                yield from (f"{name}.{key}" for key in dotted_keys(hint))


def _layer_to_blame(key_path: list[str], layers: Sequence[Layer]) -> Layer:
    """The last layer that set the key. If none did, it is the last file, from which the key is missing."""
    suspects = [layer for layer in layers if has_key(layer.settings, key_path)]
    files = [layer for layer in layers if layer.text]
    return (suspects or files or layers[:1])[-1]


def _key_naming_class(key_path: list[str], error: ValidationError) -> str | None:
    """Where a policy's or a component's table was given as one value: the key of that table which was meant."""
    is_no_table = any(mistake["type"] == "dict_type" and list(mistake["loc"]) == key_path for mistake in error.errors())
    if not is_no_table:
        return None
    annotations = declared_input_files()
    annotation = annotations.get(tuple(key_path)) or annotations.get((*key_path[:-1], EACH))
    if annotation is None:
        return None
    return "name" if annotation.kind is FileKind.POLICY_TABLE else annotation.plugin_key


def _hint(key_path: list[str]) -> str:
    """The right table for an unknown key, or else its right spelling."""
    *table, name = key_path
    known = [key.split(".") for key in dotted_keys(Scenario)]
    for path in known:
        if path == [name]:
            return "Put it at the top, above every [table]."
        if path[-1] == name:
            return f"Did you mean {'.'.join(path)!r}?"
    if name == "extends":
        return "Put it at the top of a scenario file, above every [table]."
    siblings = [path[-1] for path in known if path[:-1] == table]
    return suggest(name, siblings if table else [*siblings, "extends"])
