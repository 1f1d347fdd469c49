//! The record of a program's calls: one JSON object on each line.

use std::collections::HashMap;
use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::message::printable;
use crate::{Dimensions, FileError, FileProblem, Precision, Routine, store};

/// Every line that the library writes begins so.
pub const BEGINNING: &str = "{\"routine\":";

/// A call, as far as its time depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Job {
    /// The factorisation that it makes, or solves with.
    pub routine: Routine,
    /// The type of its entries.
    pub precision: Precision,
    /// Its size.
    pub size: Dimensions,
}

impl Job {
    /// Its real floating-point operations, to leading order.
    pub fn flops(self) -> f64 {
        self.size.flops(self.routine, self.precision)
    }

    /// The line that says that it was made so many more times.
    pub fn line(self, calls: u64) -> String {
        let Self { routine, precision, size: Dimensions { rows, cols, vectors } } = self;
        let line = Line { routine, precision, rows, cols: Some(cols), vectors, calls };
        serde_json::json!(line).to_string() + "\n"
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(deserialize_with = "by_name")]
    routine: Routine,
    #[serde(deserialize_with = "by_name")]
    precision: Precision,
    #[serde(alias = "n")]
    rows: usize,
    cols: Option<usize>,
    #[serde(default)]
    vectors: usize,
    #[serde(default = "one")]
    calls: u64,
}

fn one() -> u64 {
    1
}

fn by_name<'a, D: Deserializer<'a>, T>(from: D) -> Result<T, D::Error>
where
    T: std::str::FromStr<Err = crate::UnknownName>,
{
    String::deserialize(from)?.parse().map_err(D::Error::custom)
}

/// Each kind of call in a record, with how often it was made, in the order of their first lines.
pub fn read(path: &Path) -> Result<Vec<(Job, u64)>, FileError> {
    const KIND: &str = "record of calls";
    let jobs = store::read_text(path, KIND).and_then(|text| {
        parse(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| FileProblem::Damaged { kind: KIND, cause: printable(&cause) })
    });
    let jobs =
        jobs.and_then(|jobs| if jobs.is_empty() { Err(FileProblem::Empty) } else { Ok(jobs) });
    jobs.map_err(|problem| FileError { path: path.to_owned(), problem })
}

fn parse(text: &str) -> Result<Vec<(Job, u64)>, String> {
    let (mut jobs, mut places) = (Vec::<(Job, u64)>::new(), HashMap::new());
    let mut lines = serde_json::Deserializer::from_str(text).into_iter();
    while let Some(line) = lines.next() {
        let Line { routine, precision, rows, cols, vectors, calls } =
            line.map_err(|error| error.to_string())?;
        let size = Dimensions { rows, cols: cols.unwrap_or(rows), vectors };
        let number = || text[..lines.byte_offset()].lines().count();
        size.check().map_err(|cause| format!("{cause}, at line {}", number()))?;
        let job = Job { routine, precision, size };
        let place = *places.entry(job).or_insert_with(|| {
            jobs.push((job, 0));
            jobs.len() - 1
        });
        jobs[place].1 = jobs[place].1.saturating_add(calls);
    }
    Ok(jobs)
}
