//! Chains of memory-bound operations: every legal grouping, the tuner's choice, and for GEMVER the
//! same as a sequence of BLAS calls.

#[allow(unsafe_code)]
mod blas;
mod chains;
#[path = "../support/mod.rs"]
mod support;

use chains::{CHAINS, Workload};
use support::arguments::{Arguments, NoOptions};
use support::report::{OURS, Report, print_table};
use support::timing::{interleaved, median, seconds, try_interleaved};
use tilework::Context;
use tilework::runtime::{Axis, Fusion, Grain};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The median of three runs, whose results go unchecked.
fn turn(workload: &mut Workload, grain: &Grain) -> f64 {
    let mut run = || seconds(|| grain.run(&mut workload.chain()).expect("no operation panics"));
    median(vec![run(), run(), run()])
}

/// A grouping at the best of its axes and of five blocks.
fn at_its_best(workload: &mut Workload, context: &Context, grouping: &Fusion) -> Fusion {
    let mut variants = Vec::new();
    for (axis, power) in [Axis::Columns, Axis::Rows]
        .into_iter()
        .flat_map(|axis| [12, 14, 15, 16, 18].map(|power| (axis, power)))
    {
        let mut variant = grouping.clone();
        for stage in 0..variant.stages.len() {
            (variant.stages[stage].block, variant.stages[stage].axis) = (1 << power, axis);
            if workload.chain().check(&variant).is_err() {
                variant.stages[stage].axis = grouping.stages[stage].axis;
            }
        }
        variants.extend((!variants.contains(&variant)).then_some(variant));
    }
    let times = interleaved(&mut variants, 1, |it| {
        turn(workload, &Grain::new(context.runtime(), it.clone()))
    });
    variants.into_iter().zip(times).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are five").0
}

fn main() -> Result<()> {
    blas::serve()?;
    let arguments = Arguments::<NoOptions>::read();
    let file = tempfile::NamedTempFile::new()?;
    let context = Context::builder().tuning(file.path()).build()?;
    let (runtime, rounds, mut report) =
        (context.runtime(), arguments.rounds_or(61), Report::default());
    for (name, make) in CHAINS {
        let mut workload = make();
        let tuned = context.tune(name, |grain| grain.run(&mut workload.chain()))?;
        let groupings = Vec::from_iter(workload.chain().groupings());
        let mut grains = vec![context.grain(name), Grain::untuned(runtime)];
        grains.extend(
            groupings
                .iter()
                .map(|it| Grain::new(runtime, at_its_best(&mut workload, &context, it))),
        );
        grains.iter().for_each(|grain| workload.check(grain));
        let times = interleaved(&mut grains, rounds, |grain| turn(&mut workload, grain));
        let least = times[2..].iter().copied().fold(f64::INFINITY, f64::min);
        println!(
            "\n{name}: {} legal groupings; the search took {:.1} s",
            groupings.len(),
            tuned.search_seconds
        );
        let labels = ["tuned: ", "untuned: "].into_iter().chain(std::iter::repeat(""));
        let line = |((grain, time), label): ((&Grain, &f64), _)| {
            let fusion = grain.fusion_of(&workload.chain());
            vec![
                format!("{label}{fusion}"),
                format!("{:.2} ms", 1e3 * time),
                format!("{:.3}", time / least),
            ]
        };
        print_table(&Vec::from_iter(grains.iter().zip(&times).zip(labels).map(line)));

        let mut peers = Vec::from_iter([None]);
        peers.extend(
            (name == "gemver")
                .then(|| blas::best_setups(runtime.workers()))
                .transpose()?
                .into_iter()
                .flatten()
                .map(Some),
        );
        let times = try_interleaved(&mut peers, rounds.div_ceil(6), |peer| match peer {
            Some(peer) => blas::turn(peer),
            None => Ok(turn(&mut workload, &grains[0])),
        })?;
        report.add(
            name,
            None,
            peers.iter().map(|it| it.as_ref().map_or(OURS, |it| it.vendor.name())).zip(times),
        );
    }
    println!();
    report.print();
    report.write_json(arguments.json.as_deref());
    Ok(())
}
