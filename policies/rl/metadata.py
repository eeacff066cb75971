"""Reading weight files, which are safetensors with a JSON card. Only `framework="pt"` imports torch."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from waimai.model.errors import WaimaiError
from waimai.model.storage import check_format

FORMAT = 1
FIRST_SEED = 2**32  # Training's worlds start here, so no seed that people report on was ever trained on.


def best_weights_path(weights: str | Path) -> Path:
    """A weights file, or the best in a training folder."""
    return path / "best.safetensors" if (path := Path(weights)).is_dir() else path


def read_weights(path: Path, framework: str | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays, as "np" or "pt" or not at all, and the card."""
    try:
        with safe_open(path, framework or "np") as file:
            metadata = json.loads((file.metadata() or {})["waimai"])
            arrays = {name: file.get_tensor(name) for name in (file.keys() if framework else ())}
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise WaimaiError(
            f"{path} is not a waimai checkpoint ({error}). Give one that `waimai train` wrote."
        ) from error
    check_format(metadata.get("format"), FORMAT, path)
    return arrays, metadata
