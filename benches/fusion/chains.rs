//! The chains, and the same arithmetic in plain loops.

use tilework::runtime::Part::{All, Block, Columns, Rows};
use tilework::runtime::{Chain, ChainError, Grain};
use tilework::{Matrix, MatrixMut, MatrixRef};

pub const ORDER: usize = 4000;
const LENGTH: usize = 1 << 22;
pub const ALPHA: f64 = 1.5;
pub const BETA: f64 = 1.25;

type Maker = fn() -> Workload;
pub const CHAINS: [(&str, Maker); 3] = [("gemver", gemver), ("atax", atax), ("cg-step", cg_step)];

type Arrays = [Matrix<f64>];

pub struct Workload {
    pub arrays: Vec<Matrix<f64>>,
    build: fn(&mut Arrays) -> Result<Chain<'_>, ChainError>,
    plainly: fn(&mut Arrays),
}

impl Workload {
    fn new(
        shapes: &[[usize; 2]],
        build: fn(&mut Arrays) -> Result<Chain<'_>, ChainError>,
        plainly: fn(&mut Arrays),
    ) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let arrays = shapes.iter().map(|&[m, n]| Matrix::from_fn(m, n, |_, _| 1.0 + rng.f64()));
        Self { arrays: arrays.collect(), build, plainly }
    }

    pub fn chain(&mut self) -> Chain<'_> {
        (self.build)(&mut self.arrays).expect("the chain is sound")
    }

    pub fn check(&mut self, grain: &Grain) {
        self.check_by(|workload| grain.run(&mut workload.chain()).expect("no operation panics"));
    }

    pub fn check_by(&mut self, run: impl FnOnce(&mut Self)) {
        let mut expected = self.arrays.clone();
        (self.plainly)(&mut expected);
        run(self);
        for (found, expected) in self.arrays.iter().zip(&expected) {
            let is_close = |(x, y): (&f64, &f64)| (x - y).abs() <= 1e-11 * y.abs().max(1.0);
            assert!(
                found.as_slice().iter().zip(expected.as_slice()).all(is_close),
                "a result is wrong"
            );
        }
    }
}

/// Runs a loop with the processor's widest vectors, as a BLAS does.
macro_rules! vectorised {
    ($work:expr) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || $work,
        )
    };
}

fn of(a: MatrixRef<'_, f64>, j: usize) -> &[f64] {
    a.column(j).expect("it is stored by columns")
}

fn of_mut<'a>(a: &'a mut MatrixMut<'_, f64>, j: usize) -> &'a mut [f64] {
    a.column_mut(j).expect("it is stored by columns")
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
    let sums = vectorised!({
        let mut sums = [0.0; 16];
        for (x, y) in x.iter().zip(y) {
            for lane in 0..16 {
                sums[lane] += x[lane] * y[lane];
            }
        }
        sums
    });
    sums.into_iter().chain(x_rest.iter().zip(y_rest).map(|(x, y)| x * y)).sum()
}

/// y ← y + α·A·x.
fn add_product(alpha: f64, a: MatrixRef<'_, f64>, x: impl Fn(usize) -> f64, y: &mut [f64]) {
    let whole = a.cols() / 4 * 4;
    for j in (0..whole).step_by(4) {
        let ([p, q, r, s], x) = (four(a, j, y.len()), [0, 1, 2, 3].map(|k| alpha * x(j + k)));
        vectorised!(for (i, y) in y.iter_mut().enumerate() {
            *y += x[0] * p[i] + x[1] * q[i] + (x[2] * r[i] + x[3] * s[i]);
        });
    }
    for (column, x) in (whole..a.cols()).map(|j| (of(a, j), alpha * x(j))) {
        vectorised!(for (y, p) in y.iter_mut().zip(column) {
            *y += x * p;
        });
    }
}

/// Four columns at a time load each vector beside them once, as in a BLAS.
#[inline(always)]
fn four(a: MatrixRef<'_, f64>, j: usize, len: usize) -> [&[f64]; 4] {
    [0, 1, 2, 3].map(|k| &of(a, j + k)[..len])
}

