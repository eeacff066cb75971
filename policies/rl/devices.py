"""Where torch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from waimai.model.errors import WaimaiError

CPU = torch.device("cpu")


def find_device(name: str) -> torch.device:
    """Return the device of that name, if it works here. "auto" is CUDA where there is one, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise WaimaiError(
            f"There is no device {name!r} here. Use auto or cpu; cuda needs a GPU and its torch."
        ) from error
    return device


@contextmanager
def torch_threads(count: int | None) -> Iterator[None]:
    """Have torch use `count` threads within the block. None leaves the number as it is."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def torch_seed(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator within the block, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def no_onednn() -> Iterator[None]:
    """Turn oneDNN off within the block.

    It builds and keeps a kernel for every shape, and no two rounds have the same shapes, which costs time and memory.
    """
    onednn: Any = torch.backends.mkldnn
    was_enabled = onednn.enabled
    onednn.enabled = False
    try:
        yield
    finally:
        onednn.enabled = was_enabled
