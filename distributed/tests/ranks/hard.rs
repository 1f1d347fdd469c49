//! Matrices on which the trees that factor a panel across ranks could go wrong.

use std::path::Path;

use tilework::{Element, Matrix, Precision, Routine, Triangle, c64};
use tilework_distributed::{DistributedMatrix, Distribution, Error, Grid, World, cholesky, lu, qr};
use tilework_test_needs::needs;
use tilework_testing::{
    RESIDUAL_BOUND, cholesky_probe, cholesky_residual, lu_probe, lu_residual, qr_probe,
    qr_residual, random, residual_from_probe,
};

use crate::{distribute, on_ranks};

/// Above this order, factors are judged through a random vector, and files are left to `tests/deep ranks`.
const LARGE: usize = 500;

/// All ranks factor, and the first judges.
pub fn check_factors<T: Element>(
    world: &World,
    distribution: Distribution,
    a: &Matrix<T>,
    name: &str,
) {
    let [mut by_lu, mut by_qr] = [(); 2].map(|()| distribute(world, distribution, a.view()));
    let mut rows = Vec::from_iter(0..a.rows());
    lu(&mut by_lu).unwrap().swaps().iter().enumerate().for_each(|(i, &row)| rows.swap(i, row));
    let tau = qr(&mut by_qr).unwrap().tau().to_vec();
    let [by_lu, by_qr] = [by_lu, by_qr].map(|factors| factors.gather().unwrap());
    if world.rank() == 0 {
        let (a, by_lu, by_qr) = (a.view(), by_lu.view(), by_qr.view());
        let ratios = if a.cols() <= LARGE {
            [lu_residual(a, by_lu, &rows), qr_residual(a, by_qr, &tau)]
        } else {
            [lu_probe(a, by_lu, &rows), qr_probe(a, by_qr, &tau)]
                .map(|it| residual_from_probe(it, a.cols()))
        };
        assert!(
            ratios.iter().all(|&it| it < RESIDUAL_BOUND),
            "{name} in {distribution}: {ratios:?}"
        );
    }
}

#[test]
fn singular_and_sparse_panels_are_factored_in_trees_of_any_height() {
    on_ranks(&[3, 10], &[], || {
        let (world, mut rng) = (World::start().unwrap(), fastrand::Rng::with_seed(2));
        let grid = Grid::new(world.ranks(), 1);
        for case in 0..300 / world.ranks().pow(2) {
            let (shape, one_in) = ([rng.usize(30..70), rng.usize(4..20)], rng.usize(2..30));
            let mut a = Matrix::from_fn(shape[0], shape[1], |_, _| 0.0);
            a.view_mut().update(|_, j, _| match j % 3 == case % 4 || rng.usize(..one_in) > 0 {
                true => 0.0,
                false => f64::from(rng.i32(1..5)),
            });
            check_factors(
                &world,
                Distribution::new(grid, rng.usize(3..7)),
                &a,
                &format!("case {case}"),
            );
        }
        let dense = random::<c64>(83, 21, 1);
        check_factors(&world, Distribution::new(grid, 4), &dense, "a dense matrix");
    });
}

/// Partial pivoting alone would spend row 1 on the zero pivot of column 1, and then have none for column 2.
#[test]
fn a_zero_pivot_takes_a_row_that_no_other_depends_on() {
    on_ranks(&[2], &[], || {
        let (world, mut a) = (World::start().unwrap(), Matrix::<f64>::zeros(9, 3));
        (a[(0, 2)], a[(3, 0)], a[(6, 2)]) = (2.0, 1.0, 1.0);
        for turn in 0..9 {
            let turned = Matrix::from_fn(9, 3, |i, j| a[((i + turn) % 9, j)]);
            check_factors(&world, Distribution::new(Grid::new(2, 1), 3), &turned, "three entries");
        }
    });
}

/// The first rank proposes Wilkinson's triangle, and drops a row that is a huge combination of its rows.
#[test]
fn a_tournament_that_goes_wrong_is_never_taken_for_a_singular_matrix() {
    const NB: usize = 64;
    on_ranks(&[2], &[], || {
        let (world, mut rng) = (World::start().unwrap(), fastrand::Rng::with_seed(3));
        let (distribution, n) = (Distribution::new(Grid::new(2, 1), NB), 2 * NB + 12);
        let triangle = |i: usize, j: usize| if i > j { -1.0 } else { f64::from(i == j) };
        let mut refusals = [0; 2];
        for seed in 0..60 {
            let (mut a, weights) =
                (random::<f64>(n, n, seed), [(); NB].map(|()| f64::from(rng.i32(-2..3))));
            a.view_mut().split_cols(NB).0.update(|i, j, _| match i {
                ..NB => triangle(i, j),
                NB => (0..NB).map(|k| weights[k] * triangle(k, j)).sum(),
                _ => 0.5 * f64::from([i, j] == [2 * NB, NB - 1]),
            });
            let (mut factors, sum) =
                (distribute(&world, distribution, a.view()), |i| (0..n).map(|j| a[(i, j)]).sum());
            let mut x =
                DistributedMatrix::from_fn(&world, distribution, n, 1, |i, _| sum(i)).unwrap();
            let outcome = lu(&mut factors).map_err(|error| (0, error));
            match outcome.and_then(|lu| lu.solve_in_place(&mut x).map_err(|error| (1, error))) {
                Ok(()) => assert!(
                    x.gather().unwrap().as_slice().iter().all(|x: &f64| (x - 1.0).abs() < 1e-6)
                ),
                Err((stage, Error::Routine(tilework::Error::PivotGrowth { .. }))) => {
                    refusals[stage] += 1
                }
                Err((_, other)) => panic!("seed {seed}: {other}"),
            }
        }
        assert!(refusals[1] > 0, "{refusals:?}");
    });
}

