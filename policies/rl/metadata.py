"""Reading weights files without importing torch.

A weights file, like a checkpoint, is a safetensors file whose header holds JSON metadata under the key "waimai".
"""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from waimai.model.errors import WaimaiError
from waimai.model.storage import check_format

FORMAT = 1
METADATA_KEY = "waimai"

# The safetensors files of a training folder.
BEST_FILE = "best.safetensors"
LATEST_FILE = "latest.safetensors"
STATE_FILE = "state.safetensors"


def best_weights_path(weights: str | Path) -> Path:
    """Return the best weights of a training folder. Any other path is returned as it is."""
    path = Path(weights)
    return path / BEST_FILE if path.is_dir() else path


def read_weights(path: Path, framework: str | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Read a weights file or a checkpoint.

    Args:
        path: The file.
        framework: "np" for numpy arrays, "pt" for torch tensors, or None to read only the metadata.

    Returns:
        The arrays by name, and the metadata.
    """
    try:
        with safe_open(path, framework or "np") as file:
            header = file.metadata() or {}
            metadata = json.loads(header[METADATA_KEY])
            names = file.keys() if framework else []
            arrays = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise WaimaiError(
            f"{path} is not a waimai checkpoint ({error}). Give one that `waimai train` wrote."
        ) from error
    check_format(metadata.get("format"), FORMAT, path)
    return arrays, metadata
