//! `solve --response`.

use std::path::Path;

use serde_json::Value;
use tilework_formats::{AnyMatrix, Bytes};
use tilework_test_needs::needs;

use crate::{Sandbox, number};

/// price = 10 + 2·area − 3·age + e, where e = (1, −1, −1, 1, 0) is orthogonal to the three terms.
const HOUSES: &str = "area,price,age\n4,16,1\n6,18,1\n4,8,3\n6,14,3\n5,14,2\n";

/// With s² = 4 / 2, and both predictors having a centred sum of squares of 4.
fn houses() -> [[f64; 2]; 3] {
    let of_intercept = 2.0 * (1.0 / 5.0 + (25.0 + 4.0) / 4.0_f64);
    [[10.0, of_intercept.sqrt()], [2.0, 0.5_f64.sqrt()], [-3.0, 0.5_f64.sqrt()]]
}

fn with_table(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("t.csv"), text).unwrap();
    sandbox
}

fn fit(text: &str, options: &str) -> (Value, String) {
    with_table(text).json_and_remarks(&format!("solve t.csv {options}"))
}

fn terms(report: &Value) -> &[Value] {
    report["coefficients"].as_array().unwrap()
}

fn names(report: &Value) -> Vec<&str> {
    terms(report).iter().map(|term| term["name"].as_str().unwrap()).collect()
}

/// Compares the terms that have an estimate.
#[track_caller]
fn assert_fit(report: &Value, expected: &[[f64; 2]]) {
    let found = terms(report).iter().filter(|term| !term["estimate"].is_null());
    let found = Vec::from_iter(
        found.flat_map(|term| ["estimate", "standard_error"].map(|it| number(term, it))),
    );
    assert_eq!(found.len(), 2 * expected.len(), "{report}");
    assert!(
        found.iter().zip(expected.as_flattened()).all(|(x, y)| (x - y).abs() < 1e-12),
        "{report}"
    );
}

#[test]
fn a_named_column_is_fitted_to_the_others_and_a_constant() {
    let (report, _) = fit(HOUSES, "--response price");
    assert_fit(&report, &houses());
    assert_eq!(names(&report), ["(intercept)", "area", "age"]);
    assert_eq!(report["response"], "price");
    assert!((number(&report, "residual_sd") - 2.0_f64.sqrt()).abs() < 1e-13);
    assert!((number(&report, "r_squared") - 52.0 / 56.0).abs() < 1e-13);

    let sandbox = with_table(HOUSES);
    let text = sandbox.run("solve t.csv --response price --output x.csv").out;
    assert!(text.ends_with("age          -3.000000       0.7071068\n"), "{text}");
    let written = std::fs::read_to_string(sandbox.path("x.csv")).unwrap();
    assert_eq!(
        Vec::from_iter(written.lines().map(|x| x.parse::<f64>().unwrap().round())),
        [10.0, 2.0, -3.0]
    );
    sandbox.fails("solve t.csv --response price --output t.csv", 2, "would replace");
}

#[test]
fn the_terms_can_be_chosen() {
    // Σxy = 358, Σx² = 129 and Σy² = 1036.
    let (report, _) = fit(HOUSES, "--response price --predictors area --no-intercept");
    let variance = (1036.0 - 358.0 * 358.0 / 129.0) / 4.0_f64;
    assert_fit(&report, &[[358.0 / 129.0, (variance / 129.0).sqrt()]]);
    assert!((number(&report, "r_squared") - 358.0 * 358.0 / 129.0 / 1036.0).abs() < 1e-13);
    let (report, _) = fit(HOUSES, "--response price --predictors AGE,1");
    assert_eq!(names(&report), ["(intercept)", "age", "area"]);
    assert_fit(&fit("y\n1\n3\n", "--response y").0, &[[2.0, 1.0]]);
}

