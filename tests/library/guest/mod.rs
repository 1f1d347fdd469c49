//! The library inside other people's programs.

mod callers;
mod forks;
mod manners;
mod scarcity;
#[allow(unsafe_code)]
mod system;

use std::time::Duration;

use tilework::{Context, Matrix};

/// Whether the factor of scale² times the matrix of min(i, j) is `scale` throughout.
fn factors(context: &Context, n: usize, scale: f64) -> bool {
    let mut a = Matrix::from_fn(n, n, |i, j| scale * scale * (i.min(j) + 1) as f64);
    context.cholesky(&mut a).is_ok()
        && (0..n).all(|j| (j..n).all(|i| (a[(i, j)] / scale - 1.0).abs() < 1e-10))
}

/// The threads of all pools, once there are as many as expected. One that starts names itself a
/// moment later, and one that is told to end takes a moment too.
fn pool_threads(expected: usize) -> Vec<i32> {
    let named = || -> Vec<i32> {
        let is_ours = |id: &i32| {
            system::status(*id, "Name").is_some_and(|name| name.starts_with("tilework-"))
        };
        system::threads().into_iter().filter(is_ours).collect()
    };
    _ = (0..2000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        named().len() == expected
    });
    named()
}
