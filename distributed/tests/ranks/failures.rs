//! Whatever fails on one rank, all get the same error, and can go on.

use tilework::runtime::PolicyChoice;
use tilework::runtime::policy::{Notify, Platform, Policy, Ready, WorkerId};
use tilework::{Context, Matrix};
use tilework_distributed::mpi::topology::SimpleCommunicator;
use tilework_distributed::mpi::traits::CommunicatorCollectives;
use tilework_distributed::{DistributedMatrix, Distribution, Error, Grid, World, cholesky, lu, qr};
use tilework_models::grids;
use tilework_testing::{min_index, positive_definite, product, random};

use crate::{INSIDE, distribute, job, on_ranks, text};

#[track_caller]
fn says<V>(outcome: Result<V, Error>, expected: &str) {
    let error = outcome.err().expect("it fails").to_string();
    assert!(error.contains(expected), "{error}");
}

fn still_works(world: &World, distribution: Distribution) {
    let mut a = distribute(world, distribution, min_index::<f64>(40).view());
    assert_eq!(cholesky(&mut a).unwrap().log_abs_det(), 0.0);
}

#[test]
fn a_numerical_failure_is_that_of_one_process() {
    on_ranks(&[2, 6], &[], || {
        let (world, mut rng) = (&World::start().unwrap(), fastrand::Rng::with_seed(1));
        let alone = Context::builder().threads(1).tile_size(8).build().unwrap();
        for grid in grids(world.ranks()).flat_map(|grid| [grid; 3]) {
            let (distribution, [i, j]) =
                (Distribution::new(grid, 8), [(); 2].map(|()| rng.usize(..90)));
            let distribute = |a: &Matrix<f64>| distribute(world, distribution, a.view());
            let (mut a, mut b) = (min_index::<f64>(90), random::<f64>(90, 2, 1));
            a[(j, j)] = -1.0;
            says(cholesky(&mut distribute(&a)), &format!("leading minor of order {} fails", j + 1));

            a[(i.max(j), j)] = f64::NAN;
            says(
                cholesky(&mut distribute(&a)),
                &alone.cholesky(a.clone()).unwrap_err().to_string(),
            );
            says(lu(&mut distribute(&a)), &alone.lu(a.clone()).unwrap_err().to_string());
            says(qr(&mut distribute(&a)), &alone.qr(a.clone()).unwrap_err().to_string());

            a.view_mut().block(0..90, j..j + 1).fill(0.0);
            says(
                lu(&mut distribute(&a)).unwrap().solve_in_place(&mut distribute(&b)),
                &format!("pivot {} is zero", j + 1),
            );
            (b[(i, 1)], b[(89, 1)]) = (f64::INFINITY, f64::NAN);
            let outcome =
                lu(&mut distribute(&min_index(90))).unwrap().solve_in_place(&mut distribute(&b));
            says(
                outcome,
                &format!(
                    "the right-hand side has NaN, infinity or an overflow in row {}, column 2",
                    i + 1
                ),
            );
            still_works(world, distribution);
        }
    });
}

#[test]
fn lost_pivots_and_growth_are_refused_on_every_rank() {
    on_ranks(&[4], &[], || {
        let world = &World::start().unwrap();
        let s = random::<f64>(60, 59, 1);
        let mut singular = product(s.view(), s.view().transposed());
        singular[(59, 59)] *= 1.0 + 4.0 * f64::EPSILON;
        let growing =
            Matrix::from_fn(60, 60, |i, j| if i == j || j == 59 { 1.0 } else { -f64::from(i > j) });
        let plain = positive_definite::<f64>(60, 1);
        let unit = |i: usize| 10f64.powi(i as i32 % 7 * 9);
        let scaled = Matrix::from_fn(60, 60, |i, j| unit(i) * plain[(i, j)] * unit(j));
        let mut refused = 0;
        for grid in grids(world.ranks()) {
            let distribute =
                |a: &Matrix<f64>| distribute(world, Distribution::new(grid, 8), a.view());
            let b = || distribute(&random(60, 1, 2));
            for factorise in [cholesky, lu, qr] {
                // Cholesky's last pivot is an error of either sign.
                if let Ok(factor) = factorise(&mut distribute(&singular)) {
                    says(factor.solve_in_place(&mut b()), "pivot 60 cannot be told");
                    says(factor.solve_adjoint_in_place(&mut b()), "pivot 60 cannot be told");
                    factor.without_pivot_check().solve_in_place(&mut b()).unwrap();
                    refused += 1;
                }
            }
            for factorise in [cholesky, lu] {
                factorise(&mut distribute(&scaled)).unwrap().solve_in_place(&mut b()).unwrap();
            }
            let heavy = Matrix::from_rows(&[[1.0, 1e20], [1.0, 1.0]]);
            let outcome = lu(&mut distribute(&heavy))
                .unwrap()
                .solve_in_place(&mut distribute(&Matrix::from_rows(&[[1e20], [2.0]])));
            says(outcome, "drowned row 2");
            says(lu(&mut distribute(&growing)).unwrap().solve_in_place(&mut b()), "column 60 grew");
        }
        assert!(refused >= 6);
    });
}

