//! Seeded matrices whose spectra are hard for some method.

use tilework::{Context, Element, Matrix};

use super::{assert_values, both_paths, checked_eigh, checked_svd, epsilon, with_values};
use crate::in_every_precision;

/// Each has n values from 0 to about 1.
fn spectra(n: usize, epsilon: f64, rng: &mut fastrand::Rng) -> Vec<(&'static str, Vec<f64>)> {
    let share = |k: usize| k as f64 / n as f64;
    let list = |value: &mut dyn FnMut(usize) -> f64| Vec::from_iter((0..n).map(value));
    vec![
        ("one cluster", list(&mut |k| 1.0 + 10.0 * k as f64 * epsilon)),
        (
            "clusters",
            list(&mut |k| {
                (k % 5) as f64 / 4.0 + rng.f64() * epsilon.powf(0.2 * (1 + k % 5) as f64)
            }),
        ),
        ("graded", list(&mut |k| epsilon.powf(share(k)))),
        ("graded past the rounding", list(&mut |k| 0.5_f64.powi(k.min(100) as i32))),
        ("repeated", list(&mut |k| (k % 3) as f64 / 2.0)),
        ("one large", list(&mut |k| if k == 0 { 1.0 } else { epsilon })),
        ("one small", list(&mut |k| if k == 0 { epsilon } else { 1.0 })),
        ("even", list(&mut |k| share(k))),
    ]
}

/// The two diagonals of matrices that need no reduction, and so reach divide and conquer as they are.
fn diagonals(
    n: usize,
    epsilon: f64,
    rng: &mut fastrand::Rng,
) -> Vec<(&'static str, Vec<[f64; 2]>)> {
    let list = |entries: &mut dyn FnMut(usize) -> [f64; 2]| Vec::from_iter((0..n).map(entries));
    let wilkinson =
        |k: usize, glue: f64| [(k % 21).abs_diff(10) as f64, if k % 21 == 20 { glue } else { 1.0 }];
    let graded = |k: usize| epsilon.powf(2.0 * k as f64 / n as f64);
    vec![
        ("glued", list(&mut |k| wilkinson(k, epsilon.sqrt()))),
        ("barely glued", list(&mut |k| wilkinson(k, 20.0 * epsilon))),
        ("Wilkinson's", list(&mut |k| [k.abs_diff(n / 2) as f64, 1.0])),
        ("second differences", list(&mut |_| [2.0, -1.0])),
        ("ones", list(&mut |_| [1.0, 1.0])),
        ("no diagonal", list(&mut |_| [0.0, 1.0])),
        ("Clement's", list(&mut |k| [0.0, (((k + 1) * (n - k - 1)) as f64).sqrt()])),
        ("falling", list(&mut |k| [graded(k); 2])),
        ("rising", list(&mut |k| [graded(n - k); 2])),
        (
            "wild",
            list(&mut |_| {
                [(); 2].map(|()| epsilon.powf(2.0 * rng.f64()).copysign(rng.f64() - 0.5))
            }),
        ),
        ("with zeros", list(&mut |_| [(); 2].map(|()| f64::from(rng.i8(-1..=1))))),
    ]
}

fn check<T: Element>(context: &Context, n: usize) {
    let mut rng = fastrand::Rng::with_seed(n as u64);
    for (name, mut values) in spectra(n, epsilon::<T>(), &mut rng) {
        values.sort_by(|a, b| b.total_cmp(a));
        let a = with_values::<T>([n + n / 8, n], &values, [1, 2]);
        assert_values(&checked_svd(context, a.view(), name), &values, (n, 1.0));
        values.iter_mut().step_by(3).for_each(|value| *value = -*value);
        values.sort_by(f64::total_cmp);
        let a = with_values::<T>([n, n], &values, [3, 3]);
        assert_values(&checked_eigh(context, a.view(), name), &values, (n, 1.0));
    }
    for (name, entries) in diagonals(n, epsilon::<T>(), &mut rng) {
        let entry = |i: usize, j: usize| {
            T::from_f64(j.checked_sub(i).and_then(|k| entries[i].get(k)).map_or(0.0, |x| *x))
        };
        checked_svd(context, Matrix::from_fn(n, n, entry).view(), name);
        checked_eigh(context, Matrix::from_fn(n, n, |i, j| entry(i.min(j), i.max(j))).view(), name);
    }
}

fn small<T: Element>() {
    let [whole, tiled] = both_paths();
    (1..=34).chain([63, 100]).for_each(|n| check::<T>(&whole, n));
    [13, 25, 70].into_iter().for_each(|n| check::<T>(&tiled, n));
}
in_every_precision!(hard_spectra_have_small_residuals_and_the_right_values, small);

#[test]
fn so_have_the_smallest_tiles() {
    for tile_size in 1..=3 {
        check::<tilework::c64>(&Context::builder().tile_size(tile_size).build().unwrap(), 11);
    }
}

#[test]
fn so_has_a_tree_of_several_tasks() {
    check::<f64>(&Context::builder().build().unwrap(), 450);
}

#[test]
#[ignore = "`tests/deep large` runs it"]
fn so_have_large_matrices() {
    let context = Context::builder().build().unwrap();
    check::<f64>(&context, 3000);
    check::<f32>(&context, 2000);
    check::<tilework::c32>(&context, 1000);
    check::<tilework::c64>(&context, 1100);
}
