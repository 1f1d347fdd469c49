//! Files that the first version wrote open whole.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tilework::runtime::{Axis, CutOff, Fusion, Leaf, Recurse, Recursion, Stage, Threshold};
use tilework::tuning::{Source, Table, TunedGrain};
use tilework::{
    Cholesky, Context, Element, Lu, Matrix, PivotedCholesky, PlatformModel, Precision, Qr, Routine,
    Scalar, Triangle, c32, c64,
};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/version-1").join(name)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The typed form of a stored value, which must write that same value again.
#[track_caller]
fn typed<T: Serialize + DeserializeOwned>(stored: &Value) -> T {
    let value: T = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(json!(value), *stored);
    value
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The entries of the machine that was measured, and of one with GPUs that was simulated.
fn machines() -> [Value; 2] {
    serde_json::from_value(read_json(&fixture("tuning.json"))["machines"].take()).unwrap()
}

#[test]
fn every_table_has_its_points_and_trials() {
    let mut counts = Vec::new();
    for stored in machines().iter().flat_map(|machine| list(&machine["tables"])) {
        let table: Table = typed(stored);
        assert_eq!(
            json!([table.routine, table.precision, table.cores(), table.strategy, table.seconds]),
            json!(["routine", "precision", "cores", "strategy", "seconds"].map(|key| &stored[key]))
        );
        assert!(table.complete);
        for (point, stored) in table.points.iter().zip(list(&stored["points"])) {
            let plan = &point.plan;
            assert_eq!(
                json!([point.n, plan.tile_size, plan.cores, plan.gpus, plan.policy, plan.kernels]),
                json!(["n", "nb", "cores", "gpus", "policy", "kernels"].map(|key| &stored[key]))
            );
            assert_eq!(point.gflops, stored["gflops"]);
            assert_eq!(point.simulated, stored["simulated"] == true);
        }
        counts.push((table.points.len(), list(&json!(table)["trials"]).len()));
    }
    assert_eq!(counts, [(2, 29), (1, 2), (2, 4), (1, 12), (2, 14)]);
}

#[test]
fn every_tuned_size_gets_its_plan() {
    for machine in machines() {
        let builder = Context::builder().tuning(fixture("tuning.json"));
        let context = builder.build_for(&typed(&machine["platform"])).unwrap();
        for stored in list(&machine["tables"]) {
            let table: Table = typed(stored);
            for point in &table.points {
                let choice = context.plan(table.routine, table.precision, point.n);
                if stored["conditions"].is_object() {
                    let is_told = choice.notes.iter().any(|note| note.contains("POLICY=prio"));
                    assert!(choice.source == Source::Default && is_told, "{choice:?}");
                    continue;
                }
                let source = if point.simulated { Source::Simulated } else { Source::Measured };
                assert_eq!((&choice.plan, choice.source), (&point.plan, source));
                assert_eq!(choice.notes, [""; 0]);
            }
            let last = list(&stored["points"]).last().unwrap();
            if last["stops_short"] == true {
                let beyond = context.plan(table.routine, table.precision, 30_000);
                assert_eq!(beyond.source, Source::Default);
            }
        }
    }
}

#[test]
fn every_distribution_serves_its_cluster() {
    let [machine, _] = machines();
    let mut cluster = machine["platform"].clone();
    cluster["cluster"] =
        json!({"nodes": 4, "network": {"bytes_per_second": 1e10, "latency": 1e-6}});
    let builder = Context::builder().tuning(fixture("tuning.json"));
    let context = builder.build_for(&typed(&cluster)).unwrap();
    for routine in [Routine::Cholesky, Routine::Lu] {
        for (n, grid) in [(2000, (2, 2)), (8000, (1, 4))] {
            let (found, source) = context.distribution(routine, Precision::F64, n);
            assert_eq!((found.grid.rows(), found.grid.cols()), grid);
            assert_eq!((found.tile_size, source), (192, Source::Simulated));
        }
    }
}

struct Count(u32);

impl Recursion for Count {
    type Output = u32;

    fn solve(self, recurse: impl Recurse) -> u32 {
        let Some(height) = self.0.checked_sub(1) else { return 1 };
        let (left, right) = recurse.join(Count(height), Count(height));
        left + right
    }
}

/// Tunes a grain into the file at `path`, and gives the file's machines.
fn tune_into(path: &Path) -> Value {
    let context = Context::builder().tuning(path).build().unwrap();
    context.tune("count", |grain| grain.recurse(Count(6))).unwrap();
    read_json(path)["machines"].take()
}

#[test]
fn every_grain_serves_and_a_later_tuning_keeps_all_that_was_there() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuning.json");
    // Grains serve only the machine that they were tuned on, so the entry becomes this one's.
    fs::write(&path, "").unwrap();
    let mut machines = machines();
    machines[0]["fingerprint"] = tune_into(&path)[0]["fingerprint"].take();
    fs::write(&path, json!({"format": 1, "machines": machines}).to_string()).unwrap();

    let context = Context::builder().tuning(&path).build().unwrap();
    let granularity = |name| context.grain(name).granularity().clone();
    let stage = |operation| Stage::new([operation], Axis::Columns, 8192);
    assert_eq!(granularity("sum").cut_off, Some(CutOff::new(Threshold::Height(14), Leaf::Loop)));
    assert_eq!(granularity("row sums").fusion, Some(Fusion::new(["negate", "add up"].map(stage))));
    assert_eq!(granularity("cells").merge, Some(1));
    for stored in list(&machines[0]["grains"]) {
        let grain: TunedGrain = typed(stored);
        assert_eq!(*context.grain(&grain.name).granularity(), grain.granularity);
    }

    let mut rewritten = tune_into(&path);
    rewritten[0]["grains"].as_array_mut().unwrap().retain(|grain| grain["name"] != "count");
    assert_eq!(rewritten, json!(machines));
}

