//! Ranks that share a node's GPUs, on the stand-in for CUDA.

use tilework::{Context, Precision, Routine, c64};
use tilework_distributed::{Distribution, Grid, World};
use tilework_testing::random;

use crate::hard::check_factors;
use crate::on_ranks;

#[test]
fn ranks_divide_the_gpus_that_they_have_in_common() {
    let folder = tempfile::tempdir().unwrap();
    let standin = std::env::current_exe().unwrap().with_file_name("libtilework_cuda_standin.so");
    for name in ["libcuda.so", "libcublas.so", "libcusolver.so", "libnvrtc.so"] {
        std::os::unix::fs::symlink(&standin, folder.path().join(name)).unwrap();
    }
    let environment = [
        ("LD_LIBRARY_PATH", folder.path().as_os_str()),
        ("XDG_CACHE_HOME", folder.path().as_os_str()),
        ("CUDA_STANDIN_DEVICES", "3".as_ref()),
        ("TILEWORK_GPUS", "".as_ref()),
    ];
    on_ranks(&[2], &environment, || {
        let gpus = |world: &World| {
            world.context().plan(Routine::Lu, Precision::F64, 50_000).plan.gpus.len()
        };
        let world = World::start().unwrap();
        assert_eq!(gpus(&world), [2, 1][world.rank()]);
        // Ranks that name different ones keep all of theirs.
        let named = Context::builder().gpus([[0, 1], [1, 2]][world.rank()]);
        assert_eq!(gpus(&World::start_with(named).unwrap()), 2);

        let world =
            World::start_with(Context::builder().threads(0).gpus([0, 1]).tile_size(16)).unwrap();
        let (distribution, a) = (Distribution::new(Grid::new(2, 1), 16), random::<c64>(100, 70, 1));
        check_factors(&world, distribution, &a, "a matrix on GPUs");
        assert!(world.context().runtime().tasks_offloaded() > 0);
    });
}
