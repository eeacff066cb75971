"""The forward pass of a small perceptron in one compiled kernel, for a CPU.

A few rows go through all the layers at once, while they are in the nearest cache. With torch's layers in its place, a
whole run of `futian` takes an eighth longer. It runs on one thread, and a row's answer does not depend on other rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from torch import Tensor, nn
from torch.nn import functional

from waimai.model.arrays import Floats
from waimai.model.compiled import compiled, inlined
from waimai.policies.dispatch.pricing.kernel import exponential

# A tile is so many rows by so many units. Its sums fill 12 of the 16 vector registers of AVX2.
TILE_ROWS = 6
TILE_UNITS = 16


class Layer(NamedTuple):
    """A hidden layer, padded to whole tiles with units of 0: `weight` is [tile, input, unit], and `bias` is [unit]."""

    weight: Floats
    bias: Floats

    @classmethod
    def of(cls, layer: nn.Linear) -> Self:
        padding = -layer.out_features % TILE_UNITS
        weight = functional.pad(layer.weight.T, (0, padding)).unflatten(1, (-1, TILE_UNITS)).transpose(0, 1)
        return cls(_copy(weight), _copy(functional.pad(layer.bias, (0, padding))))


class Perceptron(NamedTuple):
    """A copy of two hidden layers with SiLU, and of the linear outputs that follow them.

    Attributes:
        first: The first hidden layer.
        second: The second.
        head: [output, unit of the second layer].
        linear: [output, feature]: the weights that pass by the hidden layers. It may have no columns.
        bias: [output].
    """

    first: Layer
    second: Layer
    head: Floats
    linear: Floats
    bias: Floats

    @classmethod
    def of(cls, hidden: nn.Module, head: Tensor, linear: Tensor, bias: Tensor) -> Self:
        first, second = (Layer.of(layer) for layer in hidden.children() if isinstance(layer, nn.Linear))
        return cls(first, second, _copy(head), _copy(linear), _copy(bias))

    def forward(self, features: Floats) -> Floats:
        """Map [row, feature] to [row, output]."""
        outputs = np.empty((len(features), len(self.bias)), np.float32)
        widths = (self.first.weight.shape[1], len(self.first.bias), len(self.second.bias))
        inputs, first, second = (np.zeros((TILE_ROWS, width), np.float32) for width in widths)
        _forward(outputs, np.ascontiguousarray(features, np.float32), self, inputs, first, second)
        return outputs


def _copy(parameter: Tensor) -> Floats:
    """It stays in torch's memory, which is aligned to cache lines."""
    return parameter.detach().clone(memory_format=torch.contiguous_format).numpy()


@compiled(fastmath=True, error_model="numpy", _nrt=False)
def _forward(
    outputs: Floats, features: Floats, network: Perceptron, inputs: Floats, first: Floats, second: Floats
) -> None:
    """The last three are working space, for a tile's rows before and after each hidden layer."""
    for start in range(0, len(features), TILE_ROWS):
        rows = min(TILE_ROWS, len(features) - start)
        for row in range(rows):
            for column in range(inputs.shape[1]):
                inputs[row, column] = features[np.uint64(start + row), column]
        _apply(first, inputs, network.first)
        _apply(second, first, network.second)
        for row in range(rows):
            for output in range(len(network.bias)):
                total = network.bias[output]
                for unit in range(network.head.shape[1]):
                    total += network.head[output, unit] * second[row, unit]
                for column in range(network.linear.shape[1]):
                    total += network.linear[output, column] * inputs[row, column]
                outputs[start + row, output] = total


@inlined
def _apply(units: Floats, inputs: Floats, layer: Layer) -> None:
    for tile in range(len(layer.weight)):
        _multiply_tile(units, inputs, layer.weight, tile)
    for row in range(TILE_ROWS):
        for unit in range(len(layer.bias)):
            total = units[row, unit] + layer.bias[unit]
            units[row, unit] = total / (np.float32(1) + exponential(-total))


def _multiply_tile(units: Floats, inputs: Floats, weight: Floats, tile: int) -> None:
    """Set one tile of `units` to the product of the inputs and its weights."""
    units[:, tile * TILE_UNITS : (tile + 1) * TILE_UNITS] = inputs[:, : weight.shape[1]] @ weight[tile]


@overload(_multiply_tile, jit_options={"_nrt": False, "forceinline": True})
def _compiled_multiply_tile(units: Any, inputs: Any, weight: Any, tile: Any) -> Callable[..., None]:
    def multiply(units: Any, inputs: Any, weight: Any, tile: Any) -> None:
        _multiply_in_registers(units, inputs, weight, tile)

    return multiply


@intrinsic
def _multiply_in_registers(_: Any, units: Any, inputs: Any, weight: Any, tile: Any) -> tuple[Any, Callable[..., None]]:
    """`_multiply_tile` in LLVM's own code. numba has no vector type, so its loops would keep the sums in memory."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), TILE_UNITS)
        first_lane = ir.IntType(32)(0)
        every_lane_from_first = ir.VectorType(ir.IntType(32), TILE_UNITS)(None)
        *arrays, tile = values
        structures = map(context.make_array, signature.args[:3])
        units, inputs, weight = (kind(context, builder, array) for kind, array in zip(structures, arrays, strict=True))
        index = tile.type

        def cell(array: Any, *indices: Any) -> Any:
            shape, strides = (cgutils.unpack_tuple(builder, sizes) for sizes in (array.shape, array.strides))
            return cgutils.get_item_pointer2(context, builder, array.data, shape, strides, "C", indices)

        def cells(array: Any, *indices: Any) -> Any:
            return builder.bitcast(cell(array, *indices), vector.as_pointer())

        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, builder.extract_value(weight.shape, 1)) as loop:
            weights = builder.load(cells(weight, tile, loop.index, index(0)), align=4)
            for row, total in enumerate(sums):
                value = builder.load(cell(inputs, index(row), loop.index))
                in_first_lane = builder.insert_element(vector(None), value, first_lane)
                in_every_lane = builder.shuffle_vector(in_first_lane, in_first_lane, every_lane_from_first)
                product = builder.fmul(in_every_lane, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        first_unit = builder.mul(tile, index(TILE_UNITS))
        for row, total in enumerate(sums):
            builder.store(builder.load(total), cells(units, index(row), first_unit), align=4)

    return types.void(units, inputs, weight, types.intp), generate
