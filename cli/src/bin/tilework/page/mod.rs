//! `tilework report`: a tuning, as one HTML page that needs nothing else.

mod chart;
mod gantt;
mod html;
mod sections;
mod subject;
mod svg;

use std::io::Write;
use std::path::PathBuf;

use tilework::internal::output::{self, Kind};
use tilework_cli::files::{check_output, read_platform};
use tilework_cli::report::Report;
use tilework_cli::{Failure, warn};

use subject::Subject;

/// Every page begins so, and no other program's does.
const BEGINNING: &str = "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
    <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>tilework on ";
const PAGE: Kind =
    Kind { name: "a report of tilework's", is_in: |path| output::begins_with(path, &[BEGINNING]) };

#[derive(clap::Args)]
pub struct Options {
    /// The page to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The tuning file [default: the one that the library reads, or else ./install-tuning.json]
    #[arg(long, value_name = "FILE")]
    tuning: Option<PathBuf>,
    /// Report on the machine of this platform file [default: this one, or else the file's first]
    #[arg(long, value_name = "FILE")]
    platform: Option<PathBuf>,
}

pub fn run(Options { output, tuning, platform }: &Options) -> Result<Report, Failure> {
    check_output(PAGE, output, tuning.iter().chain(platform).cloned())?;
    let subject =
        Subject::find(tuning.as_deref(), platform.as_ref().map(read_platform).transpose()?)?;
    if subject.tables.is_empty() {
        warn(format_args!("there is no tuning for {}; run install-tune", subject.machine));
    }
    let (machine, style) = (html::text(&subject.machine), include_str!("page.css"));
    let head = format!("{BEGINNING}{machine}</title>\n<style>\n{style}</style>\n");
    let body = sections::all(&subject) + &gantt::section(&subject)?;
    output::open(output)
        .and_then(|mut file| writeln!(file, "{head}<h1>tilework on {machine}</h1>\n{body}</html>"))
        .map_err(|error| Failure::data(format!("cannot write {}: {error}", output.display())))?;

    let mut report = Report::default();
    report.field("output", output.display().to_string());
    report.field("machine", subject.machine.to_string());
    report.field("tables", subject.tables.len());
    Ok(report)
}