#[test]
fn ranks_that_disagree_are_named() {
    on_ranks(&[4], &[], || {
        let world = &World::start().unwrap();
        let (usual, odd) = (Distribution::new(Grid::new(2, 2), 8), usize::from(world.rank() == 2));
        let zeros =
            |distribution, n| DistributedMatrix::from_fn(world, distribution, n, n, |_, _| 0.0);
        says(zeros(usual, 30 + odd), "rank 2 for a 31 × 31 matrix of f64");
        says(zeros(Distribution::new(usual.grid, 8 + odd), 30), "rank 2 for tiles of 9");
        says(zeros(Distribution::new(Grid::new(3, 2), 8), 30), "3x2 has 6 ranks, and there are 4");
        says(zeros(Distribution::new(usual.grid, 0), 30), "invalid tile size");
        let mut local = Matrix::<f64>::zeros(8 + odd, 8);
        says(
            DistributedMatrix::from_local(world, usual, 16, 16, &mut local),
            "on rank 2: the local rows: there are 9",
        );

        let mut both = [30, 31].map(|n| distribute(world, usual, min_index::<f64>(n).view()));
        says(cholesky(&mut both[odd]), "rank 2 for cholesky of a 31 × 31");
        says(if odd == 1 { qr(&mut both[0]) } else { lu(&mut both[0]) }, "rank 0 calls for lu of");
        let [a, b] = &mut both;
        let factor = lu(a).unwrap();
        says(factor.solve_in_place(b), "there are 31, and there must be 30");
        says(
            factor.solve_in_place(&mut zeros(Distribution::new(usual.grid, 9), 30).unwrap()),
            "tiles of 8",
        );
        says(cholesky(&mut distribute(world, usual, random::<f64>(9, 20, 1).view())), "not square");
        says(DistributedMatrix::<f64>::read(world, usual, "absent.mtx"), "absent.mtx");
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("b.csv");
        for table in ["1,5\n2,25\n3,5\n", "2019,2020\n4,1\n1,3\n"] {
            std::fs::write(&path, table).unwrap();
            says(DistributedMatrix::<f64>::read(world, usual, &path), "ambiguous");
        }
        says(
            World::start_with(Context::builder().kernels(["faer", "none"][odd])),
            "on rank 2: invalid kernels",
        );
        still_works(world, usual);
    });
}

/// First in, first out, until it panics.
struct Doomed(std::sync::Mutex<std::collections::VecDeque<Ready>>);

impl Policy for Doomed {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        assert!(task.serial() < 150, "doomed");
        self.0.lock().unwrap().push_back(task);
        Notify::Any
    }

    fn pop(&self, _: WorkerId, _: &dyn Platform) -> Option<Ready> {
        self.0.lock().unwrap().pop_front()
    }
}

#[test]
fn a_panic_on_one_rank_reaches_all() {
    on_ranks(&[4], &[], || {
        let (world, usual) = (&World::start().unwrap(), Distribution::new(Grid::new(2, 2), 8));
        let entry = |i, j| if (i, j) == (9, 9) { panic!("no entry") } else { 1.0 };
        says(
            DistributedMatrix::from_fn(world, usual, 30, 30, entry),
            "on rank 3: a panic: no entry",
        );

        let doomed = PolicyChoice::custom("doomed", |_| Doomed(Default::default()));
        let options = if world.rank() == 1 {
            Context::builder().own_policy(doomed)
        } else {
            Context::builder()
        };
        let other = World::start_with(options).unwrap();
        says(
            lu(&mut distribute(&other, usual, random::<f64>(200, 200, 1).view())),
            "on rank 1: the scheduling policy failed",
        );
        drop(other);

        let outcome = std::panic::catch_unwind(|| {
            let other = World::start().unwrap();
            assert_ne!(other.rank(), 2, "a panic of the program's own");
            (0..2).for_each(|_| {
                says(DistributedMatrix::from_fn(&other, usual, 9, 9, entry), "rank 2 has left")
            });
        });
        assert_eq!(outcome.is_err(), world.rank() == 2);
        still_works(world, usual);
    });
}

#[test]
fn a_panic_ends_a_job_that_waits_in_a_call_of_its_own() {
    if std::env::var_os(INSIDE).is_some() {
        let world = World::start().unwrap();
        assert_eq!(world.rank(), 0);
        return SimpleCommunicator::world().barrier();
    }
    let output = job(2).output().unwrap();
    assert_eq!(output.status.code(), Some(101), "{:?}", text(&output));
}

#[test]
fn mpi_lasts_as_long_as_any_world() {
    on_ranks(&[2], &[], || {
        let [first, second] = [(); 2].map(|()| World::start().unwrap());
        drop(first);
        still_works(&second, Distribution::new(Grid::new(1, 2), 8));
        drop(second);
        says(World::start(), "MPI has ended");
    });
}
