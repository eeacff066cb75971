"""Nudges to memory management, each worth about a tenth of a run's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache


@contextmanager
def rare_collection() -> Iterator[None]:
    """Call the garbage collector seldom: a run, like an import, makes many small objects and next to no garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextmanager
def collection_by_hand() -> Iterator[None]:
    """For a loop that calls `gc.collect()` itself, to free its finished models. That then skips all older objects."""
    gc.freeze()
    try:
        with rare_collection():
            yield
    finally:
        gc.unfreeze()


@cache
def keep_large_blocks() -> None:
    """Once glibc has freed a block this big, it reuses each round's arrays instead of handing their pages back."""
    bytes(30 << 20)
