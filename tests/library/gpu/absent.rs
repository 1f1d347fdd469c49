//! Which calls get a GPU, and machines that have none to give.

use std::path::Path;

use tilework::{Context, Error, Precision, Routine};
use tilework_test_needs::needs;
use tilework_testing::min_index;

use super::Standin;
use super::standin::count;

/// The cores do the work unless a GPU is asked for, which is an error that says `why`.
fn does_without(why: &str) {
    let automatic = Context::builder().build().unwrap();
    let problem = automatic.survey_gpus().problem.as_ref().unwrap().to_string();
    assert!(problem.contains(why), "{problem}");
    assert!(automatic.plan(Routine::Lu, Precision::F64, 50_000).plan.gpus.is_empty());
    assert_eq!(automatic.cholesky(min_index::<f64>(200)).unwrap().log_det(), 0.0);
    let error =
        Context::builder().gpus([0]).build().unwrap().cholesky(min_index::<f64>(200)).unwrap_err();
    assert!(
        matches!(error, Error::Gpu { number: 0, .. }) && error.to_string().contains(why),
        "{error}"
    );
}

#[needs(no_cuda)]
#[test]
fn with_no_driver() {
    Standin::only(&[]).run_strictly_afresh(|| does_without("libcuda was not found"));
}

#[test]
fn with_a_driver_that_is_a_stub() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let unrelated = maps.split_whitespace().find(|word| word.contains("/libc.so")).unwrap();
    Standin::only(&[])
        .link("cuda", Path::new(unrelated))
        .run_strictly_afresh(|| does_without("libcuda cannot be used: it lacks cuInit"));
}

#[needs(no_cuda)]
#[test]
fn with_a_driver_and_no_cublas() {
    Standin::only(&["cuda"]).run_strictly_afresh(|| does_without("libcublas was not found"));
}

#[test]
fn with_a_driver_that_is_too_old() {
    Standin::new()
        .set("DRIVER_VERSION", 11080)
        .run_strictly_afresh(|| does_without("the driver is too old"));
}

#[test]
fn with_libraries_newer_than_the_driver() {
    Standin::new()
        .set("DRIVER_VERSION", 12040)
        .run_strictly_afresh(|| does_without("libcublas cannot be used: it is of CUDA 13"));
}

#[test]
fn with_no_device() {
    Standin::new().set("DEVICES", 0).run_strictly_afresh(|| does_without("the driver shows 0"));
}

#[test]
fn a_number_that_no_gpu_has_is_an_error() {
    Standin::new().run(|| {
        let error = Context::builder()
            .gpus([0, 77])
            .build()
            .unwrap()
            .lu(min_index::<f64>(200))
            .unwrap_err();
        assert!(matches!(error, Error::Gpu { number: 77, .. }), "{error}");
        assert!(matches!(
            Context::builder().threads(0).build(),
            Err(Error::Setting { name: "threads", .. })
        ));
    });
}

#[test]
fn only_a_large_problem_starts_cuda_unasked_and_a_small_one_never_does() {
    Standin::new().run_strictly_afresh(|| {
        let (automatic, named) =
            (Context::builder().build().unwrap(), Context::builder().gpus([0]).build().unwrap());
        assert!(
            automatic.qr(min_index::<f64>(600)).is_ok() && named.lu(min_index::<f64>(100)).is_ok()
        );
        assert!(automatic.plan(Routine::Qr, Precision::C64, 4000).plan.gpus.is_empty());
        assert!(
            Context::builder()
                .gpus([])
                .build()
                .unwrap()
                .plan(Routine::Lu, Precision::F64, 50_000)
                .plan
                .gpus
                .is_empty()
        );
        assert_eq!(count("calls"), 0);
        let plan = automatic.plan(Routine::Cholesky, Precision::F64, 50_000).plan;
        assert_eq!((plan.gpus.len(), plan.tile_size, &*plan.policy), (2, 2048, "slack"));
        // That has started CUDA, so a shorter call repays a GPU.
        let has_gpus = |n| {
            let context = Context::builder().threads(2).build().unwrap();
            !context.plan(Routine::Cholesky, Precision::F64, n).plan.gpus.is_empty()
        };
        assert_eq!([1000, 4000].map(has_gpus), [false, true]);
        automatic.release_gpus();
        assert!(!has_gpus(4000));
    });
}
