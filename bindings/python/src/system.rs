//! Solves, inverses and determinants of matrices that are left as they are.

use std::iter::zip;
use std::sync::Mutex;

use pyo3::prelude::*;
use tilework::{Error, MatrixMut, MatrixRef, Op, Real, Routine, Triangle, c64};
use tilework_linalg::Engine;
use tilework_linalg::lapack::{self, Solver, Structure, tiny};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::records::from_attributes;
use crate::stack::{Entry, Stack, triangle, typed};

const NAMES: &str = "None or one of ('general', 'symmetric', 'hermitian', 'positive definite', \
    'lower triangular', 'upper triangular', 'diagonal', 'tridiagonal', 'banded')";

/// The package's `System`.
pub struct System<'py> {
    matrix: Stack<'py>,
    assume_a: Bound<'py, PyAny>,
    lower: bool,
    warns: bool,
}
from_attributes!(System { matrix, assume_a, lower, warns });

/// The position and the `rcond` of the first matrix whose solution may have no correct digit.
type Doubt = Option<(Vec<usize>, f64)>;

type Structured<'a, T> = (MatrixRef<'a, T>, Option<Structure>);

impl<'py> System<'py> {
    fn structure(&self) -> PyResult<Option<Structure>> {
        if self.assume_a.is_none() {
            return Ok(None);
        }
        let unknown = || invalid(format!("assume_a is {:?}, and must be {NAMES}", self.assume_a));
        structure_named(&self.assume_a.to_string(), self.lower).ok_or_else(unknown).map(Some)
    }

    /// Runs `work` on each matrix's solver, and on the matrix of `x` that goes with it.
    fn with_solvers<T: Entry>(
        &self,
        context: &Context,
        x: &Stack<'py>,
        quickly: impl Fn(&Engine, Structured<'_, T>, MatrixMut<'_, T>) -> Option<()> + Sync,
        work: impl Fn(&Solver<'_, T>, MatrixMut<'_, T>) -> Result<(), Error> + Sync,
    ) -> PyResult<Doubt> {
        let call = Call::<T>::new(context, Routine::Lu, &self.matrix)?;
        let (structure, warns, first) = (self.structure()?, self.warns, Mutex::new(None));
        let problems = zip(call.read(&self.matrix)?, call.write(x)?).enumerate();
        call.each_with_engines(problems, |engine, engines, (k, (a, mut x))| {
            if quickly(engine, (a, structure), x.view_mut()).is_some() {
                return Ok(());
            }
            let solver = Solver::new(engines, a, structure, warns)?;
            let rcond = if warns { solver.rcond()? } else { 1.0 };
            if rcond.is_nan() || rcond < epsilon::<T::Real>() {
                let mut first = first.lock().expect("nothing panics under it");
                *first = first.filter(|&(earlier, _)| earlier < k).or(Some((k, rcond)));
            }
            work(&solver, x)
        })?;
        let first = first.into_inner().expect("nothing panics under it");
        Ok(first.map(|(k, rcond)| (call.position(k), rcond)))
    }
}

/// By SciPy's names for `assume_a`.
pub fn structure_named(name: &str, lower: bool) -> Option<Structure> {
    Some(match name {
        "gen" | "general" | "banded" => Structure::General,
        "sym" | "symmetric" => Structure::Symmetric(triangle(lower)),
        "her" | "hermitian" => Structure::Hermitian(triangle(lower)),
        "pos" | "positive definite" => Structure::Definite(triangle(lower)),
        "lower triangular" => Structure::Triangular(Triangle::Lower),
        "upper triangular" => Structure::Triangular(Triangle::Upper),
        "diagonal" => Structure::Diagonal,
        "tridiagonal" => Structure::Tridiagonal,
        _ => return None,
    })
}

pub fn epsilon<R: Real>() -> f64 {
    R::epsilon().widen()
}

/// B ← A⁻¹·B, or A⁻ᵀ·B.
#[pyfunction]
pub fn solve_system<'py>(
    context: &Context,
    a: System<'py>,
    b: &Stack<'py>,
    transposed: bool,
) -> PyResult<Doubt> {
    let op = if transposed { Op::TRANSPOSE } else { Op::NONE };
    typed!(b, {
        a.with_solvers::<T>(
            context,
            b,
            |engine, a, b| tiny::solve(engine, a, op, b),
            |solver, b| solver.solve(op, b),
        )
    })
}

#[pyfunction]
pub fn invert_system<'py>(context: &Context, a: System<'py>, x: &Stack<'py>) -> PyResult<Doubt> {
    typed!(x, {
        a.with_solvers::<T>(context, x, tiny::invert_into, |solver, x| solver.invert_into(x))
    })
}

/// Sets each 1 × 3 matrix of `parts` to the value, the sign and the logarithm of the size.
#[pyfunction]
pub fn determinant<'py>(context: &Context, a: &Stack<'py>, parts: &Stack<'py>) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Lu, a)?;
        call.each_with_engines(
            zip(call.read::<T>(a)?, call.write(parts)?),
            |engine, engines, (a, parts)| {
                let quickly = tiny::determinant(engine, a).map(Ok);
                quickly
                    .unwrap_or_else(|| lapack::determinant(engines, a))
                    .map(|found| set_parts(found, parts))
            },
        )
    })
}

pub fn set_parts(found: tilework::Determinant<c64>, mut parts: MatrixMut<'_, c64>) {
    let all = [found.value(), found.sign(), found.log_abs().into()];
    parts.update(|_, j, _| all[j]);
}
