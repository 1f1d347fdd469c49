//! The formats of `tilework solve`, and what it says about a table.

use std::fs;

use tilework::Matrix;
use tilework_formats::{AnyMatrix, Bytes, Dimensions};

use crate::Sandbox;

pub fn sandbox(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| fs::write(sandbox.path(name), text).unwrap());
    sandbox
}

#[test]
fn formats_mix_freely() {
    let sandbox = sandbox(&[("a.tsv", "4\t2\n2\t5\n"), ("b.csv", "0\n-10\n")]);
    tilework_formats::write(sandbox.path("b.npy"), Matrix::from_rows(&[[0.0], [-10.0]]).view())
        .unwrap();
    sandbox.text("solve a.tsv b.npy --output x.csv");
    assert_eq!(fs::read_to_string(sandbox.path("x.csv")).unwrap(), "1.25\n-2.5\n");
    sandbox.text("solve a.tsv b.csv --output x.npy");
    let x = tilework_formats::read(sandbox.path("x.npy"), Bytes(16)).unwrap();
    assert_eq!(x, AnyMatrix::Real(Matrix::from_rows(&[[1.25], [-2.5]])));
}

#[test]
fn a_solution_has_the_dimensions_of_its_right_hand_side() {
    let sandbox = sandbox(&[("a.csv", "4,2\n2,5\n")]);
    let b = Matrix::from_rows(&[[0.0], [-10.0]]);
    for (dimensions, shape) in [(Dimensions::One, "(2,)"), (Dimensions::Two, "(2,1")] {
        tilework_formats::write_with(sandbox.path("b.npy"), b.view(), dimensions).unwrap();
        sandbox.text("solve a.csv b.npy --output x.npy");
        let x = String::from_utf8_lossy(&fs::read(sandbox.path("x.npy")).unwrap()).replace(' ', "");
        assert!(x.contains(shape), "{x}");
    }
}

#[test]
fn a_right_hand_side_of_nearly_the_right_shape_gets_its_cure() {
    let files = [("a.csv", "4,2\n2,5\n"), ("row.csv", "0,-10\n"), ("b.csv", "0\n0.5\n1.5\n")];
    let sandbox = sandbox(&files);
    sandbox.fails("solve a.csv row.csv", 1, "save this row as a column");
    sandbox.fails("solve a.csv b.csv", 1, "--layout-b header");
    assert_eq!(sandbox.run("solve a.csv b.csv --layout-b header").code, Some(0));
}

#[test]
fn what_is_skipped_is_said_on_standard_error() {
    let outcome = sandbox(&[("a.csv", ",u,v\nu,4,2\nv,2,5\n")]).run("solve a.csv --json");
    assert!(outcome.code == Some(0) && outcome.out.contains("\"rows\": 2"), "{}", outcome.out);
    assert_eq!(
        outcome.err,
        "note: a.csv: skipped line 1 as a title or header: `,u,v`\n\
         note: a.csv: skipped the first column as row names: `u`, …\n"
    );
}

#[test]
fn an_ambiguous_table_names_its_own_option_and_the_old_output_stays() {
    let files = [("a.csv", "0,1\n4,2\n2,5\n"), ("b.csv", "b\n0,0\n-10,0\n"), ("x.csv", "7.0\n")];
    let sandbox = sandbox(&files);
    let solve = "solve a.csv b.csv --output x.csv";
    sandbox.fails(solve, 1, "--layout-a");
    sandbox.fails(&format!("{solve} --layout-a header"), 1, "--layout-b");
    sandbox.fails(&format!("{solve} --layout-a heading"), 2, "the choices are header");
    assert_eq!(fs::read_to_string(sandbox.path("x.csv")).unwrap(), "7.0\n");
    sandbox.run(&format!("{solve} --layout-a header --layout-b decimal-comma"));
    assert_eq!(fs::read_to_string(sandbox.path("x.csv")).unwrap(), "1.25\n-2.5\n");
}

#[test]
fn decimal_commas_in_a_cast_doubt_on_two_columns_of_integers_in_b() {
    let sandbox = sandbox(&[("a.csv", "4;0,5\n0,5;5\n"), ("b.csv", "4,5\n5,5\n")]);
    sandbox.fails("solve a.csv b.csv", 1, "`4,5` may be one number or two");
    fs::write(sandbox.path("whole.csv"), "4;1\n1;3\n").unwrap();
    sandbox.fails("solve whole.csv b.csv", 1, "`4,5` may be one number or two");
    fs::write(sandbox.path("years.csv"), ",2020,2021\n10,4,1\n20,1,3\n").unwrap();
    sandbox.fails("solve years.csv", 1, "give the layout `header`");
    for (word, shape) in [("decimal-comma", "2 × 1"), ("decimal-point", "2 × 2")] {
        assert!(sandbox.run(&format!("solve a.csv b.csv --layout-b {word}")).out.contains(shape));
    }
}
