"""Where torch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from waimai.model.errors import WaimaiError, warn

CPU = torch.device("cpu")
MAX_REASON_LENGTH = 200


def find_device(name: str) -> torch.device:
    """Return the device of that name, once it has run a kernel.

    Torch also reports a GPU as available when it is too old for this torch, or full, or taken by another process.

    Args:
        name: "cpu", "cuda", "cuda:N", or "auto" for CUDA where it works and otherwise the CPU.
    """
    if name == "auto":
        return _gpu_or_cpu()
    failure = _try_kernel(name)
    if failure:
        raise WaimaiError(
            f"There is no device {name!r} here that works ({failure}). "
            "Use auto or cpu; cuda needs a GPU and a torch that was built for it."
        )
    return torch.device(name)


def _gpu_or_cpu() -> torch.device:
    if not torch.cuda.is_available():
        return CPU
    failure = _try_kernel("cuda")
    if failure:
        warn(f"The GPU cannot compute ({failure}), so the CPU is used. Free it, or install a torch that supports it.")
        return CPU
    return torch.device("cuda")


def _try_kernel(name: str) -> str | None:
    """Multiply two matrices on the device. Returns the first line of torch's error, or None if there is none."""
    try:
        ones = torch.ones(2, 2, device=name)
        (ones @ ones).sum().item()  # A GPU reports a kernel's error only when its result is awaited.
    except Exception as error:  # Its class differs with the device, the fault and torch's version.
        first_line = str(error).strip().partition("\n")[0]
        return first_line[:MAX_REASON_LENGTH] or type(error).__name__
    return None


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
    """Seed torch's generators within the block, and leave the caller's random numbers as they were.

    The GPUs' are among them only if CUDA is in use already, since asking for their state would start it.
    """
    gpu_count = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    with torch.random.fork_rng(devices=range(gpu_count)):
        torch.default_generator.manual_seed(seed)
        if gpu_count:
            torch.cuda.manual_seed_all(seed)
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
