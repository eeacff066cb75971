"""Writing and reading torch tensors, in the one format that weights files and checkpoints share."""

import json
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor

from waimai.model.storage import atomic_write
from waimai.policies.rl.metadata import FORMAT, METADATA_KEY, read_weights


class Checkpoint(NamedTuple):
    """What a weights file or a checkpoint holds.

    Attributes:
        tensors: The tensors, by name.
        metadata: Anything else, as values that JSON can hold. By default there is none.
    """

    tensors: dict[str, Tensor]
    metadata: dict[str, Any] = MappingProxyType({})  # type: ignore[assignment]  # Shared, so read-only.


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    """Write a safetensors file, whole or not at all. The tensors may be on any device."""
    # Cloned, because safetensors refuses tensors that share memory.
    copies = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    header = {METADATA_KEY: json.dumps({**metadata, "format": FORMAT})}
    with atomic_write(path) as draft:
        draft.write_bytes(save(copies, header))


def read_tensors(path: Path) -> Checkpoint:
    """Read a file of `write_tensors` onto the CPU."""
    tensors, metadata = read_weights(path, "pt")
    copies = {name: tensor.clone() for name, tensor in tensors.items()}
    return Checkpoint(copies, metadata)


def merge_groups(groups: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """Put several groups of tensors into one dict, each under the name "group/tensor"."""
    merged = {}
    for group, tensors in groups.items():
        for name, tensor in tensors.items():
            merged[f"{group}/{name}"] = tensor
    return merged


def select_group(tensors: Mapping[str, Tensor], group: str) -> dict[str, Tensor]:
    """Take one group out of what `merge_groups` made, under the tensors' own names."""
    prefix = f"{group}/"
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
