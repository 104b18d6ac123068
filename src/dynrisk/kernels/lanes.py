"""A number that holds `WIDTH` patients at once.

A kernel is written as the formula for one patient, and each operation compiles to vector instructions. Small
matrix algebra and exponentials, which no compiler vectorises within one patient, then run at full width, and one
compilation serves any number of random effects. Lanes never mix, so a patient's result ignores the others.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable
from numba.np.arrayobj import populate_array

from dynrisk.kernels.jit import allocator

WIDTH = 16
Lanes = Any
"""In a kernel, `WIDTH` floats. A plain number converts to it."""

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)
_MANTISSA_BITS = _INTEGERS([52] * WIDTH)
_ROUNDER = 1.5 * 2**52  # a sum with this has its whole part in its lowest bits


def pack(rows: np.ndarray) -> np.ndarray:
    """(patients, ...) -> (blocks, ..., WIDTH). The last patient fills the spare lanes."""
    padded = rows[np.minimum(np.arange(-(-len(rows) // WIDTH) * WIDTH), len(rows) - 1)]
    blocks = padded.reshape(len(padded) // WIDTH, WIDTH, *rows.shape[1:])
    return np.ascontiguousarray(blocks.transpose(0, *range(2, blocks.ndim), 1))


def unpack(blocks: np.ndarray) -> np.ndarray:
    """(blocks, ..., WIDTH) -> (patients and spare lanes, ...)."""
    return blocks.transpose(0, -1, *range(1, blocks.ndim - 1)).reshape(len(blocks) * WIDTH, *blocks.shape[1:-1])


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


@lower_cast(types.Number, _LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, arity: int, emit: Callable[..., Any], result: Any = _lanes) -> None:
    """Give `function` a meaning on lanes: `emit(builder, *vectors)`."""

    def signature(*given: Any) -> Any:
        return result(*[_lanes] * arity) if _lanes in given else None

    typer: dict[int, Any] = {
        1: lambda a: signature(a),
        2: lambda a, b: signature(a, b),
        4: lambda a, b, c, d: signature(a, b, c, d),
    }
    type_callable(function)(lambda context: typer[arity])
    lower_builtin(function, *[_LanesType] * arity)(lambda context, builder, kinds, values: emit(builder, *values))


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), [x])

    return emit


def _if_above(builder: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, limit), then, otherwise)


def _any_above(builder: Any, x: Any, limit: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">", x, limit), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, ir.IntType(WIDTH)(0))


def _constant(value: float) -> Any:
    return _FLOATS([value] * WIDTH)


def _fused(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_FUSE), c, flags=_FUSE)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _fused(builder, result, x, _constant(coefficient))
    return result


def _exp(builder: Any, x: Any) -> Any:
    """exp(x) = 2^k exp(x - k log 2), to 3e-13. x is held within +-150, so that products stay finite."""
    low, high = _constant(-150.0), _constant(150.0)
    x = _if_above(builder, low, x, low, _if_above(builder, x, high, high, x))
    shifted = _fused(builder, x, _constant(1 / math.log(2)), _constant(_ROUNDER))  # k is now in the lowest bits
    rest = _fused(builder, builder.fsub(shifted, _constant(_ROUNDER)), _constant(-math.log(2)), x)
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(11)])
    exponent = builder.shl(builder.bitcast(shifted, _INTEGERS), _MANTISSA_BITS)
    return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)


def _log(builder: Any, x: Any) -> Any:
    """log(2^k m) = k log 2 + 2 atanh((m - 1) / (m + 1)), with m near 1, to 1e-15. For x above 0; NaN stays NaN."""
    bits, one, rounder = builder.bitcast(x, _INTEGERS), _constant(1.0), _constant(_ROUNDER)
    k = builder.ashr(builder.sub(bits, builder.bitcast(_constant(0.5**0.5), _INTEGERS)), _MANTISSA_BITS)
    m = builder.bitcast(builder.sub(bits, builder.shl(k, _MANTISSA_BITS)), _FLOATS)
    power = builder.fsub(builder.bitcast(builder.add(k, builder.bitcast(rounder, _INTEGERS)), _FLOATS), rounder)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    series = _polynomial(builder, builder.fmul(s, s), [2 / odd for odd in range(1, 19, 2)])
    whole = _fused(builder, power, _constant(math.log(2)), builder.fsub(x, x))
    return _fused(builder, s, series, whole)


def if_above(x: Lanes, limit: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Lane by lane, `then if x > limit else otherwise`."""
    return np.where(x > limit, then, otherwise)


def larger(a: Lanes, b: Lanes) -> Lanes:
    """Lane by lane, the larger of two."""
    return np.maximum(a, b)


def any_above(x: Lanes, limit: Lanes) -> bool:
    """Whether `x > limit` in any lane."""
    return bool(np.any(x > limit))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_operator, 2, lambda builder, a, b, op=_instruction: getattr(builder, op)(a, b, flags=_FUSE))
_define(operator.neg, 1, lambda builder, x: builder.fneg(x, flags=_FUSE))
_define(math.exp, 1, _exp)
_define(math.log, 1, _log)
_define(math.sqrt, 1, _llvm("sqrt"))
_define(larger, 2, lambda builder, a, b: _if_above(builder, b, a, b, a))
_define(if_above, 4, _if_above)
_define(any_above, 2, _any_above, types.boolean)


def _as_lanes(typing_context: Any, floats: Any) -> Any:
    """View a C-ordered float array of shape (..., WIDTH) as an array of lanes of shape (...)."""
    if floats.layout != "C" or floats.dtype != types.float64:
        return None
    kind = types.Array(_lanes, floats.ndim - 1, "C", aligned=False)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = context.make_array(floats)(context, builder, arguments[0])
        view = context.make_array(kind)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=8 * WIDTH,
            meminfo=source.meminfo,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, kind, view._getvalue())
        return view._getvalue()

    return kind(floats), emit


as_lanes: Any = intrinsic(_as_lanes)


@allocator
def empty(shape: tuple[int, ...]) -> Any:
    """A new array of lanes."""
    return as_lanes(np.empty((*shape, WIDTH)))
