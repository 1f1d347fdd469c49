//! `tilework devices`.

use serde_json::json;
use tilework::Context;
use tilework::gpu::Library;
use tilework::internal::{Machine, Memory, verify_gpu};
use tilework_cli::Failure;
use tilework_cli::report::Report;
use tilework_formats::Bytes;

pub fn run() -> Result<Report, Failure> {
    let (context, mut report) = (Context::builder().build()?, Report::default());
    report.field("cpu", Machine::detect().cpu());
    report.field("cores", context.runtime().workers());

    let survey = context.survey_gpus();
    let gpus = survey.gpus.iter().map(|gpu| {
        let (number, name, bytes, sm) = (gpu.number(), gpu.name(), gpu.bytes(), gpu.architecture());
        let problem = verify_gpu(gpu, Memory::Renewed).err().map(|error| error.to_string());
        let fields = json!({"number": number, "name": name, "bytes": bytes, "architecture": sm,
            "peers": gpu.peers(), "problem": problem});
        let state = problem.map_or("passed its self-test".into(), |it| format!("left out: {it}"));
        (fields, format!("{number}: {name}, {}, sm_{sm}, {state}", Bytes(bytes as u64)))
    });
    report.records("gpus", gpus);
    let libraries = survey.libraries.iter().map(|Library { name, version, path, .. }| {
        let version = format!("{}.{}", version[0], version[1]);
        let path = path.as_ref().map(|path| path.display().to_string());
        let fields = json!({"name": name, "version": version, "path": path});
        (fields, format!("{name} {version} {}", path.unwrap_or_default()))
    });
    report.records("libraries", libraries);
    let mut searched = vec!["the system's library path".to_owned()];
    searched.extend(survey.folders.iter().map(|folder| folder.display().to_string()));
    report.list("searched", &searched);
    let problem = survey.problem.as_ref().map(ToString::to_string);
    report.field_as("problem", problem.clone(), problem.as_deref().unwrap_or("none"));
    report.list("warnings", &survey.warnings);
    Ok(report)
}
