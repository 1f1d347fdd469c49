//! What the tuner, the simulator, the programs and the benchmarks know of a routine.

use std::ops::RangeInclusive;

use tilework_dense::{Matrix, Scalar};
use tilework_models::Routine;

use crate::factors::Form;
use crate::{DESCRIPTIONS, Error};

/// A routine, as a value.
pub struct Description {
    /// Its name and its count of operations.
    pub routine: Routine,
    /// One line on when to use it.
    pub purpose: &'static str,
    /// The matrices that it is for.
    pub input: Input,
    /// Its algorithm and its residual, for each way to store its factors. The first is the usual one.
    /// A routine whose result is no [`Factorisation`](crate::Factorisation) has none.
    pub forms: &'static [&'static Form],
    /// The memory of its usual call on a square matrix, in matrices: that one, the results and the work.
    pub matrices: f64,
    /// Its plan where nothing has been tuned.
    pub tiles: TileRule,
}

/// A class of matrices. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    /// Hermitian and positive definite.
    Definite,
    /// Hermitian.
    Hermitian,
    /// Square, as far as solving goes.
    Square,
    /// Of any shape and rank.
    Any,
}

/// How a routine's tile size grows with the order n of its matrix.
pub struct TileRule {
    /// A matrix of no more operations is one tile: they take less time than moving it to other cores.
    pub whole_flops: f64,
    /// Larger tiles run faster, up to this times √n.
    pub per_root: f64,
    /// But the critical path must stay short, so one core has at least this many tiles a side.
    pub tiles_a_side: f64,
    /// The sizes that are ever the default.
    pub usual: RangeInclusive<usize>,
    /// The sizes that are worth a trial, if they are not those of the other routines.
    pub searched: Option<RangeInclusive<usize>>,
    /// Its `per_root` beside GPUs, if it runs on them.
    pub on_gpus: Option<f64>,
    /// Its `per_root` and its least size on several ranks, if it runs on them.
    pub on_ranks: Option<(f64, usize)>,
}

impl Description {
    /// That of a routine.
    #[inline]
    pub fn of(routine: Routine) -> &'static Self {
        DESCRIPTIONS[routine as usize]
    }

    /// The usual form of its factors.
    ///
    /// # Panics
    /// If it has no forms.
    #[inline]
    pub fn form(&self) -> &'static Form {
        self.forms[0]
    }

    /// Fails if it does not run on several ranks.
    pub fn check_distributed(&self) -> Result<(), Error> {
        let cause = || format!("{} runs in one process alone", self.routine);
        self.tiles
            .on_ranks
            .map(drop)
            .ok_or_else(|| Error::Setting { name: "routine", cause: cause() })
    }

    /// Whether it is one factorisation, each of whose steps starts with a task on a whole column of tiles.
    pub fn has_tall_panels(&self) -> bool {
        self.forms.first().is_some_and(|form| form.kind.part.is_none())
    }

    /// Entry (i, j) of its test matrix of order `n`, on which it pivots as on a random one.
    pub fn test_entry<T: Scalar>(&self, n: usize, i: usize, j: usize) -> T {
        let random = tilework_testing::entry::<T>;
        match self.input {
            Input::Definite if i == j => T::from_f64(1.5 * n as f64),
            Input::Hermitian if i == j => T::from_real(random(i, j).re()),
            Input::Definite | Input::Hermitian if i < j => random(j, i).conjugate(),
            _ => random(i, j),
        }
    }

    /// All of that matrix.
    pub fn test_matrix<T: Scalar>(&self, n: usize) -> Result<Matrix<T>, Error> {
        let mut a = Matrix::try_zeros(n, n)?;
        a.view_mut().update(|i, j, _| self.test_entry(n, i, j));
        Ok(a)
    }
}

const _: () = {
    let mut index = 0;
    while index < Routine::ALL.len() {
        assert!(DESCRIPTIONS[index].routine as usize == index, "the two lists must agree");
        index += 1;
    }
};
