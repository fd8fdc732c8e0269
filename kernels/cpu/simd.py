"""Explicit float32 vectors for Numba.

LLVM's auto-vectoriser does not keep a tile of accumulators in registers across a loop. These
vectors do, and LLVM lowers them to whatever the processor has. Offsets count elements from the
start of a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

HAS_AVX512 = "+avx512f" in (
    binding.get_host_cpu_features().flatten()
    if config.CPU_FEATURES is None
    else config.CPU_FEATURES
)
LANES = 16 if HAS_AVX512 else 8
LINE = 16  # floats in a cache line

_FLAGS = ("contract", "nsz")
_INT = ir.IntType(32)
_FRACTION_BITS, _BIAS = 23, 127  # of a float32
_Lowering = tuple[Any, Callable[..., Any]]


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.lanes))


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any) -> Any:
    """A pointer to `array[offset]`, which are the call's first two arguments."""
    start = values[0]
    if isinstance(signature.args[0], types.Array):
        start = context.make_array(signature.args[0])(context, builder, start).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(start, [offset]), pointee.as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, picks: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(picks)), list(picks)))


def _splat(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, Vector):
        return value
    empty = ir.Constant(ir.VectorType(ir.FloatType(), lanes), ir.Undefined)
    single = builder.insert_element(
        empty, context.cast(builder, value, kind, types.float32), _INT(0)
    )
    return _shuffle(builder, single, empty, [0] * lanes)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> _Lowering:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, kind), align=4)

    return Vector(lanes.literal_value)(array, offset, lanes), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> _Lowering:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, values[2].type)
        builder.store(values[2], address, align=4)

    return types.void(array, offset, vector), lower


@intrinsic
def element(_: Any, array: Any, offset: Any) -> _Lowering:
    """`array.flat[offset]`, without the test for a negative index."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, signature, values, kind))

    return array.dtype(array, offset), lower


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> _Lowering:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, offset), lower


@intrinsic(prefer_literal=True)
def zeros(_: Any, lanes: Any) -> _Lowering:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Vector(lanes.literal_value)(lanes), lower


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: Any, dtype: Any) -> _Lowering:
    """Uninitialised stack memory, indexed like a flat array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(dtype.dtype)
        pointer = cgutils.alloca_once(builder, kind, size=size.literal_value)
        pointer.align = 64
        return pointer

    return types.CPointer(dtype.dtype)(size, dtype), lower


@intrinsic
def total(_: Any, vector: Any) -> _Lowering:
    """The sum of a vector's lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        while (lanes := value.type.count) > 1:
            low = _shuffle(builder, value, value, range(lanes // 2))
            value = builder.fadd(low, _shuffle(builder, value, value, range(lanes // 2, lanes)))
        return builder.extract_element(value, _INT(0))

    return types.float32(vector), lower


@intrinsic
def totals(_: Any, vectors: Any) -> _Lowering:
    """The sums of up to 16 vectors as the lanes of one, by adding neighbouring lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = vectors.dtype.lanes
        parts = cgutils.unpack_tuple(builder, values[0])
        zero = ir.Constant(parts[0].type, None)
        for _round in range(lanes.bit_length() - 1):
            parts = [
                builder.fadd(
                    _shuffle(builder, a, b, range(0, 2 * lanes, 2)),
                    _shuffle(builder, a, b, range(1, 2 * lanes, 2)),
                )
                for a, b in zip(parts[::2], [*parts[1::2], zero], strict=False)
            ]
        return _shuffle(builder, parts[0], [*parts, zero][1], range(16))

    return Vector(16)(vectors), lower


@intrinsic
def exponent(_: Any, vector: Any) -> _Lowering:
    """The floor of the base-2 logarithm of positive, normal numbers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(_INT, vector.lanes)
        biased = builder.ashr(builder.bitcast(values[0], words), words(_FRACTION_BITS))
        return builder.sitofp(builder.sub(biased, words(_BIAS)), values[0].type)

    return vector(vector), lower


@intrinsic
def power_of_two(_: Any, vector: Any) -> _Lowering:
    """For whole numbers from -126 to 127."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = ir.VectorType(_INT, vector.lanes)
        biased = builder.add(builder.fptosi(values[0], words), words(_BIAS))
        return builder.bitcast(builder.shl(biased, words(_FRACTION_BITS)), values[0].type)

    return vector(vector), lower


def _lanewise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An intrinsic of two vectors, either of which may be a scalar."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> _Lowering:
        result = a if isinstance(a, Vector) else b

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            x, y = (
                _splat(context, builder, value, kind, result.lanes)
                for value, kind in zip(values, signature.args, strict=True)
            )
            return emit(builder, x, y)

        return result(a, b), lower

    return operation


def _overload_operator(symbol: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FLAGS))

    @overload(symbol, jit_options={"forceinline": True})
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares this with the lambda's signature
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: operation(a, b)
        return None


maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
negated_where_negative = _lanewise(
    lambda builder, a, b: builder.select(
        builder.fcmp_ordered("<", b, b.type(None)), builder.fneg(a), a
    )
)
_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")