/// x ← x + β·Aᵀ·y.
fn add_projection(beta: f64, a: MatrixRef<'_, f64>, y: &[f64], x: &mut [f64]) {
    let (whole, (chunks, rest)) = (a.cols() / 4 * 4, y.as_chunks::<8>());
    for j in (0..whole).step_by(4) {
        let columns = four(a, j, y.len()).map(<[f64]>::as_chunks::<8>);
        let sums = vectorised!({
            let ([p, q, r, s], mut sums) = (columns.map(|it| it.0), [[0.0; 8]; 4]);
            for ((y, (p, q)), (r, s)) in chunks.iter().zip(p.iter().zip(q)).zip(r.iter().zip(s)) {
                for lane in 0..8 {
                    sums[0][lane] += p[lane] * y[lane];
                    sums[1][lane] += q[lane] * y[lane];
                    sums[2][lane] += r[lane] * y[lane];
                    sums[3][lane] += s[lane] * y[lane];
                }
            }
            sums
        });
        (0..4).for_each(|k| {
            x[j + k] += beta * (sums[k].iter().sum::<f64>() + dot(columns[k].1, rest))
        });
    }
    (whole..a.cols()).for_each(|j| x[j] += beta * dot(of(a, j), y));
}

/// A ← A + U·Vᵀ, of rank two.
fn add_outer(mut a: MatrixMut<'_, f64>, u: MatrixRef<'_, f64>, v: MatrixRef<'_, f64>) {
    let (mut j, terms) = (0, || of(u, 0).iter().zip(of(u, 1)));
    while a.cols() >= 4 {
        let (left, right) = a.split_cols(4);
        let (first, second) = left.split_cols(2);
        let ((mut p, mut q), (mut r, mut s)) = (first.split_cols(1), second.split_cols(1));
        let [p, q, r, s] = [&mut p, &mut q, &mut r, &mut s].map(|it| of_mut(it, 0).iter_mut());
        let v = [0, 1, 2, 3].map(|k| [v[(j + k, 0)], v[(j + k, 1)]]);
        vectorised!(for (((p, q), (r, s)), (x, y)) in p.zip(q).zip(r.zip(s)).zip(terms()) {
            *p += v[0][0] * x + v[0][1] * y;
            *q += v[1][0] * x + v[1][1] * y;
            *r += v[2][0] * x + v[2][1] * y;
            *s += v[3][0] * x + v[3][1] * y;
        });
        (a, j) = (right, j + 4);
    }
    (0..a.cols()).for_each(|at| add_product(1.0, u, |k| v[(j + at, k)], of_mut(&mut a, at)));
}

/// A ← A + U·Vᵀ of rank two, x ← x + β·Aᵀ·y + z, w ← w + α·A·x.
pub fn gemver() -> Workload {
    let [square, pair, vector] = [[ORDER; 2], [ORDER, 2], [ORDER, 1]];
    fn build(arrays: &mut Arrays) -> Result<Chain<'_>, ChainError> {
        let ([a, u, v, y, z, x, w], mut chain) =
            (<&mut [_; 7]>::try_from(arrays).expect("there are seven"), Chain::new(ORDER, ORDER));
        let ([u, v, y, z], [a, x, w]) =
            ([u, v, y, z].map(|it| chain.lend(&*it)), [a, x, w].map(|it| chain.lend_mut(it)));
        chain.add("update", (a.write(Block), u.read(Rows), v.read(Columns)), |_, (a, u, v)| {
            add_outer(a, u, v)
        })?;
        chain.add(
            "project",
            (a.read(Block), y.read(Rows), x.sum(Columns)),
            |_, (a, y, mut x)| {
                add_projection(BETA, a, of(y, 0), of_mut(&mut x, 0));
            },
        )?;
        chain.add("shift", (x.write(Columns), z.read(Columns)), |_, (mut x, z)| {
            x.update(|j, _, x| x + z[(j, 0)])
        })?;
        chain.add(
            "multiply",
            (a.read(Block), x.read(Columns), w.sum(Rows)),
            |_, (a, x, mut w)| {
                add_product(ALPHA, a, |j| x[(j, 0)], of_mut(&mut w, 0));
            },
        )?;
        Ok(chain)
    }
    Workload::new(&[square, pair, pair, vector, vector, vector, vector], build, |arrays| {
        let [a, u, v, y, z, x, w] = arrays else { unreachable!() };
        a.view_mut().update(|i, j, a| a + u[(i, 0)] * v[(j, 0)] + u[(i, 1)] * v[(j, 1)]);
        entries().for_each(|(i, j)| x[(j, 0)] += BETA * a[(i, j)] * y[(i, 0)]);
        (0..ORDER).for_each(|j| x[(j, 0)] += z[(j, 0)]);
        entries().for_each(|(i, j)| w[(i, 0)] += ALPHA * a[(i, j)] * x[(j, 0)]);
    })
}

