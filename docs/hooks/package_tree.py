"""An MkDocs hook that lays the source out as the package `waimai`.

mkdocstrings reads source files without importing them, so it does not follow the mapping of four folders into one
package that pyproject.toml gives to setuptools.
"""

import inspect
import shutil
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority

import waimai

ROOT = Path(__file__).parents[2]
TREE = ROOT / "build" / "docs-tree"


@event_priority(100)  # Before mkdocstrings looks for the folder.
def on_config(config: MkDocsConfig) -> None:
    """Copy each folder's Python files to where its package would be installed."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    shutil.rmtree(TREE, ignore_errors=True)
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        destination = TREE.joinpath(*package.split("."))
        ignored = shutil.ignore_patterns("__pycache__", "*.safetensors")
        shutil.copytree(ROOT / folder, destination, ignore=ignored, dirs_exist_ok=True)
    (TREE / "waimai" / "__init__.pyi").write_text(_public_definitions(), "utf-8")


def _public_definitions() -> str:
    """A stub that imports each public name from where its signature and docstring are written.

    Some public functions are wrappers, such as `sweep`, which also writes a report. Their source shows neither.
    """
    lines = []
    for name in dir(waimai):
        definition = inspect.unwrap(getattr(waimai, name))
        lines.append(f"from {definition.__module__} import {definition.__name__} as {name}\n")
    return "".join(lines)
