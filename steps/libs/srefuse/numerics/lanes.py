"""Rows of LANES float32 values, which numba code holds in vector registers, and a matrix product made of them.

BLAS reaches about half of its speed on products as thin as a GMM's, and numba's own loops leave half of the widest
registers idle. A *panel* is an array whose last axis has LANES values. LLVM fits a row to any processor.
Nothing here checks an index, so callers check shapes first.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

from srefuse.arrays import Array, Matrix
from srefuse.compiling import cached_njit

intrinsic: Any = extending.intrinsic  # its annotations count an argument that callers do not pass
_CHOSEN_FEATURES = vars(numba.config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN_FEATURES is None else _CHOSEN_FEATURES
LANES = 64 if "+avx512f" in _FEATURES else 16  # so that the seven rows of `six_products` fill the registers
CACHE_LINE = 64  # bytes
TILE = (96, 1024)  # rows and columns that stay in the processor's cache
LOWEST = -3e38
EXP_LIMIT = 50.0  # beyond it, results or their products would be denormal numbers, which are slow, or overflow

_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)

# Decorates a loop that Python calls. Always pass it the same types: numba's cache can mix up those of concurrent jobs.
compiled = cached_njit(error_model="numpy")


def empty(*shape: int) -> Array:
    """An unfilled panel of shape (*shape, LANES), aligned so that no row spans a cache line needlessly."""
    size = math.prod(shape) * LANES
    values = np.empty(size + CACHE_LINE // 4, np.float32)
    return values[-values.ctypes.data % CACHE_LINE // 4 :][:size].reshape(*shape, LANES)


def zeros(*shape: int) -> Array:
    (panel := empty(*shape)).fill(0)
    return panel


def as_input(array: Array) -> Array:
    """The array as read-only, contiguous float32. numba then always sees one type, and compiles a loop once."""
    view = np.ascontiguousarray(array, np.float32).view()
    view.flags.writeable = False
    return view


def to_panels(matrix: Matrix) -> Array:
    """The matrix in the shape (panels, columns, LANES). Each of its rows gets a lane, and spare lanes hold 0."""
    panels = zeros(-(-len(matrix) // LANES), matrix.shape[1])
    for panel, start in zip(panels, range(0, len(matrix), LANES), strict=True):
        panel[:, : len(matrix) - start] = matrix[start : start + LANES].T
    return panels


def from_panels(panels: Array, rows: int) -> Matrix:
    return panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:rows]


class _Row(types.Type):
    pass


_ROW = _Row("Row")
register_model(_Row)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _rows(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """An intrinsic's arguments as rows: a number is repeated in every lane."""

    def row(kind: Any, value: Any) -> Any:
        number = context.cast(builder, value, kind, types.float32)
        single = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(single, single, _INTEGERS(None))

    return [value if kind == _ROW else row(kind, value) for kind, value in zip(kinds, values, strict=True)]


def _on_rows(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: build(builder, *_rows(context, builder, signature.args, values))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kinds, index = signature.args[0], signature.args[1], [values[1]]
    if isinstance(index_kinds, types.BaseTuple):
        index = cgutils.unpack_tuple(builder, values[1])
    else:
        index_kinds = [index_kinds]
    offsets = [context.cast(builder, *each, types.intp) for each in zip(index, index_kinds, strict=True)]
    offsets += [cgutils.intp_t(0)] * (kind.ndim - len(offsets))
    array = context.make_array(kind)(context, builder, values[0])
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, offsets), _FLOATS.as_pointer())


def _is_panel(kind: Any) -> bool:
    return kind.dtype == types.float32 and kind.layout == "C"


@intrinsic
def load(_: Any, panel: Any, index: Any) -> Any:
    """The row panel[index]. If the index names a single value, the row is the LANES values from there on."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_ROW(panel, index), build) if _is_panel(panel) else None


@intrinsic
def store(_: Any, panel: Any, index: Any, row: Any) -> Any:
    """Write a row to the place that `load` reads: panel[index] = row."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(panel, index, _ROW), build) if _is_panel(panel) else None


@intrinsic
def full(_: Any, value: Any) -> Any:
    return _ROW(value), _on_rows(lambda builder, row: row)


