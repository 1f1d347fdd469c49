//! The drivers for the SVD. Each checks its arguments in LAPACK's order, and both run one method.

use tilework::{Element, Error, MatrixMut, Routine, Vectors};
use tilework_linalg::{lapack, svd};

use crate::arguments::{Array, Letter, Number, Shaped, Strided, nan};
use crate::engine::engine;
use crate::stop::{Outcome, Stop};
use crate::workspace::{Workspace, quadratic};

/// Which vectors of one side are wanted, and where.
#[derive(Clone, Copy, PartialEq)]
enum Job {
    Apart(Vectors),
    /// The thin ones, in place of A.
    Over,
}

const JOBS: [(u8, Job); 4] = [
    (b'N', Job::Apart(Vectors::None)),
    (b'S', Job::Apart(Vectors::Thin)),
    (b'A', Job::Apart(Vectors::Full)),
    (b'O', Job::Over),
];

/// The arrays of a call: A, U and Vᴴ.
struct Arrays<'a, T> {
    shaped: [Shaped<'a, T>; 3],
    jobs: [Job; 2],
    count: usize,
}

impl<'a, T: Element> Arrays<'a, T> {
    fn new(
        jobs: [Job; 2],
        [m, n]: [usize; 2],
        [a, u, vt]: [Strided<'a, T>; 3],
    ) -> Result<Self, Stop> {
        let shape = |job, len: usize| match job {
            Job::Apart(Vectors::Full) => [len, len],
            Job::Apart(Vectors::Thin) => [len, m.min(n)],
            _ => [0, 0],
        };
        let ([u_rows, u_cols], [vt_cols, vt_rows]) = (shape(jobs[0], m), shape(jobs[1], n));
        let shaped = [a.shaped(m, n)?, u.shaped(u_rows, u_cols)?, vt.shaped(vt_rows, vt_cols)?];
        Ok(Self { shaped, jobs, count: m.min(n) })
    }

    fn decompose(self, s: Array<T::Real>, failed: fn(Error) -> Stop) -> Outcome {
        let Self { shaped: [a, u, vt], jobs, count } = self;
        let (mut a, u, vt, s) = (a.write(None)?, u.output()?, vt.output()?, s.output(count)?);
        if count == 0 {
            return Ok(());
        }
        s.fill(nan());
        let wanted =
            jobs.map(|job| if let Job::Apart(vectors) = job { vectors } else { Vectors::Thin });
        let engine = engine(Routine::Svd, a.view())?;
        let (left, values, mut right) =
            svd::svd(&engine, a.view_mut(), wanted).map_err(failed)?.into_parts();
        s.copy_from_slice(&values);
        if T::IS_COMPLEX {
            right.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
        }
        let [u, v]: [MatrixMut<'_, T>; 2] = match jobs {
            [Job::Over, _] => [a.split_cols(count).0, vt.transposed()],
            [_, Job::Over] => [u, a.split_rows(count).0.transposed()],
            _ => [u, vt.transposed()],
        };
        for (from, to) in [(left, u), (right, v)].into_iter().filter(|side| side.0.cols() > 0) {
            lapack::copy(&engine, from.view(), to)?;
        }
        Ok(())
    }
}

pub fn gesvd<T: Element>(
    jobu: Letter,
    jobvt: Letter,
    m: Number,
    n: Number,
    a: Strided<T>,
    s: Array<T::Real>,
    u: Strided<T>,
    vt: Strided<T>,
    work: Workspace<T>,
) -> Outcome {
    let left = jobu.choose(&JOBS)?;
    let right = jobvt.choose(&JOBS[..if left == Job::Over { 3 } else { 4 }])?;
    let (m, n) = (m.size()?, n.size()?);
    let (arrays, short) = (Arrays::new([left, right], [m, n], [a, u, vt])?, m.min(n));
    let least = short * if T::IS_COMPLEX { 3 } else { 5 };
    work.run([least, (m + n + 2 * short).max(least)], || arrays.decompose(s, Stop::unconverged))
}

pub fn gesdd<T: Element>(
    jobz: Letter,
    m: Number,
    n: Number,
    a: Strided<T>,
    s: Array<T::Real>,
    u: Strided<T>,
    vt: Strided<T>,
    work: Workspace<T>,
) -> Outcome {
    let (job, m, n, thin) = (jobz.choose(&JOBS)?, m.size()?, n.size()?, Job::Apart(Vectors::Thin));
    let jobs = match job {
        Job::Over if m >= n => [job, thin],
        Job::Over => [thin, job],
        _ => [job; 2],
    };
    let (arrays, [short, long]) = (Arrays::new(jobs, [m, n], [a, u, vt])?, [m.min(n), m.max(n)]);
    let least = match job {
        _ if T::IS_COMPLEX => 3 * short,
        Job::Apart(Vectors::None) => 8 * short,
        _ => quadratic(short, 3 * short + 7, 0),
    };
    // LAPACK refuses NaN here as a bad matrix, without calling `xerbla`.
    let failed = |error| match error {
        Error::NotFinite { what: "the matrix", .. } => Stop::Nan(4),
        error => Stop::unconverged(error),
    };
    work.run([least, least.saturating_add(long)], || arrays.decompose(s, failed))
}
