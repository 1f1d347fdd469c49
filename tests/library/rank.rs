//! What least squares counts as dependent, in long columns and beside heavy rows.

use num_traits::Float;
use tilework::{Element, Error, Matrix, Real, c64};
use tilework_testing::{product, random, sines};

use crate::{any_context, in_every_precision, is_near, kernel_sets};

fn epsilon<T: Element>() -> f64 {
    T::Real::epsilon().widen()
}

fn distance<T: Element>(x: &Matrix<T>, truth: &Matrix<T>) -> f64 {
    let size = |x: T| x.cast::<c64>().norm();
    x.as_slice()
        .iter()
        .zip(truth.as_slice())
        .map(|(&x, &truth)| size(x - truth))
        .fold(0.0, f64::max)
}

#[test]
fn close_columns_and_high_powers_keep_their_information() {
    let s = sines(5000, 2);
    let close = Matrix::from_fn(5000, 2, |i, j| (s[(i, 0)] + 3e-5 * j as f64 * s[(i, 1)]) as f32);
    let b = Matrix::from_fn(5000, 1, |i, _| close[(i, 0)] + 3.0 * close[(i, 1)]);
    let point = |i: usize| i as f64 / 1999.0;
    let powers = Matrix::from_fn(2000, 9, |i, j| point(i).powi(j as i32) as f32);
    let chebyshev =
        Matrix::from_fn(2000, 1, |i, _| (8.0 * (2.0 * point(i) - 1.0).acos()).cos() as f32);
    for kernels in kernel_sets() {
        let context = tilework::Context::builder().kernels(kernels).build().unwrap();
        let fits = |a: &Matrix<f32>, b| {
            [context.least_squares(a, b), context.qr(a.clone()).unwrap().least_squares(b)]
                .map(Result::unwrap)
        };
        for fit in fits(&close, &b) {
            assert!(is_near(fit.solution().as_slice(), &[1.0, 3.0], 1e-2), "{kernels}: {fit:?}");
        }
        for fit in fits(&powers, &chebyshev) {
            let term = |i, j| f64::from(powers[(i, j)]) * f64::from(fit.solution()[(j, 0)]);
            let missed = |i| (0..9).map(|j| term(i, j)).sum::<f64>() - f64::from(chebyshev[(i, 0)]);
            let (residual, whole) =
                ((0..2000).map(|i| missed(i).powi(2)).sum::<f64>().sqrt(), 1000f64.sqrt());
            assert!(
                fit.rank() == 9 && residual < 0.1 * whole,
                "{kernels}: {}, {residual}",
                fit.rank()
            );
        }
    }
}

/// An intercept and a dummy for each of so many groups, which add up to it but for `gap`.
fn dummies<T: Element>(m: usize, groups: usize, is_sorted: bool, gap: f64) -> Matrix<T> {
    let group = |i: usize| if is_sorted { i * groups / m } else { i % groups };
    // The sign changes within each group, or the dummies could make up for it.
    let turn = |i: usize| if is_sorted { i } else { i / groups };
    let intercept = |i: usize| 0.7 * (1.0 + if turn(i).is_multiple_of(2) { gap } else { -gap });
    Matrix::from_fn(m, groups + 1, |i, j| {
        T::from_f64(if j == 0 { intercept(i) } else { 0.7 * f64::from(group(i) == j - 1) })
    })
}

fn long_columns<T: Element>() {
    for (m, groups, is_sorted) in
        [(1_000_000, 3, false), (1_000_000, 2, true), (80_000, 40, false), (9000, 300, true)]
    {
        let (a, b) = (dummies::<T>(m, groups, is_sorted, 0.0), vec![T::one(); m]);
        assert_eq!(tilework::least_squares(&a, &b[..]).unwrap().rank(), groups, "{m} rows");
        assert_eq!(
            tilework::qr(a).unwrap().least_squares(&b[..]).unwrap().rank(),
            groups,
            "{m} rows"
        );
        let a = dummies::<T>(m, groups, is_sorted, 40.0 * epsilon::<T>());
        assert_eq!(tilework::least_squares(&a, &b[..]).unwrap().rank(), groups + 1, "{m} rows");
    }
}
in_every_precision!(a_million_rows_tell_dependence_from_forty_roundings, long_columns);