#[test]
fn the_platform_file_has_every_timing_and_link() {
    let (folder, path) = (tempfile::tempdir().unwrap(), fixture("platform.json"));
    let platform = PlatformModel::read(&path).unwrap();
    assert_eq!(platform, typed(&read_json(&path)));
    platform.save(folder.path().join("copy.json")).unwrap();
    assert_eq!(read_json(&folder.path().join("copy.json")), read_json(&path));

    let simulate = |cores, gpus: &[usize], n| {
        let builder = Context::builder().tile_size(256).threads(cores).gpus(gpus.to_vec());
        let context = builder.build_for(&platform).unwrap();
        context.simulate(Routine::Cholesky, Precision::F64, n).unwrap()
    };
    let (on_cores, on_gpus) = (simulate(2, &[], 1024), simulate(0, &[0, 1], 1024));
    assert!(on_cores.estimated.is_empty() && on_cores.tasks_on_gpus == 0);
    assert!(on_gpus.estimated.is_empty() && on_gpus.tasks_on_cores == 0);
    // One tile takes about the time of the file's sample for it.
    let ratio = simulate(0, &[0], 256).critical_path.as_secs_f64() / 0.000_308_05;
    assert!((0.8..1.25).contains(&ratio), "{ratio}");
}

/// Small integers, so that every version and machine has the same matrix.
fn general<T: Element>(rows: usize, cols: usize) -> Matrix<T> {
    Matrix::from_fn(rows, cols, |i, j| {
        let part = |k: usize| ((3 * i * i + 5 * j + 7 * i * j + k) % 11) as f64 - 5.0;
        c64::new(part(1), if T::IS_COMPLEX { part(4 + i) } else { 0.0 }).cast()
    })
}

fn product<T: Element>(a: &Matrix<T>, b: &Matrix<T>) -> Matrix<T> {
    let entry = |i, j| (0..a.cols()).fold(T::zero(), |sum, k| sum + a[(i, k)] * b[(k, j)]);
    Matrix::from_fn(a.rows(), b.cols(), entry)
}

/// B·Bᴴ.
fn gram<T: Element>(b: &Matrix<T>) -> Matrix<T> {
    product(b, &Matrix::from_fn(b.cols(), b.rows(), |i, j| b[(j, i)].conjugate()))
}

/// The entries are at most about 100, and the matrices that are solved with are well conditioned.
#[track_caller]
fn assert_close<T: Element>(found: &Matrix<T>, expected: &Matrix<T>) {
    let tolerance = if T::PRECISION == Precision::F64 { 1e-12 } else { 1e-4 };
    assert_eq!((found.rows(), found.cols()), (expected.rows(), expected.cols()));
    for (&x, &y) in found.as_slice().iter().zip(expected.as_slice()) {
        assert!((x - y).cast::<c64>().norm() < tolerance, "{found:?} is not {expected:?}");
    }
}

