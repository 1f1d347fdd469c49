//! Cholesky: its factor, its solves and its failures.

use tilework::{Element, Error, Layout, Matrix, MatrixMut, Place, Triangle};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, cholesky_probe, cholesky_residual, dominant, min_index,
    positive_definite, random, same_bits, sines_squared, solve_residual,
};

use crate::{any_context, in_every_precision, kernel_sets, policies, tiled};

const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

fn keeping<T: Element>(a: &Matrix<T>, triangle: Triangle, other: f64) -> Matrix<T> {
    let entry = |i, j| if triangle.contains(i, j) { a[(i, j)] } else { T::from_f64(other) };
    Matrix::from_fn(a.rows(), a.cols(), entry)
}

fn residuals<T: Element>() {
    for seed in 0..120 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, triangle) = (any_context(rng), TRIANGLES[rng.usize(..2)]);
        let n = if seed < 3 { seed as usize } else { rng.usize(..200) };
        let a = positive_definite::<T>(n, seed);
        let mut stored = Stored::new(keeping(&a, triangle, f64::NAN).view(), rng.usize(..6));
        let factor = context.cholesky_triangle(stored.view_mut(), triangle).unwrap();
        assert!(
            cholesky_residual(a.view(), factor.matrix(), triangle) < RESIDUAL_BOUND,
            "seed {seed}"
        );

        let b = random::<T>(n, [0, 1, 2, 9, 80][rng.usize(..5)], seed);
        let mut x = Stored::new(b.view(), rng.usize(..6));
        factor.solve_in_place(x.view_mut()).unwrap();
        assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND, "seed {seed}");
        assert!(stored.gaps_are_intact() && x.gaps_are_intact(), "seed {seed}");
    }
}
in_every_precision!(any_size_layout_and_plan_has_small_residuals, residuals);

#[test]
fn tiles_larger_than_the_cache_blocks_are_factored() {
    let a = dominant::<f64>(1900, 1);
    let factor = tiled(800, 2).build().unwrap().cholesky(a.clone()).unwrap();
    assert!(cholesky_probe(a.view(), factor.matrix()) < RESIDUAL_BOUND);
}

fn other_triangle<T: Element>() {
    for (kernels, nb) in kernel_sets().into_iter().flat_map(|set| [(set, 37), (set, 150)]) {
        let context = tiled(nb, 2).kernels(kernels).build().unwrap();
        for (triangle, other) in TRIANGLES.into_iter().flat_map(|t| [(t, f64::NAN), (t, -7.0)]) {
            let mut a = keeping(&min_index::<T>(150), triangle, other);
            context.cholesky_triangle(&mut a, triangle).unwrap();
            let ones = keeping(&Matrix::from_fn(150, 150, |_, _| T::one()), triangle, other);
            let other_half = |a: &Matrix<T>| {
                Matrix::from_fn(150, 150, |i, j| {
                    if triangle.contains(i, j) { T::zero() } else { a[(i, j)] }
                })
            };
            assert!(same_bits(other_half(&a).view(), other_half(&ones).view()), "{kernels}");
            assert_eq!(keeping(&a, triangle, 0.0), keeping(&ones, triangle, 0.0), "{kernels}");
        }
    }
}
in_every_precision!(the_other_triangle_is_neither_read_nor_written, other_triangle);

fn bits<T: Element>() {
    let (a, b) = (positive_definite::<T>(250, 1), random::<T>(250, 40, 2));
    for kernels in kernel_sets() {
        let run = |policy: &str, threads| {
            let context = tiled(32, threads).policy(policy).kernels(kernels).build().unwrap();
            let factor = context.cholesky(a.clone()).unwrap();
            (factor.solve(&b).unwrap(), factor.into_inner())
        };
        let (x, l) = run("eager", 1);
        for (policy, threads) in policies().into_iter().flat_map(|p| [1, 2, 3, 8].map(|t| (p, t))) {
            let (other_x, other_l) = run(policy, threads);
            let are_same =
                same_bits(l.view(), other_l.view()) && same_bits(x.view(), other_x.view());
            assert!(are_same, "{kernels}, {policy}, {threads} threads");
        }
    }
}
in_every_precision!(bits_do_not_depend_on_policy_or_threads, bits);

#[test]
fn bits_are_the_same_in_every_run() {
    let a = sines_squared(500);
    let run = |threads| tiled(64, threads).build().unwrap().cholesky(a.clone()).unwrap();
    let first = run(1);
    for threads in [1, 2, 3, 8].repeat(5) {
        assert!(same_bits(first.matrix(), run(threads).matrix()), "{threads} threads");
    }
}

