"""The one kind of error, and of warning, that a user is meant to see."""

import difflib
import os
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class WaimaiError(Exception):
    """A mistake in a scenario, a file or a plugin. The message names the place and the fix."""


class WaimaiWarning(UserWarning):
    """The work goes on, but not quite as asked."""


def debugging() -> bool:
    return os.environ.get("WAIMAI_DEBUG", "0") not in ("", "0")


def warn(message: str) -> None:
    warnings.warn(message, WaimaiWarning, stacklevel=2)


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or else all of them."""
    known = list(known)
    if close := difflib.get_close_matches(word.lower(), known, n=1) or difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


@contextmanager
def plugin_error(who: str) -> Iterator[None]:
    """Turn whatever a user's code raises into one message that points at their line."""
    try:
        yield
    except WaimaiError:
        raise
    except (Exception, SystemExit) as error:
        raise WaimaiError(
            f"{who} raised {type(error).__name__}{_line_of(error)}: {error}. "
            "Mend that code; WAIMAI_DEBUG=1 shows the traceback."
        ) from error


def _line_of(error: BaseException) -> str:
    """The deepest line that is the user's, if one is."""
    if isinstance(error, SyntaxError):
        return f" at {error.filename}:{error.lineno}"
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [
        (frame, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").split(".")[0] not in ("waimai", "contextlib", "importlib")
        and "site-packages" not in Path(frame.f_globals.get("__file__") or "").parts
    ]
    return f" at {theirs[-1][0].f_code.co_filename}:{theirs[-1][1]}" if theirs else ""
