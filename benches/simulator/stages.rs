//! The routines that run in stages, on many cores: the share of each stage, and how well it uses them.

use tilework::runtime::PolicyChoice;
use tilework::{Blocking, Precision, Routine, Simulation};
use tilework_linalg::{Call, DESCRIPTIONS, SimulatedPlan};

use crate::Outcome;
use crate::scaling::{CORES, N, calibrated, larger};
use crate::support::report::{OURS, Report, print_table};

/// Smaller ones are tens of millions of tasks.
const TILE_SIZES: [usize; 3] = [288, 384, 480];

pub fn run(report: &mut Report) -> Outcome {
    let heading = ["simulated", "nb", "seconds", "of cores × gemm", "cores busy"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    let seconds = |stages: &[(&str, Simulation)]| {
        stages.iter().map(|it| it.1.time.as_secs_f64()).sum::<f64>()
    };
    for routine in DESCRIPTIONS.iter().filter(|it| it.forms.is_empty()).map(|it| it.routine) {
        let (_, here) = calibrated(routine, 30)?;
        let product = here.timings.rate(Some(Precision::F64)).ok_or("gemm was not timed")?;
        for cores in CORES {
            let (platform, call) =
                (larger(&here, cores).validated()?, Call::square(routine, Precision::F64, N));
            let simulate = |nb: usize| {
                // Pivoted QR has the narrow tiles of QR.
                let tile_size = if routine == Routine::QrPivoted { nb / 2 } else { nb };
                let (blocking, policy) = (Blocking::default(), PolicyChoice::default());
                let plan = SimulatedPlan {
                    platform: &platform,
                    tile_size,
                    batch: 1,
                    blocking,
                    cores,
                    gpus: &[],
                    policy,
                };
                call.simulate_stages(&plan).map(|stages| (tile_size, stages))
            };
            let all = TILE_SIZES.map(simulate).into_iter().collect::<Result<Vec<_>, _>>()?;
            let (nb, stages) = all
                .iter()
                .min_by(|a, b| seconds(&a.1).total_cmp(&seconds(&b.1)))
                .ok_or("there is no plan")?;
            let (case, total) = (format!("{routine} {N} on {cores} cores"), seconds(stages));
            let share = routine.flops(Precision::F64, N) / total / product / cores as f64;
            let percent = |share: f64| format!("{:.0}%", 100.0 * share);
            lines.push(vec![
                case.clone(),
                nb.to_string(),
                format!("{total:.2}"),
                percent(share),
                String::new(),
            ]);
            for (name, stage) in stages {
                let (time, busy) =
                    (stage.time.as_secs_f64(), stage.divided_work.div_duration_f64(stage.time));
                lines.push(vec![
                    format!("  {name}"),
                    String::new(),
                    format!("{time:.2}"),
                    String::new(),
                    percent(busy),
                ]);
            }
            report.add(case, None, [(OURS, total)]);
        }
    }
    print_table(&lines);
    println!();
    Ok(())
}
