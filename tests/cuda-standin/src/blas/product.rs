//! gemm, its batches, syrk and herk. A term whose factor is zero is not read.

use num_complex::{Complex32, Complex64};

use crate::arguments::{cost, matrix, op, scalar, size, triangle};
use crate::handle::BLAS;
use crate::math::{Matrix, Op, Scalar, product};
use crate::model::Mode::{Read, Write};
use crate::model::{Job, Span, View};
use crate::{Address, Handle, Status};

/// C ← α · op(A) · op(B) + β · C
struct Update<T> {
    alpha: T,
    factors: Option<[(View, Op); 2]>,
    beta: T,
    c: View,
    real_diagonal: bool,
}

impl<T: Scalar> Update<T> {
    fn declare(job: &mut Job, alpha: T, factors: [(Span, Op); 2], beta: T, c: Span) -> Self {
        let read = !alpha.is_zero() && factors.iter().all(|(x, _)| x.bytes() > 0);
        let factors = read.then(|| factors.map(|(x, op)| (job.device(x, Read), op)));
        Self { alpha, factors, beta, c: job.device(c, Write), real_diagonal: false }
    }

    fn run(mut self) {
        let Span { rows, columns, shape, .. } = self.c.span;
        let tidy = |mut c: Matrix<T>| {
            if self.real_diagonal {
                (0..rows).for_each(|i| c[(i, i)] = T::real(c[(i, i)].widen().re));
            }
            c
        };
        let factors = self.factors.map(|both| both.map(|(x, op)| x.load().op(op)));
        let new = factors.map(|[a, b]| tidy(product(&a, &b, shape)).scaled(self.alpha));
        let old = (!self.beta.is_zero()).then(|| tidy(self.c.load()).scaled(self.beta));
        self.c.store(Matrix::sum(rows, columns, [new, old]));
    }
}

/// What is done to A in each factor of a rank-k update.
fn mirrored<T: Scalar>(trans: Op, mirror: Op) -> [Op; 2] {
    if trans == Op::Plain {
        return [Op::Plain, mirror];
    }
    require!(!T::COMPLEX || trans == mirror, "the operation {trans:?} is not supported");
    [mirror, Op::Plain]
}

macro_rules! gemm {
    ($($name:ident: $T:ty),*) => {$(
        /// C ← α · op(A) · op(B) + β · C
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            handle: Handle, trans_a: u32, trans_b: u32, m: i32, n: i32, k: i32, alpha: *const $T,
            a: Address, lda: i32, b: Address, ldb: i32, beta: *const $T, c: Address, ldc: i32,
        ) -> Status {
            BLAS.routine(stringify!($name), handle, |job| {
                let ([op_a, op_b], [m, n, k]) = ([trans_a, trans_b].map(op), [m, n, k].map(size));
                let a = matrix::<$T>(a, op_a.stored(m, k), lda);
                let b = matrix::<$T>(b, op_b.stored(k, n), ldb);
                let c = matrix::<$T>(c, (m, n), ldc);
                // SAFETY: the caller passes both scalars.
                let (alpha, beta) = unsafe { (scalar(alpha), scalar(beta)) };
                let update = Update::declare(job, alpha, [(a, op_a), (b, op_b)], beta, c);
                (cost::<$T>(m * n * k), move || update.run())
            })
        }
    )*};
}

/// A list of addresses on the device, as it will be when the job runs.
struct List(View, Vec<Address>);

impl List {
    fn declare(job: &mut Job, start: Address, count: usize) -> Self {
        let listed = |place| job.machine.memory.listed.get(&place).copied();
        let addresses = (start..).step_by(8).take(count).map(listed).collect::<Option<_>>();
        let Some(addresses) = addresses else {
            breach!("no kernel has written the list at {start:#x}")
        };
        Self(job.device(Span::vector(start, 8, count), Read), addresses)
    }

    fn check(&self) {
        // SAFETY: the view is of that many addresses, and the job has them to read.
        let found =
            unsafe { std::slice::from_raw_parts(self.0.place() as *const Address, self.1.len()) };
        require!(found == self.1, "a batch's list does not hold the addresses of its matrices");
    }
}

macro_rules! gemm_batched {
    ($($name:ident: $T:ty),*) => {$(
        /// gemm on each of the matrices whose addresses are in three lists.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            handle: Handle, trans_a: u32, trans_b: u32, m: i32, n: i32, k: i32, alpha: *const $T,
            a: Address, lda: i32, b: Address, ldb: i32, beta: *const $T, c: Address, ldc: i32,
            count: i32,
        ) -> Status {
            BLAS.routine(stringify!($name), handle, |job| {
                let ([op_a, op_b], [m, n, k, count]) = ([trans_a, trans_b].map(op), [m, n, k, count].map(size));
                let lists = [a, b, c].map(|start| List::declare(job, start, count));
                // SAFETY: the caller passes both scalars.
                let (alpha, beta) = unsafe { (scalar(alpha), scalar(beta)) };
                let updates = Vec::from_iter((0..count).map(|index| {
                    let a = matrix::<$T>(lists[0].1[index], op_a.stored(m, k), lda);
                    let b = matrix::<$T>(lists[1].1[index], op_b.stored(k, n), ldb);
                    let c = matrix::<$T>(lists[2].1[index], (m, n), ldc);
                    Update::declare(job, alpha, [(a, op_a), (b, op_b)], beta, c)
                }));
                (cost::<$T>(count * m * n * k), move || {
                    lists.iter().for_each(List::check);
                    updates.into_iter().for_each(Update::run);
                })
            })
        }
    )*};
}

macro_rules! rank_k {
    ($mirror:expr; $($name:ident: $T:ty, $Factor:ty);*) => {$(
        /// C ← α · op(A) · op(A)ᵀ + β · C in one triangle; for herk, with ᴴ and a real diagonal.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            handle: Handle, uplo: u32, trans: u32, n: i32, k: i32, alpha: *const $Factor,
            a: Address, lda: i32, beta: *const $Factor, c: Address, ldc: i32,
        ) -> Status {
            BLAS.routine(stringify!($name), handle, |job| {
                let (trans, n, k) = (op(trans), size(n), size(k));
                let a = matrix::<$T>(a, trans.stored(n, k), lda);
                let c = matrix::<$T>(c, (n, n), ldc).with(triangle(uplo));
                // SAFETY: the caller passes both scalars.
                let (alpha, beta) = unsafe { (scalar(alpha).into(), scalar(beta).into()) };
                let ops = mirrored::<$T>(trans, $mirror);
                let mut update = Update::<$T>::declare(job, alpha, ops.map(|op| (a, op)), beta, c);
                update.real_diagonal = $mirror == Op::Adjoint;
                (cost::<$T>(n * n * k / 2), move || update.run())
            })
        }
    )*};
}

gemm!(cublasSgemm_v2: f32, cublasDgemm_v2: f64, cublasCgemm_v2: Complex32, cublasZgemm_v2: Complex64);
gemm_batched!(cublasSgemmBatched: f32, cublasDgemmBatched: f64);
gemm_batched!(cublasCgemmBatched: Complex32, cublasZgemmBatched: Complex64);
rank_k!(Op::Transpose; cublasSsyrk_v2: f32, f32; cublasDsyrk_v2: f64, f64);
rank_k!(Op::Transpose; cublasCsyrk_v2: Complex32, Complex32; cublasZsyrk_v2: Complex64, Complex64);
rank_k!(Op::Adjoint; cublasCherk_v2: Complex32, f32; cublasZherk_v2: Complex64, f64);
