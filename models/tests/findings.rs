//! Tables whose choices have been set against the defaults, and the calls that have plans of their own.

use serde_json::{Value, json};
use tilework_models::tuning::{
    Fingerprint, PointRecord, SearchRecord, Table, TuningFile, plan_for,
};
use tilework_models::{Dimensions, Plan};

/// The tile size of every untuned call.
const FORMULA: usize = 100;

fn finding(outcome: &str) -> Value {
    json!({"outcome": outcome, "gain": 0.1, "uncertainty": 0.03, "pairs": 20})
}

fn plan(nb: usize) -> Plan {
    Plan::new(nb, 2, "lws", "avx2")
}

/// Each point has an order, a tile size, the default's and an outcome.
fn table(points: &[(usize, usize, usize, &str)], cases: &[([usize; 2], usize, &str)]) -> Table {
    let with = |nb: usize, more: Value| {
        let mut fields = json!(plan(nb));
        fields.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        fields
    };
    let points = Vec::from_iter(points.iter().map(|&(n, nb, usual, outcome)| {
        with(
            nb,
            json!({"n": n, "untuned": {"nb": usual, "gflops": 1}, "finding": finding(outcome)}),
        )
    }));
    let cases = Vec::from_iter(cases.iter().map(|&([rows, cols], nb, outcome)| {
        with(nb, json!({"rows": rows, "cols": cols, "reach": 2, "untuned_nb": 64, "finding": finding(outcome)}))
    }));
    let table = json!({"routine": "lu", "precision": "f64", "cores": 2, "tile_step": 24, "points": points, "cases": cases});
    serde_json::from_value(table).unwrap()
}

fn tile_size(table: &Table, shape: [usize; 2]) -> Option<usize> {
    plan_for(table, Dimensions::of(shape), 2, || plan(FORMULA)).map(|(plan, _)| plan.tile_size)
}

#[test]
fn the_formula_serves_around_a_point_that_has_kept_it() {
    let points = [
        (500, 72, 72, "default"),
        (1000, 192, 144, "faster"),
        (2000, 288, 192, "faster"),
        (4000, 288, 288, "inherited"),
    ];
    let table = table(&points, &[]);
    let sizes = [10, 500, 749, 750, 1000, 1500, 2900, 3000, 9000]
        .map(|n| tile_size(&table, [n; 2]).unwrap());
    assert_eq!(sizes, [FORMULA, FORMULA, FORMULA, 168, 192, 240, 336, FORMULA, FORMULA]);
}

#[test]
fn an_oblong_matrix_has_its_cases_plan_or_the_default_but_never_a_squares() {
    let cases =
        [([8000, 100], 48, "faster"), ([100, 8000], 8000, "faster"), ([2000, 400], 64, "default")];
    let mut table = table(&[(1000, 192, 144, "faster")], &cases);
    let shapes = [[16_000, 50], [16_001, 50], [150, 9000], [2000, 400], [1200, 900]];
    assert_eq!(
        shapes.map(|shape| tile_size(&table, shape)),
        [Some(48), None, Some(9000), None, Some(192)]
    );
    // A program's calls, added to a table that was never confirmed, change no other shape.
    PointRecord::of_mut(&mut table.points[0]).finding = None;
    assert_eq!(tile_size(&table, [2000, 400]), Some(192));
}

#[test]
fn a_programs_call_on_which_the_default_won_keeps_that() {
    let cases =
        [([800, 800], 64, "default"), ([900, 900], 64, "untested"), ([790, 790], 48, "faster")];
    let mut table = table(&[(800, 16, 144, "faster")], &cases);
    SearchRecord::of_mut(&mut table).cases[..2].iter_mut().for_each(|case| case.reach = 1.1);
    assert_eq!([790, 900, 2000].map(|n| tile_size(&table, [n; 2])), [FORMULA, 48, 16].map(Some));
}

#[test]
fn a_prediction_replaces_no_measurement_and_a_programs_call_no_usual_case() {
    let (folder, machine) = (tempfile::tempdir().unwrap(), Fingerprint::new("Test CPU", 2));
    let save = |mut table: Table| {
        SearchRecord::of_mut(&mut table).has_default_sizes = true;
        let file = TuningFile::save(&folder.path().join("t.json"), &machine, &[table], &[], None);
        file.unwrap().tables(&machine).remove(0)
    };
    save(table(
        &[(500, 576, 96, "faster"), (1000, 144, 144, "default")],
        &[([8000, 100], 48, "faster")],
    ));
    let predicted = [500, 700, 1000, 4000].map(|n| (n, 200, 144, "predicted"));
    let mut new = table(&predicted, &[([8000, 100], 24, "faster")]);
    new.points.iter_mut().for_each(|point| point.simulated = true);
    SearchRecord::of_mut(&mut new).cases[0].reach = 1.0;
    let merged = save(new);
    let points = Vec::from_iter(merged.points.iter().map(|point| (point.n, point.plan.tile_size)));
    assert_eq!(points, [(500, 576), (1000, 144), (4000, 200)]);
    assert_eq!([8000, 9000].map(|rows| tile_size(&merged, [rows, 100])), [Some(24), Some(48)]);
}

#[test]
fn what_could_not_be_tested_replaces_nothing() {
    let (folder, machine) = (tempfile::tempdir().unwrap(), Fingerprint::new("Test CPU", 2));
    let save = |mut table: Table| {
        SearchRecord::of_mut(&mut table).has_default_sizes = true;
        let file = TuningFile::save(&folder.path().join("t.json"), &machine, &[table], &[], None);
        let table = file.unwrap().tables(&machine).remove(0);
        let cases = SearchRecord::of(&table).cases.iter().map(|case| case.plan.tile_size);
        (
            Vec::from_iter(table.points.iter().map(|point| (point.n, point.plan.tile_size))),
            Vec::from_iter(cases),
        )
    };
    let old = [(500, 96, 72, "faster"), (900, 192, 144, "faster"), (2000, 288, 192, "faster")];
    save(table(&old, &[([8000, 100], 48, "faster"), ([100, 8000], 48, "faster")]));
    let new = [
        (500, 72, 72, "default"),
        (1000, 144, 144, "untested"),
        (2000, 192, 192, "untested"),
        (4000, 240, 240, "untested"),
    ];
    let (points, cases) =
        save(table(&new, &[([8000, 100], 64, "untested"), ([100, 8000], 64, "default")]));
    assert_eq!(
        (points, cases),
        (vec![(500, 72), (900, 192), (2000, 288), (4000, 240)], vec![48, 64])
    );
}
