//! Races every routine against the best of MKL, OpenBLAS and faer, and lists the cells from the worst up.

#[allow(unsafe_code)]
mod call;
mod cells;
mod checks;
mod faer;
#[allow(unsafe_code)]
mod process;
mod race;
mod routines;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use cells::{Cell, Class};
use process::Contender;
use race::{Score, race};
use routines::Entry;
use support::arguments::Arguments;
use support::peers::{Peer, Vendor};
use support::report::{OURS, Report, duration, print_table};
use tilework::Precision;
use tilework::internal::Machine;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 5;

/// Races every routine against the best of MKL, OpenBLAS and faer
#[derive(clap::Args)]
struct Options {
    /// Only these, by LAPACK's names for real numbers: potrf, getrs, ...
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    routine: Vec<String>,
    /// The types of the entries
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "f64,f32,c32,c64")]
    precision: Vec<Precision>,
    /// The classes of size
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "small,middle,large")]
    class: Vec<Class>,
    /// Square matrices of these orders, in place of the classes' sizes
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "class")]
    sizes: Vec<std::num::NonZeroUsize>,
    /// Only the peers whose names, as the results give them, have this text. It may be repeated
    #[arg(long, value_name = "TEXT")]
    peer: Vec<String>,
    /// Hold every contender to AVX2
    #[arg(long)]
    avx2: bool,
    /// Print the cells, and race none
    #[arg(long)]
    list: bool,
    /// Another build of our drop-in
    #[arg(long, value_name = "FILE")]
    drop_in: Option<PathBuf>,
    #[arg(long, hide = true)]
    serve: Option<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::<Options>::read();
    let result = arguments.own.serve.as_deref().map_or_else(|| run(&arguments), process::serve);
    if let Err(error) = &result {
        eprintln!("error: {error}");
    }
    ExitCode::from(u8::from(result.is_err()))
}

impl Options {
    fn cells(&self) -> Result<Vec<(Class, Cell)>> {
        if let Some(unknown) = self.routine.iter().find(|name| Entry::named(name).is_none()) {
            let names = Vec::from_iter(routines::ENTRIES.iter().map(|entry| entry.name)).join(", ");
            return Err(format!("unknown routine `{unknown}`; the choices are {names}").into());
        }
        let mut groups =
            Vec::from_iter(self.sizes.iter().map(|n| (Class::of(n.get()), Some(n.get()))));
        groups.extend(
            self.class.iter().filter(|_| self.sizes.is_empty()).map(|&class| (class, None)),
        );
        let cells = groups.into_iter().flat_map(|(class, order)| {
            let cells = self.precision.iter().flat_map(move |&it| Cell::all(class, it, order));
            cells.map(move |cell| (class, cell))
        });
        Ok(cells
            .filter(|(_, cell)| self.routine.is_empty() || self.routine.contains(&cell.name))
            .collect())
    }
}

fn run(arguments: &Arguments<Options>) -> Result<()> {
    let (options, machine) = (&arguments.own, Machine::detect());
    let cells = options.cells()?;
    if options.list {
        cells.iter().for_each(|(class, cell)| println!("{class:?}\t{cell}"));
        return Ok(());
    }
    println!(
        "{}, {} of {} cores; {} cells",
        machine.cpu(),
        machine.usable_cores(),
        machine.cores(),
        cells.len()
    );
    let held = |peer: Peer| if options.avx2 { peer.held_to_avx2() } else { Some(peer) };
    let is_asked = |peer: &Peer| {
        options.peer.is_empty() || options.peer.iter().any(|part| peer.to_string().contains(part))
    };
    let all =
        Peer::all(machine.usable_cores()).into_iter().chain([Peer::faer(machine.usable_cores())]);
    let mut peers = Vec::from_iter(all.filter_map(held).filter(is_asked));
    let threaded = peers.len();
    // The last of a vendor's settings has its fastest kernels.
    for vendor in [Vendor::Mkl, Vendor::OpenBlas, Vendor::Faer] {
        peers
            .extend(peers[..threaded].iter().rfind(|peer| peer.vendor == vendor).map(Peer::serial));
    }
    if peers.is_empty() {
        return Err("there is no peer to race".into());
    }
    let built =
        std::env::current_exe()?.with_file_name(libloading::library_filename("tilework_lapack"));
    let settings = Vec::from_iter(options.avx2.then(|| ("TILEWORK_KERNELS", "avx2".into())));
    let mut ours = Contender::ours(options.drop_in.as_ref().unwrap_or(&built), &settings)?;
    let mut peers = peers.into_iter().map(Contender::peer).collect::<Result<Vec<_>>>()?;

    let mut scores = Vec::new();
    for (class, cell) in cells {
        // A large matrix is too much for one thread, unless it meets only a few vectors.
        let count =
            if class == Class::Large && !cell.entry().keeps_a { threaded } else { peers.len() };
        let score = race(&cell, &mut ours, &mut peers[..count], arguments.rounds_or(ROUNDS));
        let score = score.map_err(|error| format!("{cell}: {error}"))?;
        eprintln!("{cell}: {:.2}", score.ratio());
        scores.push((class, cell, score));
    }
    scores.sort_by(|a, b| a.2.ratio().total_cmp(&b.2.ratio()));
    print(&scores);
    let mut report = Report::default();
    for (_, cell, score) in &scores {
        report.add(
            cell,
            None,
            [(OURS, score.seconds), (&*score.peer, score.seconds * score.ratio())],
        );
    }
    report.write_json(arguments.json.as_deref());
    Ok(())
}

fn print(scores: &[(Class, Cell, Score)]) {
    let figure = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
    let heading = |words: &[&str]| vec![Vec::from_iter(words.iter().map(|&word| word.to_owned()))];
    let mut lines = heading(&["cell", "ours", "ratio", "rounds", "to shipped", "best peer"]);
    lines.extend(scores.iter().map(|(_, cell, score)| {
        let spread = format!("{:.2}–{:.2}", score.ratios[0], score.ratios[score.ratios.len() - 1]);
        let ratios =
            [figure(Some(score.ratio())), spread, figure(score.to_shipped), score.peer.clone()];
        Vec::from_iter([cell.to_string(), duration(score.seconds)].into_iter().chain(ratios))
    }));
    print_table(&lines);

    let (mut lines, mut means) =
        (heading(&["class", "cells", "behind", "geometric mean", "to shipped"]), vec![]);
    for class in Class::ALL {
        let scores = Vec::from_iter(scores.iter().filter(|it| it.0 == class).map(|it| &it.2));
        let best = geometric_mean(scores.iter().map(|score| Some(score.ratio())));
        let shipped = geometric_mean(scores.iter().map(|score| score.to_shipped));
        let counts = [scores.len(), scores.iter().filter(|score| score.is_behind()).count()];
        let [count, behind] = counts.map(|count| count.to_string());
        lines.push(vec![format!("{class:?}"), count, behind, figure(best), figure(shipped)]);
        means.extend(best.map(|_| [best, shipped]));
    }
    let [best, shipped] =
        [0, 1].map(|index| figure(geometric_mean(means.iter().map(|it| it[index]))));
    lines.push(vec!["Weighted alike".into(), String::new(), String::new(), best, shipped]);
    println!();
    print_table(&lines);
}

/// Nothing, if there are no values or one is missing.
fn geometric_mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let logarithms: Vec<f64> = values.map(|value| value.map(f64::ln)).collect::<Option<_>>()?;
    (!logarithms.is_empty())
        .then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