#[test]
fn failure_index_is_global_across_tiles() {
    let mut a = min_index::<f64>(300);
    [200, 280].into_iter().for_each(|i| a[(i, i)] -= 2.0);
    for seed in 0..40 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let context = any_context(rng);
        let error = context.cholesky_triangle(a.clone(), TRIANGLES[rng.usize(..2)]).unwrap_err();
        assert!(matches!(error, Error::NotPositiveDefinite { minor: 201, .. }), "{error}");
        assert_eq!(context.cholesky(min_index::<f64>(90)).unwrap().log_det(), 0.0);
    }
}

fn not_finite<T: Element>() {
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let n = rng.usize(1..150);
        let (mut a, row) =
            (if rng.bool() { min_index::<T>(n) } else { Matrix::identity(n) }, rng.usize(..n));
        a[(row, rng.usize(..=row))] =
            T::from_f64([f64::NAN, f64::INFINITY, -f64::INFINITY][rng.usize(..3)]);
        let error = any_context(rng).cholesky(a).unwrap_err();
        let expected = Place::Minor(row + 1);
        assert!(
            matches!(error, Error::NotFinite { place, .. } if place == expected),
            "seed {seed}: {error}"
        );
    }
}
in_every_precision!(nan_or_infinity_anywhere_is_an_error, not_finite);

#[test]
fn the_smallest_matrices_follow_the_same_rules() {
    let empty = tilework::cholesky(Matrix::<f64>::zeros(0, 0)).unwrap();
    assert_eq!((empty.log_det(), empty.solve(Matrix::zeros(0, 3)).unwrap().cols()), (0.0, 3));
    assert_eq!(tilework::cholesky([9.0]).unwrap().into_inner(), [3.0]);
    for pivot in [-9.0, 0.0] {
        assert!(matches!(
            tilework::cholesky([pivot]),
            Err(Error::NotPositiveDefinite { minor: 1, .. })
        ));
    }
}

#[test]
fn log_det_is_finite_where_the_determinant_is_not() {
    for (scale, expected) in [(10.0, 921.0340371976183), (0.1, -921.0340371976183)] {
        let a = Matrix::from_fn(400, 400, |i, j| scale * (i.min(j) + 1) as f64);
        assert!((tilework::cholesky(a).unwrap().log_det() / expected - 1.0).abs() < 1e-12);
    }
}

#[test]
fn bad_arguments_are_named_and_left_unchanged() {
    let message = tilework::cholesky(Matrix::<f32>::zeros(2, 3)).unwrap_err().to_string();
    assert_eq!(message, "the matrix is not square: it is 2 × 3");
    let factor = tilework::cholesky(Matrix::from_rows(&[[1e-300, 0.0], [0.0, 1.0]])).unwrap();
    assert!(matches!(factor.solve([1.0; 3]), Err(Error::Shape { found: 3, expected: 2, .. })));
    let mut b = [1.0, f64::INFINITY];
    let message = factor.solve_in_place(&mut b).unwrap_err().to_string();
    assert!(
        message.contains("right-hand side") && message.contains("row 2, column 1"),
        "{message}"
    );
    assert_eq!(b[0], 1.0);
    assert!(matches!(
        factor.solve([1e300, 1.0]),
        Err(Error::NotFinite { what: "the solution", .. })
    ));
}

#[tilework_test_needs::needs(address_space)]
#[test]
fn offsets_past_two_to_the_31_are_right() {
    const LDA: usize = 1 << 30;
    // Only three pages of it are ever touched.
    let mut entries = Matrix::<f32>::zeros(2 * LDA + 3, 1);
    for (kernels, nb) in kernel_sets().into_iter().flat_map(|set| [(set, 1), (set, 3)]) {
        let mut a =
            MatrixMut::new(entries.as_mut_slice(), Layout::strided(3, 3, 1, LDA as isize)).unwrap();
        a.copy_from(min_index(3).view());
        tiled(nb, 2).kernels(kernels).build().unwrap().cholesky(a.view_mut()).unwrap();
        assert_eq!([a[(2, 0)], a[(2, 1)], a[(2, 2)], a[(1, 2)]], [1.0, 1.0, 1.0, 2.0]);
    }
}

#[test]
#[ignore = "takes 8.6 GB and a few minutes; `tests/deep large` runs it"]
fn a_matrix_of_more_than_two_to_the_31_entries_is_factored() {
    const N: usize = 46_341;
    let l = tilework::cholesky(min_index::<f32>(N)).unwrap().into_inner();
    assert!((0..N).all(|j| (j..N).all(|i| l[(i, j)] == 1.0)));
}
