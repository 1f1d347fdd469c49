//! Tables whose meaning depends on the other file of the system. ` / ` is a line break.

use std::fs;

use crate::Sandbox;
use crate::files::sandbox;

const A: &str = "4,2 / 2,5";
const X: &str = "1.25\n-2.5\n";
const NAMED: &str = ",x,y / u,4,2 / v,2,5";

fn pair(a: &str, b: &str) -> Sandbox {
    sandbox(&[("a.csv", &a.replace(" / ", "\n")), ("b.csv", &b.replace(" / ", "\n"))])
}

/// X and the notes.
#[track_caller]
fn solved(a: &str, b: &str, options: &str) -> (String, String) {
    let sandbox = pair(a, b);
    let notes = sandbox.json_and_remarks(&format!("solve a.csv b.csv -o x.csv {options}")).1;
    (fs::read_to_string(sandbox.path("x.csv")).unwrap(), notes)
}

#[track_caller]
fn shape(a: &str, b: &str, options: &str) -> (usize, usize) {
    let (x, _) = solved(a, b, options);
    (x.lines().count(), x.lines().next().unwrap().split(',').count())
}

#[track_caller]
fn refused(a: &str, b: &str, parts: &[&str]) {
    let outcome = pair(a, b).run("solve a.csv b.csv");
    let is_told = parts.iter().all(|part| outcome.err.contains(part));
    assert!(outcome.code == Some(1) && is_told, "{a} and {b}: {}", outcome.err);
}

#[test]
fn a_right_hand_side_that_may_be_one_column_or_two_is_asked_about() {
    for b in ["1,5 / 2,25", "-1,5 / +2,25 ", "−1,5 / 2,5e-3", "Two loads / 7,5 / 2,25"] {
        refused(A, b, &["ambiguous", "`decimal-comma`", "`decimal-point`", "--layout-b"]);
        assert_eq!(shape(A, b, "--layout-b decimal-comma"), (2, 1));
        assert_eq!(shape(A, b, "--layout-b decimal-point"), (2, 2));
    }
    assert_eq!(solved("1,0 / 0,1", "1,5 / 2,25", "--layout-b decimal-comma").0, "1.5\n2.25\n");
    for b in ["1,234.5 / 7,345.25", "1,234,567 / 7,045,678", "1 234,5 / 7 345,25"] {
        refused(A, b, &["ambiguous", "thousands", "--layout-b"]);
    }
    for b in ["1,5 / 2,-25", "1.5,2 / 3,4", "1, 5 / 2, 25", "1;5 / 2;25", "b1,b2 / 1,5 / 2,25"] {
        assert_eq!(shape(A, b, ""), (2, 2), "{b}");
    }
}

#[test]
fn a_tall_matrix_of_two_integers_a_row_is_asked_about_only_beside_decimal_commas() {
    let a = "1,5 / 2,25 / 4,5";
    assert_eq!(shape(a, "1 / 2 / 4", ""), (2, 1));
    refused(a, "1,5; / 2,5; / 4,5;", &["ambiguous", "--layout-a"]);
}

#[test]
fn a_row_of_years_is_settled_by_the_shapes_or_asked_about() {
    let a = "2019,2020 / 4,2 / 2,5";
    let (x, notes) = solved(a, "0 / -10", "");
    assert!(x == X && notes.contains("a.csv: skipped line 1"), "{x}{notes}");
    assert_eq!(solved(A, "2021 / 0 / -10", "").0, X);
    assert_eq!(solved(a, "2021 / 0 / -10", "--layout-a header").0, X);
    assert_eq!(solved(A, "2019;2020 / 0;0 / -10;-10", "").0, "1.25,1.25\n-2.5,-2.5\n");
    assert_eq!(solved("1,0 / 0,1", "2000 / 5", ""), ("2000.0\n5.0\n".into(), String::new()));
    assert!(solved("2019,2020 / 2,5", "1 / 2", "").1.contains("read line 1 as numbers"));

    let parts = ["ambiguous", "`header` or `no-header`", "--layout-a"];
    for b in ["2021 / 0 / -10", "1 / 2 / 3"] {
        refused(a, b, &parts);
    }
    refused("2019,2020,2021 / 4,2,1 / 2,5,1", "2022 / 1 / 2", &parts);
    refused("0,1,2 / 4.5,2.5,1.5 / 2.5,5.5,1.5", "0 / 1.5 / 2.5", &parts);
    refused("1,0 / 1,1 / 1,2", "2019,2020,2021 / 1,2,3 / 4,5,6", &["ambiguous", "--layout-b"]);
    pair(a, "").fails("solve a.csv", 1, "ambiguous");
}

