"""Reading what an agent that Stable-Baselines3 saved was trained on. Nothing here unpickles, or imports torch."""

import json
import zipfile
from pathlib import Path
from typing import NamedTuple

from waimai.model.errors import WaimaiError

AGENT_SUFFIX = ".zip"


class SavedShapes(NamedTuple):
    """The shapes of an agent's spaces. That of a dict, or of a choice among actions, is empty."""

    observation: tuple[int, ...]
    action: tuple[int, ...]


def read_shapes(path: Path) -> SavedShapes:
    """Read them from the JSON in the file, where each pickled object has its attributes beside it as text."""
    advice = "Give a file that a Stable-Baselines3 agent's save() wrote."
    if not path.is_file():
        raise WaimaiError(f"There is no file {path}. {advice}")
    try:
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
        observation_shape = data["observation_space"].get("_shape") or ()
        action_shape = data["action_space"].get("_shape") or ()
        return SavedShapes(tuple(observation_shape), tuple(action_shape))
    except (zipfile.BadZipFile, AttributeError, KeyError, TypeError, ValueError):
        raise WaimaiError(f"{path} holds no saved agent, or is damaged. {advice}") from None
