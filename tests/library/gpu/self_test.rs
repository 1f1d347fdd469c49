//! GPUs that give wrong numbers.

use std::path::Path;

use tilework::gpu::GpuError;
use tilework::{Context, Error, Precision, Routine};
use tilework_testing::min_index;

use super::standin::count;
use super::{MODE, Standin, is_on_hardware, with_gpus};
use crate::process::expect_success;

/// Each routine that the stand-in can spoil, and the kernel that is then named.
const CULPRITS: [(&str, &str); 15] = [
    ("gemm", "gemm"),
    ("gemmBatched", "gemmBatched"),
    ("syrk", "syrk"),
    ("herk", "herk"),
    ("trsm", "trsm"),
    ("trmm", "trmm"),
    ("geam", "geam"),
    ("dgmm", "geqrf"),
    ("potrf", "potrf"),
    ("getrf", "getrf"),
    ("geqrf", "geqrf"),
    ("move_rows", "laswp"),
    ("add_up", "larfb"),
    ("copy_matrix", "copy_matrix"),
    ("column_lengths", "column_lengths"),
];

#[test]
fn a_gpu_that_miscomputes_is_left_out_and_its_kernel_is_named() {
    if is_on_hardware() {
        return eprintln!("skipped: it needs the stand-in");
    }
    let Ok(spoilt) = std::env::var("CUDA_STANDIN_MISCOMPUTE") else {
        let spoil = |(routine, _)| Standin::new().set("DEVICES", 1).set("MISCOMPUTE", routine);
        return CULPRITS.into_iter().for_each(|it| expect_success(&spoil(it).rerun()));
    };
    let named = format!("its {} in ", CULPRITS.iter().find(|it| it.0 == spoilt).unwrap().1);
    let choice = Context::builder().build().unwrap().plan(Routine::Lu, Precision::F64, 50_000);
    assert!(choice.plan.gpus.is_empty() && choice.notes.concat().contains(&named), "{choice:?}");

    let context = with_gpus(1, 0, 16).build().unwrap();
    for _ in 0..2 {
        let error = context.cholesky(min_index::<f64>(64)).unwrap_err();
        assert!(matches!(error, Error::Gpu { source: GpuError::Miscomputes { .. }, .. }));
        assert!(error.to_string().contains(&named), "{error}");
        context.release_gpus();
    }
}

#[test]
fn a_pass_is_remembered_for_that_card_alone() {
    if is_on_hardware() {
        return eprintln!("skipped: it needs the stand-in");
    } else if std::env::var_os(MODE).is_some() {
        let choice = Context::builder().build().unwrap().plan(Routine::Lu, Precision::F64, 50_000);
        return println!("{} GPUs, tested: {}", choice.plan.gpus.len(), count("kernels") > 0);
    }
    let cache = tempfile::tempdir().unwrap();
    let expect = |cache: &Path, spoilt: &str, told: &str| {
        let standin = Standin::new().variable("XDG_CACHE_HOME", cache).set("MISCOMPUTE", spoilt);
        let output = String::from_utf8(standin.rerun().stdout).unwrap();
        assert!(output.contains(told), "{spoilt}: {output}");
    };
    expect(cache.path(), "", "2 GPUs, tested: true");
    expect(cache.path(), "", "2 GPUs, tested: false");
    (0..2).for_each(|_| expect(cache.path(), "trsm", "0 GPUs, tested: true"));
    let in_tf32 = Standin::new().variable("XDG_CACHE_HOME", cache.path());
    let output = in_tf32
        .set("MISCOMPUTE", "")
        .variable("NVIDIA_TF32_OVERRIDE", Path::new("1"))
        .rerun()
        .stdout;
    assert!(String::from_utf8(output).unwrap().contains("tested: true"));
    // A record that is damaged, or cannot be written, costs only another test.
    for record in cache.path().join("tilework/gpu-self-tests").read_dir().unwrap() {
        std::fs::write(record.unwrap().path(), "pas").unwrap();
    }
    expect(cache.path(), "", "2 GPUs, tested: true");
    expect(Path::new("/dev/null"), "", "2 GPUs, tested: true");
}
