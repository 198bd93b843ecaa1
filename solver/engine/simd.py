# mypy: disable-error-code="untyped-decorator, misc"
"""Vectors as values in compiled code, since numba's own vectoriser keeps no tile in registers and has no exp.

Offsets count items from the start of a C-ordered array of any shape, and are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_AVX512 = "+avx512f" in (numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten())
REGISTER_BYTES = 64 if _AVX512 else 32
PANEL_BYTES = 256 if _AVX512 else 64  # six rows of this width fill three quarters of the registers
TAGS = 1024
FOLDED = REGISTER_BYTES // 4


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


def _count(array: Any, width: int) -> int:
    return int(8 * width // array.dtype.bitwidth)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, target: Any = None) -> Any:
    """To the item that the first two arguments, an array and an offset, name."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    pointer = builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])
    return pointer if target is None else builder.bitcast(pointer, target.as_pointer())


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * kind.count)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(ir.Constant(context.get_value_type(wanted), None), scalar, ir.IntType(32)(0))
    return _pick(builder, first, [0] * wanted.count)


def _bits(kind: Any) -> int:
    return 32 if kind.element == ir.FloatType() else 64


def _whole_numbers(kind: Any) -> Any:
    return ir.VectorType(ir.IntType(_bits(kind)), kind.count)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    full_name = f"llvm.{name}.v{kind.count}f{_bits(kind)}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * len(vectors)), full_name)
    return builder.call(function, vectors)


def _lane_wise(emit: Callable[..., Any], *given: Any) -> Any:
    """The signature and code of an operation on vectors, of which any but one may be a number."""
    result = next(kind for kind in given if isinstance(kind, Vector))

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, kind, result) for value, kind in pairs))

    return result(*given), code


def _define_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typing(_: Any) -> Any:
        return lambda left, right: next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def lowering(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, code = _lane_wise(lambda builder, a, b: getattr(builder, instruction)(a, b), *signature.args)
        return code(context, builder, signature, arguments)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _loader(width: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        result = Vector(array.dtype, _count(array, width))

        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = _pointer(context, builder, signature, arguments, context.get_value_type(result))
            return builder.load(pointer, align=4)

        return result(array, offset), code

    return load


def _counter(width: int) -> Any:
    @intrinsic
    def lanes(_: Any, array: Any) -> Any:
        return types.intp(array), lambda context, *_: context.get_constant(types.intp, _count(array, width))

    return lanes


load, lanes = _loader(REGISTER_BYTES), _counter(REGISTER_BYTES)
load_panel, panel_lanes = _loader(PANEL_BYTES), _counter(PANEL_BYTES)


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    return array.dtype(array, offset), lambda *call: call[1].load(_pointer(*call))


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, arguments[2].type), align=4)

    return types.none(array, offset, vector), code


