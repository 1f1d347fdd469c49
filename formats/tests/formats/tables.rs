//! Tables as other programs save them. In the samples, ` / ` is a line break.

use tilework_dense::{Matrix, c64};
use tilework_formats::{AnyMatrix, Bytes, Cause, Error, Layout, Reading};

use crate::{gzip, market, read_named, real, utf16};

fn read(lines: &str, layout: &str) -> Result<Reading, Error> {
    let layout = if layout.is_empty() { Layout::default() } else { layout.parse().unwrap() };
    read_named("a", lines.replace(" / ", "\n") + "\n", layout)
}

#[track_caller]
fn gives(lines: &str, layout: &str, expected: &AnyMatrix) -> String {
    let reading = read(lines, layout).unwrap_or_else(|error| panic!("{lines}: {error}"));
    assert_eq!(&reading.matrix, expected, "{lines}");
    reading.notes.iter().map(|note| format!("{note}\n")).collect()
}

#[track_caller]
fn refused(lines: &str, line: u64, cause: &str) {
    let error = read(lines, "").expect_err(lines);
    assert!(error.line == Some(line) && error.to_string().contains(cause), "{lines}: {error}");
}

fn sample() -> AnyMatrix {
    real(&[[4.0, -1.5, 0.25], [2.0, 3.0, 7.5]])
}

#[test]
fn a_table_of_numbers_alone_is_read_without_a_note() {
    for lines in [
        "4,-1.5,0.25 / 2,3,7.5",
        "\u{feff}4,-1.5,0.25\r / 2,3,7.5\r",
        "4,-1.5,0.25\r2,3,7.5",
        "4\t-1.5\t0.25 / 2\t3\t7.5",
        "4;-1.5;0.25 / 2;3;7.5 / ;; / ;;",
        "   4  -1.5 \t.25 / \t2     3   7.5  ",
        " / 4, −1.5, 2.5e-1 / +2,\t3., 0.75D1 /   / ",
        r#""4","-1.5","0.25" / "2", "3", "7.5""#,
    ] {
        assert_eq!(gives(lines, "", &sample()), "", "{lines}");
    }
    let packed = read_named("a.gz", gzip("4,-1.5,0.25\n2,3,7.5"), Layout::default());
    assert_eq!(packed.unwrap().matrix, sample());
    assert_eq!(gives("\u{feff}4,1\r / 1,3\r", "", &real(&[[4.0, 1.0], [1.0, 3.0]])), "");
}

#[test]
fn a_byte_order_mark_tells_the_encoding() {
    let text = "é\tß\tλ\r\n4\t-1.5\t0.25\r\n2\t3\t7.5\r\n";
    let (little, big) = (utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes));
    for content in [gzip(&little), little, big, gzip(format!("\u{feff}{text}"))] {
        let reading = read_named("a.txt", content, Layout::default()).unwrap();
        assert_eq!(reading.matrix, sample());
        assert!(reading.notes[0].to_string().ends_with("`é ß λ`"), "{:?}", reading.notes);
    }
}

