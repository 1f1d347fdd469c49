//! `tilework devices`.

use serde_json::{Value, json};
use tilework::Context;
use tilework::gpu::{Gpu, Library};
use tilework::internal::Machine;
use tilework_cli::Failure;
use tilework_formats::Bytes;

use tilework_cli::report::Report;

pub fn run() -> Result<Report, Failure> {
    let (context, machine, mut report) =
        (Context::builder().build()?, Machine::detect(), Report::default());
    report.field("cpu", machine.cpu());
    report.field("cores", context.runtime().workers());

    let survey = context.survey_gpus();
    report.records("gpus", survey.gpus.iter().map(|gpu| described(gpu)));
    report.records("libraries", survey.libraries.iter().map(loaded));
    let folders = survey.folders.iter().map(|folder| folder.display().to_string());
    report.list(
        "searched",
        &["the system's library path".to_owned()].into_iter().chain(folders).collect::<Vec<_>>(),
    );
    let problem = survey.problem.as_ref().map(ToString::to_string);
    report.field_as("problem", problem.clone(), problem.as_deref().unwrap_or("none"));
    report.list("warnings", &survey.warnings);
    Ok(report)
}

fn described(gpu: &Gpu) -> (Value, String) {
    let (number, name, bytes, architecture) =
        (gpu.number(), gpu.name(), gpu.bytes(), gpu.architecture());
    let fields = json!({"number": number, "name": name, "bytes": bytes, "architecture": architecture, "peers": gpu.peers()});
    (fields, format!("{number}: {name}, {}, sm_{architecture}", Bytes(bytes as u64)))
}

fn loaded(Library { name, version: [major, minor], path, .. }: &Library) -> (Value, String) {
    let (version, path) =
        (format!("{major}.{minor}"), path.as_ref().map(|path| path.display().to_string()));
    (
        json!({"name": name, "version": version, "path": path}),
        format!("{name} {version} {}", path.unwrap_or_default()),
    )
}