/// A factor from its text and from its bytes. Each must save as both again, which shows that every
/// bit of every entry and pivot has been kept.
fn saved<T: Element, F: Serialize + DeserializeOwned>(name: &str) -> [F; 2] {
    let path = fixture(&format!("factors/{name}-{}", T::PRECISION));
    let text = read_json(&path.with_extension("json"));
    let bytes = fs::read(path.with_extension("postcard")).unwrap();
    let factors: [F; 2] = [typed(&text), postcard::from_bytes(&bytes).unwrap()];
    for factor in &factors {
        assert_eq!((&json!(factor), &postcard::to_allocvec(factor).unwrap()), (&text, &bytes));
    }
    factors
}

fn cholesky_factors<T: Element>(jitter: f64) {
    let (a, x, identity) = (gram(&general::<T>(4, 6)), general::<T>(4, 2), Matrix::identity(4));
    for (name, triangle) in
        [("cholesky-lower", Triangle::Lower), ("cholesky-upper", Triangle::Upper)]
    {
        for factor in saved::<T, Cholesky<Matrix<T>>>(name) {
            assert_eq!((factor.triangle(), factor.jitter()), (triangle, 0.0));
            assert_close(&gram(&factor.multiply_lower(&identity).unwrap()), &a);
            assert_close(&factor.solve(product(&a, &x)).unwrap(), &x);
        }
    }
    // Of rank 2, with its last row and column cleared.
    let singular = gram(&general::<T>(4, 2));
    let shifted = Matrix::from_fn(4, 4, |i, j| {
        let entry = if i.max(j) < 3 { singular[(i, j)] } else { T::zero() };
        entry + T::from_f64(if i == j { jitter } else { 0.0 })
    });
    for factor in saved::<T, Cholesky<Matrix<T>>>("cholesky-jitter") {
        assert_eq!((factor.triangle(), factor.jitter()), (Triangle::Lower, jitter));
        assert_close(&gram(&factor.multiply_lower(&identity).unwrap()), &shifted);
    }
}

#[test]
fn cholesky_factors_have_their_triangle_and_jitter() {
    cholesky_factors::<f64>(7.549516567451064e-14);
    cholesky_factors::<c32>(4.649162292480469e-5);
}

fn pivoted_factors<T: Element>(permutation: [usize; 4]) {
    for factor in saved::<T, PivotedCholesky<Matrix<T>>>("pivoted-cholesky") {
        assert_eq!((factor.rank(), factor.permutation()), (2, &permutation[..]));
        assert_close(&gram(&factor.root().unwrap()), &gram(&general(4, 2)));
    }
}

#[test]
fn pivoted_cholesky_factors_have_their_rank_and_permutation() {
    pivoted_factors::<f64>([2, 3, 0, 1]);
    pivoted_factors::<c32>([3, 0, 2, 1]);
}

fn lu_factors<T: Element>() {
    let (a, x) = (general::<T>(4, 4), general::<T>(4, 2));
    for factor in saved::<T, Lu<Matrix<T>>>("lu") {
        assert_eq!(factor.swaps(), [0, 3, 2, 3]);
        assert_close(&factor.solve(product(&a, &x)).unwrap(), &x);
        assert_close(&product(&factor.inverse().unwrap(), &a), &Matrix::identity(4));
    }
}

#[test]
fn lu_factors_have_their_swaps_and_solve() {
    lu_factors::<f64>();
    lu_factors::<c32>();
}

fn qr_factors<T: Element>() {
    let (a, x) = (general::<T>(5, 3), general::<T>(3, 2));
    for factor in saved::<T, Qr<Matrix<T>>>("qr") {
        assert_close(&product(&factor.thin_q().unwrap(), &factor.r().unwrap()), &a);
        assert_close(&gram(&factor.full_q().unwrap()), &Matrix::identity(5));
        assert_close(&factor.least_squares(product(&a, &x)).unwrap().into_solution(), &x);
    }
}

#[test]
fn qr_factors_have_their_reflectors_and_fit() {
    qr_factors::<f64>();
    qr_factors::<c32>();
}
