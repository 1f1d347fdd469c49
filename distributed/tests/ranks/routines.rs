//! Results, judged on whole matrices by LAPACK's ratios and against one process.

use tilework::{Context, Element, Layout, Matrix, MatrixMut, Triangle, c32, c64};
use tilework_distributed::mpi::topology::Color;
use tilework_distributed::mpi::traits::Communicator;
use tilework_distributed::{DistributedMatrix, Distribution, Grid, World, cholesky, lu, mpi, qr};
use tilework_models::grids;
use tilework_testing::{
    RESIDUAL_BOUND, adjoint, cholesky_residual, difference, least_squares_residual, lu_residual,
    positive_definite, qr_residual, random, same_bits, solve_residual,
};

use crate::{distribute, on_ranks, top};

/// Every rank draws the same case.
struct Case<'a> {
    world: &'a World,
    distribution: Distribution,
    shape: [usize; 2],
    right_sides: usize,
    seed: u64,
}

impl Case<'_> {
    fn check(&self, what: &str, ratio: f64) {
        let Self { distribution, shape, right_sides, seed, .. } = self;
        assert!(
            ratio < RESIDUAL_BOUND,
            "{what}: {ratio} for {shape:?} and {right_sides} in {distribution}, seed {seed}"
        );
    }

    fn solved<T: Element>(
        &self,
        rows: usize,
        solve: impl FnOnce(&mut DistributedMatrix<'_, T>) -> Result<(), tilework_distributed::Error>,
    ) -> [Matrix<T>; 2] {
        let b = random::<T>(rows, self.right_sides, self.seed + 1);
        let mut x = distribute(self.world, self.distribution, b.view());
        solve(&mut x).unwrap();
        [x.gather().unwrap(), b]
    }

    fn cholesky<T: Element>(&self, alone: &Context) {
        let a = positive_definite::<T>(self.shape[0], self.seed);
        let mut stored = a.clone();
        stored.view_mut().update(|i, j, x| if i < j { T::from_f64(f64::NAN) } else { x });
        let mut distributed = distribute(self.world, self.distribution, stored.view());
        let factor = cholesky(&mut distributed).unwrap();
        let [x, b] = self.solved(a.rows(), |b| factor.solve_in_place(b));
        self.check("a Cholesky solve", solve_residual(a.view(), x.view(), b.view()));
        let (log_det, own) = (factor.log_abs_det(), alone.cholesky(stored).unwrap());
        assert!((log_det - own.log_det()).abs() <= 1e-4 * (1.0 + log_det.abs()));
        let l = distributed.gather().unwrap();
        assert!(same_bits(l.view(), own.matrix()), "seed {}", self.seed);
        self.check("Cholesky", cholesky_residual(a.view(), l.view(), Triangle::Lower));
    }

    fn lu<T: Element>(&self, alone: &Context) {
        let ([m, n], a) = (self.shape, random::<T>(self.shape[0], self.shape[1], self.seed));
        let mut distributed = distribute(self.world, self.distribution, a.view());
        let (factor, mut permutation) = (lu(&mut distributed).unwrap(), Vec::from_iter(0..m));
        factor.swaps().iter().enumerate().for_each(|(i, &row)| permutation.swap(i, row));
        if m == n {
            let [x, b] = self.solved(n, |b| factor.solve_in_place(b));
            self.check("an LU solve", solve_residual(a.view(), x.view(), b.view()));
            let [x, b] = self.solved(n, |b| factor.solve_adjoint_in_place(b));
            self.check("its adjoint", solve_residual(adjoint(a.view()).view(), x.view(), b.view()));
            let ratio = factor.rcond().unwrap() / alone.lu(a.clone()).unwrap().rcond().unwrap();
            assert!((0.3..3.0).contains(&ratio), "{ratio}, seed {}", self.seed);
        }
        let factors = distributed.gather().unwrap();
        self.check("LU", lu_residual(a.view(), factors.view(), &permutation));
        // A pivot is the largest of its whole column by |re| + |im|, or after a tournament nearly.
        let most = if self.distribution.grid.rows() == 1 { 1.42 } else { 4.0 };
        let is_small =
            |(i, j): (usize, usize)| tilework::Real::widen(factors[(i, j)].modulus()) < most;
        assert!((0..n).flat_map(|j| (j + 1..m).map(move |i| (i, j))).all(is_small));
    }

    fn qr<T: Element>(&self, alone: &Context) {
        let ([m, n], a) = (self.shape, random::<T>(self.shape[0], self.shape[1], self.seed));
        let mut distributed = distribute(self.world, self.distribution, a.view());
        let factor = qr(&mut distributed).unwrap();
        if m >= n {
            let [x, b] = self.solved(m, |b| factor.solve_in_place(b));
            self.check("a fit", least_squares_residual(a.view(), top(&x, n), b.view()));
            let ([x, b], wide) =
                (self.solved(m, |b| factor.solve_adjoint_in_place(b)), adjoint(a.view()));
            self.check(
                "a wide solve",
                solve_residual(wide.view(), x.view(), top(&b, n)) / m.max(1) as f64,
            );
            if m >= 2 * n {
                let shortest = alone.least_squares(&wide, top(&b, n)).unwrap().into_solution();
                self.check("the shortest solution", difference(shortest.view(), x.view()));
            }
        }
        let tau = factor.tau().to_vec();
        self.check("QR", qr_residual(a.view(), distributed.gather().unwrap().view(), &tau));
    }

    fn run<T: Element>(&self) {
        let alone =
            Context::builder().threads(1).tile_size(self.distribution.tile_size).build().unwrap();
        self.cholesky::<T>(&alone);
        self.lu::<T>(&alone);
        self.qr::<T>(&alone);
    }
}

