"""Arrays that take long to make, kept in one memory-mapped file each, which is trusted only if its checksum holds."""

import mmap
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np

from waimai.model.errors import WaimaiError, warn
from waimai.model.storage import atomic_write, cache_folder

FORMAT = 3
ALIGNMENT = 64  # As numpy pads its headers.


def cached_arrays(key: str, make: Callable[[], Sequence[np.ndarray]]) -> list[np.ndarray]:
    """`key` is a hash of all that they depend on. Two processes may make the same file; either's is whole."""
    path = cache_folder() / "routing" / f"{FORMAT}-{key[:32]}.arrays"
    with suppress(OSError, ValueError):
        return _read(path)
    arrays = [np.ascontiguousarray(array) for array in make()]
    try:
        with atomic_write(path) as draft:
            _write(draft, arrays)
    except WaimaiError as error:
        warn(f"{error} The cache is set by WAIMAI_CACHE; until then every run prepares the map anew.")
    for array in arrays:
        array.setflags(write=False)
    return arrays


def _write(path: Path, arrays: Sequence[np.ndarray]) -> None:
    with path.open("w+b") as file:
        for array in arrays:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
            file.write(array.reshape(-1).view(np.uint8).data)
            file.write(bytes(-file.tell() % ALIGNMENT))
        file.seek(0)
        checksum = 0
        while block := file.read(1 << 24):
            checksum = zlib.crc32(block, checksum)
        file.write(checksum.to_bytes(4))


def _read(path: Path) -> list[np.ndarray]:
    arrays = []
    with path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if len(content) <= ALIGNMENT or zlib.crc32(content[:-4]).to_bytes(4) != content[-4:]:
            raise ValueError("damaged")
        while file.tell() < len(content) - 4:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            arrays.append(array := np.frombuffer(content, dtype, prod(shape), file.tell()).reshape(shape))
            file.seek(array.nbytes + -array.nbytes % ALIGNMENT, 1)
    return arrays
