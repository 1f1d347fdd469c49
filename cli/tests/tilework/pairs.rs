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
    for b in [
        "1,234.5 / 7,345.25",
        "1.234,5 / 2.345,25",
        "1.234,5 / 45,25",
        "1,234,567 / 7,045,678",
        "1 234,5 / 7 345,25",
        "10 200 / 30 040",
    ] {
        refused(A, b, &["ambiguous", "thousands", "--layout-b"]);
    }
    assert_eq!(shape(A, "1.234,5 / 2.345,25", "--layout-b decimal-point"), (2, 2));
    for b in ["10 200 / 30 400", "1,0 / 0,1", "0.125,5 / 2.345,25", "1,200.5 / 2,7"] {
        assert_eq!(shape(A, b, ""), (2, 2), "{b}");
    }
    assert_eq!(shape(A, "10,200,300 / 30,400,500", ""), (2, 3));
    refused("4;0,5 / 2;5", "1,0 / 0,1", &["ambiguous", "`decimal-comma`"]);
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
    for (a, b) in [
        ("2019,2020 / 2,5", "1 / 2"),
        ("2000,1850 / 4,2 / 2,5", "1 / 2 / 3"),
        ("2000,1850 / 4,2 / 2,5", "0 / 2 / 3"),
        ("1,0 / 1,1 / 1,2", "2019,2020,2021 / 1,2,3 / 4,5,6"),
    ] {
        assert!(solved(a, b, "").1.contains("read line 1 as numbers"), "{a} and {b}");
    }

    let parts = ["ambiguous", "`header` or `no-header`", "--layout-a"];
    refused(a, "2021 / 0 / -10", &parts);
    refused("2019,2020,2021 / 4,2,1 / 2,5,1", "2022 / 1 / 2", &parts);
    refused("0,1,2 / 4.5,2.5,1.5 / 2.5,5.5,1.5", "0 / 1.5 / 2.5", &parts);
    pair(a, "").fails("solve a.csv", 1, "ambiguous");
}

#[test]
fn a_column_that_counts_is_read_as_numbers_with_a_note() {
    for (a, b) in [
        ("1,1 / 2,1 / 3,1 / 4,1 / 5,1", "1 / 2 / 3 / 4 / 5"),
        ("dose,one / 1,1 / 2,1 / 3,1 / 4,1 / 5,1", "3 / 5 / 7 / 9 / 12"),
        ("1,1 / 2,4 / 3,9 / 4,16 / 5,25", "3 / 5 / 7 / 9 / 12"),
        ("1,0.5 / 2,0.7 / 3,1.1", "3 / 5 / 8"),
        ("1,0.5 / 2,0.7 / 3,1.1", r#""","b" / "1",3 / "2",5 / "3",8"#),
        (A, "1,0.0 / 2,-10.0"),
    ] {
        let (x, notes) = solved(a, b, "");
        assert!(
            x.lines().count() == 2 && notes.contains("counts the rows"),
            "{a} and {b}: {notes}"
        );
    }
}

#[test]
fn a_first_column_that_both_files_have_is_asked_about() {
    let a = "year,p,q / 2019,1,0 / 2020,0,1 / 2021,0,0 / 2022,0,0";
    let both = "--layout-a row-names --layout-b row-names";
    for b in
        ["year,b / 2019,3 / 2020,5 / 2021,0 / 2022,0", "when,b / 2022,0 / 2020,5 / 2019,3 / 2021,0"]
    {
        refused(a, b, &["ambiguous", both]);
        assert_eq!(solved(a, b, both).0, "3.0\n5.0\n");
        assert_eq!(shape(a, b, "--layout-a no-row-names --layout-b no-row-names"), (3, 2));
        pair(a, b).fails("solve a.csv b.csv --layout-b row-names", 1, "--layout-a row-names to");
    }
    refused("1,0.5 / 2,0.7 / 3,1.1", "1,3.5 / 2,5.5 / 3,8.5", &["ambiguous", both]);
    refused("0.5;4;2 / 1.5;2;5", "1.5;-10 / 0.5;0", &["ambiguous", both]);
    refused("3,0.5 / 1,0.7 / 2,1.1", ",b / 1,3 / 2,5 / 3,8", &["give --layout-a row-names to"]);
    refused(",x,y / 17,4,2 / 12,2,5", "12,-10.0 / 17,0.0", &["give --layout-b row-names to"]);
}

#[test]
fn first_columns_may_agree_without_being_names() {
    assert_eq!(shape("1,2 / 1,3 / 1,5", "1,0.5 / 1,0.7 / 1,1.1", ""), (2, 2));
    assert_eq!(solved("1,2 / 0,1", "1,0 / 0,1", "").0, "1.0,-2.0\n0.0,1.0\n");
    assert_eq!(shape(A, "4 / 2", ""), (2, 1));
    assert_eq!(pair("4.5,2 / 2,5", "").run("solve a.csv a.csv").code, Some(0));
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
}
