//! tilework and its peers, each timed in a process of its own.
//!
//! A process lives for one turn. No thread of one contender can then spin while another is timed,
//! each peer reads its own settings as it loads, and every round has fresh pages.

mod faer;
#[allow(unsafe_code)]
mod lapack;
mod problem;
mod setups;
#[allow(unsafe_code)]
mod tiled;
mod turn;

use std::error::Error;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tilework::{
    Context, Element, Layout, Matrix, MatrixMut, MatrixRef, Routine, Symmetry, Triangle, internal,
};
use tilework_linalg::ldl;

use crate::support::peers::Vendor;
use lapack::Fit;
pub use problem::{Job, Problem};
pub use setups::{Setup, peer_setups, tiled_setups};
pub use turn::{Task, serve};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Whose code runs.
#[derive(Clone, Serialize, Deserialize)]
enum Library {
    Tilework,
    /// tilework with no mixed precision.
    Unmixed,
    Lapack {
        vendor: Vendor,
        path: PathBuf,
        fit: Fit,
    },
    Faer {
        threads: usize,
    },
    Tiled {
        runtime: String,
        path: PathBuf,
        nb: usize,
    },
}

/// A library that is ready for one problem, or a smaller one. Matrices are column-major.
trait Contender<T> {
    /// Its version and kernels. Asked after a call, when it has chosen them.
    fn describe(&self) -> Result<String>;

    fn cholesky(&mut self, a: &mut [T], n: usize, triangle: Triangle) -> Result<()>;

    fn lu(&mut self, _a: &mut [T], _n: usize) -> Result<()> {
        absent()
    }

    /// After `lu`: the row of A that each row of L·U is.
    fn permutation(&self) -> Vec<usize> {
        Vec::new()
    }

    fn qr(&mut self, _a: &mut [T], _n: usize) -> Result<()> {
        absent()
    }

    /// After `qr`: the scalars of the reflectors, as `geqrf` defines them.
    fn tau(&self) -> Vec<T> {
        Vec::new()
    }

    /// Gives the least-squares solution, and may spoil both arguments.
    fn fit(&mut self, _a: &mut [T], _b: &mut [T]) -> Result<Vec<T>> {
        absent()
    }

    /// Gives the solution of a square system, and may spoil both arguments.
    fn solve(&mut self, _a: &mut [T], _b: &mut [T]) -> Result<Vec<T>> {
        absent()
    }

    /// The same for a Hermitian matrix, of which it reads one triangle.
    fn hesv(&mut self, _a: &mut [T], _b: &mut [T], _: Triangle) -> Result<Vec<T>> {
        absent()
    }
}

fn absent<R>() -> Result<R> {
    Err("it does not take part in this race".into())
}

/// What exchanging each row in turn with one of these makes of the rows.
fn permutation(swaps: impl ExactSizeIterator<Item = usize>) -> Vec<usize> {
    let mut rows = Vec::from_iter(0..swaps.len());
    swaps.enumerate().for_each(|(i, other)| rows.swap(i, other));
    rows
}

/// The scalars that every contender takes.
trait Number: Element + ::faer::traits::ComplexField {
    fn solve_mixed(_a: MatrixRef<'_, Self>, _b: &[Self]) -> Result<Matrix<Self>> {
        Err("mixed precision needs f64 or c64".into())
    }
}

impl Number for f32 {}
impl Number for tilework::c32 {}

macro_rules! double {
    ($($scalar:ty),+) => {$(
        impl Number for $scalar {
            fn solve_mixed(a: MatrixRef<'_, Self>, b: &[Self]) -> Result<Matrix<Self>> {
                Ok(tilework::solve_mixed(a, b)?.solution)
            }
        }
    )+};
}
double!(f64, tilework::c64);

impl Library {
    /// Loads the library, and allocates the workspace that it leaves to its caller.
    fn open<T: Number>(&self, problem: Problem) -> Result<Box<dyn Contender<T>>> {
        let ours = |mixes| Box::new(Tilework { mixes, swaps: Vec::new(), tau: Vec::new() });
        Ok(match self {
            Self::Tilework => ours(true),
            Self::Unmixed => ours(false),
            Self::Lapack { vendor, path, fit } => {
                Box::new(lapack::Lapack::open(*vendor, path, *fit, problem)?)
            }
            Self::Faer { threads } => Box::new(faer::Faer::new(*threads, problem)),
            Self::Tiled { path, nb, .. } => Box::new(tiled::Tiled::open(path, *nb)?),
        })
    }
}

/// The calls that a user makes, with the tuning that is installed.
struct Tilework<T> {
    mixes: bool,
    swaps: Vec<usize>,
    tau: Vec<T>,
}

impl<T: Number> Contender<T> for Tilework<T> {
    fn describe(&self) -> Result<String> {
        Ok(env!("CARGO_PKG_VERSION").to_owned())
    }

    fn cholesky(&mut self, a: &mut [T], n: usize, triangle: Triangle) -> Result<()> {
        assert_eq!(triangle, Triangle::Lower, "tilework races with its default alone");
        tilework::cholesky(MatrixMut::new(a, Layout::column_major(n, n))?)?;
        Ok(())
    }

    fn lu(&mut self, a: &mut [T], n: usize) -> Result<()> {
        let factor = tilework::lu(MatrixMut::new(a, Layout::column_major(n, n))?)?;
        factor.swaps().clone_into(&mut self.swaps);
        Ok(())
    }

    fn permutation(&self) -> Vec<usize> {
        permutation(self.swaps.iter().copied())
    }

    fn qr(&mut self, a: &mut [T], n: usize) -> Result<()> {
        self.tau = tilework::qr(MatrixMut::new(a, Layout::column_major(n, n))?)?.tau();
        Ok(())
    }

    fn tau(&self) -> Vec<T> {
        self.tau.clone()
    }

    fn fit(&mut self, a: &mut [T], b: &mut [T]) -> Result<Vec<T>> {
        let a = MatrixRef::new(a, Layout::column_major(b.len(), a.len() / b.len()))?;
        Ok(tilework::least_squares(a, b)?.into_solution().into_vec())
    }

    /// What the drop-in does for it.
    fn hesv(&mut self, a: &mut [T], b: &mut [T], triangle: Triangle) -> Result<Vec<T>> {
        let (shape, how) = ([b.len(); 2], (Symmetry::Hermitian, triangle));
        let mut a = MatrixMut::new(a, Layout::column_major(b.len(), b.len()))?;
        let engine = internal::engine(Context::shared()?, Routine::Ldl, T::PRECISION, shape)?;
        let mut ipiv = vec![0; b.len()];
        ldl::sytrf(&engine, how, a.view_mut(), &mut ipiv)?;
        ldl::sytrs(&engine, how, (a.view(), &ipiv), MatrixMut::from_column(b))?;
        Ok(b.to_vec())
    }

    fn solve(&mut self, a: &mut [T], b: &mut [T]) -> Result<Vec<T>> {
        let a = MatrixMut::new(a, Layout::column_major(b.len(), b.len()))?;
        let x =
            if self.mixes { T::solve_mixed(a.view(), b)? } else { tilework::lu(a)?.solve(b)? };
        Ok(x.into_vec())
    }
}