#[test]
fn a_heavy_row_is_a_constraint() {
    let s = sines(50, 4);
    let a = Matrix::from_fn(50, 4, |i, j| s[(i, j)] * if i == 20 { 1e15 } else { 1.0 });
    let x = Matrix::from_fn(4, 1, |i, _| (i + 1) as f64);
    let b = product(a.view(), x.view());
    let fit = tilework::least_squares(&a, &b).unwrap();
    assert!(fit.rank() == 4 && is_near(fit.solution().as_slice(), x.as_slice(), 1e-12), "{fit:?}");
    assert!(matches!(
        tilework::qr(a).unwrap().least_squares(&b),
        Err(Error::DrownedRow { row: 1, .. })
    ));
}

#[test]
fn a_qr_factor_is_right_with_its_heavy_rows_on_top_and_refuses_otherwise() {
    for (m, heavy, weight) in
        [4, 50].into_iter().flat_map(|m| [(m, 0, 1e11), (m, 3, 1e11), (m, 3, 1e3)])
    {
        let (s, x) = (sines(m, 4), Matrix::from_fn(4, 1, |i, _| (i + 1) as f64));
        let a = Matrix::from_fn(m, 4, |i, j| s[(i, j)] * if i == heavy { weight } else { 1.0 });
        let (b, factor) = (product(a.view(), x.view()), tilework::qr(a).unwrap());
        let fit = factor.least_squares(&b).map(|fit| fit.into_solution());
        for found in (m == 4).then(|| factor.solve(&b)).into_iter().chain([fit]) {
            match found {
                Ok(found) => assert!(is_near(found.as_slice(), x.as_slice(), 1e-11), "{found:?}"),
                Err(error) => {
                    assert!(matches!(error, Error::DrownedRow { .. }) && heavy > 0 && weight > 1e3)
                }
            }
        }
    }
}

/// Heavy rows fix some unknowns, so the others have the fit of the light rows with those put in.
fn constraints<T: Element>() {
    let widest = if size_of::<T::Real>() == 4 { 40 } else { 200 };
    for seed in 0..120 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n) = (any_context(rng), rng.usize(2..12));
        let (m, fixed) = (rng.usize(3 * n..[60, 3000][seed as usize % 2]), rng.usize(1..n));
        let (light, sides, values) =
            (random::<T>(m, n, seed), random::<T>(m, 1, seed + 1), random::<T>(fixed, 1, seed + 2));
        let known = product(light.view().block(0..m, 0..fixed), values.view());
        let rest = Matrix::from_fn(m, 1, |i, _| sides[(i, 0)] - known[(i, 0)]);
        let free = context.least_squares(light.view().block(0..m, fixed..n), &rest).unwrap();
        let truth = Matrix::from_fn(n, 1, |i, _| {
            if i < fixed { values[(i, 0)] } else { free.solution()[(i - fixed, 0)] }
        });

        // Each constraint is given once or many times, as it is or mixed with the others.
        let mixing = T::from_f64([0.0, 0.5 / fixed as f64][rng.usize(..2)]);
        let mut rows: Vec<Vec<T>> = (0..m)
            .map(|i| (0..=n).map(|j| if j < n { light[(i, j)] } else { sides[(i, 0)] }).collect())
            .collect();
        let base = rng.i32(widest * 2 / 3..widest);
        for k in (0..fixed * [1, 2, 30][rng.usize(..3)]).map(|k| k % fixed) {
            let weight = T::from_f64(2f64.powi(base + rng.i32(0..10)));
            let mut row: Vec<T> = (0..n)
                .map(|j| {
                    if j == k {
                        weight
                    } else if j < fixed {
                        weight * mixing
                    } else {
                        T::zero()
                    }
                })
                .collect();
            row.push((0..fixed).map(|j| row[j] * values[(j, 0)]).sum());
            rows.insert(rng.usize(..=rows.len()), row);
        }
        let spread = [0, widest / 2][rng.usize(..2)];
        let units: Vec<T> =
            (0..n).map(|_| T::from_f64(2f64.powi(rng.i32(-spread..=spread)))).collect();
        let a = Matrix::from_fn(rows.len(), n, |i, j| rows[i][j] * units[j]);
        let fit =
            context.least_squares(&a, Matrix::from_fn(rows.len(), 1, |i, _| rows[i][n])).unwrap();
        let error =
            distance(&Matrix::from_fn(n, 1, |i, _| fit.solution()[(i, 0)] * units[i]), &truth);
        assert!(
            fit.rank() == n && error < 200.0 * epsilon::<T>(),
            "seed {seed}: rank {} of {n}, {error:e}",
            fit.rank()
        );
    }
}
in_every_precision!(sparse_and_repeated_constraints_hold_in_any_units, constraints);

