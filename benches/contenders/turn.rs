//! One turn of one contender: the process that is started for it, and what that process does.

use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tilework::{Layout, Matrix, MatrixRef, Precision, Triangle, c32, c64};
use tilework_linalg::Description;
use tilework_testing::{
    RESIDUAL_BOUND, cholesky_probe, least_squares_residual, lu_probe, qr_probe, random,
    residual_from_probe, solve_residual,
};

use super::{Contender, Job, Library, Number, Problem, Result, Setup};
use crate::support::timing::median;

/// Above this order a warm-up on a leading block does as well as a whole call.
const LARGEST_WARM_UP: usize = 4096;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Task {
    /// Warm up for half this long, then call for this long, each at least once. The figure is the
    /// median call's seconds.
    Time(Duration),
    /// Call once. The figure is the growth of the peak resident memory, in bytes.
    Memory,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub figure: f64,
    /// The library's version and kernels.
    pub description: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Triangle")]
enum TriangleName {
    Lower,
    Upper,
}

#[derive(Serialize, Deserialize)]
struct Turn {
    library: Library,
    #[serde(with = "TriangleName")]
    triangle: Triangle,
    problem: Problem,
    task: Task,
}

impl Setup {
    /// Takes a turn in a new process. A wrong factor is an error.
    pub fn run(&self, problem: Problem, task: Task) -> Result<Outcome> {
        let turn = Turn { library: self.library.clone(), triangle: self.triangle, problem, task };
        let output = Command::new(std::env::current_exe()?)
            .args(["--bench", "--turn", &serde_json::to_string(&turn)?])
            .envs(self.environment.iter().cloned())
            .output()?;
        let printed = String::from_utf8_lossy(&output.stdout);
        // A peer that is set to be verbose prints before the outcome. MKL on TBB may crash after it,
        // as the process ends.
        serde_json::from_str(printed.lines().last().unwrap_or_default()).map_err(|_| {
            let said = format!("{printed}{}", String::from_utf8_lossy(&output.stderr));
            let (n, status) = (problem.n, output.status);
            format!("{self} failed at n = {n} ({status}): {}", said.trim()).into()
        })
    }
}

/// Takes the turn that [`Setup::run`] asks of this process, and prints its outcome.
pub fn serve(turn: &str) -> Result<()> {
    let turn: Turn = serde_json::from_str(turn)?;
    let outcome = match turn.problem.precision {
        Precision::F32 => turn.take::<f32>(),
        Precision::F64 => turn.take::<f64>(),
        Precision::C32 => turn.take::<c32>(),
        Precision::C64 => turn.take::<c64>(),
        other => Err(format!("there is no benchmark for {other}").into()),
    };
    println!("{}", serde_json::to_string(&outcome?)?);
    Ok(())
}

impl Turn {
    fn take<T: Number>(&self) -> Result<Outcome> {
        let (problem, m, n) = (self.problem, self.problem.n, self.problem.cols());
        let mut a = Matrix::<T>::try_zeros(m, n)?;
        a.view_mut().update(|i, j, _| Description::of(problem.job.routine()).test_entry(n, i, j));
        let b = random::<T>(m, 1, 2);
        // Every contender gets a matrix that starts on a cache line, as the peers' manuals advise,
        // and lies on huge pages, as NumPy's do.
        let mut storage = Matrix::from_fn(m * n + 64, 1, |_, _| T::from_f64(1.0));
        let storage = storage.as_mut_slice();
        let start = storage.as_ptr().addr().wrapping_neg() % 64 / size_of::<T>();
        let work = &mut storage[start..][..m * n];
        let mut contender = self.library.open::<T>(problem)?;
        let mut solution = Vec::new();
        let mut call = |part| {
            let seconds;
            (seconds, solution) = self.call(&mut *contender, [&a, &b], work, part)?;
            Ok(seconds)
        };

        let figure = match self.task {
            Task::Time(burst) => {
                repeat(burst / 2, || call(problem.at_most(LARGEST_WARM_UP)))?;
                median(repeat(burst, || call(problem))?)
            }
            Task::Memory => {
                let before = resident_bytes("VmRSS:")?;
                call(problem)?;
                resident_bytes("VmHWM:")? - before
            }
        };
        self.check(&*contender, [&a, &b], work, &solution)?;
        Ok(Outcome { figure, description: contender.describe()? })
    }

    /// Refills `work` with the leading block that `part` has, and gives the job's time on it and any
    /// solution.
    fn call<T: Number>(
        &self,
        contender: &mut dyn Contender<T>,
        [a, b]: [&Matrix<T>; 2],
        work: &mut [T],
        part: Problem,
    ) -> Result<(f64, Vec<T>)> {
        let n = part.n;
        let (work, mut b) = (&mut work[..n * part.cols()], b.as_slice()[..n].to_vec());
        for (to, from) in work.chunks_exact_mut(n).zip(a.as_slice().chunks_exact(a.rows())) {
            to.copy_from_slice(&from[..n]);
        }
        if T::IS_COMPLEX && self.triangle == Triangle::Upper && part.job != Job::Ldl {
            // Aᵀ, whose upper factor is the transpose of A's lower one.
            work.iter_mut().for_each(|entry| *entry = entry.conjugate());
        }
        let (mut solution, start) = (Vec::new(), Instant::now());
        match part.job {
            Job::Lu => contender.lu(work, n)?,
            Job::Qr => contender.qr(work, n)?,
            Job::LeastSquares => solution = contender.fit(work, &mut b)?,
            Job::Mixed => solution = contender.solve(work, &mut b)?,
            Job::Ldl => solution = contender.hesv(work, &mut b, self.triangle)?,
            Job::Cholesky | Job::TileCholesky => contender.cholesky(work, n, self.triangle)?,
        }
        Ok((start.elapsed().as_secs_f64(), solution))
    }

    fn check<T: Number>(
        &self,
        contender: &dyn Contender<T>,
        [a, b]: [&Matrix<T>; 2],
        work: &[T],
        x: &[T],
    ) -> Result<()> {
        let layout = match self.triangle {
            Triangle::Lower => Layout::column_major(a.rows(), a.cols()),
            Triangle::Upper => Layout::row_major(a.rows(), a.cols()),
        };
        let (a, b, factors) = (a.view(), b.view(), MatrixRef::new(work, layout)?);
        let (x, estimate) =
            (MatrixRef::from_column(x), |probe| residual_from_probe(probe, a.cols()));
        judge(match self.problem.job {
            Job::Lu => estimate(lu_probe(a, factors, &contender.permutation())),
            Job::Qr => estimate(qr_probe(a, factors, &contender.tau())),
            Job::LeastSquares if a.rows() > a.cols() => least_squares_residual(a, x, b),
            Job::LeastSquares | Job::Mixed | Job::Ldl => scaled_solve_residual(a, x, b),
            Job::Cholesky | Job::TileCholesky => estimate(cholesky_probe(a, factors)),
        })
    }
}

/// The bound is for the orders of LAPACK's tests, and LU's growth goes as √n.
fn scaled_solve_residual<T: Number>(
    a: MatrixRef<'_, T>,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    solve_residual(a, x, b) / (a.rows() as f64).sqrt()
}

fn judge(residual: f64) -> Result<()> {
    if residual < RESIDUAL_BOUND {
        Ok(())
    } else {
        Err(format!("the result is wrong: its scaled residual is {residual:.1e}").into())
    }
}

/// The results of calling until `duration` has passed: at least one.
fn repeat(duration: Duration, mut call: impl FnMut() -> Result<f64>) -> Result<Vec<f64>> {
    let start = Instant::now();
    let mut results = vec![call()?];
    while start.elapsed() < duration {
        results.push(call()?);
    }
    Ok(results)
}

fn resident_bytes(key: &str) -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(key)).ok_or("no memory figures")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0)
}
