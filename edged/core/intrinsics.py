"""Operations that numba lacks, in LLVM's own vector types, which it lowers for whichever processor it finds."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
"""Bytes in one AVX-512 register, two of AVX2's or four of NEON's."""
WORDS_AT_ONCE = 8
WORDS_COUNTED = 16
CODE_BITS = 30
"""Number of low bits of a word that hold its code, which `append_near` compares."""
BLENDED = 8
"""Floats in a cell that `blend` reads."""
SUMMED_BYTES = (0, 1, 2, 3, 6, 7)
"""The bytes of a word that `greatest_sums` reads."""

_BYTE = ir.IntType(8)
_INT = ir.IntType(32)
_LONG = ir.IntType(64)
_VECTOR = ir.VectorType(_BYTE, LANES)
_ZEROS = ir.Constant(_VECTOR, [0] * LANES)
_ONES = ir.Constant(_VECTOR, [1] * LANES)


def operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(definition))


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """A vector with `value` in every lane."""
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


@operation
def ones(_: Any, word: Any) -> Any:
    """How many of its bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@operation
def trailing_zeros(_: Any, word: Any) -> Any:
    """The number of zero bits below the lowest set bit of a word, which must not be 0."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@operation
def append_near(_: Any, kept: Any, count: Any, words: Any, start: Any, end: Any, test: Any, label: Any) -> Any:
    """Of WORDS_AT_ONCE words from `start`, but none from `end`, appends those that have credit left. Returns `count`.

    `test` is (code, once, twice, credit). Where a word differs from the code, the bits of `once` cost 1 and those of
    `twice` cost 2. The word's lowest CODE_BITS give way to `label` plus what is left. There is no branch, so it reads
    and writes that many words whatever it keeps.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_LONG, WORDS_AT_ONCE)
        kept, words = (_start(context, builder, signature.args[place], arguments[place]) for place in (0, 2))
        _, count, _, start, end, test, label = arguments
        test = cgutils.unpack_tuple(builder, test)  # type: ignore[no-untyped-call]
        code, once, twice, credit, label, size = (
            splat(builder, value, WORDS_AT_ONCE) for value in (*test, label, builder.sub(end, start))
        )
        read = builder.load(builder.bitcast(builder.gep(words, [start]), vector.as_pointer()), align=8)
        shape = ir.FunctionType(vector, [vector])
        ones = cgutils.get_or_insert_function(builder.module, shape, f"llvm.ctpop.v{WORDS_AT_ONCE}i64")  # type: ignore[no-untyped-call]
        light, heavy = (builder.call(ones, [builder.and_(builder.xor(read, code), bits)]) for bits in (once, twice))
        left = builder.sub(credit, builder.add(light, builder.add(heavy, heavy)))
        inside = builder.icmp_signed("<", vector(list(range(WORDS_AT_ONCE))), size)
        near = builder.and_(builder.icmp_signed(">", left, vector(None)), inside)
        marked = builder.add(builder.and_(read, vector([-(2**CODE_BITS)] * WORDS_AT_ONCE)), builder.add(label, left))
        shape = ir.FunctionType(vector, [vector, near.type, vector])
        name = f"llvm.experimental.vector.compress.v{WORDS_AT_ONCE}i64"
        compress = cgutils.get_or_insert_function(builder.module, shape, name)  # type: ignore[no-untyped-call]
        packed = builder.call(compress, [marked, near, vector(ir.Undefined)])
        builder.store(packed, builder.bitcast(builder.gep(kept, [count]), vector.as_pointer()), align=8)
        added = builder.ctpop(builder.bitcast(near, ir.IntType(WORDS_AT_ONCE)))
        return builder.add(count, builder.zext(added, _LONG))

    number = types.int64
    return number(kept, number, words, number, number, types.UniTuple(number, 4), number), generate  # type: ignore[no-untyped-call]