@intrinsic
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Choose lane by lane, as np.where(left > right, then, otherwise) does."""
    build = _on_rows(lambda builder, a, b, c, d: builder.select(builder.fcmp_ordered(">", a, b), c, d))
    return _ROW(left, right, then, otherwise), build


@intrinsic
def bits_above(_: Any, row: Any, limit: Any) -> Any:
    """A 64-bit integer whose bit n says whether lane n is above the limit."""

    def build(builder: Any, values: Any, limits: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", values, limits), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.uint64(row, limit), _on_rows(build)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return bits(bits), lambda context, builder, signature, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def _times_two_to(_: Any, row: Any, exponents: Any) -> Any:
    """Multiply each lane by 2 ** n, where the whole number n is held in the lowest bits of `exponents`."""

    def build(builder: Any, values: Any, bits: Any) -> Any:
        shifted = builder.shl(builder.bitcast(bits, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(values, _INTEGERS), shifted), _FLOATS)

    return _ROW(row, exponents), _on_rows(build)


def _reduced(combine: Callable[..., Any]) -> Callable[..., Any]:
    def build(builder: Any, row: Any) -> Any:
        while half := row.type.count // 2:
            parts = (ir.VectorType(ir.IntType(32), half)(list(range(start, start + half))) for start in (0, half))
            row = combine(builder, *(builder.shuffle_vector(row, row, part) for part in parts))
        return builder.extract_element(row, ir.IntType(32)(0))

    return _on_rows(build)


@intrinsic
def total(_: Any, row: Any) -> Any:
    return types.float32(row), _reduced(ir.IRBuilder.fadd)


@intrinsic
def highest(_: Any, row: Any) -> Any:
    return types.float32(row), _reduced(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _define(operation: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    """Teach numba an operator between a row and a row or number. "contract" lets a * b + c be one instruction."""
    type_callable(operation)(lambda context: lambda left, right: _ROW if left == _ROW else None)
    for right in _Row, types.Number:
        lower_builtin(operation, _Row, right)(
            _on_rows(lambda builder, a, b: instruction(builder, a, b, flags=["contract"]))
        )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)


@numba.njit(forceinline=True)
def maximum(left: Any, right: Any) -> Any:
    return if_above(left, right, left, right)


@numba.njit(forceinline=True)
def exp(row: Any) -> Any:
    """The exponential of each lane. Values must not exceed EXP_LIMIT, and those below -EXP_LIMIT count as that."""
    power = maximum(row, -EXP_LIMIT) * (1 / math.log(2))
    rounded = power + 1.5 * 2**23  # in float32, which pushes out the fraction
    f = power - (rounded - 1.5 * 2**23)
    # The polynomial of least relative error, 1e-7, on [-0.5, 0.5].
    two_to_f = ((((f * 0.0013264727 + 0.0096715127) * f + 0.055507337) * f + 0.24022242) * f + 0.69314698) * f + 1
    return _times_two_to(two_to_f, rounded)


@numba.njit(forceinline=True)
def six_products(left: Matrix, i: int, j: int, k: int, m: int, n: int, o: int, right: Matrix) -> Any:
    """These six rows of left @ right, where `right` is a panel. With one row of it, they just fill the registers."""
    a = b = c = d = e = f = full(0)
    for inner in range(left.shape[1]):
        row = load(right, inner)
        a, b, c = row * left[i, inner] + a, row * left[j, inner] + b, row * left[k, inner] + c
        d, e, f = row * left[m, inner] + d, row * left[n, inner] + e, row * left[o, inner] + f
    return a, b, c, d, e, f


@numba.njit
def multiply(left: Matrix, right: Matrix, out: Matrix, add: bool) -> None:
    """The first len(left) rows of the panel `out` become left @ right, or grow by it. `right` is a panel."""
    last = len(left) - 1
    for i in range(0, len(left), 6):
        j, k, m, n, o = min(i + 1, last), min(i + 2, last), min(i + 3, last), min(i + 4, last), min(i + 5, last)
        a, b, c, d, e, f = six_products(left, i, j, k, m, n, o, right)
        if add:
            a, b, c = a + load(out, i), b + load(out, j), c + load(out, k)
            d, e, f = d + load(out, m), e + load(out, n), f + load(out, o)
        store(out, i, a)
        store(out, j, b)
        store(out, k, c)
        store(out, m, d)
        store(out, n, e)
        store(out, o, f)


def inner_products(panels: Array, count: int, vectors: Matrix) -> Matrix:
    """The product from_panels(panels, count) @ vectors.T, without the copy of both that BLAS would first make."""
    if panels.shape[1] != vectors.shape[1]:
        raise ValueError(f"vectors of {panels.shape[1]} and of {vectors.shape[1]} dimensions have no inner product")
    products = zeros(len(panels), len(vectors))
    _add_products(as_input(vectors), panels, products)
    return np.ascontiguousarray(from_panels(products, count))


@compiled
def _add_products(vectors: Matrix, panels: Array, products: Array) -> None:
    for first in range(0, len(vectors), TILE[0]):
        for start in range(0, vectors.shape[1], TILE[1]):
            rows, columns = slice(first, first + TILE[0]), slice(start, start + TILE[1])
            for panel in range(len(panels)):
                multiply(vectors[rows, columns], panels[panel, columns], products[panel, rows], True)
