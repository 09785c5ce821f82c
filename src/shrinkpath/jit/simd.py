"""What Numba lacks: explicit SIMD values, and counters that threads share.

The compiler vectorizes along a loop by itself, but not across several right sides, which is what a product
with a few vectors needs. A value of `lanes` is eight float64, which LLVM maps onto whatever registers the
processor has. Positions are counted in elements from the start of a contiguous array.
"""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

WIDTH = 8  # as in `kernels.products`
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32 = ir.IntType(32)

# A tile of running sums is so many rows of one or two registers, which leaves room for its factors.
_HAS_AVX512 = "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features())  # type: ignore[attr-defined]
TILE_ROWS, REGISTER_BYTES = (8, 64) if _HAS_AVX512 else (4, 32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_LANES = _LanesType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _spread(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(
        ir.Constant(ir.VectorType(value.type, width), ir.Undefined), value, _INT32(0)
    )
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT32, width), [0] * width))


def _multiply_add(builder: Any, left: Any, right: Any, total: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), total, flags=["contract"])


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), _INT32(0), _INT32(2), _INT32(1)])


def _load_as(builder: Any, address: Any, stored: Any, vector: Any) -> Any:
    """A run of values of any real type, as a vector of floats."""
    kind = ir.VectorType(address.type.pointee, vector.count)
    values = builder.load(builder.bitcast(address, kind.as_pointer()), align=1)
    if isinstance(kind.element, ir.IntType):
        return (builder.sitofp if stored.signed else builder.uitofp)(values, vector)
    return (
        values
        if kind == vector
        else (builder.fpext if stored.bitwidth == 32 else builder.fptrunc)(values, vector)
    )


@intrinsic
def zeros(_: Any) -> Any:
    return _LANES(), lambda *_: ir.Constant(_VECTOR, [0.0] * WIDTH)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    return _LANES(array, position), emit


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, _VECTOR.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.void(array, position, lanes), emit


@intrinsic
def add_scaled(_: Any, array: Any, position: Any, lanes: Any, total: Any) -> Any:
    """total + array[position] · lanes, for an array of any real type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = builder.load(_address(context, builder, signature, arguments))
        value = context.cast(builder, stored, signature.args[0].dtype, types.float64)
        return _multiply_add(builder, _spread(builder, value, WIDTH), arguments[2], arguments[3])

    return _LANES(array, position, lanes, total), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start reading a cache line. It is only a hint, so a position past the array's end is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _prefetch(builder, _address(context, builder, signature, arguments))
        return context.get_dummy_value()

    return types.void(array, position), emit


def _tile_product(
    n_registers: int, streams_right: bool = False, depth: int = 1, height: int = TILE_ROWS
) -> Any:
    """sums[r, :] += Σ_i left[r, i] · right[i, :], for a tile of sums that stays in registers.

    `sums` is (array, position, row stride), and `left` is (array, position, the offset of each row, the first row).
    The large matrix, which may be of any real type, is read ahead. If that is on the right, `right` is like
    `left`, and `ahead` is a distance along its rows. Otherwise `right` is like `sums`, and `ahead` is like `left`.

    Spreading a number over a register takes twice as long as multiplying by it. So with a `depth` of 2, two
    neighbours on the left are spread at once, and the right and the sums have the two interleaved.
    """

    def define(_: Any, sums: Any, left: Any, right: Any, count: Any, ahead: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def number(value: int) -> Any:
                return context.get_constant(types.intp, value)

            def parts(place: int) -> Any:
                """An address, and a function from a row to its offset."""
                kinds, values = signature.args[place], cgutils.unpack_tuple(builder, arguments[place])
                start = builder.gep(
                    context.make_array(kinds[0])(context, builder, values[0]).data, [values[1]]
                )
                if len(kinds) == 3:
                    return lambda row: builder.gep(start, [builder.mul(row, values[2])])
                offsets = builder.gep(
                    context.make_array(kinds[2])(context, builder, values[2]).data, [values[3]]
                )
                return lambda row: builder.gep(start, [builder.load(builder.gep(offsets, [row]))])

            dtype, sums_row, left_row, right_row = sums[0].dtype, parts(0), parts(1), parts(2)
            width = REGISTER_BYTES * 8 // dtype.bitwidth
            vector = ir.VectorType(context.get_value_type(dtype), width)
            steps = [[number(width * register)] for register in range(n_registers)]
            lefts = [left_row(number(row)) for row in range(height)]
            homes = [builder.gep(sums_row(number(row)), step) for row in range(height) for step in steps]
            totals = [
                cgutils.alloca_once_value(builder, _load_as(builder, home, dtype, vector)) for home in homes
            ]
            coming = None if streams_right else parts(4)
            with cgutils.for_range(builder, arguments[3]) as loop:
                i, along = loop.index, builder.mul(loop.index, number(depth))
                places = [builder.gep(right_row(i), step) for step in steps]
                if coming is None:
                    for place in places:
                        _prefetch(builder, builder.gep(place, [arguments[4]]))
                else:
                    row = builder.and_(i, number(TILE_ROWS - 1))
                    _prefetch(
                        builder, builder.gep(coming(row), [builder.mul(builder.sub(i, row), number(depth))])
                    )
                factors = [_load_as(builder, place, right[0].dtype, vector) for place in places]
                for row, start in enumerate(lefts):
                    run = _load_as(
                        builder,
                        builder.gep(start, [along]),
                        left[0].dtype,
                        ir.VectorType(vector.element, depth),
                    )
                    spread = builder.shuffle_vector(
                        run, run, ir.VectorType(_INT32, width)([*range(depth)] * (width // depth))
                    )
                    for factor, total in zip(factors, totals[row * n_registers :]):
                        builder.store(_multiply_add(builder, spread, factor, builder.load(total)), total)
            for home, total in zip(homes, totals):
                builder.store(builder.load(total), builder.bitcast(home, vector.as_pointer()), align=1)
            return context.get_dummy_value()

        return types.void(sums, left, right, types.intp, ahead), emit

    return intrinsic(define)


add_narrow_tile, add_wide_tile = _tile_product(1), _tile_product(2)
add_narrow_paired_tile, add_paired_tile = _tile_product(1, depth=2), _tile_product(2, depth=2)
add_streamed_tile = _tile_product(2, streams_right=True)
add_narrow_streamed_tile = _tile_product(1, streams_right=True)
add_low_streamed_tile = _tile_product(2, streams_right=True, height=TILE_ROWS // 2)


@intrinsic
def count_up(_: Any, array: Any, position: Any) -> Any:
    """Add 1 to a shared counter, and return what it was. A thread that sees this sees all earlier writes too."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, address.type.pointee(1), "seq_cst")

    return array.dtype(array, position), emit


@intrinsic
def counted(_: Any, array: Any, position: Any) -> Any:
    """The present value of such a counter."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)

    return array.dtype(array, position), emit


@intrinsic
def give_way(_: Any) -> Any:
    """Let another thread have this core, in case it is the one that is awaited."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        if sys.platform != "win32":
            builder.call(
                cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT32, []), "sched_yield"), []
            )
        return context.get_dummy_value()

    return types.void(), emit
