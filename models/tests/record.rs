//! The record of a program's calls.

use tilework_models::record::{self, Job};
use tilework_models::{Dimensions, Precision, Routine};

fn read(text: &str) -> Result<Vec<(Job, u64)>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    record::read(file.path()).map_err(|error| error.to_string())
}

const LU: Job =
    Job { routine: Routine::Lu, precision: Precision::F64, size: Dimensions::square(300) };

#[test]
fn lines_of_one_call_add_up_however_they_are_typed() {
    let solve = Job { size: Dimensions::solve(300, 4), ..LU };
    let written = [LU.line(2), solve.line(7), LU.line(1)].concat();
    assert!(written.starts_with(record::BEGINNING));
    let typed = "\u{feff}{\"routine\": \"LU\", \"precision\": \" F64\", \"n\": 300, \"calls\": 2}\r\n\r\n\
        {\"routine\": \"lu\", \"precision\": \"f64\",\n \"n\": 300, \"vectors\": 4, \"calls\": 7}\r\n\
        {\"precision\": \"f64\", \"routine\": \"lu\", \"rows\": 300, \"cols\": 300}";
    assert_eq!([read(&written), read(typed)], [(); 2].map(|()| Ok(vec![(LU, 3), (solve, 7)])));
}

#[test]
fn a_bad_line_is_named() {
    let line = LU.line(1);
    for (old, new, cause) in [
        ("lu", "schur", "cholesky"),
        ("\"rows\":300", "\"rows\":0", "rows is 0"),
        ("calls", "cals", "cals"),
        ("}", "", "EOF"),
    ] {
        let message = read(&(line.clone() + line.replace(old, new).trim_end())).unwrap_err();
        assert!(message.contains(cause) && message.contains("line 2"), "{message}");
    }
    assert!(read("\n").unwrap_err().contains("empty"));
}
