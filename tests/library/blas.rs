//! Products, triangular solves, and routines that share a graph.

use tilework::{
    Element, Error, Matrix, MatrixRef, Op, Precision, Real, Routine, Side, Triangle, Triangular,
};
use tilework_testing::{
    RESIDUAL_BOUND, Stored, adjoint, difference, dominant, product, random, same_bits,
    solve_residual,
};

use crate::{any_context, in_every_precision, tiled};

fn any_op(rng: &mut fastrand::Rng) -> Op {
    [Op::NONE, Op::TRANSPOSE, Op::CONJUGATE, Op::ADJOINT][rng.usize(..4)]
}

/// Each operation is its own inverse, so this also gives what to store.
fn after<T: Element>(op: Op, a: MatrixRef<'_, T>) -> Matrix<T> {
    match op {
        Op::NONE => a.to_matrix(),
        Op::TRANSPOSE => a.transposed().to_matrix(),
        Op::ADJOINT => adjoint(a),
        _ => adjoint(a.transposed()),
    }
}

fn stored_for<T: Element>(rng: &mut fastrand::Rng, a: &Matrix<T>) -> (Stored<T>, Op) {
    let op = any_op(rng);
    (Stored::new(after(op, a.view()).view(), rng.usize(..6)), op)
}

fn any_size(rng: &mut fastrand::Rng) -> usize {
    [rng.usize(..4), rng.usize(..160), rng.usize(..160)][rng.usize(..3)]
}

fn products<T: Element>() {
    for seed in 0..100 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, [m, n, k]) = (any_context(rng), [(); 3].map(|()| any_size(rng)));
        let (a, b, c) = (random::<T>(m, k, 1), random::<T>(k, n, 2), random::<T>(m, n, 3));
        let [alpha, beta] = [4, 5]
            .map(|seed| [T::zero(), T::one(), random(1, 1, seed)[(0, 0)]][rng.usize(..4).min(2)]);
        let mut expected = product(a.view(), b.view());
        expected.view_mut().update(|i, j, sum| alpha * sum + beta * c[(i, j)]);

        let ((a, op_a), (b, op_b), mut c) =
            (stored_for(rng, &a), stored_for(rng, &b), Stored::new(c.view(), rng.usize(..6)));
        if beta.is_zero() {
            c.view_mut().update(|_, _, _| T::from_f64(f64::NAN));
        }
        context.gemm(alpha, (a.view(), op_a), (b.view(), op_b), beta, c.view_mut()).unwrap();
        assert!(
            difference(expected.view(), c.view()) < RESIDUAL_BOUND && c.gaps_are_intact(),
            "seed {seed}"
        );
    }
}
in_every_precision!(gemm_follows_its_definition, products);

fn grams<T: Element>() {
    for seed in 0..80 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n, k, is_hermitian) =
            (any_context(rng), any_size(rng), any_size(rng), rng.bool());
        let (a, c, triangle) = (
            random::<T>(n, k, 1),
            dominant::<T>(n, 2),
            [Triangle::Lower, Triangle::Upper][rng.usize(..2)],
        );
        let [alpha, beta] = [-0.75, 0.25].map(T::from_f64);
        let mut expected = product(
            a.view(),
            after(if is_hermitian { Op::ADJOINT } else { Op::TRANSPOSE }, a.view()).view(),
        );
        expected.view_mut().update(|i, j, sum| {
            if triangle.contains(i, j) { alpha * sum + beta * c[(i, j)] } else { c[(i, j)] }
        });

        let ((a, op), mut c) = (stored_for(rng, &a), Stored::new(c.view(), rng.usize(..6)));
        if is_hermitian {
            context.herk(triangle, alpha.re(), (a.view(), op), beta.re(), c.view_mut()).unwrap();
            assert!((0..n).all(|i| c.view()[(i, i)].im().widen() == 0.0));
        } else {
            context.syrk(triangle, alpha, (a.view(), op), beta, c.view_mut()).unwrap();
        }
        assert!(
            difference(expected.view(), c.view()) < RESIDUAL_BOUND && c.gaps_are_intact(),
            "seed {seed}"
        );
    }
}
in_every_precision!(syrk_and_herk_change_one_triangle, grams);

