//! A command's result, as text or as JSON, under the same names.

use std::fmt::Display;

use serde_json::{Map, Value, json};
use tilework::Plan;
use tilework::cluster::Distribution;

use crate::Failure;

#[derive(Default)]
pub struct Report {
    object: Map<String, Value>,
    lines: Vec<String>,
}

impl Report {
    /// Adds a field that reads the same in both forms.
    pub fn field(&mut self, name: &str, value: impl Into<Value> + Display) {
        let text = value.to_string();
        self.field_as(name, value, text);
    }

    /// Adds a field that people see as `text`, in place of any of that name.
    pub fn field_as(&mut self, name: &str, value: impl Into<Value>, text: impl Display) {
        let label = format!("{name:<15} ");
        self.object.insert(name.to_owned(), value.into());
        self.lines.retain(|line| !line.starts_with(&label));
        self.lines.push(format!("{label}{text}"));
    }

    /// Adds a measurement, of which people see three digits.
    pub fn figure(&mut self, name: &str, value: f64) {
        let text = match value {
            0.0 => "0".to_owned(),
            1e-3..1e6 => format!("{value:.*}", (2.0 - value.log10().floor()).max(0.0) as usize),
            _ => format!("{value:.2e}"),
        };
        self.field_as(name, value, text);
    }

    /// Adds a list of names or sentences.
    pub fn list(&mut self, name: &str, items: &[String]) {
        self.records(name, items.iter().map(|item| (item.as_str().into(), item.clone())));
    }

    /// Adds a list of values, each with the line that people see.
    pub fn records(&mut self, name: &str, items: impl Iterator<Item = (Value, String)>) {
        let (values, lines): (Vec<_>, Vec<_>) = items.unzip();
        let text =
            if lines.is_empty() { "none".to_owned() } else { lines.join(&format!("\n{:16}", "")) };
        self.field_as(name, values, text);
    }

    /// Adds the fields of a plan.
    pub fn plan(&mut self, plan: &Plan) {
        self.field("nb", plan.tile_size);
        self.field("batch", plan.batch);
        self.field("cores", plan.cores);
        self.list("gpus", &plan.gpus);
        self.field("policy", plan.policy.as_str());
        self.field("kernels", plan.kernels.as_str());
        let blocking = crate::findings::blocking(plan);
        if !blocking.is_empty() {
            self.field_as("blocking", json!(plan.blocking), blocking.join(", "));
        }
    }

    /// Adds the fields of a distribution.
    pub fn distribution(&mut self, Distribution { grid, tile_size, .. }: Distribution) {
        self.field("ranks", grid.ranks());
        self.field_as("grid", [grid.rows(), grid.cols()], grid);
        self.field("nb", tile_size);
    }

    /// Adds how many tasks ran where.
    pub fn tasks(&mut self, on_cores: u64, on_gpus: u64) {
        let text = format!("{on_cores} on cores, {on_gpus} on GPUs");
        self.field_as("tasks", json!({"cpu": on_cores, "gpu": on_gpus}), text);
    }

    /// Adds a paragraph that only people see.
    pub fn paragraph(&mut self, text: impl Display) {
        self.lines.push(format!("\n{text}"));
    }

    /// Adds a field that people see as a paragraph.
    pub fn table(&mut self, name: &str, value: impl Into<Value>, text: impl Display) {
        self.object.insert(name.to_owned(), value.into());
        self.paragraph(text);
    }

    /// Writes it on standard output.
    pub fn print(&self, as_json: bool) -> Result<(), Failure> {
        if as_json { crate::print_json(&self.object) } else { crate::print(self.lines.join("\n")) }
    }
}