fn entries() -> impl Iterator<Item = (usize, usize)> {
    (0..ORDER).flat_map(|j| (0..ORDER).map(move |i| (i, j)))
}

/// t ← A·x, y ← y + Aᵀ·t. The products fuse only in blocks of rows, which run across the columns.
fn atax() -> Workload {
    fn build(arrays: &mut Arrays) -> Result<Chain<'_>, ChainError> {
        let ([a, x, t, y], mut chain) =
            (<&mut [_; 4]>::try_from(arrays).expect("there are four"), Chain::new(ORDER, ORDER));
        let ([a, x], [t, y]) =
            ([a, x].map(|it| chain.lend(&*it)), [t, y].map(|it| chain.lend_mut(it)));
        chain.add("clear", t.write(Rows), |_, mut t| t.fill(0.0))?;
        chain.add(
            "multiply",
            (a.read(Block), x.read(Columns), t.sum(Rows)),
            |_, (a, x, mut t)| {
                add_product(1.0, a, |j| x[(j, 0)], of_mut(&mut t, 0));
            },
        )?;
        chain.add(
            "project",
            (a.read(Block), t.read(Rows), y.sum(Columns)),
            |_, (a, t, mut y)| {
                add_projection(1.0, a, of(t, 0), of_mut(&mut y, 0));
            },
        )?;
        Ok(chain)
    }
    Workload::new(&[[ORDER; 2], [ORDER, 1], [ORDER, 1], [ORDER, 1]], build, |arrays| {
        let [a, x, t, y] = arrays else { unreachable!() };
        t.view_mut().fill(0.0);
        entries().for_each(|(i, j)| t[(i, 0)] += a[(i, j)] * x[(j, 0)]);
        entries().for_each(|(i, j)| y[(j, 0)] += a[(i, j)] * t[(i, 0)]);
    })
}

/// The vector work of preconditioned conjugate gradients: x ← x + α·p, r ← r − α·q, z ← r / d, and
/// ρ ← ρ + r·z.
fn cg_step() -> Workload {
    fn build(arrays: &mut Arrays) -> Result<Chain<'_>, ChainError> {
        let ([p, q, d, x, r, z, rho], mut chain) =
            (<&mut [_; 7]>::try_from(arrays).expect("there are seven"), Chain::new(LENGTH, 1));
        let ([p, q, d], [x, r, z, rho]) = (
            [p, q, d].map(|it| chain.lend(&*it).read(Block)),
            [x, r, z, rho].map(|it| chain.lend_mut(it)),
        );
        chain.add("x", (x.write(Block), p), |_, (mut x, p)| {
            add_product(ALPHA, p, |_| 1.0, of_mut(&mut x, 0))
        })?;
        chain.add("r", (r.write(Block), q), |_, (mut r, q)| {
            add_product(-ALPHA, q, |_| 1.0, of_mut(&mut r, 0))
        })?;
        chain.add("z", (z.write(Block), r.read(Block), d), |_, (mut z, r, d)| {
            let (z, r, d) = (of_mut(&mut z, 0), of(r, 0), of(d, 0));
            vectorised!(for ((z, r), d) in z.iter_mut().zip(r).zip(d) {
                *z = r / d;
            });
        })?;
        chain.add("rho", (r.read(Block), z.read(Block), rho.sum(All)), |_, (r, z, mut rho)| {
            rho[(0, 0)] += dot(of(r, 0), of(z, 0))
        })?;
        Ok(chain)
    }
    let mut shapes = [[LENGTH, 1]; 7];
    shapes[6] = [1, 1];
    Workload::new(&shapes, build, |arrays| {
        let [p, q, d, x, r, z, rho] = arrays else { unreachable!() };
        let mut sum = 0.0;
        for i in (0..LENGTH).map(|i| (i, 0)) {
            x[i] += ALPHA * p[i];
            r[i] -= ALPHA * q[i];
            z[i] = r[i] / d[i];
            sum += r[i] * z[i];
        }
        rho[(0, 0)] += sum;
    })
}