#[test]
fn a_table_as_people_save_it_gives_the_same_fit() {
    let body = HOUSES.split_once('\n').unwrap().1;
    let labelled = |labels: [&str; 6]| {
        String::from_iter(
            labels.iter().zip(HOUSES.lines()).map(|(label, line)| format!("{label},{line}\n")),
        )
    };
    let streets = labelled(["street", "Elm", "Oak", "Ash", "Fir", "Yew"]);
    for (text, options) in [
        (HOUSES.replace(',', ";").replace("16", "16,0"), "price"),
        (HOUSES.replace(',', "\t"), "PRICE"),
        (HOUSES.replace(',', "   "), "price"),
        (format!("\u{feff}{}", HOUSES.replace('\n', "\r\n,,\r\n")), "price"),
        (format!("Sales in May\n\n{HOUSES}"), "price"),
        (HOUSES.replace("price", "\"Sale Price (EUR)\""), "sale_price"),
        (HOUSES.replace("area", "Price"), "price"),
        (streets.clone(), "price"),
        (streets, "2 --layout-a row-names"),
        (labelled(["", "0", "1", "2", "3", "4"]), "price"),
        (labelled(["No.", "1", "2", "3", "4", "5"]), "price --layout-a row-names"),
        (labelled(["No.", "1", "2", "3", "4", "5"]), "price --predictors area,age"),
        (HOUSES.to_owned(), "2"),
        (body.to_owned(), "2"),
    ] {
        let (report, remarks) = fit(&text, &format!("--response {options}"));
        assert_fit(&report, &houses());
        assert!(!remarks.contains("warning"), "{text}: {remarks}");
    }
    assert_eq!(names(&fit(body, "--response 2").0), ["(intercept)", "column 1", "column 3"]);
    // Only a count that includes the row names reaches 3.
    assert_eq!(fit("who,x,y\nu,1,5\nv,4,7\nw,2,2\n", "--response 3").0["response"], "y");
    assert_eq!(
        names(&fit("t,x,y\n1,4,1\n2,1,0\n3,1,7\n4,2,2\n", "--response y").0),
        ["(intercept)", "t", "x"]
    );
}

#[test]
fn a_column_that_depends_on_earlier_ones_is_left_out_by_name() {
    let text = "floors,area,none,age,price,both\n\
                2,4,0,1,16,0.5\n2,6,0,1,18,0.7\n2,4,0,3,8,0.7\n2,6,0,3,14,0.9\n2,5,0,2,14,0.7\n2,5,0,2,14,0.7\n";
    let (report, remarks) = fit(text, "--response price");
    let (clean, _) = fit(text, "--response price --predictors area,age");
    let expected =
        terms(&clean).iter().map(|term| [number(term, "estimate"), number(term, "standard_error")]);
    assert_fit(&report, &Vec::from_iter(expected));
    assert_eq!((number(&report, "cols"), number(&report, "rank")), (6.0, 3.0));
    for said in [
        "`floors` is left out of the fit: it is constant",
        "`none` is left out of the fit: it is zero",
        "`both` is left out of the fit: it is a linear",
    ] {
        assert!(remarks.contains(said), "{remarks}");
    }
    let (report, _) = fit(text, "--response price --no-intercept");
    assert!((number(&terms(&report)[0], "estimate") - 5.0).abs() < 1e-12, "{report}");
}

#[test]
fn what_the_data_leave_open_is_said() {
    let (report, remarks) = fit("x,y\n2,5\n4,9\n", "--response y");
    assert!((number(&terms(&report)[1], "estimate") - 2.0).abs() < 1e-13);
    assert!(
        terms(&report)[1]["standard_error"].is_null() && remarks.contains("no standard errors")
    );
    assert!(fit("x,y\n2,0.1\n4,0.1\n7,0.1\n", "--response y").0.get("r_squared").is_none());
    let (_, remarks) = fit("town,x,y\nUlm,2,5\nBern,4,9\nUlm,7,1\n", "--response y");
    assert!(remarks.contains("not in the fit, though `Ulm` repeats"), "{remarks}");
}

