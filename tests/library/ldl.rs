//! LDLᵀ.

use tilework::{
    Context, Element, Error, Inertia, Ldl, Matrix, MatrixRef, Op, Place, Precision, Routine,
    Symmetry, Triangle, c64, internal,
};
use tilework_linalg::ldl::{sytrf, sytrs};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, difference, min_index, norm_1, product, random, same_bits,
    solve_residual,
};

use crate::{any_context, in_every_precision, is_near, policies, tiled};

const TRIANGLES: [Triangle; 2] = [Triangle::Lower, Triangle::Upper];

/// Random, and now and then with a zero diagonal or a zero block, which take pivots of order 2.
fn any_matrix<T: Element>(rng: &mut fastrand::Rng, symmetry: Symmetry, n: usize) -> Matrix<T> {
    let (b, kind) = (random::<T>(n, n, rng.u64(..)), rng.usize(..3));
    Matrix::from_fn(n, n, |i, j| match kind {
        1 if i == j && n > 1 => T::zero(),
        2 if i.max(j) < n / 3 => T::zero(),
        _ => b[(i, j)] + symmetry.image(b[(j, i)]),
    })
}

/// Only that triangle, with NaN in the other.
fn stored<T: Element>(a: &Matrix<T>, triangle: Triangle, layout: usize) -> Stored<T> {
    let entry = |i, j| if triangle.contains(i, j) { a[(i, j)] } else { T::from_f64(f64::NAN) };
    Stored::new(Matrix::from_fn(a.rows(), a.cols(), entry).view(), layout)
}

/// P·L·D·Lᴴ·Pᵀ, from what users are given.
fn multiplied<T: Element>(factor: &Ldl<impl tilework::AsMatrix<Entry = T>>) -> Matrix<T> {
    let (n, l, symmetry) = (factor.order(), factor.l().unwrap(), factor.symmetry());
    let (diagonal, below) = (factor.diagonal(), factor.subdiagonal());
    let d = Matrix::from_fn(n, n, |i, j| match i as isize - j as isize {
        0 => diagonal[i],
        1 => below[j],
        -1 => symmetry.image(below[i]),
        _ => T::zero(),
    });
    let mirror = Matrix::from_fn(n, n, |i, j| symmetry.image(l[(j, i)]));
    let permuted = product(product(l.view(), d.view()).view(), mirror.view());
    let (rows, mut a) = (factor.permutation(), Matrix::zeros(n, n));
    (0..n * n).for_each(|at| a[(rows[at % n], rows[at / n])] = permuted[(at % n, at / n)]);
    a
}

fn any_factorisation<T: Element>() {
    for seed in 0..40 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n) =
            (any_context(rng), if seed < 4 { seed as usize } else { rng.usize(..150) });
        let symmetry = [Symmetry::Hermitian, Symmetry::Symmetric][rng.usize(..2)];
        let (a, triangle) = (any_matrix::<T>(rng, symmetry, n), TRIANGLES[rng.usize(..2)]);
        let mut storage = stored(&a, triangle, rng.usize(..));
        let factor = context.ldl_triangle(storage.view_mut(), triangle, symmetry).unwrap();
        assert!(difference(a.view(), multiplied(&factor).view()) < RESIDUAL_BOUND, "seed {seed}");

        let b = random::<T>(n, rng.usize(..40), seed);
        let solutions = [factor.solve(&b), factor.solve_transposed(&b), factor.solve_adjoint(&b)];
        for (op, x) in [Op::NONE, Op::TRANSPOSE, Op::ADJOINT].into_iter().zip(solutions) {
            let conjugated = |x: T| if op == Op::ADJOINT { x.conjugate() } else { x };
            let a = Matrix::from_fn(n, n, |i, j| {
                conjugated(a[if op == Op::NONE { (i, j) } else { (j, i) }])
            });
            assert!(
                solve_residual(a.view(), x.unwrap().view(), b.view()) < RESIDUAL_BOUND,
                "seed {seed}"
            );
        }
        let (inverse, identity) = (factor.inverse().unwrap(), Matrix::identity(n));
        let condition = norm_1(a.view()) * norm_1(inverse.view());
        let missed = difference(identity.view(), product(a.view(), inverse.view()).view());
        assert!(missed <= RESIDUAL_BOUND * condition, "seed {seed}");
        assert!(
            n == 0 || (0.9..10.0).contains(&(factor.rcond().unwrap() * condition)),
            "seed {seed}"
        );
        let [found, by_lu] =
            [factor.determinant(), context.lu(a.clone()).unwrap().determinant().unwrap()];
        assert!((found.log_abs() - by_lu.log_abs()).abs() < 0.02, "seed {seed}");
        assert!(is_near(&[found.sign()], &[by_lu.sign()], 0.02), "seed {seed}");

        let other =
            (0..n * n).map(|at| (at % n, at / n)).filter(|&(i, j)| !triangle.contains(i, j));
        assert!(other.into_iter().all(|at| !storage.view()[at].all_finite()), "seed {seed}");
        assert!(storage.gaps_are_intact(), "seed {seed}");
    }
}
in_every_precision!(any_matrix_is_factored_solved_and_inverted, any_factorisation);

