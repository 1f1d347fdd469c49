//! Too few cores, threads or bytes.

use std::collections::BTreeMap;

use tilework::{Context, Error, Matrix, Op};
use tilework_test_needs::needs;
use tilework_testing::{dominant, random, same_bits};

use super::system::{self, Resource, limited, mapped, mask};
use super::{factors, pool_threads};
use crate::process::{alone, forked};
use crate::tiled;

#[test]
fn a_mask_of_one_processor_means_one_worker_and_holds_for_any_number() {
    alone(&[], || {
        let cpu = system::pin(&system::threads());
        let shared = Context::shared().unwrap();
        assert!(factors(shared, 700, 1.0));
        assert_eq!((shared.runtime().workers(), pool_threads(0)), (1, vec![]));
        let crowded = tiled(48, 8).build().unwrap();
        assert!(factors(&crowded, 700, 1.0));
        assert_eq!(Vec::from_iter(pool_threads(7).into_iter().map(mask)), [&*cpu; 7]);
    });
}

#[test]
fn far_more_threads_than_cores_give_the_bits_of_one() {
    let a = random::<f64>(400, 400, 1);
    let expected = tiled(32, 1).build().unwrap().qr(a.clone()).unwrap();
    for policy in crate::policies() {
        let found = tiled(32, 100).policy(policy).build().unwrap().qr(a.clone()).unwrap();
        assert!(same_bits(found.matrix(), expected.matrix()), "{policy}");
    }
}

#[test]
fn without_threads_the_caller_works_alone_until_they_can_be_had() {
    alone(&[], || {
        system::give_up_privileges();
        let contexts =
            crate::policies().into_iter().map(|policy| tiled(32, 4).policy(policy).build());
        let contexts: Vec<_> = contexts.map(Result::unwrap).collect();
        limited(Resource::Threads, 1, || {
            assert!(std::thread::Builder::new().spawn(|| ()).is_err());
            assert!(contexts.iter().all(|context| factors(context, 300, 1.0)));
        });
        assert!(factors(&contexts[0], 300, 1.0));
        assert_eq!(pool_threads(3).len(), 3);
    });
}

/// The routines, each on a matrix that it may overwrite and giving one number of its result.
type Job = fn(&Context, &mut Matrix<f64>) -> Result<f64, Error>;
const JOBS: [Job; 8] = [
    |context, a| Ok(context.cholesky(a)?.inverse()?[(1, 0)]),
    |context, a| context.lu(a)?.rcond(),
    |context, a| Ok(context.qr(a)?.thin_q()?[(1, 0)]),
    |context, a| Ok(context.cholesky_pivoted(a)?.matrix()[(9, 8)]),
    |context, a| Ok(context.least_squares(&*a, &*a)?.solution()[(1, 1)]),
    |context, a| Ok(context.solve_mixed(&*a, &a.as_slice()[..a.rows()])?.solution[(0, 0)]),
    |context, a| {
        let (x, mut factor) =
            (Matrix::try_from_view(a.view().block(0..a.rows(), 0..40))?, context.cholesky(a)?);
        factor.update(&x).map(|()| factor.log_det())
    },
    |context, a| {
        let mut c = Matrix::try_zeros(a.rows(), a.cols())?;
        context.gemm(1.0, (&*a, Op::TRANSPOSE), (&*a, Op::ADJOINT), 0.0, &mut c).map(|()| c[(1, 0)])
    },
];

