//! The policies on simulated machines with GPUs, in `f32` with tiles of 960.

use tilework::runtime::PolicyChoice;
use tilework::{Context, PlatformModel, Precision, Routine, Simulation};
use tilework_models::platform::{InstalledGpu, Specification};

use crate::Outcome;
use crate::cell::geometric_mean;
use crate::support::calls::factorisations;
use crate::support::platforms::{NAMES, shipped};
use crate::support::report::{Report, print_table};

const NB: usize = 960;
const TILES: [usize; 5] = [8, 12, 16, 24, 32];
const REAL: [&str; 2] = ["mirage", "sirocco"];

fn simulate(
    platform: &PlatformModel,
    routine: Routine,
    tiles: usize,
    policy: Option<&str>,
) -> Outcome<Simulation> {
    let builder = Context::builder().tile_size(NB).gpus(platform.gpus.iter().map(|gpu| gpu.number));
    let builder = policy.into_iter().fold(builder, |builder, name| builder.policy(name));
    Ok(builder.build_for(platform)?.simulate(routine, Precision::F32, tiles * NB)?)
}

pub fn run(report: &mut Report) -> Outcome {
    on_the_real_nodes(report)?;
    against_dmdas()
}

fn on_the_real_nodes(report: &mut Report) -> Outcome {
    let names: Vec<&str> = PolicyChoice::built_in().map(|policy| policy.name()).collect();
    let heading = ["cholesky, % of bound", "bound, ms"].iter().chain(&names);
    let (mut lines, mut over_dmda, mut over_best) =
        (vec![heading.map(|&name| name.to_owned()).collect()], vec![], vec![]);
    for (node, tiles) in REAL.into_iter().flat_map(|node| TILES.map(|tiles| (node, tiles))) {
        let platform = shipped(node)?;
        let run = |policy| simulate(&platform, Routine::Cholesky, tiles, policy);
        let times = names
            .iter()
            .map(|&name| Ok((name, run(Some(name))?.time.as_secs_f64())))
            .collect::<Outcome<Vec<_>>>()?;
        let (ours, bound) =
            run(None).map(|run| (run.time.as_secs_f64(), run.bound().as_secs_f64()))?;
        let least = |which: &dyn Fn(&str) -> bool| {
            times
                .iter()
                .filter(|time| which(time.0))
                .fold(f64::MAX, |least, time| least.min(time.1))
        };
        over_dmda.push(least(&|name| name == "dmda") / ours);
        over_best.push(least(&|name| name != tilework_runtime::MIXED_POLICY) / ours);
        let (case, cells) = (
            format!("{node} {tiles}"),
            times.iter().map(|time| format!("{:.0}", 100.0 * time.1 / bound)),
        );
        lines
            .push([case.clone(), format!("{:.0}", 1e3 * bound)].into_iter().chain(cells).collect());
        report.add(case, None, times);
    }
    print_table(&lines);
    let [over_dmda, over_best] =
        [over_dmda, over_best].map(|ratios| geometric_mean(ratios.into_iter()));
    println!(
        "the default is {over_dmda:.3}× dmda and {over_best:.3}× the best of the others, in the geometric mean\n"
    );
    Ok(())
}

fn against_dmdas() -> Outcome {
    let mut platforms = NAMES
        .into_iter()
        .map(|name| Ok((name.to_owned(), shipped(name)?)))
        .collect::<Outcome<Vec<_>>>()?;
    for (node, count) in REAL.into_iter().flat_map(|node| [(node, 1), (node, 8)]) {
        let mut made_up = Specification::clone(&*shipped(node)?);
        made_up.gpus =
            (0..count).map(|number| InstalledGpu::new(number, &made_up.gpus[0].model)).collect();
        platforms.push((format!("{node} with {count}"), made_up.validated()?));
    }
    let heading =
        ["default over dmdas".to_owned()].into_iter().chain(TILES.map(|tiles| tiles.to_string()));
    let (mut lines, mut worst) = (vec![heading.collect::<Vec<_>>()], f64::MAX);
    for (routine, (name, platform)) in
        factorisations().flat_map(|routine| platforms.iter().map(move |entry| (routine, entry)))
    {
        let mut line = vec![format!("{routine} on {name}")];
        for tiles in TILES {
            let [ours, theirs] =
                [None, Some("dmdas")].map(|policy| simulate(platform, routine, tiles, policy));
            let ratio = theirs?.time.div_duration_f64(ours?.time);
            line.push(format!("{ratio:.2}"));
            worst = worst.min(ratio);
        }
        lines.push(line);
    }
    print_table(&lines);
    println!("at worst: {worst:.3}× dmdas");
    Ok(())
}