#[test]
fn a_bad_or_ambiguous_table_is_refused_with_the_cause() {
    let named = "who,x,y\nu,1,5\nv,4,7\nw,2,2\n";
    for (text, options, message) in [
        (
            HOUSES,
            "cost",
            "t.csv: --response `cost` is no column of numbers: they are `area`, `price`, `age`",
        ),
        (HOUSES, "0", "or 1 to 3"),
        (HOUSES, "4", "or 1 to 3"),
        (HOUSES, "price --predictors age,3", "has `age` twice"),
        (HOUSES, "price --predictors price", "which is the response"),
        ("4,1,2\n2,5,1\n", "y", "no names, so give a number from 1 to 3"),
        ("Y,x,y\n4,1,2\n2,5,1\n", "y_", "ambiguous: it fits `Y` and `y`"),
        ("x,y,1\n4,1,2\n2,5,1\n7,1,1\n", "1", "the name of column 3"),
        (named, "who", "the first column of the file is taken for row names"),
        (named, "2", "may or may not count"),
        ("obs,x,y\n1,4,1\n2,1,0\n3,1,7\n4,2,2\n", "y", "may name them or be a predictor"),
        (
            "x,y\n4,1\n2,NA\n7,3\n",
            "y",
            "line 3: `NA` in row 2, column 2 is not a number\nhelp: a fit needs",
        ),
        (
            "x,y\n4,1\n,2\n7,3\n",
            "y",
            "line 3: the cell in row 2, column 1 is empty\nhelp: a fit needs",
        ),
        ("x,kind,y\n4,flat,1\n2,house,5\n", "y", "line 2: `flat` in row 1, column 2"),
        ("x,y\n4,1+2j\n2,5\n", "y", "these are complex"),
        ("u,v,y\n4,1,2\n2,5,1\n", "y", "3 coefficients need as many rows, and there are 2"),
        ("y\n4\n2\n", "y --no-intercept", "no predictor and no intercept"),
        ("x,y\n0,1\n0,5\n", "y --no-intercept", "every predictor is zero"),
        ("x,y\nNA,1\n2,5\n7,3\n", "y", "help: a fit needs"),
        ("x,y\n1e-300,1e300\n3e-300,2e300\n4e-300,7e300\n", "y", "t.csv: the fit overflows"),
        ("x,y\n", "y", "no row of numbers"),
    ] {
        with_table(text).fails(&format!("solve t.csv --response {options}"), 1, message);
    }
    for (options, message) in [
        ("t.csv --response price", "cannot be used with"),
        ("t.csv --no-intercept", "cannot be used with"),
        ("--no-intercept", "--response"),
        ("--predictors age", "--response"),
        ("--response price --method lu", "cannot take --method lu"),
    ] {
        with_table(HOUSES).fails(&format!("solve t.csv {options}"), 2, message);
    }
}

#[needs(shared)]
#[test]
fn nists_certified_fits_are_reproduced_from_one_table() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/matrices/strd");
    let index = std::fs::read_to_string(folder.join("index.tsv")).unwrap();
    assert!(index.lines().count() > 1);
    for fields in index.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))) {
        let [a, b, x, errors] = ["A", "b", "x", "se"].map(|part| {
            match tilework_formats::read(
                folder.join(format!("{}_{part}.mtx", fields[0])),
                Bytes(1 << 20),
            ) {
                Ok(AnyMatrix::Real(matrix)) => matrix,
                other => panic!("{other:?}"),
            }
        });
        // The first column of the others' matrices is the constant.
        let (first, option) =
            if fields[0].starts_with("NoInt") { (0, "--no-intercept") } else { (1, "") };
        let mut text = String::from_iter((first..a.cols()).map(|j| format!("x{j},"))) + "y\n";
        for i in 0..a.rows() {
            text.extend((first..a.cols()).map(|j| format!("{:e},", a[(i, j)])));
            text += &format!("{:e}\n", b[(i, 0)]);
        }
        let (report, _) = fit(&text, &format!("--response y {option}"));
        assert_eq!(terms(&report).len(), a.cols());
        let lapack = fields[3..5].iter().map(|field| field.parse().unwrap()).fold(0.0, f64::max);
        for (field, certified, digits) in
            [("estimate", x, lapack - 1.0), ("standard_error", errors, 7.0)]
        {
            for (term, &truth) in terms(&report).iter().zip(certified.as_slice()) {
                let error = (number(term, field) - truth).abs()
                    / if truth == 0.0 { 1.0 } else { truth.abs() };
                assert!(error <= 10_f64.powf(-digits), "{}: {term}, not {truth}", fields[0]);
            }
        }
    }
}
