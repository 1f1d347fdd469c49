//! The guided subset search against the exhaustive one and against using every device, simulated in
//! `f32`.

use tilework::Precision;
use tilework::internal::PointRecord;
use tilework::tuning::Strategy;

use crate::searches::{Tuned, setup};
use crate::support::platforms::{NAMES, shipped};
use crate::support::report::{Report, print_table};
use crate::{Outcome, Own};

const SIZES: [usize; 7] = [1000, 2000, 4000, 8000, 12000, 16000, 24000];

pub fn run(own: &Own, report: &mut Report) -> Outcome {
    for name in NAMES {
        let mut setup = setup(own, Precision::F32);
        let options = &mut setup.options;
        (options.platform, options.subsets) = (Some(shipped(name)?), true);
        if options.sizes.is_empty() {
            options.sizes = SIZES.to_vec();
        }
        let [guided, exhaustive] = [Strategy::S4, Strategy::S3].map(|strategy| {
            setup.options.strategy = strategy;
            Tuned::new(&setup)
        });
        let (guided, exhaustive) = (guided?.table, exhaustive?.table);
        let heading = [
            name,
            "nb",
            "cores",
            "GPUs",
            "policy",
            "GF/s",
            "every device",
            "gain",
            "exhaustive",
            "loss",
        ];
        let mut lines = vec![heading.map(str::to_owned).to_vec()];
        for (point, reference) in guided.points.iter().zip(&exhaustive.points) {
            let plan = &point.plan;
            let every = PointRecord::of(reference).every_device.ok_or("no subset was tried")?;
            let mut line = [point.n, plan.tile_size, plan.cores, plan.gpus.len()]
                .map(|count| count.to_string())
                .to_vec();
            line.extend([
                plan.policy.clone(),
                format!("{:.0}", point.gflops),
                format!("{every:.0}"),
            ]);
            line.push(format!("{:+.1}%", 100.0 * (point.gflops / every - 1.0)));
            line.extend([
                format!("{:.0}", reference.gflops),
                format!("{:+.1}%", 100.0 * (1.0 - point.gflops / reference.gflops)),
            ]);
            lines.push(line);
            let flops = own.routine.flops(Precision::F32, point.n);
            let rates = [
                ("guided", point.gflops),
                ("exhaustive", reference.gflops),
                ("every device", every),
            ];
            report.add(
                format!("{name} subsets {}", point.n),
                Some(flops),
                rates.map(|(name, rate)| (name, flops / rate / 1e9)),
            );
        }
        print_table(&lines);
        println!(
            "search: guided {:.1} s, exhaustive {:.1} s\n",
            guided.seconds, exhaustive.seconds
        );
    }
    Ok(())
}
