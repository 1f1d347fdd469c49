//! The kernels of reductions against their definitions, on operands beside guard pages.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Scalar, c32, c64};
use tilework_kernels_cpu::{HasKernels, Operand, Product, Sweeps, WIDEST_BAND, sweep_start};
use tilework_testing::{adjoint, product, random};

use crate::guard_pages::Edge;
use crate::{in_every_precision, size, trials};

/// Each entry is a sum of so many terms, none over 2.
fn assert_near<T: Scalar>(found: MatrixRef<'_, T>, expected: &Matrix<T>, terms: usize, case: &str) {
    let allowed = T::from_f64(8.0 * terms as f64).re() * T::Real::epsilon();
    let found = found.to_matrix();
    assert_eq!(found.as_slice().len(), expected.as_slice().len());
    for (&found, &expected) in found.as_slice().iter().zip(expected.as_slice()) {
        assert!((found - expected).modulus() <= allowed, "{case}: {found:?} for {expected:?}");
    }
}

fn minus<T: Scalar>(a: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
    Matrix::from_fn(a.rows(), a.cols(), |i, j| a[(i, j)] - b[(i, j)])
}

fn outer<T: Scalar>(u: &Matrix<T>, v: &Matrix<T>) -> Matrix<T> {
    product(u.view(), adjoint(v.view()).view())
}

fn general_passes<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let ([m, n], is_last, rank) = ([(); 2].map(|()| 1 + size(rng)), rng.bool(), rng.usize(..3));
        let edge = |a: &Matrix<T>| Edge::new(a.clone(), is_last, false);
        let (given, z) = (random::<T>(m, n, 1), random::<T>(m, 1, 2));
        let terms = [3, 5].map(|seed| [random::<T>(m, 1, seed), random(n, 1, seed + 1)]);
        let expected =
            terms[..rank].iter().fold(given.clone(), |a, [u, v]| minus(&a, &outer(u, v)));

        let (mut a, mut y, mut own_z) = (edge(&given), edge(&random(n, 1, 7)), edge(&z));
        let mut own_terms = terms.each_ref().map(|term| term.each_ref().map(edge));
        let own_terms = own_terms.each_mut().map(|term| term.each_mut().map(|it| &*it.slice()));
        set.reductions().update(a.view_mut(), &own_terms[..rank], Some((own_z.slice(), y.slice())));
        assert_near(a.view(), &expected, 3, case);
        assert_near(y.view(), &product(adjoint(expected.view()).view(), z.view()), 3 * m, case);

        set.reductions().multiply(a.view_mut(), own_terms[0][1], own_z.slice());
        assert_near(own_z.view(), &product(expected.view(), terms[0][1].view()), 3 * n, case);
    });
}

fn hermitian_passes<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let (n, is_last, has_terms) = (1 + size(rng), rng.bool(), rng.bool());
        let (first, edge) = (rng.usize(..n), |a: &Matrix<T>| Edge::new(a.clone(), is_last, false));
        let mut given = random::<T>(n, n, 1);
        (0..n).for_each(|i| given[(i, i)] = T::from_real(given[(i, i)].re()));
        let [v, w, x] = [2, 3, 4].map(|seed| random::<T>(n, 1, seed));
        let updated = minus(&minus(&given, &outer(&v, &w)), &outer(&w, &v));
        let lower = Matrix::from_fn(n, n, |i, j| {
            (if has_terms && i >= j && j >= first { &updated } else { &given })[(i, j)]
        });
        let whole = Matrix::from_fn(n - first, n - first, |i, j| match i >= j {
            true => lower[(first + i, first + j)],
            false => lower[(first + j, first + i)].conjugate(),
        });

        let [mut a, mut own_v, mut own_w, mut own_x, mut y, mut rest] =
            [&given, &v, &w, &x, &x, &x].map(edge);
        set.reductions().update_hermitian(
            (a.view_mut(), first),
            has_terms.then_some([own_v.slice(), own_w.slice()]),
            Some((own_x.slice(), [y.slice(), rest.slice()])),
        );
        assert_near(a.view(), &lower, 3, case);
        let sum =
            Matrix::from_fn(n - first, 1, |i, _| y.slice()[first + i] + rest.slice()[first + i]);
        let expected = product(whole.view(), x.view().block(first..n, 0..1));
        assert_near(sum.view(), &expected, 3 * n, case);
    });
}

fn thin_products<T: HasKernels>() {
    trials::<T>(60, |set, rng, case| {
        let (m, [n, k]) = ([5, 12, 24, 48][rng.usize(..4)], [(); 2].map(|()| size(rng)));
        let (a, b, c) = (random::<T>(m, k, 1), random::<T>(n, k, 2), random::<T>(m, n, 3));
        let expected = minus(&c, &outer(&a, &b));
        let mut c = Edge::new(c, rng.bool(), false);
        let [mut a, mut b] = [a, b].map(|it| Edge::new(it, rng.bool(), rng.bool()));
        let operands =
            Product::subtract(Operand::new(a.view()), Operand::new(b.view()).conjugated());
        set.reductions().thin_product(operands, c.view_mut());
        assert_near(c.view(), &expected, k + 1, case);
    });
}

fn sweeps<T: HasKernels>() {
    trials::<T>(30, |set, rng, case| {
        let [n, cols] = [(); 2].map(|()| 1 + size(rng).min(120));
        let band = [1, 3, 24, 48, WIDEST_BAND][rng.usize(..5)].min(n);
        let (mut entries, given) =
            (random::<T>(sweep_start(n, n - 1), 1, 1), random::<T>(n, cols, 2));
        let mut expected = given.clone();
        for sweep in (0..n - 1).rev() {
            let own = &mut entries.as_mut_slice()[sweep_start(n, sweep)..][..n - 1 - sweep];
            for (top, v) in (sweep + 1..).step_by(band).zip(own.chunks_mut(band)) {
                v[0] = T::one();
                let tau = T::from_f64(2.0).divided(v.iter().map(|&x| x * x.conjugate()).sum());
                for z in expected.as_mut_slice().chunks_mut(n).map(|z| &mut z[top..]) {
                    let along = tau * v.iter().zip(&*z).map(|(v, &z)| v.conjugate() * z).sum::<T>();
                    z.iter_mut().zip(&*v).for_each(|(z, &v)| *z -= v * along);
                }
                v[0] = tau;
            }
        }
        let [mut entries, mut z] = [entries, given].map(|it| Edge::new(it, rng.bool(), false));
        set.reductions().apply_sweeps(
            Sweeps { entries: entries.slice(), band },
            z.view_mut(),
            || (),
        );
        assert_near(z.view(), &expected, n, case);
    });
}

in_every_precision!(
    a_pass_updates_and_multiplies: general_passes,
    a_hermitian_pass_keeps_to_its_triangle: hermitian_passes,
    thin_products_match_their_definition: thin_products,
    sweeps_are_their_reflectors_in_turn: sweeps
);
