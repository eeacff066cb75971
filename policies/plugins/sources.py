"""The source files behind a user's class, and their hash."""

import ast
import hashlib
import sys
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

from waimai.model.storage import file_hash


def source_hash(factory: Any) -> str | None:
    """The hash of the file that defines a user's class, with those in its folder that it imports.

    It is None for a built-in class, which waimai's version pins, and for a class without a file.
    """
    module_name = getattr(factory, "__module__", "")
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file or module_name.partition(".")[0] == "waimai" or not Path(file).is_file():
        return None
    return joint_hash(Path(file))


def joint_hash(path: Path) -> str:
    """One hash for all of `source_files(path)`. For a file that imports none, it is that file's hash."""
    hashes = [file_hash(source) for source in source_files(path)]
    if len(hashes) == 1:
        return hashes[0]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


def source_files(path: Path) -> list[Path]:
    """A file, and then the modules and packages in its folder that it imports, directly or through one another."""
    files = [path]
    for source in files:  # The list grows as it is gone through.
        for name in _imported_names(source.read_bytes()):
            module = path.with_name(f"{name}.py")
            package = sorted(path.with_name(name).glob("**/*.py"))
            files += [file for file in (module, *package) if file.is_file() and file not in files]
    return files


@lru_cache(maxsize=256)
def _imported_names(source: bytes) -> tuple[str, ...]:
    """The top-level name of each module that a source imports. Stored hashes depend on their order in the text."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return ()  # It is reported, with its line, if the file is ever run.
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    modules = []
    for statement in sorted(statements, key=lambda node: (node.lineno, node.col_offset)):
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif statement.module and statement.level <= 1:
            modules.append(statement.module)
    return tuple(module.partition(".")[0] for module in modules)
