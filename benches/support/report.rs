//! The times of a benchmark, as a table with ratios and as JSON.

use std::path::Path;

use super::plot::Line;

/// The contender that stands for this library. All others are peers.
pub const OURS: &str = "tilework";

/// One line of the ratio table.
struct Case {
    name: String,
    flops: Option<f64>,
    times: Vec<(String, f64)>,
}

impl Case {
    fn seconds(&self, contender: &str) -> Option<f64> {
        self.times.iter().find(|(name, _)| name == contender).map(|&(_, seconds)| seconds)
    }

    /// The best peer, and how many times as fast as it we are.
    fn ratio(&self) -> Option<(&str, f64)> {
        let peers = self.times.iter().filter(|(name, _)| name != OURS);
        let (peer, seconds) = peers.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((peer, seconds / self.seconds(OURS)?))
    }

    fn cell(&self, contender: &str) -> String {
        match (self.seconds(contender), self.flops) {
            (Some(s), Some(flops)) => format!("{} {:6.1} GF/s", duration(s), flops / s / 1e9),
            (Some(s), None) => duration(s),
            (None, _) => "-".to_owned(),
        }
    }
}

#[derive(Default)]
pub struct Report {
    cases: Vec<Case>,
}

impl Report {
    /// Records the seconds of each contender at one case. With `flops` the table shows rates too.
    pub fn add<'a>(
        &mut self,
        case: impl ToString,
        flops: Option<f64>,
        times: impl IntoIterator<Item = (&'a str, f64)>,
    ) {
        let times = times.into_iter().map(|(name, seconds)| (name.to_owned(), seconds)).collect();
        self.cases.push(Case { name: case.to_string(), flops, times });
    }

    /// Each contender's GF/s, where the cases have these orders.
    pub fn lines(&self, orders: &[usize]) -> Vec<Line> {
        let line = |(name, _): &(String, f64)| {
            let rate =
                |(&n, case): (&usize, &Case)| Some((n, case.flops? / case.seconds(name)? / 1e9));
            Line {
                name: name.clone(),
                points: orders.iter().zip(&self.cases).filter_map(rate).collect(),
            }
        };
        self.cases.iter().take(1).flat_map(|case| &case.times).map(line).collect()
    }

    /// Adds the cases of another report.
    pub fn append(&mut self, other: Self) {
        self.cases.extend(other.cases);
    }

    /// Prints a line a case and, where there are peers, our speed over the best one's.
    pub fn print(&self) {
        let mut heading = vec!["case".to_owned()];
        for (contender, _) in self.cases.iter().flat_map(|case| &case.times) {
            if !heading[1..].contains(contender) {
                heading.push(contender.clone());
            }
        }
        let mut lines = Vec::new();
        let mut logarithms = Vec::new();
        for case in &self.cases {
            let mut line = vec![case.name.clone()];
            line.extend(heading[1..].iter().map(|contender| case.cell(contender)));
            if let Some((peer, ratio)) = case.ratio() {
                line.extend([peer.to_owned(), format!("{ratio:.3}×")]);
                logarithms.push(ratio.ln());
            }
            lines.push(line);
        }
        if !logarithms.is_empty() {
            heading.extend(["best peer", "ratio"].map(str::to_owned));
        }
        lines.insert(0, heading);
        print_table(&lines);
        if !logarithms.is_empty() {
            let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
            println!("geometric mean of the ratios to the best peer: {mean:.3}×");
        }
    }

    /// Writes `[{"case": …, "contender": …, "seconds": …}]` to `path`, if there is one.
    pub fn write_json(&self, path: Option<&Path>) {
        let Some(path) = path else { return };
        let rows = self.cases.iter().flat_map(|case| {
            case.times.iter().map(|(contender, seconds)| {
                serde_json::json!({"case": case.name, "contender": contender, "seconds": seconds})
            })
        });
        let rows: serde_json::Value = rows.collect();
        if let Err(error) = std::fs::write(path, format!("{rows:#}\n")) {
            eprintln!("error: cannot write {}: {error}", path.display());
            std::process::exit(1);
        }
    }
}

/// Prints lines of cells in columns: the first aligned left, the others right.
pub fn print_table(lines: &[Vec<String>]) {
    let width = |column: usize| {
        lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).max().unwrap_or(0)
    };
    for line in lines {
        let cells = line.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("{cell:<0$}", width(column)),
            _ => format!("{cell:>0$}", width(column)),
        });
        println!("{}", cells.collect::<Vec<_>>().join("   "));
    }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        1.0.. => format!("{seconds:.3} s "),
        1e-3.. => format!("{:.3} ms", seconds * 1e3),
        _ => format!("{:.3} µs", seconds * 1e6),
    }
}