#[test]
fn a_long_share_is_taken_in_heats_and_ranges() {
    on_ranks(&[2], &[], || {
        let (world, a) = (World::start().unwrap(), random::<c64>(9001, 45, 1));
        check_factors(&world, Distribution::new(Grid::new(2, 1), 20), &a, "a tall matrix");
        let grid =
            |shape| world.distribution_for_shape(Routine::Qr, Precision::C64, shape).unwrap().grid;
        assert_eq!([[9001, 45], [90, 45]].map(grid), [Grid::new(2, 1), Grid::new(1, 2)]);
    });
}

/// A long share is sifted by the winners of its first rows.
#[test]
fn pivots_are_found_wherever_they_lie_in_a_long_share() {
    const ROWS: usize = 3000;
    on_ranks(&[2], &[], || {
        let (world, distribution) =
            (World::start().unwrap(), Distribution::new(Grid::new(2, 1), 4));
        let weights: [fn(usize, usize) -> f64; 6] = [
            |_, _| 1.0,
            |i, _| 1.2f64.powi(i as i32),
            |i, _| 0.8f64.powi(i as i32),
            |i, j| f64::from(i > ROWS / 2 || j % 3 != 1),
            |i, j| if i == ROWS - 1 - 70 * j { 1e9 } else { 1.0 },
            |i, _| if i < ROWS / 2 { 1e-310 } else { 1.0 },
        ];
        for (case, weight) in weights.into_iter().enumerate() {
            let mut a = random::<c64>(ROWS, 10, case as u64);
            a.view_mut().update(|i, j, x| x * weight(i, j));
            check_factors(&world, distribution, &a, &format!("case {case}"));
            let mut factors = distribute(&world, distribution, a.view());
            lu(&mut factors).unwrap();
            let l = factors.gather().unwrap();
            assert!((0..10).all(|j| (j + 1..ROWS).all(|i| l[(i, j)].norm() < 2.0)), "case {case}");
        }
        let mut a = random::<f64>(ROWS, 3, 1);
        a[(ROWS - 9, 2)] = f64::NAN;
        let error = lu(&mut distribute(&world, distribution, a.view())).unwrap_err();
        assert!(matches!(error, Error::Routine(tilework::Error::NotFinite { .. })), "{error}");
    });
}

#[test]
fn a_heavy_row_that_starts_late_leaves_the_others_their_digits() {
    on_ranks(&[2], &[], || {
        let (world, mut a) = (World::start().unwrap(), random::<f64>(40, 12, 1));
        (0..12).for_each(|j| a[(4, j)] *= if j < 4 { 0.0 } else { 1e13 });
        let (distribution, b) =
            (Distribution::new(Grid::new(2, 1), 4), |i| (0..12).map(|j| a[(i, j)]).sum());
        let mut x = DistributedMatrix::from_fn(&world, distribution, 40, 1, |i, _| b(i)).unwrap();
        qr(&mut distribute(&world, distribution, a.view()))
            .unwrap()
            .solve_in_place(&mut x)
            .unwrap();
        let x: Matrix<f64> = x.gather().unwrap();
        assert!((0..12).all(|i| (x[(i, 0)] - 1.0).abs() < 1e-12), "{x:?}");
    });
}

fn check_file<T: Element>(
    world: &World,
    grid: Grid,
    path: &Path,
    is_definite: bool,
) -> Result<(), Error> {
    let a = DistributedMatrix::<T>::read(world, Distribution::new(grid, 64), path)?.gather()?;
    let (distribution, name) =
        (Distribution::new(grid, (a.cols() / 9).clamp(4, 96)), path.display());
    check_factors(world, distribution, &a, &name.to_string());
    if is_definite {
        let mut l = distribute(world, distribution, a.view());
        cholesky(&mut l)?;
        let l = l.gather()?;
        let ratio = || match a.cols() {
            ..=LARGE => cholesky_residual(a.view(), l.view(), Triangle::Lower),
            n => residual_from_probe(cholesky_probe(a.view(), l.view()), n),
        };
        assert!(world.rank() > 0 || ratio() < RESIDUAL_BOUND, "{name}");
    }
    Ok(())
}

#[needs(shared)]
#[test]
fn real_matrices_are_factored_on_each_grid() {
    on_ranks(&[2, 4, 6], &[], || {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/matrices/real");
        let (world, index) =
            (World::start().unwrap(), std::fs::read_to_string(folder.join("index.tsv")).unwrap());
        let most_rows =
            if std::env::var_os("TILEWORK_TEST_LARGE").is_some() { usize::MAX } else { LARGE };
        let grids = [[1, 2], [2, 1], [2, 2], [3, 2]].map(Grid::from);
        for grid in grids.into_iter().filter(|grid| grid.ranks() == world.ranks()) {
            for fields in index.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))) {
                let check =
                    if fields[2] == "complex" { check_file::<c64> } else { check_file::<f64> };
                if fields[3].parse::<usize>().unwrap() <= most_rows {
                    check(&world, grid, &folder.join(fields[0]), fields[1].ends_with("pd"))
                        .unwrap();
                }
            }
        }
    });
}
