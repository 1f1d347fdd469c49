//! ScaLAPACK's factorisations, on the local arrays of one of our matrices.

use std::ffi::{c_char, c_int};
use std::time::Instant;

use tilework::Routine;
use tilework_distributed::DistributedMatrix;
use tilework_distributed::mpi::topology::SimpleCommunicator;
use tilework_distributed::mpi::traits::CommunicatorCollectives;

use crate::Result;

type Int<'a> = &'a c_int;
type Descriptor<'a> = &'a [c_int; 9];
type Get = unsafe extern "C" fn(c_int, c_int, &mut c_int);
type GridInit = unsafe extern "C" fn(&mut c_int, *const c_char, c_int, c_int);
type Potrf = unsafe extern "C" fn(&u8, Int, *mut f64, Int, Int, Descriptor, &mut c_int, usize);
type Getrf = unsafe extern "C" fn(Int, Int, *mut f64, Int, Int, Descriptor, *mut c_int, &mut c_int);
#[rustfmt::skip]
type Geqrf = unsafe extern "C" fn(
    Int, Int, *mut f64, Int, Int, Descriptor, *mut f64, *mut f64, Int, &mut c_int,
);

/// The seconds that it takes, without making its grid and its workspace.
pub fn factor(routine: Routine, triangle: u8, a: &mut DistributedMatrix<'_, f64>) -> Result<f64> {
    let (grid, nb, rows) = (a.distribution().grid, a.distribution().tile_size, a.rows());
    let (mut swaps, mut tau, mut work) =
        (vec![0; rows + nb], vec![0.0; rows], vec![0.0; nb * (2 * rows + 3 * nb)]);
    let [m, n, nb, leading, len] =
        [rows, a.cols(), nb, a.local().rows().max(1), work.len()].map(|size| size as c_int);
    let (entries, mut context, mut info) = (a.local_mut().as_mut_ptr(), 0, 0);
    // SAFETY: these are the routines' signatures. The descriptor is that of the local array, whose
    // columns have no gaps, and the other arrays are longer than the routines ask for.
    let seconds = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new("libscalapack-openmpi.so")?));
        library.get::<Get>("Cblacs_get")?(-1, 0, &mut context);
        library.get::<GridInit>("Cblacs_gridinit")?(
            &mut context,
            c"Row".as_ptr(),
            grid.rows() as _,
            grid.cols() as _,
        );
        let descriptor = &[1, context, m, n, nb, nb, 0, 0, leading];
        let (potrf, getrf, geqrf): (Potrf, Getrf, Geqrf) =
            (*library.get("pdpotrf_")?, *library.get("pdgetrf_")?, *library.get("pdgeqrf_")?);
        SimpleCommunicator::world().barrier();
        let start = Instant::now();
        match routine {
            Routine::Cholesky => potrf(&triangle, &n, entries, &1, &1, descriptor, &mut info, 1),
            Routine::Lu => {
                getrf(&m, &n, entries, &1, &1, descriptor, swaps.as_mut_ptr(), &mut info)
            }
            Routine::Qr => geqrf(
                &m,
                &n,
                entries,
                &1,
                &1,
                descriptor,
                tau.as_mut_ptr(),
                work.as_mut_ptr(),
                &len,
                &mut info,
            ),
            other => return Err(format!("ScaLAPACK is not raced at {other}").into()),
        }
        SimpleCommunicator::world().barrier();
        start.elapsed().as_secs_f64()
    };
    if info == 0 { Ok(seconds) } else { Err(format!("ScaLAPACK's info is {info}").into()) }
}
