//! Inputs that other libraries have got wrong, through all three factorisations.

use tilework::{Context, Error, Matrix, Precision, Routine, Triangle};
use tilework_testing::{
    cholesky_residual, lu_residual, min_index, orthogonality, qr_residual, sines, sines_squared,
};

use crate::tiled;

/// With tiles of 64. A scaled residual of 2 is a relative one under 10⁻¹³.
pub fn check_ragged_tiles(context: &Context) {
    const SIZES: [usize; 5] = [63, 64, 65, 129, 193];
    for a in SIZES.map(sines_squared) {
        let factor = context.cholesky(a.clone()).unwrap();
        assert!(cholesky_residual(a.view(), factor.matrix(), Triangle::Lower) < 1.0);
    }
    for a in SIZES.iter().flat_map(|&m| SIZES.map(|n| sines(m, n))) {
        let (lu, qr) = (context.lu(a.clone()).unwrap(), context.qr(a.clone()).unwrap());
        assert!(lu_residual(a.view(), lu.matrix(), &lu.permutation()) < 1.0);
        assert!(qr_residual(a.view(), qr.matrix(), &qr.tau()) < 2.0);
        assert!(orthogonality(qr.thin_q().unwrap().view()) < 2.0);
    }
}

#[test]
fn ragged_last_tiles_are_factored() {
    check_ragged_tiles(&tiled(64, 2).build().unwrap());
}

#[test]
fn a_failure_in_the_fourth_tile_has_its_place_in_the_whole() {
    let (mut indefinite, mut singular) = (min_index::<f64>(300), min_index::<f64>(300));
    for k in [200, 280] {
        indefinite[(k, k)] -= 2.0;
        (0..300).for_each(|i| singular[(i, k)] = 0.0);
    }
    let context = tiled(64, 2).build().unwrap();
    let error = context.cholesky(indefinite).unwrap_err();
    assert!(matches!(error, Error::NotPositiveDefinite { minor: 201, .. }), "{error}");
    let error = context.lu(singular).unwrap().solve([1.0; 300]).unwrap_err();
    assert!(matches!(error, Error::Singular { index: 201, .. }), "{error}");
}

#[test]
fn no_factorisation_takes_nan_or_infinity() {
    let spoilt = |x| {
        let mut a = min_index::<f64>(5);
        a[(3, 3)] = x;
        a
    };
    for a in [spoilt(f64::NAN), spoilt(f64::INFINITY), Matrix::from_fn(9, 9, |_, _| f64::NAN)] {
        for context in [Context::shared().unwrap(), &tiled(2, 2).build().unwrap()] {
            let errors = [
                context.cholesky(a.clone()).err(),
                context.lu(a.clone()).err(),
                context.qr(a.clone()).err(),
            ];
            assert!(
                errors.iter().all(|it| matches!(it, Some(Error::NotFinite { .. }))),
                "{errors:?}"
            );
        }
    }
}

#[test]
fn a_small_solve_involves_no_other_thread_and_no_gpu() {
    // An installed tuning might choose otherwise.
    crate::process::alone(&[("XDG_CONFIG_DIRS", "/nowhere")], || {
        let context = Context::shared().unwrap();
        for n in [4, 16, 48] {
            let (a, b) = (sines_squared(n), vec![1.0; n]);
            context.cholesky(a.clone()).unwrap().solve(&b).unwrap();
            context.lu(a.clone()).unwrap().solve(&b).unwrap();
            context.qr(a).unwrap().solve(&b).unwrap();
            let gpus = |&routine| context.plan(routine, Precision::F64, n).plan.gpus;
            assert!(Routine::ALL.iter().flat_map(gpus).next().is_none());
        }
        assert_eq!(context.runtime().tasks_run(), 0);
    });
}