#[test]
fn every_grid_gives_right_factors_and_solutions_on_ragged_sizes() {
    on_ranks(&[1, 2, 4, 6], &[], || {
        let _job = World::start().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for (threads, policy, batch) in [(1, "lws", 1), (3, "dmda", 3)] {
            let world =
                &World::start_with(Context::builder().threads(threads).policy(policy).batch(batch))
                    .unwrap();
            for grid in grids(world.ranks()).flat_map(|grid| [grid; 5]) {
                let grid = if rng.bool() {
                    grid
                } else {
                    grid.by_columns().starting_at(rng.usize(..3), rng.usize(..3))
                };
                let [m, n] = [(); 2]
                    .map(|()| if rng.usize(..8) == 0 { rng.usize(..3) } else { rng.usize(..110) });
                let case = Case {
                    world,
                    distribution: Distribution::new(grid, rng.usize(6..30)),
                    shape: [m, if rng.bool() { m } else { n }],
                    right_sides: [1, 3, 70][rng.usize(..3)],
                    seed: rng.u64(..1 << 30),
                };
                [Case::run::<f32>, Case::run::<f64>, Case::run::<c32>, Case::run::<c64>]
                    [rng.usize(..4)](&case);
            }
        }
    });
}

/// B is thin enough to migrate, as wide as the grid, and wide enough for ranks to skip each other's tasks.
#[test]
fn solves_are_right_however_many_tiles_wide_b_is() {
    on_ranks(&[6], &[], || {
        let world = &World::start().unwrap();
        for (seed, grid) in (0..).zip(grids(world.ranks())) {
            for right_sides in [2, 4, 5, 13].map(|columns| columns * grid.cols()) {
                let distribution = Distribution::new(grid.starting_at(1, 1), 4);
                Case { world, distribution, shape: [55; 2], right_sides, seed }.run::<c64>();
            }
        }
    });
}

