"""Weight files: safetensors, with a JSON card that says how to rebuild and use the network."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save

from waimai.model.storage import atomic_write
from waimai.policies.rl.metadata import FORMAT, read_weights


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], metadata: Mapping[str, Any]) -> None:
    # Cloned, because safetensors refuses tensors that share memory.
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    with atomic_write(path) as draft:
        draft.write_bytes(save(plain, {"waimai": json.dumps({**metadata, "format": FORMAT})}))


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    tensors, metadata = read_weights(path, "pt")
    return {name: tensor.clone() for name, tensor in tensors.items()}, metadata


def joined(groups: Mapping[str, Mapping[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    """Several owners' tensors, for one file."""
    return {f"{group}/{key}": value for group, members in groups.items() for key, value in members.items()}


def group_of(tensors: Mapping[str, torch.Tensor], group: str) -> dict[str, torch.Tensor]:
    return {name.split("/", 1)[1]: tensor for name, tensor in tensors.items() if name.startswith(f"{group}/")}
