"""Numba intrinsics for a SIMD vector of 16 float32 values, one lane per replica.

Numba's auto-vectoriser keeps such values in memory and checks for aliasing on every loop entry,
which dominates so short a loop. These stay in registers on any processor. Arrays must be
C-contiguous float32, and offsets are not bounds-checked.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

type Operands = Sequence[ir.Value]
type Overload = tuple[Signature, Callable[..., object]] | None
"""An intrinsic's signature and code generator, or None if the argument types are unsupported."""

LANES = 16
_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ALIGNMENT = 4  # bytes; a vector may start at any element
_intrinsic: Any = intrinsic  # Numba's stubs count the typing context among a call's arguments.


class _SimdType(types.Type):
    pass


_SIMD = _SimdType("Lanes")
register_model(_SimdType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


def _emit_pointer(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands
) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _LLVM_VECTOR.as_pointer())


def _is_contiguous_float32(array: types.Type) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@_intrinsic
def load_vector(_: object, array: types.Type, offset: types.Type) -> Overload:
    """Return `array.flat[offset : offset + LANES]`."""

    def emit_code(context: BaseContext, builder: ir.IRBuilder, *call: Any) -> ir.Value:
        return builder.load(_emit_pointer(context, builder, *call), align=_ALIGNMENT)

    return (_SIMD(array, types.int64), emit_code) if _is_contiguous_float32(array) else None


@_intrinsic
def store_vector(_: object, array: types.Type, offset: types.Type, values: types.Type) -> Overload:
    """Assign `values` to `array.flat[offset : offset + LANES]`."""

    def emit_code(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Operands
    ) -> None:
        pointer = _emit_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], pointer, align=_ALIGNMENT)

    signature = types.void(array, types.int64, _SIMD)
    return (signature, emit_code) if _is_contiguous_float32(array) else None


@_intrinsic
def broadcast_scalar(_: object, scalar: types.Type) -> Overload:
    """Return a vector with `scalar` in every lane."""

    def emit_code(_: object, builder: ir.IRBuilder, __: object, arguments: Operands) -> ir.Value:
        index = ir.IntType(32)
        inserted = builder.insert_element(_LLVM_VECTOR(None), arguments[0], index(0))
        return builder.shuffle_vector(inserted, inserted, ir.VectorType(index, LANES)(None))

    return _SIMD(types.float32), emit_code


@_intrinsic
def add_vectors(_: object, first: types.Type, second: types.Type) -> Overload:
    """Return the lane-wise sum."""
    return _SIMD(_SIMD, _SIMD), lambda _, builder, __, arguments: builder.fadd(*arguments)


@_intrinsic
def multiply_vectors(_: object, first: types.Type, second: types.Type) -> Overload:
    """Return the lane-wise product."""
    return _SIMD(_SIMD, _SIMD), lambda _, builder, __, arguments: builder.fmul(*arguments)


@_intrinsic
def compute_signs(_: object, values: types.Type) -> Overload:
    """Return 1 in each positive lane and −1 in the others."""

    def emit_code(_: object, builder: ir.IRBuilder, __: object, arguments: Operands) -> ir.Value:
        positive = builder.fcmp_ordered(">", arguments[0], _LLVM_VECTOR(None))
        return builder.select(positive, _LLVM_VECTOR([1.0] * LANES), _LLVM_VECTOR([-1.0] * LANES))

    return _SIMD(_SIMD), emit_code
