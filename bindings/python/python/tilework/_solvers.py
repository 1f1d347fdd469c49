"""The solves of ``scipy.linalg``.

All take stacks of matrices too, which broadcast. ``b`` is one vector, or has right-hand sides in
its columns. With ``overwrite_b``, a writable array of the result's type and shape becomes the
result. With ``check_finite``, NaN or infinity raises ``ValueError`` before anything is changed.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _gpu, _least_squares, _systems
from ._arrays import (
    Array,
    DType,
    floating_type,
    is_finite,
    lapack_type,
    matrices,
    numeric,
    readable,
    right_hand_sides,
    shaped_like,
    square,
    stacked,
    writable,
)
from ._context import SCIPY, SCIPY_BY_ROWS, context
from ._factors import Factors, cholesky_form
from ._native import direct
from ._pieces import in_pieces
from ._systems import System

_TRANS: dict[object, int] = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves A·x = b from what ``cho_factor`` gives, as ``scipy.linalg.cho_solve``."""
    c, lower = c_and_lower
    if type(lower) is not bool and np.any(lower) != np.all(lower):
        raise ValueError("lower must be the same for all the matrices of a stack")
    if _gpu.holds(c, b):
        return _gpu.substitute(c, cholesky_form(bool(lower)), None, b, 0, overwrite_b)
    factors = Factors(square("c", numeric("c", c)), cholesky_form(bool(np.any(lower))))
    return _solve("c", factors, b, 0, overwrite_b, check_finite)


