"""Where torch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from waimai.model.errors import WaimaiError


def find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.empty(0, device=(device := torch.device(name)))
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise WaimaiError(
            f"There is no device {name!r} here. Use auto or cpu; cuda needs a GPU and its torch."
        ) from error
    return device


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def no_onednn() -> Iterator[None]:
    """oneDNN builds and keeps a kernel for every shape, and no two rounds have the same: that is slow, and piles up."""
    onednn: Any = torch.backends.mkldnn
    usual, onednn.enabled = onednn.enabled, False
    try:
        yield
    finally:
        onednn.enabled = usual
