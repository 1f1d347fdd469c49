//! `tilework-mpi solve`: A is distributed, and every rank has all of B and X.

use std::cell::OnceCell;
use std::time::Instant;

use tilework::{Matrix, MatrixRef, Precision, Routine};
use tilework_cli::Failure;
use tilework_cli::memory::Budget;
use tilework_cli::report::Report;
use tilework_cli::solve::{
    self, Coefficients, Entry, Fault, Fit, Input, Keeper, Options, Solution, symmetry,
};
use tilework_dense::Cyclic;
use tilework_distributed::{DistributedMatrix, Distribution, Error, Grid, World, factor, qr};
use tilework_formats::Bytes;
use tilework_linalg::{Description, Form, Symmetry};

use crate::plain;

pub fn run(world: &World, grid: Option<Grid>, options: &Options) -> Result<Report, Failure> {
    options.inputs().try_for_each(|path| world.check_file(path))?;
    let rank = Rank { world, grid, distribution: OnceCell::new() };
    solve::run(&rank, options, Budget::available().shared_by(world.ranks_on_node()))
}

fn fault(error: Error) -> Fault {
    match error {
        Error::Routine(error) => error.into(),
        error => Fault::Other(error.into()),
    }
}

struct Rank<'a> {
    world: &'a World,
    grid: Option<Grid>,
    distribution: OnceCell<Distribution>,
}

struct Distributed<'a, T> {
    world: &'a World,
    a: DistributedMatrix<'a, T>,
    /// That of the copy that is factored. It is A's if A is square.
    distribution: Distribution,
}

impl<'a> Keeper for Rank<'a> {
    type Kept<T: Entry> = Distributed<'a, T>;

    fn share(
        &self,
        Input { path, layout, .. }: Input,
        routine: Routine,
    ) -> Result<[Cyclic; 2], Failure> {
        // What is wrong with a file is told when it is read.
        let (rows, cols) =
            tilework_formats::probable_shape(path, layout.unwrap_or_default()).unwrap_or_default();
        let routine = if rows == cols { routine } else { Routine::Qr };
        let problem = (routine, Precision::F64, [rows, cols]);
        let (distribution, _) = crate::choose(self.world, self.grid, problem)?;
        Ok(self.world.share(*self.distribution.get_or_init(|| distribution)))
    }

    fn keep<T: Entry>(
        &self,
        share: Matrix<T>,
        shape: (usize, usize),
    ) -> Result<Distributed<'a, T>, Fault> {
        let (world, (m, n)) = (self.world, shape);
        let mut distribution = *self.distribution.get().expect("a share has been read");
        let a = DistributedMatrix::from_share(world, distribution, [m, n], share).map_err(fault)?;
        // A table's shape is known only now, and a wide matrix is factored as its adjoint.
        if m != n {
            let problem = (Routine::Qr, Precision::F64, [m.max(n), m.min(n)]);
            distribution = crate::choose(world, self.grid, problem).map_err(fault)?.0;
        }
        Ok(Distributed { world, a, distribution })
    }

    fn writes(&self) -> bool {
        self.world.rank() == 0
    }
}

impl<'a, T: Entry> Distributed<'a, T> {
    /// A matrix with the factors' distribution.
    fn beside(
        &self,
        [rows, cols]: [usize; 2],
        entry: impl FnMut(usize, usize) -> T,
    ) -> Result<DistributedMatrix<'a, T>, Error> {
        DistributedMatrix::from_fn(self.world, self.distribution, rows, cols, entry)
    }

    /// Blocks of a tile's width, for going through a matrix with little memory.
    fn strips(&self, len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
        let nb = self.a.distribution().tile_size;
        (0..len).step_by(nb).map(move |start| start..len.min(start + nb))
    }

    /// A, or Aᴴ if A is wide.
    fn tall_copy(&self) -> Result<DistributedMatrix<'a, T>, Error> {
        let (m, n) = self.shape();
        let mut copy = self.beside([m.max(n), m.min(n)], |_, _| T::zero())?;
        if m >= n && self.distribution == self.a.distribution() {
            copy.local_mut().copy_from(self.a.local());
            return Ok(copy);
        }
        let [down, across] = self.world.share(self.distribution);
        for rows in self.strips(m.max(n)) {
            let (own, local) = (down.count(rows.start)..down.count(rows.end), copy.local_mut());
            let (top, width) = (own.start, local.cols());
            let strip = if m >= n {
                self.a.gather_block(rows.clone(), 0..n)?
            } else {
                self.a.gather_block(0..m, rows.clone())?
            };
            local.block(own, 0..width).update(|i, j, _| {
                let (i, j) = (down.global(top + i) - rows.start, across.global(j));
                if m >= n { strip[(i, j)] } else { strip[(j, i)].conjugate() }
            });
        }
        Ok(copy)
    }
}

