//! The part of a plan that says how work on cores is cut and packed.

use serde_json::{Value, json};
use tilework::internal::Machine;
use tilework::{Context, ContextBuilder, Matrix, Op, Precision, Routine};
use tilework_testing::{RESIDUAL_BOUND, qr_probe, random};

const N: usize = 420;

/// Builds a context whose tuning has this blocking for every routine.
fn tuned(builder: ContextBuilder, blocking: &Value) -> Context {
    let point = json!({"n": N, "nb": 96, "cores": 2, "gpus": [], "policy": "lws", "kernels": "best", "blocking": blocking});
    let tables = ["cholesky", "qr"]
        .map(|name| json!({"routine": name, "precision": "f64", "cores": 2, "points": [point]}));
    let (machine, file) = (Machine::detect(), tempfile::NamedTempFile::new().unwrap());
    let fingerprint = json!({"cpu": machine.cpu(), "cores": machine.cores()});
    let text = json!({"format": 1, "machines": [{"fingerprint": fingerprint, "tables": tables}]});
    std::fs::write(&file, text.to_string()).unwrap();
    builder.threads(2).tuning(file.path()).build().unwrap()
}

/// A QR and a product.
fn results(builder: ContextBuilder, blocking: Value) -> [Matrix<f64>; 2] {
    let (context, a, mut c) =
        (tuned(builder, &blocking), random::<f64>(N, N, 1), Matrix::zeros(N, N));
    let qr = context.qr(a.clone()).unwrap();
    assert!(qr_probe(a.view(), qr.matrix(), &qr.tau()) < RESIDUAL_BOUND, "{blocking}");
    context.gemm(1.0, (&a, Op::NONE), (&a, Op::NONE), 0.0, &mut c).unwrap();
    [qr.into_inner(), c]
}

#[test]
fn only_depth_and_task_rows_change_bits_and_not_with_a_given_tile_size() {
    let usual = results(Context::builder(), json!({}));
    for (streams, cache_bytes, rows) in [(true, 1 << 15, 0), (false, 1 << 24, 1000)] {
        let blocking = json!({"streams": streams, "cache_bytes": cache_bytes, "unpacked_rows": rows, "least_shared": rows << 30});
        assert!(results(Context::builder(), blocking) == usual);
    }
    assert!(results(Context::builder(), json!({"depth": 64}))[1] != usual[1]);
    assert!(results(Context::builder(), json!({"task_rows": 96}))[0] != usual[0]);
    let given = |blocking| results(Context::builder().tile_size(96), blocking);
    assert!(given(json!({"depth": 64, "task_rows": 96})) == given(json!({})));
}

#[test]
fn it_serves_the_sizes_around_a_point_and_is_refused_out_of_range() {
    let plan = |depth: usize| {
        tuned(Context::builder(), &json!({"depth": depth})).plan(Routine::Qr, Precision::F64, 2 * N)
    };
    assert_eq!(plan(128).plan.blocking.depth, Some(128));
    let refused = plan(0);
    assert!(
        refused.plan.blocking.depth.is_none() && refused.notes.concat().contains("depth"),
        "{refused:?}"
    );
}
