"""How many rows go through a network at a time."""

from torch import Tensor

CPU_ROWS_A_PASS = 768  # With more, a layer's outputs no longer fit in a core's cache.


def in_passes(*inputs: Tensor) -> list[tuple[Tensor, ...]]:
    """Cut a network's inputs into runs of rows that suit their device. A GPU takes them all at once."""
    if inputs[0].device.type != "cpu" or len(inputs[0]) <= CPU_ROWS_A_PASS:
        return [inputs]
    return list(zip(*(tensor.split(CPU_ROWS_A_PASS) for tensor in inputs), strict=True))