impl<T: Entry> Coefficients<T> for Distributed<'_, T> {
    fn shape(&self) -> (usize, usize) {
        (self.a.rows(), self.a.cols())
    }

    fn times(&self, x: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault> {
        plain::times(self.world, &self.a, x).map_err(fault)
    }

    fn after(&self, y: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault> {
        plain::after(self.world, &self.a, y).map_err(fault)
    }

    fn norm_1(&self) -> Result<f64, Fault> {
        plain::norm_1(self.world, &self.a).map_err(fault)
    }

    fn row_sizes(&self) -> Result<Vec<f64>, Fault> {
        plain::row_sizes(self.world, &self.a).map_err(fault)
    }

    fn asymmetry(&self, symmetry: Symmetry) -> Result<Option<String>, Fault> {
        let (n, diagonal) = (self.a.rows(), self.a.diagonal().map_err(fault)?);
        for strip in self.strips(n) {
            let columns = self.a.gather_block(strip.start..n, strip.clone()).map_err(fault)?;
            let rows = self.a.gather_block(strip.clone(), strip.start..n).map_err(fault)?;
            if let Some(why) =
                symmetry::fault((symmetry, &diagonal), strip.start, [columns.view(), rows.view()])
            {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    fn more_for_least_squares(&self, right_sides: usize) -> Bytes {
        Bytes::of_matrix::<T>(self.a.cols(), 3 * right_sides + 8)
    }

    fn has(&self, routine: &Description) -> Result<(), tilework::Error> {
        routine.check_distributed()
    }

    fn least_squares(&self, b: &Matrix<T>) -> Result<Solution<T>, Fault> {
        let (mut copy, start) = (self.tall_copy().map_err(fault)?, Instant::now());
        let ((m, n), count) = (self.shape(), b.cols());
        // The scale of an equation changes no solution of a square system, so light ones need not drown.
        let sizes = self.row_sizes()?;
        let scale = |i: usize| match sizes.get(i).filter(|size| m == n && size.is_normal()) {
            Some(size) => (-size.log2().round()).exp2(),
            None => 1.0,
        };
        copy.update(|i, _, x| x.scaled(scale(i)));
        let (factor, time) = (qr(&mut copy).map_err(fault)?, start.elapsed());
        let rcond = factor.rcond().map_err(fault)?;
        let start = Instant::now() - time;
        let solve = || {
            let mut x = self.beside([m.max(n), count], |i, j| {
                if i < m { b[(i, j)].scaled(scale(i)) } else { T::zero() }
            })?;
            if m < n {
                factor.solve_adjoint_in_place(&mut x)
            } else {
                factor.solve_in_place(&mut x)
            }?;
            x.gather()
        };
        let all = solve().map_err(|error| match error {
            Error::Routine(tilework::Error::Singular { .. }) => {
                let lines = if m < n { "rows" } else { "columns" };
                let message =
                    format!("the {lines} of the matrix are dependent: rcond is {rcond:.2e}");
                Fault::Other(
                    Failure::data(message).help("`tilework solve` finds the rank, on one machine"),
                )
            }
            Error::Routine(tilework::Error::DrownedRow { row, .. }) => Fault::Other(
                Failure::data(format!("far heavier rows of the matrix would drown row {row}"))
                    .help("`tilework solve` fits such rows, on one machine"),
            ),
            error => fault(error),
        })?;
        let length = |j| (n..m).fold(0.0, |length: f64, i| length.hypot(all[(i, j)].modulus()));
        let fit =
            Some(Fit { rank: m.min(n), residual_norm: (0..count).map(length).fold(0.0, f64::max) });
        let solution =
            Solution::new(all.view().block(0..n, 0..count).to_matrix(), Routine::Qr, start);
        let log_abs_det = || factor.log_abs_det() - (0..m).map(|i| scale(i).ln()).sum::<f64>();
        Ok(Solution { rcond, fit, log_abs_det: (m == n).then(log_abs_det), ..solution })
    }

    fn solve(
        &self,
        &Form { routine, .. }: &'static Form,
        b: &Matrix<T>,
    ) -> Result<Solution<T>, Fault> {
        let (mut copy, start) = (self.tall_copy().map_err(fault)?, Instant::now());
        let factor = factor(routine, &mut copy).map_err(fault)?;
        let solve = |b: &mut Matrix<T>| {
            let mut x = self.beside([b.rows(), b.cols()], |i, j| b[(i, j)])?;
            factor.solve_in_place(&mut x)?;
            x.gather().map(|x| *b = x)
        };
        let solution = Solution::refined((self, b), routine, start, |b| solve(b).map_err(fault))?;
        Ok(Solution {
            rcond: factor.rcond().map_err(fault)?,
            log_abs_det: Some(factor.log_abs_det()),
            ..solution
        })
    }

    fn describe(&self, _: Routine, report: &mut Report) {
        report.distribution(self.distribution);
    }
}
