//! Oblong matrices and solves that have plans of their own.

use serde_json::{Value, json};
use tilework::internal::{Dimensions, Machine, plan_for};
use tilework::{Context, Matrix, Precision, Routine};
use tilework_testing::{RESIDUAL_BOUND, qr_probe, random, solve_residual};

const N: usize = 200;

fn plan(nb: usize, more: Value) -> Value {
    let mut plan = json!({"nb": nb, "cores": 2, "gpus": [], "policy": "lws", "kernels": "best"});
    plan.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    plan
}

/// A context whose tuning of LU and QR has one point, with tiles of 48 on one core, and these cases.
fn tuned(cases: Value) -> Context {
    let points = [plan(48, json!({"n": N, "cores": 1, "finding": {"outcome": "inherited"}}))];
    let tables = ["lu", "qr"].map(|name| json!({"routine": name, "precision": "f64", "cores": 2, "points": points, "cases": cases}));
    let (machine, file) = (Machine::detect(), tempfile::NamedTempFile::new().unwrap());
    let fingerprint = json!({"cpu": machine.cpu(), "cores": machine.cores()});
    let text = json!({"format": 1, "machines": [{"fingerprint": fingerprint, "tables": tables}]});
    std::fs::write(&file, text.to_string()).unwrap();
    Context::builder().threads(2).tuning(file.path()).build().unwrap()
}

#[test]
fn a_case_serves_the_shapes_that_it_reaches_whatever_was_called_before() {
    let qr = |context: &Context, [m, n]: [usize; 2]| -> Matrix<f64> {
        let a = random(m, n, 1);
        let qr = context.qr(a.clone()).unwrap();
        assert!(qr_probe(a.view(), qr.matrix(), &qr.tau()) < RESIDUAL_BOUND);
        qr.into_inner()
    };
    let context = tuned(json!([plan(
        24,
        json!({"rows": 1000, "cols": 60, "reach": 1.2, "untuned_nb": 1000})
    )]));
    let (plain, tiled) = (tuned(json!([])), Context::builder().tile_size(24).build().unwrap());
    // The two take as many operations.
    let (near, far) = ([1100, 64], [450, 103]);
    assert_eq!(Dimensions::of(near).order(), Dimensions::of(far).order());
    for _ in 0..2 {
        assert!(qr(&context, far) == qr(&plain, far));
        assert!(qr(&context, near) == qr(&tiled, near) && qr(&context, near) != qr(&plain, near));
    }
}

#[test]
fn a_solve_has_its_cases_plan_or_the_default() {
    let case = json!({"rows": N, "cols": N, "vectors": 40, "reach": 2, "untuned_nb": 48, "blocking": {"depth": 64}});
    let contexts = [tuned(json!([plan(48, case)])), tuned(json!([]))];
    let depth = |vectors| {
        plan_for(&contexts[0], Routine::Lu, Precision::F64, Dimensions::solve(N, vectors))
            .plan
            .blocking
            .depth
    };
    assert_eq!([19, 20, 80, 81].map(depth), [None, Some(64), Some(64), None]);
    let a = random::<f64>(2 * N, 2 * N, 1);
    for (vectors, is_served) in [(40, true), (100, false)] {
        let b = random::<f64>(2 * N, vectors, 2);
        let [x, plain] = contexts
            .each_ref()
            .map(|context| context.lu(a.clone()).unwrap().solve(b.clone()).unwrap());
        assert!(solve_residual(a.view(), x.view(), b.view()) < RESIDUAL_BOUND);
        assert_eq!(x != plain, is_served, "{vectors}");
    }
}
