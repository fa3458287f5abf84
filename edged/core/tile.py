"""The networks' one product: a few pixels' inputs times a panel of weights, in 16-bit integers, summed in registers."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from edged.core.intrinsics import operation, splat

LANES = 16
"""Outputs in a panel."""
_FEATURES = binding.get_host_cpu_features()
PIXELS = 8 if _FEATURES.get("avx512f") else 6
"""Pixels computed side by side. The sums of six fill 12 of AVX2's 16 registers, and AVX-512 needs eight to be busy."""
TOGETHER = 2 if _FEATURES.get("sse2") else 1
"""Inputs that a lane takes in one step. x86 multiplies and adds them in pairs, and Arm singly. The sums are equal."""

_INT = ir.IntType(32)
_SUMS = ir.VectorType(_INT, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FACTORS = ir.VectorType(ir.IntType(16), LANES * TOGETHER)
_PRODUCTS = ir.VectorType(_INT, LANES * TOGETHER)


@operation
def tile(
    _: Any,
    outputs: Any,
    ends: Any,
    levels: Any,
    starts: Any,
    steps: Any,
    first: Any,
    last: Any,
    line: Any,
    panel: Any,
    affine: Any,
    floor: Any,
) -> Any:
    """One panel's outputs for PIXELS pixels from `first`, but none after `last`.

    sums = the sum over y of levels[starts[i] + y * line :] @ panel[y]
    outputs[ends[i] :] = max(floor, sums * steps[i] * affine[0] + affine[1])
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        outputs, ends, levels, starts, steps, first, last, line, panel, affine, floor = (
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def at(pointer: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())

        def items(array: Any) -> list[Any]:
            pixels = (builder.add(first, first.type(pixel)) for pixel in range(PIXELS))
            within = (builder.select(builder.icmp_signed("<", pixel, last), pixel, last) for pixel in pixels)
            return [builder.load(builder.gep(array.data, [pixel])) for pixel in within]

        corners = [builder.gep(levels.data, [start]) for start in items(starts)]
        totals = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in corners]  # type: ignore[no-untyped-call]
        height, width = (builder.extract_value(panel.shape, axis) for axis in (0, 1))
        with cgutils.for_range(builder, height) as y, cgutils.for_range(builder, width) as x:
            tap = builder.mul(builder.add(builder.mul(y.index, width), x.index), line.type(_FACTORS.count))
            weights = builder.load(at(panel.data, tap, _FACTORS), align=2)
            offset = builder.add(builder.mul(y.index, line), builder.mul(x.index, line.type(TOGETHER)))
            for corner, total in zip(corners, totals, strict=True):
                taken = builder.load(at(corner, offset, ir.IntType(16 * TOGETHER)), align=2)
                inputs = builder.bitcast(splat(builder, taken, LANES), _FACTORS)
                builder.store(builder.add(builder.load(total), _dot(builder, weights, inputs)), total)
        gains, biases = (builder.load(at(affine.data, line.type(start), _FLOATS), align=4) for start in (0, LANES))
        least = splat(builder, floor, LANES)
        for end, step, total in zip(items(ends), items(steps), totals, strict=True):
            sums = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), splat(builder, step, LANES))
            values = builder.fadd(builder.fmul(sums, gains), biases)
            rectified = builder.select(builder.fcmp_ordered("<", values, least), least, values)
            builder.store(rectified, at(outputs.data, end, _FLOATS), align=4)

    return types.void(outputs, ends, levels, starts, steps, *[types.intp] * 3, panel, affine, types.float32), generate


def _dot(builder: Any, first: Any, second: Any) -> Any:
    """For each lane, the sum of its TOGETHER products."""
    products = builder.mul(builder.sext(first, _PRODUCTS), builder.sext(second, _PRODUCTS))
    picks = (_SUMS(list(range(start, _PRODUCTS.count, TOGETHER))) for start in range(TOGETHER))
    total, *others = (builder.shuffle_vector(products, products, pick) for pick in picks)
    return builder.add(total, *others) if others else total