#[test]
fn a_zero_diagonal_takes_pivots_of_order_two_and_the_inertia_is_right() {
    let blocks = |m: usize| {
        let k = min_index::<f64>(m);
        Matrix::from_fn(
            2 * m,
            2 * m,
            move |i, j| if (i < m) != (j < m) { k[(i % m, j % m)] } else { 0.0 },
        )
    };
    let distances = Matrix::from_fn(150, 150, |i, j| i.abs_diff(j) as f64);
    let cases = [(blocks(1), 1), (blocks(3), 3), (blocks(75), 75), (distances, 1)];
    let contexts =
        [Context::builder(), tiled(1, 2), tiled(7, 3), tiled(32, 2)].map(|it| it.build().unwrap());
    for ((mut a, positive), tiny) in
        cases.into_iter().flat_map(|it| [(it.clone(), 0.0), (it, 0.5f64.powi(60))])
    {
        let n = a.rows();
        (0..n).for_each(|i| a[(i, i)] = tiny);
        let x = Vec::from_iter((1..=n).map(|i| i as f64));
        let b = product(a.view(), MatrixRef::from_column(&x));
        // With tiles of 1 a large matrix is a million tasks.
        let contexts = contexts.iter().enumerate().filter(|&(index, _)| index != 1 || n < 10);
        for ((_, context), triangle) in
            contexts.flat_map(|it| TRIANGLES.map(|triangle| (it, triangle)))
        {
            let factor = context.ldl_triangle(a.clone(), triangle, Symmetry::Symmetric).unwrap();
            assert!(is_near(factor.solve(&b).unwrap().as_slice(), &x, 1e-9), "n = {n}");
            assert_eq!(
                factor.inertia().unwrap(),
                Inertia { positive, negative: n - positive, zero: 0 }
            );
            assert!(factor.subdiagonal()[0] != 0.0);
        }
    }
}

#[test]
fn the_inertia_is_that_of_any_congruent_matrix() {
    for seed in 0..20 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (n, context) = (rng.usize(1..100), any_context(rng));
        let (s, negative) = (random::<c64>(n, n, seed), rng.usize(..=n));
        let sign = |k: usize| if k < negative { -1.0 } else { 1.0 };
        let a = Matrix::from_fn(n, n, |i, j| {
            (0..n).map(|k| s[(i, k)] * s[(j, k)].conj() * sign(k)).sum::<c64>()
        });
        let factor = context.ldl(a.clone()).unwrap();
        assert_eq!(
            factor.inertia().unwrap(),
            Inertia { positive: n - negative, negative, zero: 0 }
        );
        assert_eq!(
            factor.determinant().sign(),
            c64::from(if negative % 2 == 0 { 1.0 } else { -1.0 })
        );
        let symmetric = context.ldl_triangle(a, Triangle::Lower, Symmetry::Symmetric).unwrap();
        assert!(matches!(symmetric.inertia(), Err(Error::Setting { name: "symmetry", .. })));
    }
}

#[test]
fn the_bits_do_not_depend_on_the_schedule() {
    let a = any_matrix::<f64>(&mut fastrand::Rng::with_seed(3), Symmetry::Hermitian, 900);
    let expected = tiled(64, 1).build().unwrap().ldl(a.clone()).unwrap();
    assert!(
        expected.subdiagonal().iter().skip(63).step_by(64).any(|&x| x != 0.0),
        "no pivot straddles"
    );
    for (index, policy) in policies().into_iter().enumerate() {
        let context = tiled(64, 2 + index % 3).policy(policy).batch(1 + index % 4).build().unwrap();
        let found = context.ldl(a.clone()).unwrap();
        assert!(same_bits(found.matrix(), expected.matrix()), "{policy}");
    }
}