def _halve(builder: Any, vector: Any, combine: Callable[..., Any], until: int) -> Any:
    while (count := vector.type.count) > until:
        halves = _pick(builder, vector, range(count // 2)), _pick(builder, vector, range(count // 2, count))
        vector = combine(builder, *halves)
    return vector


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _adder(fold: bool) -> Any:
    @intrinsic
    def add(_: Any, sums: Any, offset: Any, vector: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            terms = _halve(builder, arguments[2], _add, _count(vector, REGISTER_BYTES) if fold else vector.count)
            doubles = ir.VectorType(ir.DoubleType(), terms.type.count)
            terms = terms if terms.type == doubles else builder.fpext(terms, doubles)
            pointer = _pointer(context, builder, signature, arguments, doubles)
            builder.store(builder.fadd(builder.load(pointer, align=8), terms), pointer, align=8)

        return types.none(sums, offset, vector), code

    return add


# Both add a vector to float64 sums. The second first folds it onto at most FOLDED of them.
add_to, fold_into = _adder(fold=False), _adder(fold=True)


def _reducer(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.extract_element(_halve(builder, arguments[0], combine, 1), ir.IntType(32)(0))

        return vector.dtype(vector), code

    return reduce


total, least, greatest = _reducer(_add), _reducer(_smaller), _reducer(_larger)


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    return _lane_wise(lambda builder, _, vector: vector, like, value)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _lane_wise(_larger, a, b)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _lane_wise(_smaller, a, b)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c."""
    return _lane_wise(lambda builder, *terms: _call(builder, "fmuladd", *terms), a, b, c)


@intrinsic
def less_square(_: Any, a: Any, b: Any, c: Any) -> Any:
    """c − (a − b)²."""

    def emit(builder: Any, a: Any, b: Any, c: Any) -> Any:
        difference = builder.fsub(b, a)
        return _call(builder, "fmuladd", builder.fneg(difference), difference, c)

    return _lane_wise(emit, a, b, c)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _lane_wise(lambda builder, a: _call(builder, "sqrt", a), a)


@intrinsic
def zero_above(_: Any, a: Any, limit: Any) -> Any:
    def emit(builder: Any, a: Any, limit: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, limit), _constant(a.type, 0.0), a)

    return _lane_wise(emit, a, limit)


def _exp2_series(bits: int) -> list[float]:
    """The coefficients of 2^r for |r| ≤ ½, to the last bit. The first is exactly 1."""
    if bits == 64:
        return [math.log(2) ** power / math.factorial(power) for power in range(13)]
    nodes = np.cos(np.pi * (np.arange(6) + 0.5) / 6) / 2
    return [1.0, *np.polynomial.polynomial.polyfit(nodes, np.expm1(nodes * math.log(2)) / nodes, 5).tolist()]


@intrinsic
def exp2(_: Any, power: Any) -> Any:
    """2^power for power ≤ 60. It levels off at 2^-64 in float32 and 2^-512 in float64: subnormals are slow.

    Its rounding step does not survive reordering, so it is not for `vectorised` functions.
    """

    def emit(builder: Any, power: Any) -> Any:
        kind, whole = power.type, _whole_numbers(power.type)
        mantissa, floor = (23, -64.0) if _bits(kind) == 32 else (52, -512.0)
        power = _larger(builder, power, _constant(kind, floor))
        rounder = _constant(kind, 1.5 * 2.0**mantissa)  # adding it leaves the nearest whole number in the low bits
        shifted = builder.fadd(power, rounder)
        exponent = builder.shl(builder.bitcast(shifted, whole), _constant(whole, mantissa))
        rest = builder.fsub(power, builder.fsub(shifted, rounder))
        *lower, value = (_constant(kind, term) for term in _exp2_series(_bits(kind)))
        for term in reversed(lower):
            value = _call(builder, "fmuladd", value, rest, term)
        return builder.bitcast(builder.add(builder.bitcast(value, whole), exponent), kind)

    return _lane_wise(emit, power)


@intrinsic
def tagged(_: Any, vector: Any, first: Any) -> Any:
    """Each lane with its position, counted from `first`, in its lowest bits, so that an extreme tells where it was."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, whole = arguments[0].type, _whole_numbers(arguments[0].type)
        counting = Vector(types.int32 if _bits(kind) == 32 else types.int64, kind.count)
        start = _as_vector(context, builder, arguments[1], first, counting)
        positions = builder.or_(start, ir.Constant(whole, list(range(kind.count))))
        high = builder.and_(builder.bitcast(arguments[0], whole), _constant(whole, -TAGS))
        return builder.bitcast(builder.or_(high, positions), kind)

    return vector(vector, first), code


@intrinsic
def tag_of(_: Any, number: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(number.bitwidth)
        tag = builder.and_(builder.bitcast(arguments[0], whole), whole(TAGS - 1))
        return tag if number.bitwidth == 64 else builder.zext(tag, ir.IntType(64))

    return types.int64(number), code


@intrinsic
def precision(_: Any, array: Any) -> Any:
    """The spacing of the array's numbers near 1."""
    spacing = float(np.finfo(str(array.dtype)).eps)
    return types.float64(array), lambda context, *_: context.get_constant(types.float64, spacing)
