//! Tuning by name, and the granularity of our own routines.

use std::path::Path;

use tilework::internal::{Fingerprint, Machine, TuningFile, new_grain};
use tilework::runtime::Threshold::{Depth, Height};
use tilework::runtime::{
    Axis, Chain, CutOff, Fusion, Grain, Granularity, Leaf, Part, Recurse, Recursion, Stage, Task,
    TaskGraph,
};
use tilework::tuning::TuneError;
use tilework::{Context, Layout, MatrixMut, c64};
use tilework_testing::{RESIDUAL_BOUND, dominant, lu_probe, qr_probe, random, solve_residual};

use crate::tiled;

struct Fib(u32);

impl Recursion for Fib {
    type Output = u32;

    fn solve(self, recurse: impl Recurse) -> u32 {
        if self.0 < 2 {
            return self.0;
        }
        let (a, b) = recurse.join(Fib(self.0 - 1), Fib(self.0 - 2));
        a + b
    }

    fn height(&self) -> Option<u32> {
        Some(self.0)
    }
}

/// On Windows an open file may be in the way of its replacement.
fn closed_file() -> tempfile::TempPath {
    tempfile::NamedTempFile::new().unwrap().into_temp_path()
}

fn here() -> Fingerprint {
    let machine = Machine::detect();
    Fingerprint::new(machine.cpu(), machine.cores())
}

fn context(file: &Path) -> Context {
    Context::builder().threads(2).tuning(file).build().unwrap()
}

fn store(file: &Path, name: &str, cores: usize, granularity: impl Into<Granularity>) {
    TuningFile::save_grains(file, &here(), &[new_grain(name, cores, granularity.into())]).unwrap();
}

fn double_twice(grain: &Grain) {
    let (mut x, mut chain) = (vec![1; 50_000], Chain::new(50_000, 1));
    let entries = chain.lend_mut(&mut x).write(Part::Rows);
    for name in ["first", "second"] {
        chain.add(name, entries, |_, mut x| x.update(|_, _, x| 2 * x)).unwrap();
    }
    grain.run(&mut chain).unwrap();
    drop(chain);
    assert!(x.iter().all(|&x| x == 4));
}

#[test]
fn one_call_tunes_a_workload_for_this_context_and_later_ones() {
    let file = closed_file();
    let first = context(&file);
    assert_eq!(first.grain("fib").granularity(), &Granularity::default());
    let graph = |grain: &Grain| {
        first.runtime().flow(|flow| {
            let mut graph = TaskGraph::new();
            (0..200).for_each(|_| _ = graph.add(Task::new("empty", (), |()| ())));
            grain.coarsen(&mut graph);
            graph.submit(flow);
        })
    };
    let tuned = [
        first.tune("fib", |grain| assert_eq!(grain.recurse(Fib(20)), 6765)),
        first.tune("chain", double_twice),
        first.tune("graph", graph),
    ];
    let tuned = tuned.map(Result::unwrap);
    assert_eq!(TuningFile::read(&file).unwrap().grains(&here()), tuned);
    for (grain, context) in tuned.iter().zip([&first, &context(&file), &first]) {
        assert_eq!(context.grain(&grain.name).granularity(), &grain.granularity);
    }
}

#[test]
fn a_bad_name_an_idle_workload_and_a_damaged_file_are_refused() {
    let file = closed_file();
    let context = context(&file);
    for name in ["", "a\nb", "tilework.panel"] {
        assert!(matches!(
            context.tune(name, double_twice),
            Err(TuneError::Option { option: "name", .. })
        ));
    }
    assert!(matches!(context.tune("idle", |_| ()), Err(TuneError::Workload { .. })));
    std::fs::write(&file, "{").unwrap();
    assert!(matches!(context.tune("chain", |_| unreachable!()), Err(TuneError::File(_))));
    assert_eq!(std::fs::read(&file).unwrap(), b"{");
}

#[test]
fn the_file_is_readable_and_what_does_not_fit_gives_way_to_the_default() {
    let file = closed_file();
    let grains = serde_json::json!([
        {"name": "fib", "cores": 2, "cut_off": {"serial": {"height": 9}, "leaf": {"inlined": 2}, "hand_over": {"height": 4}}},
        {"name": "fib", "cores": 64, "cut_off": {"serial": {"depth": 9}, "leaf": "plain"}},
        {"name": "later", "cores": 2, "cut_off": {"serial": {"weight": 9}, "leaf": "plain"}},
        {"name": "chain", "cores": 2, "fusion": [
            {"operations": ["second"], "axis": "rows", "block": 9}, {"operations": ["first"], "axis": "rows", "block": 9}]},
    ]);
    let text = serde_json::json!({"format": 1, "machines": [{"fingerprint": here(), "tables": [], "grains": grains}]});
    std::fs::write(&file, text.to_string()).unwrap();
    store(&file, "other", 2, Granularity::default());
    assert!(std::fs::read_to_string(&file).unwrap().contains("weight"));
    let context = context(&file);
    let expected = CutOff::new(Height(9), Leaf::Inlined(2)).handing_over(Height(4));
    assert_eq!(context.grain("fib").granularity(), &expected.into());
    assert_eq!(context.grain("later").granularity(), &Granularity::default());
    double_twice(&context.grain("chain"));
}

