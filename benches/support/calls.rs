//! Timed calls in `f64`.

use tilework::{Context, Matrix, Routine, internal};
use tilework_linalg::{DESCRIPTIONS, Description};

use super::timing::{median, seconds};

/// A turn repeats a short call for this long.
const TURN_SECONDS: f64 = 0.05;

/// The routines that are one graph of tasks, and have factors to solve with.
pub fn factorisations() -> impl Iterator<Item = Routine> {
    DESCRIPTIONS.iter().filter(|it| !it.forms.is_empty()).map(|it| it.routine)
}

pub struct Calls {
    routine: Routine,
    original: Matrix<f64>,
    a: Matrix<f64>,
}

impl Calls {
    pub fn new(routine: Routine, n: usize) -> Self {
        let original = Description::of(routine).test_matrix(n).expect("the matrix fits");
        Self { routine, a: original.clone(), original }
    }

    /// The time of one call, on a fresh copy of the matrix.
    pub fn once(&mut self, context: &Context) -> f64 {
        let a = &mut self.a;
        a.as_mut_slice().copy_from_slice(self.original.as_slice());
        seconds(|| {
            let outcome = internal::decompose(context, self.routine, a.view_mut());
            outcome.expect("the matrix suits the routine");
        })
    }

    /// The median time of one turn's calls.
    pub fn turn(&mut self, context: &Context) -> f64 {
        let mut times = Vec::new();
        while times.iter().sum::<f64>() < TURN_SECONDS {
            times.push(self.once(context));
        }
        median(times)
    }
}
