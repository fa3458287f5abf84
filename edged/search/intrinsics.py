"""Operations that numba lacks, in LLVM's own vector types, which it lowers for whichever processor it finds."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
"""Bytes in one AVX2 register, or in two of NEON's."""
CODE_BYTES = 8

_BYTE = ir.IntType(8)
_INT = ir.IntType(32)
_LONG = ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def _row_address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    offset = builder.mul(row, builder.extract_value(view.strides, 0))
    return builder.gep(builder.bitcast(view.data, _BYTE.as_pointer()), [offset])


@_operation
def bit_count(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_operation
def prefetch(_: Any, array: Any, row: Any, offset: Any) -> Any:
    """Starts loading the cache line at `offset` bytes into `array[row]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _row_address(context, builder, signature.args[0], arguments[0], arguments[1])
        shape = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        for_reading, keep_close, of_data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [builder.gep(start, [arguments[2]]), for_reading, keep_close, of_data])

    return types.void(array, types.int64, types.int64), generate


@_operation
def least_sums(_: Any, table: Any, codes: Any, row: Any, count: Any, least: Any) -> Any:
    """`least[:]` = the minimum, over `codes[row, :count]`, of the sum of `table[byte's index, byte's value, :]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def start_of(argument: int, row: Any, item: Any) -> Any:
            address = _row_address(context, builder, signature.args[argument], arguments[argument], row)
            return builder.bitcast(address, item.as_pointer())

        entries = start_of(0, _LONG(0), _VECTOR)
        words = start_of(1, arguments[2], _LONG)
        furthest = ir.Constant(_VECTOR, [8 * CODE_BYTES] * LANES)
        running = cgutils.alloca_once_value(builder, furthest)  # type: ignore[no-untyped-call]
        with cgutils.for_range(builder, arguments[3]) as loop:
            word = builder.load(builder.gep(words, [loop.index]))
            total = ir.Constant(_VECTOR, [0] * LANES)
            for index in range(CODE_BYTES):
                value = builder.and_(builder.lshr(word, _LONG(8 * index)), _LONG(255))
                entry = builder.gep(entries, [builder.add(value, _LONG(256 * index))])
                total = builder.add(total, builder.load(entry, align=1))
            so_far = builder.load(running)
            builder.store(builder.select(builder.icmp_unsigned("<", total, so_far), total, so_far), running)
        builder.store(builder.load(running), start_of(4, _LONG(0), _VECTOR), align=1)

    return types.void(table, codes, types.int64, types.int64, least), generate
