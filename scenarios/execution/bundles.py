"""Which files a scenario needs, and where a worker without this disk finds its copies of them."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from waimai.model.errors import WaimaiError
from waimai.model.roads.maps import settle_map
from waimai.policies.plugins import anchor, source_files, split_file
from waimai.policies.rl.metadata import best_weights_path, read_weights
from waimai.scenarios.config.schema import Scenario

# The folders of a parcel: a mirror of the sender's paths, named maps, and modules that are not installed.
DISK, MAPS, MODULES = "disk", "maps", "modules"
LONGEST_PATH = 4000
ROOT: ContextVar[Path | None] = ContextVar("parcel", default=None)
"""Where the present job's parcel is unpacked, on a cluster's worker."""


def needed_files(scenario: Scenario, *more: str) -> dict[str, Path]:
    """By their names in a parcel. `more` are further paths, or references to classes."""
    files: dict[str, Path] = {}
    if not (scenario.map.file or scenario.map.nodes or scenario.map.instance):
        _, file = settle_map(scenario.map, Path(scenario.folder) if scenario.folder else None)
        files |= {f"{MAPS}/{file.name}": file} if file else {}
    references = [*_texts(scenario.to_dict()), *more]
    for reference in references:
        path, name = split_file(reference) or (Path(reference), None)
        module = sys.modules.get(reference.partition(":")[0]) if ":" in reference else None
        if path.is_absolute() and os.path.exists(path):  # noqa: PTH110  It takes a name of any length.
            found = source_files(path) if name is not None else _content(path)
            files |= {str(_mirrored(file)): file for file in found}
            if found and (weights := found[0]).suffix == ".safetensors":
                metadata = _card(weights)
                references.append(anchor(metadata.get("network", ""), weights.parent))
                references += [
                    str((weights.parent / metadata["control"][key]).resolve()) for key in metadata.get("files", ())
                ]
        elif module and (source := getattr(module, "__file__", None)):
            files |= _module(module.__name__, Path(source))
    return files


def relocated(value: Any) -> Any:
    """Settings with each path turned to the parcel's copy, if there is one."""
    if (root := ROOT.get()) is None:
        return value
    if isinstance(value, dict):
        return {key: relocated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [relocated(item) for item in value]
    if not isinstance(value, str) or len(value) > LONGEST_PATH:
        return value
    path, name = split_file(value) or (Path(value), None)
    if not (path.is_absolute() and path.name and os.path.exists(copy := root / _mirrored(path))):  # noqa: PTH110
        return value
    return str(copy) if name is None else f"{copy}:{name}"


def _card(weights: Path) -> dict[str, Any]:
    with suppress(WaimaiError):  # A plugin's own weights have none.
        return read_weights(weights)[1]
    return {}


def _mirrored(path: Path) -> Path:
    return Path(DISK, *path.parts[1:])


def _content(path: Path) -> list[Path]:
    """Of a folder: a training's best weights, a reward, or the files of a benchmark's instance."""
    return [file for file in (best_weights_path(path), path / "reward.safetensors") if file.is_file()] or sorted(
        path.glob("*.txt")
    )


def _module(name: str, source: Path) -> dict[str, Path]:
    """Installed modules are the cluster's own affair."""
    if name.split(".")[0] in ("waimai", "__main__") or {"site-packages", "dist-packages"} & set(source.parts):
        return {}
    top = source.parents[name.count(".") + (source.name == "__init__.py")]
    package = top / name.split(".")[0]
    found = package.rglob("*.py") if source.parent != top else source_files(source)
    return {str(MODULES / file.relative_to(top)): file for file in found}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in ("description", "provenance")]
    if isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif isinstance(value, str) and 1 < len(value) <= LONGEST_PATH:
        yield value