#[test]
fn our_own_routines_hold_at_any_stored_granularity() {
    let (tall, square, b) =
        (random::<f64>(3000, 70, 1), dominant::<c64>(300, 2), random(300, 2, 3));
    let cut_offs = [
        CutOff::new(Height(0), Leaf::Plain),
        CutOff::new(Depth(1), Leaf::Loop).handing_over(Height(1)),
    ];
    let mut factors = Vec::new();
    for (cut_off, block) in cut_offs.into_iter().zip([1, 5000]) {
        let file = closed_file();
        store(&file, "tilework.panel", 2, cut_off);
        store(&file, "tilework.transposition", 2, cut_off);
        let apart = |names: [&str; 2]| {
            Fusion::new(names.map(|name| Stage::new([name], Axis::Columns, block)))
        };
        store(&file, "tilework.conversion", 2, apart(["norm", "convert"]));
        store(&file, "tilework.residual", 2, apart(["terms", "residual"]));
        let context = context(&file);
        let mut by_rows = tall.view().transposed().to_matrix().into_vec();
        let lu =
            context.lu(MatrixMut::new(&mut by_rows, Layout::row_major(3000, 70)).unwrap()).unwrap();
        assert!(lu_probe(tall.view(), lu.matrix(), &lu.permutation()) < RESIDUAL_BOUND);
        let qr = context.qr(tall.clone()).unwrap();
        assert!(qr_probe(tall.view(), qr.matrix(), &qr.tau()) < RESIDUAL_BOUND);
        for refined in
            [context.solve_mixed(&square, &b), context.solve_mixed_positive_definite(&square, &b)]
        {
            let refined = refined.unwrap();
            assert!(
                !refined.fell_back
                    && solve_residual(square.view(), refined.solution.view(), b.view())
                        < RESIDUAL_BOUND
            );
        }
        let given = tiled(64, 2).tuning(&file).build().unwrap();
        factors
            .push([qr.matrix().to_matrix(), given.qr(tall.clone()).unwrap().matrix().to_matrix()]);
    }
    // The panel's cut-off orders QR's sums, unless the tile size is given.
    assert!(factors[0][0] != factors[1][0] && factors[0][1] == factors[1][1]);
}

#[test]
fn batches_make_fewer_tasks_and_the_same_bits() {
    // LU and QR update runs of 1152 rows, so only a tall matrix has several in a column.
    let (square, tall) = (dominant::<f64>(200, 1), random::<f64>(4000, 100, 2));
    let [apart, together] = [1, 3].map(|batch| {
        let context = tiled(16, 3).batch(batch).build().unwrap();
        let counted = |a: tilework::Matrix<f64>| (a, context.runtime().tasks_run());
        [
            counted(context.cholesky(square.clone()).unwrap().matrix().to_matrix()),
            counted(context.lu(tall.clone()).unwrap().matrix().to_matrix()),
            counted(context.qr(tall.clone()).unwrap().matrix().to_matrix()),
        ]
    });
    assert!(apart.iter().zip(&together).all(|(apart, together)| apart.0 == together.0));
    let saved = [0, 1, 2].map(|k| apart[k].1 - together[k].1);
    assert!(0 < saved[0] && saved[0] < saved[1] && saved[1] < saved[2], "{saved:?}");
}

#[test]
fn a_mistyped_grain_is_passed_over_with_a_note() {
    let file = closed_file();
    store(&file, "x", 2, CutOff::new(Depth(3), Leaf::Inlined(2)).handing_over(Depth(5)));
    let text = std::fs::read_to_string(&file).unwrap();
    let text = serde_json::from_str::<serde_json::Value>(&text).unwrap().to_string();
    for (right, wrong, named) in [
        ("cut_off", "cutoff", "cutoff"),
        ("hand_over", "handover", "handover"),
        ("\"inlined\":2", "\"inlined\":200", "inlined"),
    ] {
        std::fs::write(&file, text.replace(right, wrong)).unwrap();
        let context = context(&file);
        assert_eq!(context.grain("x").granularity(), &Granularity::default());
        let notes = context.plan(tilework::Routine::Lu, tilework::Precision::F64, 100).notes;
        assert!(notes.iter().any(|it| it.contains("\"x\"") && it.contains(named)), "{notes:?}");
    }
}
