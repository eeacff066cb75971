"""An MkDocs hook that lays the source out as the package `waimai`.

mkdocstrings reads source files without importing them, so it does not follow the mapping of four folders into one
package that pyproject.toml gives to setuptools.
"""

import shutil
import tomllib
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.plugins import event_priority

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