#[test]
fn what_programs_put_around_the_numbers_is_skipped_with_a_note() {
    for (lines, note) in [
        // Spreadsheets
        ("x,y,z / 4,-1.5,0.25 / 2,3,7.5", "line 1 as a title or header: `x,y,z`"),
        ("Run 3,, / ,, / x,y,z / ,m,kg / 4,-1.5,0.25 / ,, / 2,3,7.5", "blank rows"),
        ("Loads, May 2024 / Rows,2 / 2024-05-01 / 4,-1.5,0.25 / 2,3,7.5", "line 2"),
        ("5\" pipes / \"load\n(kN)\",y,z / 4,-1.5,0.25 / 2,3,7.5", "`\"load↵(kN)\",y,z`"),
        ("sep=; / 4;-1,5;0,25 / 2;3;7,5", "commas as decimal marks"),
        ("4\t-1,5\t0,25 / 2\t3\t7,5", "commas as decimal marks"),
        (r#"4,"-1,5","0,25" / 2,3,"7,5""#, "commas as decimal marks"),
        (",,,, / ,4,-1.5,0.25, / ,2,3,7.5,", "empty columns at the edges, 2 in all"),
        ("site,x,y,z / Site 1,4,-1.5,0.25 / Site 2,2,3,7.5", "row names: `Site 1`"),
        ("2024-01-01,4,-1.5,0.25 / 2024-01-02,2,3,7.5", "row names"),
        (",2019,2021,2023 / a,4,-1.5,0.25 / b,2,3,7.5", "line 1"),
        ("#,x,y,z / 1,4,-1.5,0.25 / 2,2,3,7.5", "row names"),
        // R
        (r#""","V1","V2","V3" / "1",4,-1.5,0.25 / "2",2,3,7.5"#, "row names: `1`"),
        (r#""";"V1";"V2";"V3" / "1";4;-1,5;0,25 / "2";2;3;7,5"#, "row names"),
        (r#""V1" "V2" "V3" / "1" 4 -1.5 0.25 / "2" 2 3 7.5"#, "row names"),
        (r#""a b" "c" "d" / "r 7" 4 -1,5 0,25 / "r 9" 2 3 7,5"#, "row names: `r 7`"),
        (r#""1" "2" "3" / "7" 4 -1.5 0.25 / "9" 2 3 7.5"#, "row names"),
        ("V1 V2 V3 / 1 4 -1.5 0.25 / 2 2 3 7.5", "row names"),
        ("u\tv\tw / 1\t4\t-1.5\t0.25 / 2\t2\t3\t7.5", "row names"),
        ("     [,1] [,2] [,3] / [1,]  4 -1.5 0.25 / [2,]  2  3.0 7.50", "row names"),
        // pandas
        (",0,1,2 / 0,4.0,-1.5,0.25 / 1,2.0,3.0,7.5", "row names: `0`"),
        ("\t0\t1\t2 / 0\t4.0\t-1.5\t0.25 / 1\t2.0\t3.0\t7.5", "row names"),
        (" 0 1 2 / 0 4.0 -1.5 0.25 / 1 2.0 3.0 7.5", "row names"),
        ("0,1,2 / 4.0,-1.5,0.25 / 2.0,3.0,7.5", "line 1 as a title or header: `0,1,2`"),
        ("0;1;2 / 4,0;-1,5;0,25 / 2,0;3,0;7,5", "line 1"),
        (",x,y,z / 17,4.0,-1.5,0.25 / 3,2.0,3.0,7.5", "row names: `17`"),
        ("key,0,1,2 / a,4.0,-1.5,0.25 / b,2.0,3.0,7.5", "line 1"),
        // numpy.savetxt
        ("# 1 2 3 / # x, y / 4e+00 -1.5e+00 2.5e-01 / 2e+00 3e+00 7.5e+00 / # end", "3 in all"),
    ] {
        let notes = gives(lines, "", &sample());
        assert!(notes.contains(note), "{lines}: {notes}");
    }
}

#[test]
fn a_vector_is_one_column_however_it_is_saved() {
    let b = real(&[[0.0], [-1.5], [2.0]]);
    for lines in [
        "0 / -1.5 / 2",
        "b / 0 / -1.5 / 2",
        "0 / 0.0 / -1.5 / 2.0",
        "Loads / \"\" / b / 0 / -1.5 / 2",
        " 0 / 0 0.0 / 1 -1.5 / 2 2.0",
        ",0 / 0,0.0 / 1,-1.5 / 2,2.0",
        r#""","x" / "1",0 / "2",-1.5 / "3",2"#,
        r#""";"x" / "1";0 / "2";-1,5 / "3";2"#,
        r#""x" / "1" 0 / "2" -1,5 / "3" 2"#,
    ] {
        gives(lines, "", &b);
    }
    gives(r#""x" / "1" 0,5 / "2" 1,5"#, "", &real(&[[0.5], [1.5]]));
}

#[test]
fn complex_cells_are_read_as_each_language_prints_them() {
    let z = c64::new;
    let rows = [[z(1.0, 0.0), z(0.0, 2.0)], [z(-150.0, -0.25), z(3.0, 0.0)]];
    for lines in [
        " (1.0e+00+0.0e+00j)  (0.0e+00+2.0e+00j) /  (-1.5e+02-2.5e-01j)  (3.0e+00+0.0e+00j)",
        ",0,1 / 0,(1+0j),2j / 1,(-150+-0.25j),(3+0j)",
        "1;0+2i / -150-0,25i;3",
        "1.0 + 0.0im\t0.0 + 2.0im / -150.0 - 0.25im\t3.0 + 0.0im",
    ] {
        gives(lines, "", &AnyMatrix::Complex(Matrix::from_rows(&rows)));
    }
}

#[test]
fn a_fault_in_any_one_cell_is_placed_and_never_makes_a_header_or_a_name() {
    let faults = ["", "1x", "x1", "NA", "nan", "#DIV/0!", "#N/A", "(3)", "3-", "1e999", "TRUE"];
    for (separator, header) in [(",", ""), (";", ""), ("\t", ""), (",", "x,y,z / ")] {
        for (fault, place) in faults.into_iter().flat_map(|fault| (0..9).map(move |k| (fault, k))) {
            let mut cells = ["4", "1.5", "2", "7", "3", "0.5", "2", "9", "8"];
            cells[place] = fault;
            let rows: Vec<_> = cells.chunks(3).map(|row| row.join(separator)).collect();
            let (row, col) = (place / 3 + 1, place % 3 + 1);
            let line = row as u64 + u64::from(!header.is_empty());
            let lines = header.to_owned() + &rows.join(" / ");
            refused(&lines, line, &format!("row {row}, column {col} "));
        }
    }
    refused("1.O / 2 / 3", 1, "`1.O` in row 1, column 1");
    refused("x / 1 / \"\" / 3", 3, "row 2, column 1 is empty");
    refused("x,y,z / 1,2, / 3,4,", 2, "row 1, column 3 is empty");
    refused("a,1,2 / b,3,four", 2, "`four` in row 2, column 2");
    refused("1;2,5 / 3.5;4", 2, "row 2, column 1 is not a number with the table's decimal mark");
    refused("1,\"1,234.5\" / 2,3", 1, "without thousands separators");
    refused("1 234,5;1 / 2 345,5;2", 1, "without thousands separators");
    refused("a;2,5 / b;1.500,5", 2, "without thousands separators");
    refused("a;1 502,5 / b;1 500,5", 1, "no row of numbers");
    refused("x,y,note / 1,2,good / 3,4,bad", 2, "only the first column may hold text");
    refused("1,2 / 3,4 / Total,6", 3, "`Total` in row 3, column 1");
}

#[test]
fn a_ragged_row_is_placed_however_late_it_comes() {
    refused("1,2 / 3,4,5 / 6,7,8", 1, "row 1 ends at column 2, but the table ends at column 3");
    refused("x y / 1 2 / 3 4 5 / 6 7", 3, "row 2 ends at column 3, but the table ends at column 2");
    refused("0,1 / 3.0,4.0,5.0 / 6.0,7.0,8.0", 1, "row 1 ends at column 2");
    refused("a,1 / b,2,3 / c,4,5", 1, "row 1 ends at column 1");
    refused(&("1,2 / ".repeat(500) + "3"), 501, "row 501 ends at column 1");
    refused(&(",1,2 / ".repeat(500) + "3,4,5"), 501, "an empty cell first");
    refused("x,y / 1,5,2,5 / 3,5,4,5", 1, "the header has 2 names, but the rows have 4 cells");
    refused("1,2 / \"3,4 / 5,6", 3, "the quote that opens on line 2");
}

#[test]
fn an_ambiguous_table_stops_until_a_layout_settles_it() {
    let (square, tall) =
        (real(&[[4.0, 1.0], [1.0, 3.0]]), real(&[[0.0, 1.0], [4.0, 1.0], [1.0, 3.0]]));
    let four = real(&[[4.0, -1.5, 0.25], [2.0, 3.0, 7.5], [1.0; 3], [2.0; 3]]);
    for (lines, line, word, expected) in [
        ("0,1 / 4,1 / 1,3", 1, "header", &square),
        ("0,1 / 4,1 / 1,3", 1, "no-header", &tall),
        (",0,1 / 7,4,1 / 5,1,3", 1, "header", &square),
        (",x,y / 0.5,4,1 / 1.5,1,3", 1, "row-names", &square),
        (",y / 4.0,1 / 1.0,3", 1, "no-row-names", &square),
        ("u v / 1 4 1 / 2 1 3", 1, "row-names", &square),
        ("x / 4,1 / 1,3", 2, "decimal-comma", &real(&[[4.1], [1.3]])),
        ("x / 4,1 / 1,3", 2, "decimal-point", &square),
        ("a 4,1 / b 1,3", 1, "decimal-comma", &real(&[[4.1], [1.3]])),
        ("May 4,1 / June 1,3", 1, "decimal-point", &real(&[[1.0], [3.0]])),
        ("4,05 / 1,3", 1, "decimal-comma", &real(&[[4.05], [1.3]])),
        ("4,5 / 1 / 2,5", 2, "decimal-comma", &real(&[[4.5], [1.0], [2.5]])),
        ("1,250\t7", 1, "decimal-comma", &real(&[[1.25, 7.0]])),
        ("1.250;7", 1, "decimal-point", &real(&[[1.25, 7.0]])),
        ("Run 3 / 4 1 / 1 3", 1, "row-names", &real(&[[3.0], [1.0], [3.0]])),
        ("0,4.0,1.0 / 1,1.0,3.0", 1, "row-names", &square),
        ("n,x,y / 1,4,1 / 2,1,3", 2, "row-names", &square),
        ("ID,b / 1,4 / 2,1", 2, "row-names", &real(&[[4.0], [1.0]])),
        ("ID,b / 1,4 / 2,1", 2, "no-row-names", &real(&[[1.0, 4.0], [2.0, 1.0]])),
        ("1,2,3 / 4.0,-1.5,0.25 / 2.0,3.0,7.5 / 1.0,1.0,1.0 / 2.0,2.0,2.0", 1, "header", &four),
        ("x,2 / 4,1 / 1,3", 1, "header", &square),
        ("2019,2020 / 4,1 / 1,3", 1, "header", &square),
        ("2020;2010 / 4;1 / 1;3", 1, "header", &square),
        ("201901 201902 / 4 1 / 1 3", 1, "header", &square),
        ("Sales by year / 2019,2020 / 4,1 / 1,3", 2, "header", &square),
        ("town,1990,2000 / a,4,1 / b,1,3", 1, "header", &square),
        ("u,v / 2019,2020 / 4,1 / 1,3", 2, "skip=2", &square),
        ("2019,2020 / 4,1", 1, "no-header", &real(&[[2019.0, 2020.0], [4.0, 1.0]])),
        (
            "0,1,2 / 4.5,1.5,0.5 / 2.5,3.5,7.5",
            1,
            "header",
            &real(&[[4.5, 1.5, 0.5], [2.5, 3.5, 7.5]]),
        ),
        ("id,u,v / 17,4,1 / 12,1,3", 2, "row-names", &square),
        ("Sample ID,b / 1,4 / 2,1 / 3,8", 2, "row-names", &real(&[[4.0], [1.0], [8.0]])),
    ] {
        refused(lines, line, &format!("`{word}`"));
        gives(lines, word, expected);
    }
    gives("7,7 / \" / 4,1 / 1,3", "skip=2", &square);
    let notes = gives("0,1 / 1,0", "", &real(&[[0.0, 1.0], [1.0, 0.0]]));
    assert!(notes.contains("read line 1 as numbers"), "{notes}");
}

#[test]
fn the_labels_of_pandas_are_skipped_however_long_the_table() {
    for (rows, cols) in [(3, 3), (250, 3), (250, 200), (199, 300)] {
        let a = Matrix::from_fn(rows, cols, |i, j| (i * j) as f64 + 0.5);
        let labels = Vec::from_iter((0..cols).map(|j| j.to_string())).join(",");
        let row = |i| Vec::from_iter((0..cols).map(|j| a[(i, j)].to_string())).join(",");
        let lines = format!("{labels} / {}", Vec::from_iter((0..rows).map(row)).join(" / "));
        assert!(gives(&lines, "", &AnyMatrix::Real(a.clone())).contains("skipped line 1"));
    }
}

#[test]
fn a_model_may_have_a_column_that_counts() {
    let design = real(&[[1.0, 4.0], [2.0, 1.0], [3.0, 8.0]]);
    for lines in ["t,y / 1,4 / 2,1 / 3,8", "dose,y / 1,4 / 2,1 / 3,8", "1,4.0 / 2,1.0 / 3,8.0"] {
        let notes = gives(lines, "", &design);
        assert!(notes.contains("counts the rows, and is read as numbers"), "{lines}: {notes}");
    }
    assert_eq!(gives("1,2,3 / 2,5,1", "", &real(&[[1.0, 2.0, 3.0], [2.0, 5.0, 1.0]])), "");
    assert_eq!(gives("1,2 / 3,4 / 5,6", "", &real(&[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])), "");
}

#[test]
fn years_among_years_are_numbers() {
    let years = real(&[[2019.0, 2020.0], [2020.0, 2019.0]]);
    assert_eq!(gives("2019,2020 / 2020,2019", "", &years), "");
    assert_eq!(gives("2019.0,2020.0 / 4.0,1.0", "", &real(&[[2019.0, 2020.0], [4.0, 1.0]])), "");
}

#[test]
fn a_row_whose_name_begins_as_a_comment_does_is_not_dropped() {
    for name in ["% fat", "#3", "# of cars"] {
        refused(&format!("a,4,1 / {name},2,5 / c,1,3"), 2, "may be a comment or a row");
        assert_eq!(read(&format!(r#"a,4,1 / "{name}",2,5 / c,1,3"#), "").unwrap().shape, (3, 2));
    }
    gives("% run 7 / a,4,1 / # b,2,5 / c,1,3", "", &real(&[[4.0, 1.0], [1.0, 3.0]]));
}

#[test]
fn a_row_or_column_called_total_is_refused_only_if_it_is_the_sum() {
    refused("x,y,Total / 4,1,5 / 2,3.5,5.5", 2, "the last column, `Total`, is the sum");
    gives("x,y,Total / 4,1,5 / 2,3,6", "", &real(&[[4.0, 1.0, 5.0], [2.0, 3.0, 6.0]]));
    refused("a,4,0.3333 / b,2,0.3333 / Grand Total,6,0.6667", 3, "`Grand Total`, is the sum");
    gives("a,4,1 / b,2,3 / total,1,1", "", &real(&[[4.0, 1.0], [2.0, 3.0], [1.0, 1.0]]));
    gives("a,4,1 / b,2,3 / c,6,4", "", &real(&[[4.0, 1.0], [2.0, 3.0], [6.0, 4.0]]));
}

#[test]
fn a_table_far_past_the_limit_is_refused_by_its_length() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    std::fs::write(&path, "1.5,2.5\n".repeat(10_000)).unwrap();
    let error = tilework_formats::read(&path, Bytes(16_000)).unwrap_err();
    assert!(matches!(error.cause, Cause::LongTable { rows: ..10_000, cols: 2, .. }), "{error}");
}

#[test]
fn a_layout_must_make_sense_and_be_for_a_table() {
    for text in ["", "headers", "header,no-header", "skip=-1", "skip=1,skip=2"] {
        assert!(text.parse::<Layout>().is_err(), "{text}");
    }
    let error = read(&market("array real general / 1 1 / 4"), "header").unwrap_err();
    assert!(matches!(error.cause, Cause::NotATable { .. }), "{error}");
}

#[test]
fn a_file_without_numbers_is_refused() {
    assert!(matches!(read("", "").unwrap_err().cause, Cause::Missing { .. }));
    refused("x,y,z", 1, "no row of numbers");
    let unmarked = &utf16("4,1\r\n1,3\r\n", u16::to_le_bytes)[2..];
    let error = read_named("a.csv", unmarked, Layout::default()).unwrap_err();
    assert!(error.to_string().contains("UTF-8"), "{error}");
}

#[test]
fn a_table_is_refused_at_the_row_that_passes_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.csv");
    for (row, bytes) in [("1,2\n", 16_000), ("1,2j\n", 32_000)] {
        std::fs::write(&path, row.repeat(1000)).unwrap();
        assert_eq!(tilework_formats::read(&path, Bytes(bytes)).unwrap().shape(), (1000, 2));
        let error = tilework_formats::read(&path, Bytes(bytes / 2)).unwrap_err();
        assert!(matches!(error.cause, Cause::TooLarge { rows: 501, .. }), "{error}");
    }
    let error = read(&(",".repeat(1023) + "\n").repeat(17 << 10), "").unwrap_err();
    assert!(matches!(error.cause, Cause::LongGap { .. }), "{error}");
}

#[test]
fn mangled_tables_give_a_finite_matrix_or_one_printable_line() {
    let pieces = [
        "0", "1", "2.5", "x", "é", ",", ",", ";", " ", "\t", "\n", "\n", "\"", "#", "-", "j", "\0",
    ];
    let layouts = ["", "", "header", "row-names", "no-header,no-row-names", "decimal-comma"];
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..10_000 {
        let text: String = (0..rng.usize(..16)).map(|_| rng.choice(pieces).unwrap()).collect();
        match read(&text, rng.choice(layouts).unwrap()) {
            Ok(Reading { matrix, .. }) => {
                let a = matrix.into_complex();
                assert!(a.rows() * a.cols() > 0 && a.as_slice().iter().all(|z| z.is_finite()));
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        }
    }
}
