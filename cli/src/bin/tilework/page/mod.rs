//! `tilework report`: a tuning, as one HTML page that needs nothing else.

mod chart;
mod gantt;
mod html;
mod sections;

use std::io::Write;
use std::path::PathBuf;

use tilework::internal::output::{self, Kind};
use tilework::internal::{Fingerprint, Machine, TuningFile};
use tilework::tuning::Table;
use tilework::{Context, PlatformModel};
use tilework_cli::files::{check_output, read_platform};
use tilework_cli::{Failure, warn};

use self::html::text;
use tilework_cli::report::Report;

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

/// What the page is about.
struct Subject {
    machine: Fingerprint,
    /// Whether it is this machine, so that a run can be made.
    is_here: bool,
    file: Option<PathBuf>,
    tables: Vec<Table>,
    platform: Option<PlatformModel>,
}

pub fn run(options: &Options) -> Result<Report, Failure> {
    check_output(PAGE, &options.output, options.tuning.iter().chain(&options.platform).cloned())?;
    let subject = Subject::find(options)?;
    if subject.tables.is_empty() {
        warn(format_args!("there is no tuning for {}; run install-tune", subject.machine));
    }
    let machine = text(format_args!("{}", subject.machine));
    let body = [sections::all(&subject), gantt::section(&subject)?].concat();
    let page = format!(
        "{BEGINNING}{machine}</title>\n<style>\n{}</style>\n<h1>tilework on {machine}</h1>\n{body}</html>\n",
        include_str!("page.css"),
    );
    output::open(&options.output).and_then(|mut file| file.write_all(page.as_bytes())).map_err(
        |error| Failure::data(format_args!("cannot write {}: {error}", options.output.display())),
    )?;

    let mut report = Report::default();
    report.field("output", options.output.display().to_string());
    report.field("machine", subject.machine.to_string());
    report.field("tables", subject.tables.len());
    Ok(report)
}

impl Subject {
    fn find(options: &Options) -> Result<Self, Failure> {
        let given = options.platform.as_ref().map(read_platform).transpose()?;
        let machine = Machine::detect();
        let here = Fingerprint::new(machine.cpu(), machine.cores());
        let wanted = given.as_ref().map_or(&here, |platform| &platform.fingerprint);
        let paths = match &options.tuning {
            Some(path) => vec![path.clone()],
            None => tilework::internal::tuning_files()?
                .into_iter()
                .chain([tilework::internal::TUNING_FILE_NAME.into()])
                .filter(|path| path.exists())
                .collect(),
        };
        let mut entries = Vec::new();
        for path in paths {
            let file = TuningFile::read(&path)?;
            entries.extend(file.machines().map(|machine| Self {
                machine: machine.clone(),
                is_here: given.is_none() && *machine == here,
                file: Some(path.clone()),
                tables: file.tables(machine),
                platform: given.clone().or_else(|| file.platform(machine)),
            }));
            if entries.iter().any(|entry| entry.machine == *wanted) {
                break;
            }
        }
        let place = entries.iter().position(|entry| entry.machine == *wanted);
        let mut subject = match place.or((given.is_none() && !entries.is_empty()).then_some(0)) {
            Some(place) => entries.swap_remove(place),
            None => Self {
                machine: wanted.clone(),
                is_here: given.is_none(),
                file: None,
                tables: vec![],
                platform: given,
            },
        };
        subject.tables.retain(|table| !table.points.is_empty());
        Ok(subject)
    }

    fn builder(&self) -> tilework::ContextBuilder {
        self.file.iter().fold(Context::builder(), |builder, file| builder.tuning(file))
    }
}
