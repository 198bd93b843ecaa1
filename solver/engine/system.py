# mypy: disable-error-code="untyped-decorator"
"""What compiled code needs from outside itself: atomic counters, addresses, a way back into Python, aligned memory."""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from solver.compiled import inner

_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
CACHE_LINE = 64
whole_number: Any = np.int64  # numba would compile a callee once more for each literal that is passed to it


def _atomic(operation: str) -> Any:
    @intrinsic
    def apply(_: Any, array: Any, index: Any, value: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            cell = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
            if operation == "load":
                return builder.load_atomic(cell, "seq_cst", 8)
            return builder.atomic_rmw(operation, cell, arguments[2], "seq_cst")

        return types.int64(array, types.intp, types.int64), code

    return apply


# Each takes an int64 array, an index and a value, and returns what the cell held before.
atomic_add, atomic_set, _atomic_load = _atomic("add"), _atomic("xchg"), _atomic("load")


@inner
def atomic_get(array: NDArray[np.int64], index: int) -> Any:
    return _atomic_load(array, index, 0)


@intrinsic
def give_way(_: Any) -> Any:
    """Let another thread have this core, if one wants it."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), _YIELD), [])

    return types.none(), code


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading an item that will soon be read."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, flag = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, flag(0), flag(3), flag(1)])

    return types.none(array, types.intp), code


@intrinsic
def address_of(_: Any, value: Any) -> Any:
    """Where another thread can read the value until the calling function returns."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), ir.IntType(64))

    return types.int64(value), code


@intrinsic
def value_at(_: Any, address: Any, like: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        context.nrt.incref(builder, like, value)
        return value

    return like(types.int64, like), code


@intrinsic
def call_back(_: Any, address: Any, number: Any) -> Any:
    """Call the C function `int (double)` at this address."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.IntType(32), [ir.DoubleType()])
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), [arguments[1]])

    return types.int32(types.int64, types.float64), code


@inner
def aligned(count: int, like: NDArray[Any]) -> NDArray[Any]:
    """Unset items of the type of `like`, starting on a cache line."""
    room = np.empty(count + CACHE_LINE // 4, like.dtype)
    skip = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    return room[skip : skip + count]


@inner
def zeros(count: int, like: NDArray[Any]) -> NDArray[Any]:
    items = aligned(count, like)
    for index in range(count):
        items[index] = 0
    return items


@inner
def round_up(count: int, unit: int) -> int:
    return (count + unit - 1) // unit * unit
