//! Cholesky of a tile, and LU and QR of a column of tiles, which is gathered for cuSOLVER.

use std::ptr::NonNull;

use tilework_dense::{Diagonal, Op, Side, Triangle, c64};
use tilework_runtime::TaskError;
use tilework_runtime::device::{Buffer, Direction};

use super::{Lane, Piece, tile, words};
use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::blas::{Beside, View};
use crate::cuda::custom::Function;
use crate::cuda::solver::{Factoring, Outputs, Solver};
use crate::{Column, Failure, Kernel, Operation};

/// Three 32-bit numbers: cuSOLVER's `info`, and the first column that is not finite before it has
/// run and after.
pub(crate) const STATUS_BYTES: usize = 12;
/// Four of these make a column beyond any tile.
const NONE_YET: u8 = 0x7f;
/// In every precision.
const NAN: u32 = u32::MAX;

fn factoring(operation: &Operation) -> (Factoring, [usize; 2]) {
    match *operation {
        Operation::Cholesky { a, .. } if a.op.transposes => {
            (Factoring::Cholesky(Triangle::Upper), a.stored)
        }
        Operation::Cholesky { a, .. } => (Factoring::Cholesky(Triangle::Lower), a.stored),
        Operation::Lu { a, .. } => (Factoring::Lu, a.shape),
        Operation::Qr { a, .. } => (Factoring::Qr, a.shape),
        _ => unreachable!("it is a panel"),
    }
}

/// The status, cuSOLVER's workspace, the gathered panel, its pivots or τ, and Vᴴ·V.
pub(super) fn workspace(kernel: &Kernel, solver: &Solver, first: Buffer) -> Result<Vec<usize>> {
    let ((what, [m, n]), entry) = (factoring(&kernel.operation), kernel.precision.bytes());
    let first =
        if let Factoring::Cholesky(_) = what { first } else { Buffer { pitch: None, ..first } };
    let own =
        solver.workspace_len(kernel.precision, what, [m, n], tile(kernel.precision, first, m))?;
    let (own, k) = (own.max(1), m.min(n));
    let [panel, vector, square] = match what {
        Factoring::Cholesky(_) => [0; 3],
        Factoring::Lu => [m * n, k, 0],
        Factoring::Qr => [m * n, k, k * k],
    };
    Ok(vec![STATUS_BYTES, own * entry, panel * entry, vector * entry, square * entry])
}

/// What a panel's status says of its data.
pub(crate) fn verdict(kernel: &Kernel, status: &[u8]) -> Result<(), TaskError> {
    let [info, before, after] = bytemuck::pod_read_unaligned::<[i32; 3]>(status);
    let cols = factoring(&kernel.operation).1[1];
    let [before, after] = [before, after].map(|it| Some(it as usize).filter(|&it| it < cols));
    match (&kernel.operation, before.into_iter().chain(after).min()) {
        _ if info < 0 => Err(format!("cuSOLVER refused its argument {}", -info).into()),
        (Operation::Cholesky { start, .. }, _) => {
            // `info` may be 0 after NaN, or name a later column. And the pivot that it names may
            // have been left as NaN, so in one column these count in this order.
            let causes = [(before, false), ((info as usize).checked_sub(1), true), (after, false)];
            let found = causes.into_iter().filter_map(|(column, cause)| Some((column?, cause)));
            found.min_by_key(|&(column, _)| column).map_or(Ok(()), |(column, is_finite)| {
                Err(Failure::Breakdown { column: start + column, is_finite }.into())
            })
        }
        (
            Operation::Lu { start, is_checked: true, .. }
            | Operation::Qr { start, is_checked: true, .. },
            Some(column),
        ) => Err(Failure::NotFinite { column: start + column }.into()),
        // A zero pivot is no failure, and shows on the diagonal.
        _ => Ok(()),
    }
}

