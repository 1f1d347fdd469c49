//! A context's options.

use std::fs;

use tilework::tuning::Source;
use tilework::{Context, Error, Matrix, Precision, Routine};
use tilework_testing::min_index;

use crate::tiled;

#[test]
fn options_override_the_plan_and_bad_ones_are_named() {
    let context = tiled(40, 3).policy("DMDA").kernels("faer").build().unwrap();
    let choice = context.plan(Routine::Cholesky, Precision::F32, 1000);
    let plan =
        (choice.plan.tile_size, choice.plan.cores, &*choice.plan.policy, &*choice.plan.kernels);
    assert_eq!((plan, choice.source), ((40, 3, "dmda", "faer"), Source::Override));

    let builder = Context::builder;
    let bad = [
        builder().threads(0),
        builder().tile_size(0),
        builder().policy("x"),
        builder().kernels("x"),
    ];
    for (builder, option) in bad.into_iter().zip(["threads", "tile size", "policy", "kernels"]) {
        assert!(matches!(builder.build(), Err(Error::Setting { name, .. }) if name == option));
    }
}

#[test]
fn a_small_matrix_skips_the_runtime_unless_the_tile_size_is_given() {
    let tasks = |context: Context, n| {
        context.cholesky(min_index::<f64>(n)).unwrap();
        context.runtime().tasks_run()
    };
    assert_eq!(tasks(Context::builder().build().unwrap(), 16), 0);
    assert_eq!(tasks(tiled(64, 2).build().unwrap(), 16), 1);
    assert_eq!(tasks(tiled(4, 2).build().unwrap(), 16), 4 + 6 + 6 + 4);
}

#[test]
fn too_fine_a_tiling_is_refused_at_once() {
    let outcome = tiled(1, 1).build().unwrap().cholesky(Matrix::<f32>::zeros(3000, 3000));
    assert!(matches!(outcome, Err(Error::Setting { name: "tile size", .. })));
}

#[test]
fn a_trace_replaces_only_an_empty_file_or_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["run.json", "run.dot"] {
        let path = folder.path().join(name);
        let build = || tiled(8, 2).trace(&path).build();
        fs::write(&path, "").unwrap();
        for n in [24, 0, 8] {
            build().unwrap().cholesky(min_index::<f64>(n)).unwrap();
        }
        assert_eq!(fs::read_to_string(&path).unwrap().matches("potrf").count(), 1);

        let earlier = build().unwrap();
        for other in ["4,2\n2,5\n", "digraph {\n    a -> b\n}\n", r#"{"traceEvents": []}"#] {
            fs::write(&path, other).unwrap();
            let error = build().unwrap_err();
            assert!(matches!(error, Error::Setting { name: "trace", .. }), "{error}");
            assert!(error.to_string().contains(name), "{error}");
            assert!(matches!(earlier.cholesky(min_index::<f64>(8)), Err(Error::Trace { .. })));
            assert_eq!(fs::read_to_string(&path).unwrap(), other);
        }
        fs::write(&path, "").unwrap();
        assert!(tiled(8, 2).tuning(&path).trace(&path).build().is_err());
    }
}

#[test]
fn a_trace_holds_the_factorisation_and_a_failure_to_write_it_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let traced = |name: &str| {
        let path = folder.path().join(name);
        let factor = tiled(8, 2).trace(&path).build()?.cholesky(min_index::<f64>(24))?;
        factor.solve([1.0; 24]).map(|_| fs::read_to_string(path).unwrap())
    };
    let events: serde_json::Value = serde_json::from_str(&traced("run.json").unwrap()).unwrap();
    let count = |name| {
        events["traceEvents"].as_array().unwrap().iter().filter(|e| e["name"] == name).count()
    };
    assert_eq!(["potrf", "trsm", "syrk", "gemm"].map(count), [3, 3, 3, 1]);
    assert!(traced("run.dot").unwrap().starts_with("digraph"));
    assert!(matches!(traced("absent/run.json"), Err(Error::Trace { .. })));
}
