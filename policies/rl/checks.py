"""Checks of what a user's trainer returns. Each error names the method, as `call`, and the fix."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from waimai.model.errors import WaimaiError
from waimai.policies.rl.loop import Row
from waimai.policies.rl.weights import Checkpoint

# waimai writes these itself, into each row and into a checkpoint's metadata.
RESERVED_COLUMNS = ("episode", "evaluation", "phase", "seconds")
RESERVED_METADATA = ("rows", "format")

OPTIMIZER_ADVICE = "For an optimizer, add self.optimizer_state(optimizer) to the tensors."


def checked_rows(call: str, rows: Any, episodes: range) -> list[Row]:
    """What `learn` returned for these episodes, with plain numbers in place of numpy's and torch's."""
    if not isinstance(rows, list | tuple) or not all(isinstance(row, Mapping) for row in rows):
        raise WaimaiError(
            f"{call} must return a list with a dict for each episode, as in "
            f"[{{'reward': 812.5}} for episode in episodes]. It returned a {type(rows).__name__}."
        )
    if len(rows) != len(episodes):
        raise WaimaiError(
            f"{call} was given {len(episodes)} episodes, and returned a list of {len(rows)}. "
            "Return one dict for each episode."
        )
    return [_plain_row(call, row, RESERVED_COLUMNS) for row in rows]


def checked_evaluation(call: str, row: Any) -> Row:
    """What `evaluate` returned, with plain numbers in place of numpy's and torch's."""
    reserved = tuple(name for name in RESERVED_COLUMNS if name != "evaluation")
    plain = _plain_row(call, row, reserved) if isinstance(row, Mapping) else {}
    if not isinstance(plain.get("evaluation"), int | float):
        raise WaimaiError(f"{call} must return a dict with the number `evaluation`, as in {{'evaluation': 812.5}}.")
    return plain


def check_tensors(call: str, tensors: Any) -> None:
    """Refuse anything but a flat dict of torch tensors, by name."""
    if not isinstance(tensors, Mapping):
        raise WaimaiError(f"{call} gave a {type(tensors).__name__} as its tensors. Give a dict of tensors, by name.")
    for name, value in tensors.items():
        if not isinstance(name, str):
            raise WaimaiError(f"{call} gave a tensor the name {name!r}. Names must be text.")
        if isinstance(value, Mapping):
            raise WaimaiError(
                f"{call} gave a dict as the tensor {name!r}. Merge its tensors in with `|`. {OPTIMIZER_ADVICE}"
            )
        if not isinstance(value, Tensor):
            raise WaimaiError(
                f"{call} gave {name!r} as {type(value).__name__}, and not as a tensor. "
                "Convert it with torch.as_tensor()."
            )


def check_state(call: str, state: Any) -> None:
    """Refuse what `get_state` returned, unless it can be written as a checkpoint."""
    if not isinstance(state, Checkpoint):
        raise WaimaiError(f"{call} returned a {type(state).__name__}. Return waimai.Checkpoint(tensors, metadata).")
    check_tensors(call, state.tensors)
    if not isinstance(state.metadata, Mapping):
        raise WaimaiError(f"{call} gave a {type(state.metadata).__name__} as its metadata. Give a dict, or none.")
    for name, value in state.metadata.items():
        if name in RESERVED_METADATA:
            raise WaimaiError(f"{call} has {name!r} in its metadata, which waimai writes itself. Use another name.")
        try:
            json.dumps(value)
        except TypeError as error:
            raise WaimaiError(
                f"{call} has {name!r} in its metadata, which JSON cannot hold: {error}. "
                f"Keep plain values there, and arrays among the tensors. {OPTIMIZER_ADVICE}"
            ) from None


def _plain_row(call: str, row: Mapping[Any, Any], reserved: tuple[str, ...]) -> Row:
    plain = {}
    for name, value in row.items():
        if name in reserved:
            raise WaimaiError(f"{call} returned the key {name!r}, which waimai writes itself. Drop it, or rename it.")
        plain[str(name)] = _plain_value(call, name, value)
    return plain


def _plain_value(call: str, name: str, value: Any) -> Any:
    if isinstance(value, Tensor | np.ndarray | np.generic) and np.prod(value.shape) == 1:
        return value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise WaimaiError(f"{call} gave {name!r} as {type(value).__name__}. Give one number, such as its mean.")