fn solves<T: Element>() {
    for seed in 0..100 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (context, n, count, op) = (any_context(rng), any_size(rng), any_size(rng), any_op(rng));
        let (is_lower, is_unit, entries) = (rng.bool(), rng.bool(), random::<T>(n, n, 1));
        let with = |diagonal: T, other: T| {
            let off =
                |i, j| if (i > j) == is_lower { entries[(i, j)] * T::from_f64(0.1) } else { other };
            Matrix::from_fn(n, n, |i, j| {
                if i != j {
                    off(i, j)
                } else if is_unit {
                    diagonal
                } else {
                    entries[(i, i)] + T::from_f64(2.0)
                }
            })
        };
        let (nan, whole) = (T::from_f64(f64::NAN), after(op, with(T::one(), T::zero()).view()));
        let stored = Stored::new(with(nan, nan).view(), rng.usize(..6));
        let a = if is_lower {
            Triangular::lower(stored.view())
        } else {
            Triangular::upper(stored.view())
        };
        let (a, b) = (if is_unit { a.unit() } else { a }, random::<T>(n, count, 2));

        let [mut left, mut right] =
            [b.view(), b.view().transposed()].map(|b| Stored::new(b, rng.usize(..6)));
        let alpha = T::from_f64([1.0, -0.5][rng.usize(..2)]);
        let b = Matrix::from_fn(n, count, |i, j| alpha * b[(i, j)]);
        context.trsm(Side::Left, alpha, (a, op), left.view_mut()).unwrap();
        context.trsm(Side::Right, alpha, (a, op), right.view_mut()).unwrap();
        assert!(
            solve_residual(whole.view(), left.view(), b.view()) < RESIDUAL_BOUND,
            "seed {seed}"
        );
        assert!(
            solve_residual(whole.view().transposed(), right.view().transposed(), b.view())
                < RESIDUAL_BOUND,
            "seed {seed}"
        );
    }
}
in_every_precision!(trsm_reads_one_triangle, solves);

#[test]
fn shapes_that_do_not_fit_and_zero_diagonals_are_refused() {
    let (a, mut c) = (Matrix::<f64>::zeros(2, 3), Matrix::identity(2));
    let message =
        tilework::gemm(1.0, (&a, Op::NONE), (&a, Op::NONE), 0.0, &mut c).unwrap_err().to_string();
    assert_eq!(message, "the rows of op(B): there are 2, and there must be 3");
    let zeros = (Triangular::upper(a.view().block(0..2, 0..2)), Op::NONE);
    assert!(matches!(
        tilework::trsm(Side::Left, 2.0, zeros, &mut c),
        Err(Error::Singular { index: 1, .. })
    ));
    assert_eq!(c, Matrix::identity(2));
}

fn solve_in_one_graph(
    context: &tilework::Context,
    routine: Routine,
    mut a: Matrix<f64>,
    mut b: Matrix<f64>,
) -> Result<Matrix<f64>, Error> {
    context.overlap(routine, Precision::F64, a.rows(), |graph| {
        let (a, b) = (graph.tiles_mut(a.view_mut())?, graph.tiles_mut(b.view_mut())?);
        let factor = match routine {
            Routine::Cholesky => graph.cholesky(&a),
            Routine::Lu => graph.lu(&a),
            Routine::Qr => graph.qr(&a),
            _ => graph.ldl(&a),
        };
        graph.solve(&factor?, &b)
    })?;
    Ok(b)
}

#[test]
fn one_graph_gives_the_bits_of_separate_calls() {
    let (context, a, b) =
        (tiled(32, 3).build().unwrap(), dominant::<f64>(200, 1), random(200, 40, 2));
    let separate = [
        context.cholesky(a.clone()).unwrap().solve(&b),
        context.lu(a.clone()).unwrap().solve(&b),
        context.qr(a.clone()).unwrap().solve(&b),
        context.ldl(a.clone()).unwrap().solve(&b),
    ];
    for (&routine, expected) in Routine::ALL.iter().zip(separate) {
        let found = solve_in_one_graph(&context, routine, a.clone(), b.clone()).unwrap();
        assert!(same_bits(found.view(), expected.unwrap().view()), "{routine}");
    }
    let singular = Matrix::from_fn(200, 200, |i, j| if j == 150 { 0.0 } else { a[(i, j)] });
    let outcome = solve_in_one_graph(&context, Routine::Lu, singular, b);
    assert!(matches!(outcome, Err(Error::Singular { index: 151, .. })));
}

#[test]
fn pivots_and_scalars_can_be_taken_out_of_a_graph() {
    let (context, a) = (tiled(16, 2).build().unwrap(), random::<f64>(70, 50, 1));
    let (mut for_lu, mut for_qr, mut swaps, mut tau) = (a.clone(), a.clone(), vec![], vec![]);
    let outcome = context.overlap(Routine::Lu, Precision::F64, 70, |graph| {
        graph.copy_swaps(&graph.lu(&graph.tiles_mut(for_lu.view_mut())?)?, &mut swaps);
        graph.copy_tau(&graph.qr(&graph.tiles_mut(for_qr.view_mut())?)?, &mut tau);
        Ok(())
    });
    assert!(outcome.is_ok());
    assert_eq!(
        (&swaps[..], tau),
        (context.lu(a.clone()).unwrap().swaps(), context.qr(a).unwrap().tau())
    );
}

#[test]
fn a_solve_starts_before_its_factorisation_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let context = tiled(32, 1).policy("prio").trace(&path).build().unwrap();
    solve_in_one_graph(&context, Routine::Cholesky, dominant(320, 1), random(320, 1, 2)).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let starts = |name: &'static str| {
        let events = trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |event| event["name"] == name);
        events.map(|event| event["ts"].as_f64().unwrap())
    };
    let end = starts("potrf").fold(0.0, f64::max);
    assert!(starts("trsm_left").any(|start| start < end));
}
