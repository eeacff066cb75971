"""Type names for the numpy columns that the model is made of, and helpers to protect them and read them fast."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=np.ndarray)


def frozen(array: _Array) -> _Array:
    """Make an array read-only, in place, and return it."""
    array.setflags(write=False)
    return array


def spread(values: np.ndarray, count: int) -> np.ndarray:
    """A read-only view of one value, or of `count`, as `count`. It is quicker than `np.broadcast_to` for the latter."""
    return frozen(values.view()) if values.shape == (count,) else np.broadcast_to(values, count)


def renumbered(rows: Ints) -> tuple[Ints, int]:
    """Each row's rank among the rows that occur, and how many do."""
    occurs = np.bincount(rows) > 0
    return occurs.cumsum()[rows] - 1, int(occurs.sum())


def find_rows(ids: Ints, wanted: np.ndarray) -> tuple[Ints, Bools]:
    """The row of each wanted id, and whether it is there at all. For a round's ids, that beats `np.isin`."""
    if not len(ids):
        return np.zeros(wanted.shape, int), np.zeros(wanted.shape, bool)
    rising = ids.argsort(kind="stable")  # They are often in order already.
    rows = rising.take(ids[rising].searchsorted(wanted), mode="clip")
    return rows, ids[rows] == wanted


class ReadOnly:
    """A base for dataclasses whose array fields nobody may write to."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray) and value.size:  # numpy cannot permute an empty, read-only array.
                frozen(value)


class ScalarViews:
    """An object's arrays as memoryviews, under the same attribute names.

    They share the arrays' memory, and read and write single numbers several times faster than numpy does.
    """

    def __init__(self, owner: object) -> None:
        for name, value in vars(owner).items():
            if isinstance(value, np.ndarray):
                setattr(self, name, value.data)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