#[test]
fn more_messages_than_there_are_tags_arrive_in_their_places() {
    on_ranks(&[2], &[], || {
        let (world, n) = (World::start().unwrap(), 400);
        let a = random::<f64>(n, n, 1);
        let mut distributed = distribute(&world, Distribution::new(Grid::new(2, 1), 2), a.view());
        let mut permutation = Vec::from_iter(0..n);
        lu(&mut distributed)
            .unwrap()
            .swaps()
            .iter()
            .enumerate()
            .for_each(|(i, &row)| permutation.swap(i, row));
        assert!(
            lu_residual(a.view(), distributed.gather().unwrap().view(), &permutation)
                < RESIDUAL_BOUND
        );
    });
}

/// The example of the ScaLAPACK Users' Guide: order 9, in blocks of 2, on a grid of 2 × 3.
#[test]
fn a_scalapack_array_is_factored_where_it_lies() {
    on_ranks(&[6], &[], || {
        let world = World::start().unwrap();
        let rows: &[usize] = [&[0, 1, 4, 5, 8][..], &[2, 3, 6, 7]][world.rank() / 3];
        let cols: &[usize] = [&[0, 1, 6, 7][..], &[2, 3, 8], &[4, 5]][world.rank() % 3];
        let entry = |at: usize, of: fn(usize, usize) -> f64| {
            rows.get(at % 7).map_or(-1.0, |&i| of(i, cols[at / 7]))
        };
        let mut array =
            Vec::from_iter((0..7 * cols.len()).map(|at| entry(at, |i, j| (i.min(j) + 1) as f64)));
        let local =
            MatrixMut::new(&mut array, Layout::strided(rows.len(), cols.len(), 1, 7)).unwrap();
        let distribution = Distribution::new(Grid::new(2, 3), 2);
        cholesky(&mut DistributedMatrix::from_local(&world, distribution, 9, 9, local).unwrap())
            .unwrap();
        let expected =
            (0..array.len()).map(|at| entry(at, |i, j| if i >= j { 1.0 } else { (i + 1) as f64 }));
        assert_eq!(array, Vec::from_iter(expected));
    });
}

#[test]
fn local_arrays_of_any_layout_are_factored_and_solved_in_place() {
    on_ranks(&[4], &[], || {
        let (world, n) = (World::start().unwrap(), 300);
        let (a, b) = (random::<f64>(n, n, 1), random::<f64>(n, 20, 2));
        for (grid, gap) in [([2, 2], 1), ([4, 1], 2)] {
            let distribution = Distribution::new(Grid::from(grid), 3);
            let shares = [&a, &b].map(|whole| distribute(&world, distribution, whole.view()));
            let mut arrays = [(); 2].map(|()| vec![f64::NAN; 2 * n * n]);
            let mut lent = shares.iter().zip(&mut arrays).map(|(share, array)| {
                let [rows, cols] = [share.local().rows(), share.local().cols()];
                let by_rows = Layout::strided(rows, cols, (gap * cols + 1) as isize, gap as isize);
                let mut local = MatrixMut::new(array, by_rows).unwrap();
                local.copy_from(share.local());
                DistributedMatrix::from_local(&world, distribution, n, share.cols(), local).unwrap()
            });
            let [mut factors, mut x] = [(); 2].map(|()| lent.next().unwrap());
            lu(&mut factors).unwrap().solve_in_place(&mut x).unwrap();
            assert!(
                solve_residual(a.view(), x.gather().unwrap().view(), b.view()) < RESIDUAL_BOUND
            );
        }
    });
}

#[test]
fn halves_of_a_job_work_side_by_side_on_their_own_communicators() {
    on_ranks(&[4], &[], || {
        let universe = mpi::initialize().unwrap();
        let half = universe.world().rank() % 2;
        let communicator = universe.world().split_by_color(Color::with_value(half)).unwrap();
        let world = &World::on(&communicator, Context::builder()).unwrap();
        let (distribution, n) = (Distribution::new(Grid::new(2, 1), 8), 50 + 20 * half as usize);
        Case { world, distribution, shape: [n, n], right_sides: 2, seed: 1 }.run::<f64>();
    });
}
