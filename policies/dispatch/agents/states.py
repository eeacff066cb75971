"""Turning whatever a user's trainer keeps into a checkpoint's flat tensors and JSON, and back."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from waimai.policies.dispatch.agents.rollout import Rollout


class CannotSave(Exception):
    """A value that no checkpoint can hold. The message says what it is."""


def encode(value: Any, name: str, tensors: dict[str, Tensor]) -> Any:
    """Return a value in a form that JSON can hold. All but a plain value becomes a list that starts with its type.

    Args:
        value: Numbers, text, tensors, arrays and rollouts, in any nesting of lists, tuples, deques and dicts.
        name: What the names of its tensors begin with.
        tensors: Its tensors and arrays are added to this.
    """
    match value:
        case np.generic():
            return value.item()
        case None | int() | float() | str():
            return value
        case Tensor() if value.requires_grad and value.is_leaf:
            raise CannotSave("a parameter outside a torch.nn.Module")  # A copy would be unknown to its optimizer.
        case Tensor():
            tensors[name] = value
            return ["tensor", name]
        case np.ndarray() if value.dtype.kind in "biuf":
            tensors[name] = torch.from_numpy(value.copy())
            return ["array", name]
        case Rollout():
            return ["rollout", encode(vars(value), name, tensors)]
        case deque():
            return ["deque", encode(list(value), name, tensors), value.maxlen]
        case dict():
            return ["dict", encode(list(value), f"{name}/keys", tensors), encode(list(value.values()), name, tensors)]
        case _ if type(value) in (list, tuple):
            items = [encode(item, f"{name}/{index}", tensors) for index, item in enumerate(value)]
            return [type(value).__name__, *items]
    raise CannotSave(f"a {type(value).__name__}")


def decode(encoded: Any, tensors: Mapping[str, Tensor], device: torch.device) -> Any:
    """Return the value that `encode` was given, with its tensors on `device`."""
    match encoded:
        case ["tensor", name]:
            return tensors[name].to(device)
        case ["array", name]:
            return tensors[name].numpy()
        case [type_name, *encoded_parts]:
            parts = [decode(part, tensors, device) for part in encoded_parts]
            return _assemble(type_name, parts)
    return encoded


def _assemble(type_name: str, parts: list[Any]) -> Any:
    match type_name:
        case "rollout":
            return Rollout(**parts[0])
        case "deque":
            return deque(*parts)
        case "dict":
            return dict(zip(*parts, strict=True))
        case "tuple":
            return tuple(parts)
    return parts