/// B·S·Bᵀ for small integers has an exact rank, and scaling by powers of two keeps it.
fn singular<T: Element>() {
    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let n = rng.usize(2..if seed % 10 == 0 { 120 } else { 24 });
        let (rank, spread) = (n - rng.usize(1..=(n - 1).min(3)), [0, 0, 12][rng.usize(..3)]);
        let b = Matrix::from_fn(n, rank, |_, _| f64::from(rng.i8(-5..=5)));
        let signs = Vec::from_iter((0..rank).map(|_| if rng.bool() { 1.0 } else { -1.0 }));
        let scales = Vec::from_iter((0..n).map(|_| 2f64.powi(rng.i32(-spread..=spread))));
        let entry = |i, j| (0..rank).map(|k| b[(i, k)] * signs[k] * b[(j, k)]).sum::<f64>();
        let a = Matrix::from_fn(n, n, |i, j| T::from_f64(scales[i] * entry(i, j) * scales[j]));
        let outcome = any_context(rng).ldl(a).unwrap().solve(random::<T>(n, 1, seed));
        assert!(
            matches!(outcome, Err(Error::Singular { .. })),
            "seed {seed}: {:?}",
            outcome.map(drop)
        );
    }
}
in_every_precision!(a_singular_matrix_is_refused, singular);

/// One row is the sum of two others. A pair's inverse then leaves rounding errors of a few bits.
#[test]
fn a_short_rounding_error_is_not_taken_for_an_exact_pivot() {
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let n = rng.usize(4..6);
        let half = Matrix::from_fn(n, n, |_, _| f64::from(rng.i8(-9..=9)));
        let terms = |i: usize| if i == 2 { 0..2 } else { i..i + 1 };
        let entry = |i, j| terms(j).map(|q| half[(i, q)] + half[(q, i)]).sum::<f64>();
        let a = Matrix::from_fn(n, n, |i, j| terms(i).map(|p| entry(p, j)).sum::<f64>());
        let outcome = tilework::ldl(a).unwrap().solve(vec![1.0; n]);
        assert!(matches!(outcome, Err(Error::Singular { .. })), "seed {seed}");
    }
}

#[test]
fn the_scales_of_an_interior_point_method_are_no_reason_to_refuse() {
    for seed in 0..40 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (n, context) = (rng.usize(6..120), any_context(rng));
        let (free, jacobian) = (n - n / 3, random::<f64>(n, n, seed));
        let barrier = Vec::from_iter(
            (0..n).map(|i| 10f64.powi(rng.i32(0..=10) * if i % 2 == 0 { 1 } else { -1 })),
        );
        let a = Matrix::from_fn(n, n, |i, j| match (i.max(j) < free, i.min(j) < free) {
            (true, _) if i == j => 1.0 + barrier[i],
            (true, _) => 0.0,
            (_, true) => jacobian[(i.max(j), i.min(j))],
            _ => 0.0,
        });
        let (factor, b) = (context.ldl(a.clone()).unwrap(), random::<f64>(n, 2, seed));
        assert_eq!(
            factor.inertia().unwrap(),
            Inertia { positive: free, negative: n - free, zero: 0 }
        );
        let x = factor.solve(&b).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND, "seed {seed}");
    }
}

#[test]
fn entries_near_the_ends_of_the_range_are_solved_for() {
    for (seed, scale) in (0..).zip([1e-305, 1e-160, 1e160, 1e300]) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (mut a, x) = (any_matrix::<f64>(rng, Symmetry::Hermitian, 60), random::<f64>(60, 1, 1));
        a.view_mut().update(|_, _, entry| entry * scale);
        let (factor, b) = (any_context(rng).ldl(a.clone()).unwrap(), product(a.view(), x.view()));
        assert!(is_near(factor.solve(&b).unwrap().as_slice(), x.as_slice(), 1e-8), "{scale}");
        assert!(factor.rcond().unwrap() > 1e-6, "{scale}");
    }
}

#[test]
fn a_saddle_point_system_is_solved_in_any_units() {
    for (seed, scale) in (0..).zip([1e-12, 1e-14, 1e-18, 1e-60, 1e18]) {
        let (rng, n) = (&mut fastrand::Rng::with_seed(seed), 40);
        let (h, constraints) = (any_matrix::<f64>(rng, Symmetry::Hermitian, n), random(20, n, 1));
        let a = Matrix::from_fn(60, 60, |i, j| match [i.max(j), i.min(j)] {
            [i, j] if i < n => scale * h[(i, j)],
            [i, j] if j < n => constraints[(i - n, j)],
            _ => 0.0,
        });
        let (x, unit) = (random::<f64>(60, 1, 2), |i: usize| if i < n { 1.0 } else { scale });
        let b = product(a.view(), Matrix::from_fn(60, 1, |i, _| unit(i) * x[(i, 0)]).view());
        let mut found = any_context(rng).ldl(a).unwrap().solve(&b).unwrap();
        found.view_mut().update(|i, _, entry| entry / unit(i));
        assert!(is_near(found.as_slice(), x.as_slice(), 1e-8), "{scale}");
    }
}

