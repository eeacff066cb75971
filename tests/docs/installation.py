"""Checking the lines that install waimai. A test cannot run them, but CI runs their like."""

import re
import shlex
import tomllib

from docs.pages import PageError
from support import ROOT


def check_extras(words: list[str]) -> None:
    """Check that a `pip install` line names only waimai, and extras that it has."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    for requirement in words[2:]:
        if requirement == "-e":
            continue
        match = re.fullmatch(r"(?:waimai|\.)\[(.+)\]", requirement)
        if not match or not set(match[1].split(",")) <= set(extras):
            raise PageError(f"{requirement} is none of waimai's extras, which are {', '.join(extras)}.")


def check_against_ci(words: list[str]) -> None:
    """Check that .ci/run runs this set-up command too, perhaps with more arguments or in another folder."""
    script = (ROOT / ".ci/run").read_text("utf-8")
    code = "\n".join(line for line in script.splitlines() if not line.lstrip().startswith("#"))
    if words[:2] == ["pip", "install"]:
        is_run = set(words[2:]) <= _installed_by(code)
    elif words[1:3] == ["-m", "venv"]:
        is_run = f"{words[0]} -m venv " in code
    elif words[0] == "source":
        is_run = words[1].endswith("activate") and "bin/activate" in code
    else:
        is_run = re.search(rf"^\s*{re.escape(shlex.join(words))}(\s|$)", code, re.MULTILINE)
    if not is_run:
        raise PageError(f".ci/run does not run `{shlex.join(words)}`.")


def _installed_by(code: str) -> set[str]:
    arguments = set()
    for line in re.findall(r"pip\"? install (.*)", code):
        for argument in shlex.split(line):
            # Installing `.[dev]` installs `.` too.
            arguments |= {argument, argument.partition("[")[0]}
    return arguments
