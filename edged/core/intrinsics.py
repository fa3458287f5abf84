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
CACHE_LINE = 64

_BYTE = ir.IntType(8)
_INT = ir.IntType(32)
_LONG = ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)
_ZEROS = ir.Constant(_VECTOR, [0] * LANES)
_ONES = ir.Constant(_VECTOR, [1] * LANES)


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def _row_address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    offset = builder.mul(row, builder.extract_value(view.strides, 0))
    return builder.gep(builder.bitcast(view.data, _BYTE.as_pointer()), [offset])


@_operation
def trailing_zeros(_: Any, word: Any) -> Any:
    """Of a word that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.trunc(builder.cttz(arguments[0], cgutils.true_bit), _BYTE)

    return types.uint8(types.int64), generate


@_operation
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Starts loading `array[row]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = _row_address(context, builder, signature.args[0], arguments[0], arguments[1])
        shape = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        for_reading, keep_close, of_data = _INT(0), _INT(3), _INT(1)
        size = builder.extract_value(context.make_array(array)(context, builder, arguments[0]).strides, 0)
        with cgutils.for_range(builder, builder.add(builder.udiv(size, _LONG(CACHE_LINE)), _LONG(1))) as line:
            address = builder.gep(start, [builder.mul(line.index, _LONG(CACHE_LINE))])
            builder.call(function, [address, for_reading, keep_close, of_data])

    return types.void(array, types.int64), generate


@_operation
def greatest_sums(_: Any, table: Any, codes: Any, row: Any, count: Any, greatest: Any, nearest: Any) -> Any:
    """`greatest[:]` = the maximum of 0 and, over `codes[row, :count]`, the sum of `table[byte's index, its value, :]`.

    `nearest[:]`, unless it is None, = the index of the first code that gave it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def start_of(argument: int, row: Any, item: Any) -> Any:
            address = _row_address(context, builder, signature.args[argument], arguments[argument], row)
            return builder.bitcast(address, item.as_pointer())

        def variable() -> Any:
            return cgutils.alloca_once_value(builder, _ZEROS)  # type: ignore[no-untyped-call]

        entries = start_of(0, _LONG(0), _VECTOR)
        first_code = start_of(1, arguments[2], _BYTE)
        best, best_index, index = variable(), variable(), variable()
        with cgutils.for_range(builder, arguments[3]) as loop:
            code = builder.gep(first_code, [builder.mul(loop.index, _LONG(CODE_BYTES))])
            total = _ZEROS
            for byte in range(CODE_BYTES):
                value = builder.zext(builder.load(builder.gep(code, [_LONG(byte)])), _LONG)
                entry = builder.gep(builder.gep(entries, [value]), [_LONG(256 * byte)])
                total = builder.add(total, builder.load(entry, align=1))
            better = builder.icmp_signed(">", total, builder.load(best))
            builder.store(builder.select(better, total, builder.load(best)), best)
            builder.store(builder.select(better, builder.load(index), builder.load(best_index)), best_index)
            builder.store(builder.add(builder.load(index), _ONES), index)
        builder.store(builder.load(best), start_of(4, _LONG(0), _VECTOR), align=1)
        if nearest != types.none:
            builder.store(builder.load(best_index), start_of(5, _LONG(0), _VECTOR), align=1)

    return types.void(table, codes, types.int64, types.int64, greatest, nearest), generate