#[test]
fn bad_input_is_named() {
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (n, context) = (rng.usize(1..90), any_context(rng));
        let mut a = any_matrix::<f64>(rng, Symmetry::Hermitian, n);
        let [i, j] = [rng.usize(..n), rng.usize(..n)];
        a[(i.max(j), i.min(j))] = [f64::NAN, f64::INFINITY][rng.usize(..2)];
        let error = context.ldl(a).unwrap_err();
        let Error::NotFinite { place: Place::Column(column), .. } = error else {
            panic!("{error}")
        };
        assert!([i, j].contains(&(column - 1)), "seed {seed}: {error}, for ({i}, {j})");
    }
    assert!(matches!(tilework::ldl(Matrix::<f64>::zeros(2, 3)), Err(Error::NotSquare { .. })));
    let factor =
        tilework::ldl(Matrix::from_rows(&[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0; 3]])).unwrap();
    assert_eq!((factor.zero_pivot(), factor.rcond().unwrap()), (Some(3), 0.0));
    assert_eq!(factor.inertia().unwrap(), Inertia { positive: 1, negative: 1, zero: 1 });
    assert!(matches!(factor.solve([1.0; 3]), Err(Error::Singular { index: 3, is_zero: true, .. })));
}

#[test]
fn it_overlaps_with_its_solve_in_a_graph() {
    let a = any_matrix::<f64>(&mut fastrand::Rng::with_seed(1), Symmetry::Hermitian, 130);
    let (b, context) = (random::<f64>(130, 40, 1), tiled(24, 3).build().unwrap());
    let (mut factors, mut x) = (a.clone(), b.clone());
    let outcome = context.overlap(Routine::Ldl, Precision::F64, 130, |graph| {
        graph.solve(
            &graph.ldl(&graph.tiles_mut(factors.view_mut())?)?,
            &graph.tiles_mut(x.view_mut())?,
        )
    });
    outcome.unwrap();
    assert!(same_bits(x.view(), context.ldl(a).unwrap().solve(&b).unwrap().view()));
}

#[test]
fn saved_factors_come_back_with_their_bits() {
    for (symmetry, triangle) in [Symmetry::Hermitian, Symmetry::Symmetric]
        .into_iter()
        .flat_map(|it| TRIANGLES.map(|t| (it, t)))
    {
        let a = any_matrix::<c64>(&mut fastrand::Rng::with_seed(2), symmetry, 20);
        let factor = tilework::ldl_triangle(a, triangle, symmetry).unwrap();
        let (text, bytes) =
            (serde_json::to_string(&factor).unwrap(), postcard::to_allocvec(&factor).unwrap());
        let loaded: [Ldl<Matrix<c64>>; 2] =
            [serde_json::from_str(&text).unwrap(), postcard::from_bytes(&bytes).unwrap()];
        for loaded in loaded {
            assert_eq!((loaded.symmetry(), loaded.triangle()), (symmetry, triangle));
            assert!(same_bits(multiplied(&loaded).view(), multiplied(&factor).view()));
        }
        let error = serde_json::from_str::<tilework::Lu<Matrix<c64>>>(&text).unwrap_err();
        assert!(error.to_string().contains("it is from LDLᵀ, not LU"), "{error}");
    }
}

/// LAPACK's own tests of the drop-in check the storage itself.
fn lapack_storage<T: Element>() {
    for seed in 0..24 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        // In the larger ones, tiles are followed by an end that is one task.
        let (context, n) = match seed {
            0..4 => {
                (Context::builder().tile_size(49 + 8 * seed as usize).build().unwrap().into(), 430)
            }
            _ => (any_context(rng), rng.usize(1..130)),
        };
        let engine = || internal::engine(&context, Routine::Ldl, T::PRECISION, [n, n]).unwrap();
        let kind @ (symmetry, triangle) =
            ([Symmetry::Hermitian, Symmetry::Symmetric][rng.usize(..2)], TRIANGLES[rng.usize(..2)]);
        let a = any_matrix::<T>(rng, symmetry, n);
        let mut storage = stored(&a, triangle, rng.usize(..));
        let mut ipiv = vec![0; n];
        sytrf(&engine(), kind, storage.view_mut(), &mut ipiv).unwrap();
        for b in [1, 3, 5, 20, 90].map(|count| random::<T>(n, count, seed)) {
            let mut x = b.clone();
            sytrs(&engine(), kind, (storage.view(), &ipiv), x.view_mut()).unwrap();
            assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND, "seed {seed}");
        }
    }
}
in_every_precision!(lapacks_storage_solves_for_few_and_for_many_right_hand_sides, lapack_storage);
