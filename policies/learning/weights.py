"""Weight files: safetensors, with a JSON card that says how to rebuild and use the network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from waimai.model.errors import WaimaiError
from waimai.model.storage import check_format, whole

FORMAT = 1


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], card: Mapping[str, Any]) -> None:
    # Cloned, because safetensors refuses tensors that share memory.
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    with whole(path) as draft:
        draft.write_bytes(save(plain, {"waimai": json.dumps({**card, "format": FORMAT})}))


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            card = json.loads((file.metadata() or {})["waimai"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise WaimaiError(
            f"{path} is not a waimai checkpoint ({error}). Give one that `waimai train` wrote."
        ) from error
    check_format(card.get("format"), FORMAT, path)
    return tensors, card