@operation
def count_below(_: Any, words: Any, start: Any, end: Any, top: Any) -> Any:
    """Counts the words whose highest 16 bits are under `top`, among WORDS_COUNTED from `start` and before `end`."""
    lanes = WORDS_COUNTED

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_LONG, lanes)
        _, start, end, top = arguments
        first = builder.gep(_start(context, builder, words, arguments[0]), [start])
        read = builder.load(builder.bitcast(first, vector.as_pointer()), align=8)
        inside = builder.icmp_signed("<", vector(list(range(lanes))), splat(builder, builder.sub(end, start), lanes))
        below = builder.icmp_unsigned("<", read, splat(builder, builder.shl(top, _LONG(48)), lanes))
        return builder.zext(builder.ctpop(builder.bitcast(builder.and_(inside, below), ir.IntType(lanes))), _LONG)

    return types.int64(words, types.int64, types.int64, types.int64), generate


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Starts loading `array.flat[index]` into the cache. The index may lie outside the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.gep(_start(context, builder, array, arguments[0]), [arguments[1]])
        address = builder.bitcast(item, _BYTE.as_pointer())
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")  # type: ignore[no-untyped-call]
        for_reading, keep_close, of_data = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, for_reading, keep_close, of_data])

    return types.void(array, types.int64), generate


@operation
def add_atomically(_: Any, counts: Any, index: Any, amount: Any) -> Any:
    """Returns what `counts[index]` was. What another thread wrote before its own addition is seen after this one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.gep(_start(context, builder, counts, arguments[0]), [arguments[1]])
        return builder.atomic_rmw("add", count, arguments[2], "acq_rel")

    return types.int64(counts, types.int64, types.int64), generate


@operation
def give_way(_: Any) -> Any:
    """Yields the core to any other thread that is waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT, []), "sched_yield"), [])  # type: ignore[no-untyped-call]

    return types.void(), generate


@operation
def blend(_: Any, cells: Any, corner: Any, line: Any, right: Any, down: Any) -> Any:
    """The BLENDED values between four cells, of which `corner` counts to the first, and `line` from it to the third."""
    values = types.UniTuple(types.float32, BLENDED)  # type: ignore[no-untyped-call]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), BLENDED)

        def between(near: Any, far: Any, share: Any) -> Any:
            rise = builder.fmul(splat(builder, share, BLENDED), builder.fsub(far, near), flags=["contract"])
            return builder.fadd(near, rise, flags=["contract"])

        def across(cell: Any) -> Any:
            near, far = (builder.load(builder.gep(cell, [_LONG(step)]), align=4) for step in (0, 1))
            return between(near, far, arguments[3])

        first = builder.bitcast(_start(context, builder, cells, arguments[0]), vector.as_pointer())
        upper = builder.gep(first, [arguments[1]])
        blended = between(across(upper), across(builder.gep(upper, [arguments[2]])), arguments[4])
        return context.make_tuple(builder, values, [builder.extract_element(blended, _INT(i)) for i in range(BLENDED)])

    return values(cells, types.int64, types.int64, types.float32, types.float32), generate


@operation
def greatest_sums(_: Any, table: Any, words: Any, count: Any, greatest: Any, nearest: Any) -> Any:
    """`greatest[:]` = the maximum of 0 and, over `words[:count]`, the sum of `table[i, byte SUMMED_BYTES[i], :]`.

    `nearest[:]` = the index of the first word that gave it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def start_of(argument: int, item: Any) -> Any:
            address = _start(context, builder, signature.args[argument], arguments[argument])
            return builder.bitcast(address, item.as_pointer())

        def variable() -> Any:
            return cgutils.alloca_once_value(builder, _ZEROS)  # type: ignore[no-untyped-call]

        entries = start_of(0, _VECTOR)
        first_word = start_of(1, _BYTE)
        best, best_index, index = variable(), variable(), variable()
        with cgutils.for_range(builder, arguments[2]) as loop:
            word = builder.gep(first_word, [builder.mul(loop.index, _LONG(8))])
            total = _ZEROS
            for place, byte in enumerate(SUMMED_BYTES):
                value = builder.zext(builder.load(builder.gep(word, [_LONG(byte)])), _LONG)
                entry = builder.gep(builder.gep(entries, [value]), [_LONG(256 * place)])
                total = builder.add(total, builder.load(entry, align=1))
            better = builder.icmp_signed(">", total, builder.load(best))
            builder.store(builder.select(better, total, builder.load(best)), best)
            builder.store(builder.select(better, builder.load(index), builder.load(best_index)), best_index)
            builder.store(builder.add(builder.load(index), _ONES), index)
        builder.store(builder.load(best), start_of(3, _VECTOR), align=1)
        builder.store(builder.load(best_index), start_of(4, _VECTOR), align=1)

    return types.void(table, words, types.int64, greatest, nearest), generate
