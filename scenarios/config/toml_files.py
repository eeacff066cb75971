"""Reading a TOML file that a person wrote, and finding a key's line in it."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, String

from waimai.model.config.input_files import FileKind
from waimai.model.errors import WaimaiError
from waimai.model.text import read_text
from waimai.scenarios.config.input_files import declared_input_files

_SCENARIO_KEYS = ("extends", "scenario")  # They name a scenario file, from a scenario and from a sweep.
_PATH_SEPARATOR = re.compile(r"\\\\|\\(?!u[0-9a-fA-F]{4})")  # Two backslashes, or one that starts no Unicode escape.


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    """The text of a file, with forward slashes in its paths, and what the text holds."""
    written = read_text(path)
    text = "\n".join(map(_with_forward_slashes, written.split("\n")))
    try:
        return text, tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = _faulty_line(written, error)
        raise WaimaiError(f"{path} is not valid TOML: {error}, in {line[:80]!r}. {_advice(line)}.") from None


def has_key(settings: Any, key_path: Sequence[str]) -> bool:
    """Whether the settings hold a value at this path. A list of tables is searched throughout."""
    if not key_path:
        return True
    if isinstance(settings, list):
        return any(has_key(item, key_path) for item in settings)
    return isinstance(settings, dict) and key_path[0] in settings and has_key(settings[key_path[0]], key_path[1:])


def line_of_key(text: str, key_path: Sequence[str]) -> int | None:
    """The number of the line that first sets a key or opens a table, or None if none does.

    tomllib keeps no positions, so it is given ever more of the text until the key appears.
    """
    lines = text.split("\n")
    statement_line = 1
    for count in range(1, len(lines) + 1):
        try:
            settings = tomllib.loads("\n".join(lines[:count]))
        except tomllib.TOMLDecodeError:
            continue  # A value goes on in the next line.
        if has_key(settings, key_path):
            return statement_line
        statement_line = count + 1
    return None


def _with_forward_slashes(line: str) -> str:
    r"""The line, with forward slashes if it sets a path in double quotes.

    No TOML parser reads "C:\Users\new.csv" as it is meant, so this comes before the file is parsed.
    """
    if "\\" not in line:
        return line
    mended = _PATH_SEPARATOR.sub("/", line)
    try:
        value: Any = tomlkit.parse(mended)
    except TOMLKitError:
        return line
    key = None
    while isinstance(value, dict) and len(value) == 1 and not isinstance(value, InlineTable):  # A dotted key.
        [(key, value)] = value.items()
    if key not in _path_keys() or not isinstance(value, String):
        return line
    is_in_other_quotes = value.as_string().startswith(("'", '"""'))
    return line if is_in_other_quotes else mended


@cache
def _path_keys() -> set[str]:
    declared = declared_input_files().items()
    keys = {path[-1] for path, annotation in declared if annotation.kind in (FileKind.DATA, FileKind.WEIGHTS)}
    return keys | set(_SCENARIO_KEYS)


def _faulty_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Before Python 3.14 only the error's message has the line's number, and not if it is the last line."""
    if number := re.search(r"line (\d+)", str(error)):
        return text.split("\n")[int(number[1]) - 1]
    return text.rstrip().split("\n")[-1]


def _advice(line: str) -> str:
    if any(quote in line for quote in "“”‘’"):
        return 'Write plain quotes, as in "text"'
    if "\\" in line:
        return "Write paths with / or in 'single quotes'"
    return 'Write key = "text" or key = 1'