/// Each attempt is a forked copy of a process that has never called the library, and has from no
/// room at all to enough for a pool. Afterwards the same call must work without the limit.
#[test]
fn with_any_shortage_of_memory_a_call_is_right_or_says_so() {
    const REFUSED: u8 = 7;
    // One heap has no address space of its own in reserve, and this one keeps none that is freed.
    let tunables =
        "glibc.malloc.arena_max=1:glibc.malloc.top_pad=0:glibc.malloc.mmap_threshold=65536";
    alone(&[("GLIBC_TUNABLES", tunables)], || {
        let rooms = (0..40)
            .map(|step| step << 18)
            .chain([12, 16, 40, 72, 80, 150, 160, 300].map(|mib| mib << 20));
        let (mut rng, mut outcomes) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        for (room, (index, job)) in
            rooms.flat_map(|room| JOBS.iter().enumerate().map(move |job| (room, job)))
        {
            let mut builder = Context::builder().threads(3);
            // The default is one tile at the first order, and several at the second.
            let n = [90, 330][rng.usize(..2)];
            if let Some(nb) = [None, Some(16), Some(330)][rng.usize(..3)] {
                builder = builder.tile_size(nb);
            }
            let (is_built_first, mut copies) =
                (rng.bool(), [(); 2].map(|()| dominant::<f64>(n, 1)));
            let outcome = forked(|| {
                let built = is_built_first.then(|| builder.clone().build());
                let attempt = limited(Resource::AddressSpace, mapped() + room, || {
                    job(&built.unwrap_or_else(|| builder.clone().build())?, &mut copies[0])
                });
                let expected = job(&builder.build().unwrap(), &mut copies[1]).unwrap();
                match attempt {
                    Err(Error::Allocation(_)) => REFUSED,
                    attempt => u8::from(attempt.unwrap() != expected),
                }
            });
            let case = format!("job {index}, n = {n}, {room} bytes: {outcome:?}");
            assert!(outcome == Ok(0) || outcome == Ok(REFUSED) && room < 40 << 20, "{case}");
            *outcomes.entry(outcome).or_insert(0) += 1;
        }
        assert!(outcomes.len() == 2 && outcomes.values().all(|&count| count > 100), "{outcomes:?}");
    });
}

/// These need far more than the spare memory, in allocations of other kinds than a matrix.
#[test]
fn with_any_shortage_of_memory_long_shapes_batches_and_the_portable_set_do_too() {
    let jobs: [(_, Job); 4] = [
        ([1, 100_000], |context, a| {
            Ok(context.cholesky_batch(a.as_mut_slice().chunks_mut(1))?.len() as f64)
        }),
        ([2, 600_000], |context, a| Ok(context.least_squares(&*a, [1.0; 2])?.rank() as f64)),
        ([1_000_000, 2], |context, a| Ok(context.lu(a)?.swaps()[0] as f64)),
        ([150, 150], |_, a| Ok(tiled(48, 3).kernels("portable").build()?.qr(a)?.matrix()[(9, 9)])),
    ];
    alone(
        &[("GLIBC_TUNABLES", "glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=65536")],
        || {
            for (index, ([rows, cols], job)) in jobs.into_iter().enumerate() {
                let mut a = random::<f64>(rows, cols, 1);
                let rooms =
                    (0..20).map(|step| 5 * step).chain([150, 200, 250, 300, 400, 500, 4000]);
                let outcomes = Vec::from_iter(rooms.map(|mib| {
                    forked(|| {
                        let context = Context::builder().threads(3).build().unwrap();
                        match limited(Resource::AddressSpace, mapped() + (mib << 20), || {
                            job(&context, &mut a)
                        }) {
                            Err(Error::Allocation(_)) => 1,
                            attempt => u8::from(!attempt.unwrap().is_finite()) * 2,
                        }
                    })
                }));
                let ends = [outcomes[0], outcomes[outcomes.len() - 1]];
                let is_clean = outcomes.iter().all(|outcome| matches!(outcome, Ok(0 | 1)));
                assert!(is_clean && ends == [Ok(1), Ok(0)], "job {index}: {outcomes:?}");
            }
        },
    );
}

#[test]
fn a_caller_needs_little_stack() {
    for (job, n) in JOBS.into_iter().flat_map(|job| [(job, 90), (job, 330)]) {
        let call = move || job(Context::shared().unwrap(), &mut dominant(n, 1)).unwrap();
        let caller = std::thread::Builder::new().stack_size(128 << 10).spawn(call).unwrap();
        assert!(caller.join().unwrap().is_finite());
    }
}

/// Its tile's packed triangle is more than the spare memory that a call checks at its start. Only
/// our own kernel sets pack.
#[needs(avx2)]
#[test]
fn a_kernel_that_cannot_have_its_working_space_fails_the_call_and_no_other() {
    alone(&[("GLIBC_TUNABLES", "glibc.malloc.arena_max=1")], || {
        let context = tiled(2400, 1).build().unwrap();
        let mut a = dominant::<f64>(2400, 1);
        let outcome = limited(Resource::AddressSpace, mapped() + (8 << 20), || {
            context.cholesky(&mut a).map(drop)
        });
        assert!(outcome.unwrap_err().to_string().ends_with("MiB of working space"));
        assert!(factors(&context, 300, 1.0));
    });
}