#[test]
fn a_column_that_counts_is_no_right_hand_side_unless_said() {
    for b in ["1,0.0 / 2,-10.0", "t,y / 1,0 / 2,-10"] {
        refused(A, b, &["ambiguous", "`row-names`", "--layout-b"]);
        assert_eq!(solved(A, b, "--layout-b row-names").0, X);
    }
}

#[test]
fn rows_are_matched_by_name() {
    for (a, b) in [
        (NAMED, "v,-10 / u,0"),
        (NAMED, "name;load / V;-10 /  u ;0"),
        ("Site 1,4,2 / Site 2,2,5", "site2,-10 / site1,0"),
        ("u,4,2 / U,2,5", "U,-10 / u,0"),
        (",0,1 / 0,4.0,2.0 / 1,2.0,5.0", ",0 / 1,-10.0 / 0,0.0"),
        (",x,y / 07,4,2 / 12,2,5", r#""","b" / "12",-10 / "7",0"#),
        ("2024-01-01,4,2 / 2024-01-02,2,5", "2024-01-02,-10 / 2024-01-01,0"),
    ] {
        let (x, notes) = solved(a, b, "");
        assert!(x == X && notes.contains("in the order of a.csv"), "{a} and {b}: {x}{notes}");
    }
    let cycle = solved("p,1,0,0 / q,0,1,0 / r,0,0,1", "q,2j / r,3 / p,1", "").0;
    assert_eq!(cycle, "1.0+0.0j\n0.0+2.0j\n3.0+0.0j\n");
}

#[test]
fn rows_stay_in_order_where_the_names_do_not_conflict() {
    for (a, b, options) in [
        (NAMED, "U,0 / V,-10", ""),
        (NAMED, "0 / -10", ""),
        (NAMED, ",0 / 0,0.0 / 1,-10.0", ""),
        (A, "v,0 / u,-10", ""),
        ("u,4,2 / u,2,5", "u,0 / u,-10", ""),
        (NAMED, "v,0 / u,-10", "--layout-b ignore-names"),
    ] {
        let (x, notes) = solved(a, b, options);
        assert!(x == X && !notes.contains("order"), "{a} and {b}: {x}{notes}");
    }
}

#[test]
fn names_that_conflict_are_refused_with_the_first_at_fault() {
    refused(NAMED, "u,0 / w,-10", &["row 2 is named `w`", "ignore-names"]);
    refused(NAMED, "p,0 / q,-10", &["row 1 is named `p`"]);
    refused(NAMED, "u,0 / u,-10", &["row 2 is named `u`", "is `v`"]);
    refused("u,1,0 / u,1,1 / v,1,2", "u,1 / v,2 / u,3", &["row 2 is named `v`", "repeat"]);
    refused(",x,y / 0,4,2 / 1,2,5", ",b / 1,0 / 2,-10", &["row 2 is named `2`"]);
    refused("u,v / 4,2 / 2,5", "v,-10 / u,0", &["named as the columns"]);
    refused(",x,y / 17,4,2 / 12,2,5", "12,-10.0 / 17,0.0", &["has the row names", "row-names"]);
}
