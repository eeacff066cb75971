"""Settings that a caller lays over a scenario, from the command line or from Python."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from waimai.model.errors import WaimaiError
from waimai.scenarios.config.layers import Layer

Overrides = Mapping[str, Any] | Iterable[str] | None
"""Values by their dotted keys, or a list of "KEY=VALUE"."""


def parse_overrides(settings: Overrides) -> list[tuple[str, Any]]:
    """Each dotted key with its value, in order."""
    if isinstance(settings, Mapping):
        return list(settings.items())
    if isinstance(settings, str):
        settings = [settings]
    overrides = []
    for item in settings or ():
        key, equals, text = item.partition("=")
        if not key.strip() or not equals:
            raise WaimaiError(f"Setting {item!r} is not KEY=VALUE. Write it as in couriers.count=500.")
        overrides.append((key.strip(), parse_value(text.strip())))
    return overrides


def override_layer(key: str, value: Any, folder: Path) -> Layer:
    """The layer that sets one dotted key. A path in it is relative to `folder`."""
    if value is None:
        raise WaimaiError(f"Setting {key}: None will not do. Leave it out to keep the scenario's.")
    if isinstance(value, type):
        raise WaimaiError(f"Setting {key}: {value} will not do. Name it as file.py:Class or module:Class.")
    settings = _as_toml_value(value)
    for part in reversed(key.split(".")):
        settings = {part: settings}
    return Layer(settings, f"Setting {key}", folder)


def parse_value(text: str) -> Any:
    """A TOML value. Python's `True`, `.5` and `5.` will do too, and text needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if re.fullmatch(r"-?(\.\d+|\d+\.)", text):
            return float(text)
        return {"True": True, "False": False}.get(text, text)


def _as_toml_value(value: Any) -> Any:
    """A Python caller's value as TOML would have given it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return {key: _as_toml_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_toml_value(item) for item in value]
    return str(value) if isinstance(value, Path) else value
