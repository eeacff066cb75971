"""Names for the numpy columns that the model is made of."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=np.ndarray)


def frozen(array: _Array) -> _Array:
    array.setflags(write=False)
    return array


class ReadOnly:
    """A base for dataclasses whose array fields nobody may write to."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                frozen(value)
