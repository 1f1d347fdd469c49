//! Gaussian-process regression: fits a squared-exponential kernel's length and amplitude, and the
//! noise, by maximum likelihood, and then predicts.
//!
//!     cargo run --example gaussian_process

use std::f64::consts::TAU;

use tilework::{Cholesky, Error, Matrix};

const POINTS: usize = 1000;
const NOISE: f64 = 0.1;

fn truth(x: f64) -> f64 {
    (2.0 * x).sin() + x / 5.0
}

struct Process<'a> {
    x: &'a [f64],
    y: &'a [f64],
    length: f64,
    amplitude: f64,
    noise: f64,
    /// Of the observations' covariance K.
    factor: Cholesky<Matrix<f64>>,
    /// K⁻¹·y
    alpha: Vec<f64>,
}

fn kernel(length: f64, amplitude: f64, distance: f64) -> f64 {
    // The floor keeps the products of far entries from being subnormal, which is slow.
    amplitude.powi(2) * (-(distance / length).powi(2) / 2.0).max(-40.0).exp()
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

impl<'a> Process<'a> {
    fn new(x: &'a [f64], y: &'a [f64], logarithms: [f64; 3]) -> Result<Self, Error> {
        let [length, amplitude, noise] = logarithms.map(f64::exp);
        let covariance = Matrix::from_fn(x.len(), x.len(), |i, j| {
            kernel(length, amplitude, x[i] - x[j]) + if i == j { noise.powi(2) } else { 0.0 }
        });
        let factor = tilework::cholesky(covariance)?;
        let alpha = factor.solve(y)?.into_vec();
        Ok(Self { x, y, length, amplitude, noise, factor, alpha })
    }

    fn log_likelihood(&self) -> f64 {
        -(dot(self.y, &self.alpha) + self.factor.log_det() + self.x.len() as f64 * TAU.ln()) / 2.0
    }

    /// In the logarithms of the parameters: ½·tr((α·αᵀ − K⁻¹)·∂K/∂θ).
    fn gradient(&self) -> Result<[f64; 3], Error> {
        let (inverse, mut gradient) = (self.factor.inverse()?, [0.0; 3]);
        for j in 0..self.x.len() {
            let weight = |i: usize| self.alpha[i] * self.alpha[j] - inverse[(i, j)];
            for i in 0..self.x.len() {
                let distance = self.x[i] - self.x[j];
                let term = weight(i) * kernel(self.length, self.amplitude, distance);
                gradient[0] += term * (distance / self.length).powi(2) / 2.0;
                gradient[1] += term;
            }
            gradient[2] += weight(j) * self.noise.powi(2);
        }
        Ok(gradient)
    }

    /// The mean and the standard deviation of the function at a point.
    fn predict(&self, at: f64) -> Result<(f64, f64), Error> {
        let k = Vec::from_iter(self.x.iter().map(|x| kernel(self.length, self.amplitude, x - at)));
        let v = self.factor.solve_lower(&k)?.into_vec();
        Ok((dot(&k, &self.alpha), (self.amplitude.powi(2) - dot(&v, &v)).sqrt()))
    }
}

fn main() -> Result<(), Error> {
    let mut rng = fastrand::Rng::with_seed(1);
    let x = Vec::from_iter((0..POINTS).map(|_| 10.0 * rng.f64()));
    let mut normal = || (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    let y = Vec::from_iter(x.iter().map(|&x| truth(x) + NOISE * normal()));

    // Each parameter's step grows while its slope keeps its sign, and halves when that turns.
    let (mut logarithms, mut steps) = ([0.0, 0.0, -1.0], [0.2_f64; 3]);
    for _ in 0..30 {
        let gradient = Process::new(&x, &y, logarithms)?.gradient()?;
        for k in 0..3 {
            steps[k] *= if gradient[k] * steps[k] > 0.0 { 1.2 } else { -0.5 };
            logarithms[k] += steps[k];
        }
    }

    let process = Process::new(&x, &y, logarithms)?;
    let Process { length, amplitude, noise, .. } = process;
    println!("length {length:.3}, amplitude {amplitude:.3}, noise {noise:.3} (it is {NOISE})");
    println!(
        "log-likelihood {:.2}, gradient {:.2?}",
        process.log_likelihood(),
        process.gradient()?
    );
    assert!((noise / NOISE - 1.0).abs() < 0.1);
    for at in [2.5, 7.0, 10.5] {
        let (mean, deviation) = process.predict(at)?;
        println!("f({at}) = {mean:.3} ± {deviation:.3} (it is {:.3})", truth(at));
        assert!((mean - truth(at)).abs() < 4.0 * deviation);
    }
    Ok(())
}