fn weighted<T: Element>() {
    let widest = if size_of::<T::Real>() == 4 { 30 } else { 200 };
    for seed in 0..90 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n, rank]) = (
            any_context(rng),
            [[40, 12, 12], [15, 15, 15], [60, 14, 6], [10, 25, 6], [900, 9, 5]][seed as usize % 5],
        );
        let right = random::<T>(rank, n, seed + 1);
        let plain = if rank == n {
            random(m, n, seed)
        } else {
            product(random(m, rank, seed).view(), right.view())
        };
        let b = product(plain.view(), random(n, 2, seed + 2).view());
        let truth = context.least_squares(&plain, &b).unwrap();
        // The equations can all be met, so weights change nothing.
        let weights: Vec<T> =
            (0..m).map(|_| T::from_f64(2f64.powi(rng.i32(-widest..widest)))).collect();
        let weigh = |a: &Matrix<T>| Matrix::from_fn(m, a.cols(), |i, j| weights[i] * a[(i, j)]);
        let fit = context.least_squares(weigh(&plain), weigh(&b)).unwrap();
        let error = distance(fit.solution(), truth.solution());
        assert!(
            fit.rank() == rank && error < 1e4 * epsilon::<T>(),
            "seed {seed}: rank {}, {error:e}",
            fit.rank()
        );
    }
}
in_every_precision!(weights_change_neither_the_rank_nor_an_exact_solution, weighted);

#[test]
fn heavy_rows_that_disagree_meet_half_way() {
    for w in [1e5, 1e8, 1e15, 1e100] {
        let a = Matrix::from_rows(&[[1.0, 0.0], [0.0, 1.0], [w, w], [w, w]]);
        let fit = tilework::least_squares(a, [1.0, 2.0, w, 2.0 * w]).unwrap();
        let pull = 0.75 / (1.0 + 4.0 * w * w);
        assert!(
            is_near(fit.solution().as_slice(), &[0.25 + pull, 1.25 + pull], 1e-14),
            "{w}: {fit:?}"
        );
    }
}

#[test]
fn groups_in_their_own_units_do_not_drown_each_other() {
    for n in [3, 4] {
        let size = |i: usize| [1e12, 1.0, 1e-12][(i + 1) % 3];
        let a = Matrix::from_fn(30, n, |i, j| if i % 3 == j { size(i) } else { 0.0 });
        let b = Vec::from_iter((0..30).map(|i| size(i) * (i % 3 + 1) as f64));
        let fit = tilework::least_squares(&a, b).unwrap();
        assert!(is_near(fit.solution().as_slice(), &[1.0, 2.0, 3.0, 0.0][..n], 1e-14), "{fit:?}");
    }
}

#[test]
fn long_columns_in_single_precision_keep_q_orthogonal() {
    for (m, n) in [(1 << 20, 4), (1 << 18, 40)] {
        let a = Matrix::from_fn(m, n, |i, j| f32::from(i % (j + 1) == 0));
        for kernels in kernel_sets() {
            let context =
                tilework::Context::builder().kernels(kernels).tile_size(24).build().unwrap();
            let q = context.qr(a.clone()).unwrap().thin_q().unwrap();
            let columns: Vec<&[f32]> = q.as_slice().chunks(m).collect();
            let dot = |i: usize, j: usize| {
                columns[i]
                    .iter()
                    .zip(columns[j])
                    .map(|(&x, &y)| f64::from(x) * f64::from(y))
                    .sum::<f64>()
            };
            let errors =
                (0..n).flat_map(|j| (0..=j).map(move |i| (dot(i, j) - f64::from(i == j)).abs()));
            let worst = errors.fold(0.0, f64::max);
            println!("{m} × {n}, {kernels}: {worst:e}");
            assert!(worst < 5e-6, "{m} × {n}, {kernels}: {worst:e}");
        }
    }
}