impl Lane<'_> {
    pub(super) unsafe fn panel(
        &self,
        operation: &Operation,
        data: &[Buffer],
        pieces: &[Piece],
        status: NonNull<[u8]>,
    ) -> Result {
        let (&[report, own, panel, vector, square], (what, [m, n])) =
            (pieces, factoring(operation))
        else {
            unreachable!("they are `workspace`'s")
        };
        let outputs = Outputs {
            vector: vector.at,
            info: report.at,
            workspace: own.at,
            workspace_len: own.bytes / self.p.bytes(),
        };
        let ([before, after], gathered) = ([report.at + 4, report.at + 8], View::new(panel.at, m));
        let last = data[data.len() - 1];
        // SAFETY: the caller's promise.
        unsafe {
            self.stream.fill(outputs.info, 0, 4)?;
            self.stream.fill(before, NONE_YET, 8)?;
            match (operation, what) {
                (&Operation::Lu { a, .. }, _) => {
                    self.move_tiles(a, data, gathered, Direction::Up)?;
                    // cuSOLVER may drop NaN or hang on it, so it gets zeros for those columns.
                    self.find_not_finite(gathered, [m, n], before)?;
                    self.fill_columns(gathered.at, [m, n], before, 0)?;
                    self.solver.factor(self.p, what, [m, n], gathered, outputs)?;
                    self.fill_columns(gathered.at, [m, n], before, NAN)?;
                    self.find_not_finite(gathered, [m, n], after)?;
                    self.move_tiles(a, data, gathered, Direction::Down)?;
                }
                (&Operation::Qr { a, .. }, _) => {
                    self.move_tiles(a, data, gathered, Direction::Up)?;
                    self.solver.factor(self.p, what, [m, n], gathered, outputs)?;
                    // cuSOLVER need not carry NaN to the diagonal, so every entry is looked at.
                    self.find_not_finite(gathered, [m, n], after)?;
                    self.move_tiles(a, data, gathered, Direction::Down)?;
                }
                _ => {
                    let (a, [words, real_words]) = (tile(self.p, data[0], n), words(self.p));
                    let is_upper = matches!(what, Factoring::Cholesky(Triangle::Upper)).into();
                    let arguments =
                        [a.at, a.stride as u64, n as u64, words, real_words, is_upper, before];
                    self.launch(Function::FindNotFiniteMinor, n * n, &arguments)?;
                    self.solver.factor(self.p, what, [m, n], a, outputs)?;
                    self.find_not_finite(View::new(a.at, a.stride + 1), [1, n], after)?;
                }
            }
            match *operation {
                Operation::Lu { start, .. } => {
                    let arguments =
                        [vector.at, m.min(n) as u64, m as u64, start as u64, last.address];
                    self.launch(Function::AdoptPivots, m.min(n), &arguments)?;
                }
                Operation::Qr { t, .. } => {
                    assert_eq!(tile(self.p, last, t[0]).stride, t[0], "T has no gaps");
                    self.stream.fill(last.address, 0, t[0] * t[1] * self.p.bytes())?;
                    let t = View::new(last.address, t[0]);
                    self.form_t([m, m.min(n)], gathered, vector.at, square.at, t)?;
                }
                _ => {}
            }
            self.stream.copy(Direction::Down, status.as_ptr().cast(), report.at, STATUS_BYTES)
        }
    }

    /// Up is from the tiles to the whole.
    unsafe fn move_tiles(
        &self,
        a: Column,
        tiles: &[Buffer],
        whole: View,
        direction: Direction,
    ) -> Result {
        a.tiles().zip(tiles).try_for_each(|((top, height), &at)| {
            let tile = tile(self.p, at, height);
            let part = View { at: whole.at + (top * self.p.bytes()) as Address, ..whole };
            let [from, to] = if direction == Direction::Up { [tile, part] } else { [part, tile] };
            // SAFETY: the caller's promise.
            unsafe { self.copy([height, a.shape[1]], from, to) }
        })
    }

    /// Fills the columns of a gathered panel from the one that `first` names.
    unsafe fn fill_columns(
        &self,
        a: Address,
        [rows, cols]: [usize; 2],
        first: Address,
        pattern: u32,
    ) -> Result {
        let arguments = [a, rows as u64 * words(self.p)[0], cols as u64, first, pattern.into()];
        // SAFETY: the caller's promise.
        unsafe { self.launch(Function::FillColumns, rows, &arguments) }
    }

    unsafe fn find_not_finite(&self, a: View, [rows, cols]: [usize; 2], first: Address) -> Result {
        let [words, real_words] = words(self.p);
        let parts = words / real_words;
        let arguments =
            [a.at, a.stride as u64 * parts, rows as u64 * parts, cols as u64, real_words, first];
        // SAFETY: the caller's promise.
        unsafe { self.launch(Function::FindNotFinite, rows * cols, &arguments) }
    }

    /// With D = diag(τ) and S the strict upper triangle of Vᴴ·V, T⁻¹ = D⁻¹ + S. So T = (I + D·S)⁻¹·D,
    /// which holds for τ = 0 too. `t` comes as zeros.
    unsafe fn form_t(
        &self,
        [m, k]: [usize; 2],
        v: View,
        tau: Address,
        square: Address,
        t: View,
    ) -> Result {
        let s = View::new(square, k);
        // SAFETY: the caller's promise.
        unsafe {
            self.make_unit_lower(v, k)?;
            self.blas.gemm([k, k, m], [c64::ONE, c64::ZERO], [v.with(Op::ADJOINT), v, s])?;
            self.blas.scale_rows([k, k], tau, s)?;
            self.copy([1, k], View::new(tau, 1), View::new(t.at, t.stride + 1))?;
            let (triangle, diagonal) = (Triangle::Upper, Diagonal::Unit);
            self.blas.trsm([k, k], Beside { side: Side::Left, a: s, triangle, diagonal }, t)
        }
    }
}
