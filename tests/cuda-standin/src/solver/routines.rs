//! The operands and workspaces of cuSOLVER's factorisations.

use crate::Address;
use crate::arguments::cost;
use crate::math::{self, Op, Scalar};
use crate::model::Mode::Write;
use crate::model::{Job, Shape, Span};

#[derive(Clone, Copy)]
pub enum Routine {
    Potrf,
    Getrf,
    Geqrf,
}

impl Routine {
    /// The entries of workspace for `a`. Nothing promises that a smaller matrix needs fewer.
    pub fn workspace(self, a: &Span) -> i32 {
        let (m, n) = (a.rows, a.columns);
        let bulk = match self {
            Self::Potrf => n,
            Self::Getrf => m * n,
            Self::Geqrf => 8 * (m + n),
        };
        let entries = bulk + 32 * (1 + (m + 2 * n) % 8);
        entries.try_into().unwrap_or_else(|_| breach!("{m} by {n} is too large for 32-bit sizes"))
    }

    /// The workspace that the routine may use: all that is `offered`, if it is told a size.
    pub fn scratch(self, a: &Span, start: Address, offered: Option<i32>) -> Span {
        let needed = self.workspace(a);
        let offered = offered.unwrap_or(needed);
        require!(offered >= needed, "the workspace has {offered} entries, and needs {needed}");
        Span::vector(start, a.entry, offered as usize)
    }
}

/// Declares what every routine writes. The result sets `info` and dirties the workspace.
fn ending(job: &mut Job, workspace: Span, info: Address) -> impl FnOnce(i32) + use<> {
    let mut workspace = job.device(workspace, Write);
    let mut info = job.device(Span::vector(info, 4, 1), Write);
    move |value| {
        workspace.column_mut(0).fill(0xff);
        info.store_integers(&[value]);
    }
}

/// The multiplications of LU, which are twice those of Cholesky and half those of QR.
fn lu_cost<T: Scalar>(a: &Span) -> f64 {
    let (long, short) = (a.rows.max(a.columns), a.rows.min(a.columns));
    cost::<T>(short * short * (3 * long - short) / 6)
}

pub fn potrf<T: Scalar>(
    job: &mut Job,
    a: Span,
    workspace: Span,
    info: Address,
) -> (f64, impl FnOnce() + use<T>) {
    let (mut view, end) = (job.device(a, Write), ending(job, workspace, info));
    let to_lower = if a.shape == Shape::Lower { Op::Plain } else { Op::Adjoint };
    let work = move || {
        let mut factor = view.load::<T>().op(to_lower);
        end(math::potrf(&mut factor));
        view.store(factor.op(to_lower));
    };
    (lu_cost::<T>(&a) / 2.0, work)
}

pub fn getrf<T: Scalar>(
    job: &mut Job,
    a: Span,
    pivots: Address,
    workspace: Span,
    info: Address,
) -> (f64, impl FnOnce() + use<T>) {
    let (mut view, end) = (job.device(a, Write), ending(job, workspace, info));
    let count = a.rows.min(a.columns);
    let pivots = (pivots != 0).then(|| job.device(Span::vector(pivots, 4, count), Write));
    let work = move || {
        let mut factors = view.load::<T>();
        let is_finite = |j| factors.column(j).iter().all(|x| x.widen().is_finite());
        require!((0..a.columns).all(is_finite), "getrf may drop NaN or infinity, or hang on it");
        let (chosen, info) = math::getrf(&mut factors, pivots.is_some());
        view.store(factors);
        if let Some(mut pivots) = pivots {
            pivots.store_integers(&chosen);
        }
        end(info);
    };
    (lu_cost::<T>(&a), work)
}

pub fn geqrf<T: Scalar>(
    job: &mut Job,
    a: Span,
    taus: Address,
    workspace: Span,
    info: Address,
) -> (f64, impl FnOnce() + use<T>) {
    let (mut view, end) = (job.device(a, Write), ending(job, workspace, info));
    let mut taus = job.device(Span::vector(taus, a.entry, a.rows.min(a.columns)), Write);
    let work = move || {
        let mut factors = view.load::<T>();
        taus.store(math::geqrf(&mut factors));
        view.store(factors);
        end(0);
    };
    (lu_cost::<T>(&a) * 2.0, work)
}
