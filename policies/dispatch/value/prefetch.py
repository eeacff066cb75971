"""Asking the processor for a cell of the travel-time table, some time before it is read.

The table is far larger than the cache, and a plain read of a cell holds up all that follows it until memory answers.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from waimai.model.compiled import inlined
from waimai.model.roads.labels import INNER_LOOP_OPTIONS, Table

_FOR_READING, _KEEP_A_WHILE, _AS_DATA = 0, 2, 1  # The arguments of LLVM's prefetch.


@inlined
def prefetch_both_ways(table: Table, node: int, other: int) -> None:
    """Prepare for reading the times between two nodes. It does nothing unless the table is an array."""
    _prefetch(table, node, other)
    _prefetch(table, other, node)


def _prefetch(table: Table, to: int, origin: int) -> None:
    """In plain Python there is nothing to gain."""


@overload(_prefetch, jit_options=INNER_LOOP_OPTIONS)
def _compiled_prefetch(table: Any, to: Any, origin: Any) -> Callable[..., None]:
    def of_array(table: Any, to: Any, origin: Any) -> None:
        _prefetch_instruction(table, to, origin)

    def of_others(table: Any, to: Any, origin: Any) -> None:
        pass

    return of_array if isinstance(table, types.Array) else of_others


@intrinsic
def _prefetch_instruction(_: Any, table: Any, to: Any, origin: Any) -> tuple[Any, Callable[..., None]]:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        array = context.make_array(table)(context, builder, values[0])
        address = builder.bitcast(
            cgutils.get_item_pointer(context, builder, table, array, values[1:]), cgutils.voidptr_t
        )
        arguments = [address, *map(cgutils.int32_t, (_FOR_READING, _KEEP_A_WHILE, _AS_DATA))]
        signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature), arguments)

    return types.void(table, types.intp, types.intp), generate
