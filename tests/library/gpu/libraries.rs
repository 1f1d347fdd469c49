//! Which of several installed CUDAs is loaded.

use tempfile::TempDir;
use tilework::{Context, Precision, Routine};
use tilework_testing::min_index;

use super::standin::{file, is_skipped};
use super::{Standin, with_gpus};

/// A folder for Python's packages, with the wheels of some versions of CUDA. The first is the stand-in
/// that is also the driver. A second is a copy of that, which breaches if it is used.
fn wheels(majors: &[usize]) -> TempDir {
    let site = tempfile::tempdir().unwrap();
    let copy = site.path().join("copy.so");
    std::fs::copy(file(), &copy).unwrap();
    for (&major, library) in majors.iter().zip([file(), copy]) {
        for (package, name, lag) in
            [("cublas", "cublas", 0), ("cusolver", "cusolver", 1), ("cuda_nvrtc", "nvrtc", 0)]
        {
            let folder =
                site.path().join("nvidia").join(if major == 13 { "cu13" } else { package });
            std::fs::create_dir_all(folder.join("lib")).unwrap();
            let link = folder.join(format!("lib/lib{name}.so.{}", major - lag));
            std::os::unix::fs::symlink(&library, link).unwrap();
        }
    }
    site
}

/// A driver, and a toolkit on the system's path that breaches if it is used.
fn beside_a_toolkit(site: &TempDir) -> Standin {
    let toolkit = |standin: Standin, name| standin.link(name, &site.path().join("copy.so"));
    let standin =
        ["cublas", "cusolver", "nvrtc"].into_iter().fold(Standin::only(&["cuda"]), toolkit);
    standin.variable("PYTHONPATH", site.path())
}

fn factors_with(folder: &str) {
    let context = with_gpus(1, 0, 16).build().unwrap();
    assert_eq!(context.cholesky(min_index::<f64>(40)).unwrap().log_det(), 0.0);
    assert!(context.runtime().tasks_offloaded() > 0);
    let cublas = context.survey_gpus().libraries[1].path.clone().unwrap();
    assert!(cublas.parent().unwrap().ends_with(folder), "{cublas:?}");
}

#[test]
fn wheels_are_taken_before_a_toolkit_on_the_systems_path() {
    if is_skipped() {
        return;
    }
    let site = wheels(&[13]);
    beside_a_toolkit(&site).run_afresh(|| factors_with("nvidia/cu13/lib"));
}

#[test]
fn a_card_that_cuda_13_has_dropped_gets_cuda_12() {
    if is_skipped() {
        return;
    }
    let site = wheels(&[12, 13]);
    let standin = beside_a_toolkit(&site).set("ARCHITECTURE", 70).set("TOOLKIT", 12);
    standin.run_afresh(|| factors_with("nvidia/cublas/lib"));
}

#[test]
fn without_that_it_is_left_out_with_the_cure() {
    Standin::new().set("ARCHITECTURE", 70).run_strictly_afresh(|| {
        let choice = Context::builder().build().unwrap().plan(Routine::Lu, Precision::F64, 50_000);
        assert!(
            choice.plan.gpus.is_empty() && choice.notes.concat().contains("nvidia-cublas-cu12")
        );
        let error = with_gpus(1, 0, 16).build().unwrap().lu(min_index::<f64>(40)).unwrap_err();
        assert!(error.to_string().contains("dropped sm_70"), "{error}");
    });
}