def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves from what ``lu_factor`` gives, as ``scipy.linalg.lu_solve``.

    ``trans`` is 0 for A·x = b, 1 for Aᵀ·x = b and 2 for Aᴴ·x = b. As in SciPy, a zero pivot, of
    which ``lu_factor`` has warned, gives infinity or NaN; on a GPU it raises ``SingularError``.
    """
    if _gpu.holds(lu_and_piv[0], b):
        return _gpu.substitute(lu_and_piv[0], "lu", lu_and_piv[1], b, _trans(trans), overwrite_b)
    lu, piv = square("lu", numeric("lu", lu_and_piv[0])), numeric("piv", lu_and_piv[1])
    n = lu.shape[-1]
    if piv.shape[-1:] != (n,):
        raise ValueError(f"piv must have {n} entries for a matrix, and has the shape {piv.shape}")
    if piv.size > 0 and (piv.dtype.kind not in "iu" or piv.min() < 0 or piv.max() >= n):
        raise ValueError(f"piv must hold integers from 0 to {n - 1}")
    if piv.shape[:-1] != lu.shape[:-2]:
        lu = stacked(lu, np.broadcast_shapes(lu.shape[:-2], piv.shape[:-1]))
    return _solve("lu", Factors(lu, "lu", piv), b, trans, overwrite_b, check_finite)


def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """Solves with the upper triangle of A, or the lower, as ``scipy.linalg.solve_triangular``.

    ``trans`` is 0 or ``"N"`` for A·x = b, 1 or ``"T"`` for Aᵀ·x = b, and 2 or ``"C"`` for
    Aᴴ·x = b. ``unit_diagonal`` takes the diagonal for ones. Raises ``SingularError``.
    """
    form = ("unit-" if unit_diagonal else "") + ("lower" if lower else "upper")
    if _gpu.holds(a, b):
        return _gpu.substitute(a, form, None, b, _trans(trans), overwrite_b)
    factors = Factors(square("a", numeric("a", a)), form)
    return _solve("a", factors, b, trans, overwrite_b, check_finite)


def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    """Solves A·x = b, or if ``transposed`` Aᵀ·x = b, as ``scipy.linalg.solve``.

    ``assume_a`` says which entries to read: ``"general"``, ``"banded"``, ``"diagonal"``,
    ``"tridiagonal"``, ``"lower triangular"`` or ``"upper triangular"``; or, from the triangle that
    ``lower`` names, ``"symmetric"``, ``"hermitian"`` or ``"positive definite"``. Without it,
    triangular, symmetric and positive definite matrices are recognised. On the host A is never
    overwritten: if its LU grows too much, it is solved by QR.

    Raises ``SingularError`` or ``NotPositiveDefiniteError``, and gives a ``LinAlgWarning`` if the
    solution may have no correct digit.
    """
    if _gpu.holds(a, b):
        structure, overwrite = (assume_a, bool(lower)), (overwrite_a, overwrite_b)
        return _gpu.solve(a, b, structure, int(bool(transposed)), overwrite)
    if not (overwrite_b or transposed) and type(assume_a) in (str, type(None)):
        found = direct.solve(context(), SCIPY, a, b, assume_a, bool(lower))
        if found is not None:
            return found
    a, b = square("a", np.atleast_2d(numeric("a", a))), np.atleast_1d(numeric("b", b))
    dtype = floating_type(np.result_type(a, b))
    # SciPy divides any b by a single number.
    is_number = a.shape == (1, 1)
    columns = b.reshape(1, b.size) if is_number else right_hand_sides(a, b)
    x = _solution(a, columns, dtype, overwrite_b, check_finite)
    check = "a" if check_finite else None
    if x.size == 0:
        return shaped_like(b, x)
    system = System(readable(a, dtype, check), assume_a, bool(lower), warns=True)
    system.solve_in_place(x, bool(transposed))
    return x.reshape(b.shape) if is_number else shaped_like(b, x)


def inv(
    a: ArrayLike,
    overwrite_a: bool = False,
    check_finite: bool = True,
    *,
    assume_a: str | None = None,
    lower: bool = False,
) -> Array:
    """The inverse, as ``scipy.linalg.inv``. Its options and failures are those of ``solve``.

    It is triangular, symmetric or Hermitian to the last bit if A is.
    """
    if assume_a is None and (found := direct.inv(context(), SCIPY_BY_ROWS, a)) is not None:
        return found
    a, check = square("a", numeric("a", a)), "a" if check_finite else None
    a = readable(a, lapack_type(a.dtype), check)
    return System(a, assume_a, bool(lower), warns=True).inverse()


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Any:  # noqa: ANN401
    """The determinant, or an array of them, in double precision, as ``scipy.linalg.det``."""
    if (found := direct.det(context(), SCIPY, a, False)) is not None:
        return found
    a, check = square("a", numeric("a", a)), "a" if check_finite else None
    a = readable(a, lapack_type(a.dtype), check)
    return in_pieces(lambda a: _systems.determinant(a)[:1], a)[0][()]


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    cond: float | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, Any, Any, Any]:
    """``(x, residues, rank, s)`` for the shortest x that minimises ‖b − A·x‖₂, as
    ``scipy.linalg.lstsq``.

    ``residues`` has the squares of that norm if A is tall and of full rank, and is otherwise
    empty; in a stack of both kinds, NaN stands for an empty one. ``s`` has the singular values.
    Those up to ``cond`` times the largest count as zero; the default is ``eps``. So the rank
    depends on the units of the columns, as that of ``least_squares`` does not.
    ``lapack_driver="gelsy"`` gives neither ``residues`` nor ``s``, and is faster. A and b are never
    changed.
    """
    if lapack_driver not in (None, "gelsd", "gelss", "gelsy"):
        raise ValueError(f"lapack_driver is {lapack_driver!r}, not 'gelsd', 'gelss' or 'gelsy'")
    a, b = matrices("a", numeric("a", a)), numeric("b", b)
    dtype, has_values = lapack_type(a.dtype, b.dtype), lapack_driver != "gelsy"
    columns = readable(right_hand_sides(a, b), dtype, "b" if check_finite else None)
    a = readable(a, dtype, "a" if check_finite else None)
    cut_off, stack = float(np.finfo(dtype).eps) if cond is None else cond, columns.shape[:-2]
    x, squares, ranks, values = in_pieces(
        lambda a, b: _least_squares.fit(a, b, cut_off, has_values), stacked(a, stack), columns
    )
    (m, n), residues = a.shape[-2:], np.empty((*stack, 0), dtype)
    if has_values and (m > n or n == 0) and (ranks == n).any():
        squares[ranks != n] = np.nan
        residues = shaped_like(b, squares)[()]
    return (
        shaped_like(b, x),
        residues,
        ranks if stack else int(ranks),
        values if has_values else None,
    )


def _trans(trans: object) -> int:
    if trans not in _TRANS:
        raise ValueError(f"trans is {trans!r}, and must be one of {tuple(_TRANS)}")
    return _TRANS[trans]


def _solve(
    name: str, factors: Factors, b: ArrayLike, trans: object, overwrite_b: bool, check_finite: bool
) -> Array:
    op, a, b = _trans(trans), factors.matrix, numeric("b", b)
    if not overwrite_b:
        parts = a, factors.form, factors.pivots if factors.form == "lu" else None
        found = direct.substitute(context(), SCIPY, parts, b, op, bool(check_finite))
        if found is not None:
            return found
    dtype = lapack_type(a.dtype, b.dtype)
    x = _solution(a, right_hand_sides(a, b), dtype, overwrite_b, check_finite)
    # Any entry of LU that is not finite shows in the solution or on the diagonal, so a solve that
    # changes nothing of the caller's spares a second pass over the factors.
    is_checked_later = check_finite and factors.form == "lu" and not overwrite_b and x.size > 0
    a = readable(a, dtype, name if check_finite and not is_checked_later else None)
    factors = factors._replace(matrix=a)
    if factors.form in ("lower", "upper") and x.size > 0:
        factors.check_pivots()
    factors.solve_in_place(x, op)
    if is_checked_later and not (is_finite(x) and np.isfinite(a.diagonal(0, -2, -1)).all()):
        readable(a, dtype, name)
    return shaped_like(b, x)


def _solution(a: Array, b: Array, dtype: DType, overwrite: bool, check_finite: bool) -> Array:
    """The array that the solution is computed in."""
    overwrite = overwrite and not np.may_share_memory(a, b)
    return writable(b, dtype, overwrite, "b" if check_finite else None)
