//! The strategies on this machine. All is timed afresh, since the times that chose a plan flatter it.

use tilework::{Context, Precision};

use crate::searches::{Evaluation, every_strategy, fine_sweep, setup, show};
use crate::support::calls::Calls;
use crate::support::report::Report;
use crate::support::timing::{interleaved, median};
use crate::{Outcome, Own};

pub fn run(own: &Own, rounds: usize, report: &mut Report) -> Outcome {
    let tuned = every_strategy(setup(own, Precision::F64))?;
    let contexts =
        tuned.iter().map(|tuned| tuned.builder().build()).collect::<Result<Vec<_>, _>>()?;
    let mut evaluations = Vec::new();
    for &n in &own.between {
        eprintln!("sweeping n = {n}");
        let plans: Vec<_> = contexts
            .iter()
            .map(|context| context.plan(own.routine, Precision::F64, n).plan)
            .collect();
        let (chosen, mut calls) = (
            plans.iter().map(|plan| plan.tile_size).collect::<Vec<_>>(),
            Calls::new(own.routine, n),
        );
        let (nb, best) = sweep(&mut calls, fine_sweep(n, &chosen))?;

        // Each turn is set against the sweep's just before and after it, so that drift cancels.
        let (mut ratios, mut times) = (vec![Vec::new(); plans.len()], vec![calls.turn(&best)]);
        let distinct: Vec<usize> =
            (0..plans.len()).filter(|&index| !plans[..index].contains(&plans[index])).collect();
        for &index in distinct.iter().cycle().take(rounds * distinct.len()) {
            let (before, own, after) =
                (times[times.len() - 1], calls.turn(&contexts[index]), calls.turn(&best));
            ratios[index].push((before * after).sqrt() / own);
            times.push(after);
        }
        let loss = |plan| {
            plans
                .iter()
                .position(|other| other == plan)
                .map_or(0.0, |first| 1.0 - median(ratios[first].clone()))
        };
        evaluations.push(Evaluation {
            n,
            best: (nb, median(times)),
            choices: plans.iter().map(|plan| (plan.tile_size, loss(plan))).collect(),
        });
    }
    show("here", &tuned, &evaluations, report);
    Ok(())
}

/// The best tile size under the untuned plan, by successive rounds that each keep the fastest third.
fn sweep(calls: &mut Calls, tile_sizes: Vec<usize>) -> Outcome<(usize, Context)> {
    let context = |nb| Ok((nb, Context::builder().tile_size(nb).gpus([]).build()?));
    let mut candidates = tile_sizes.into_iter().map(context).collect::<Outcome<Vec<_>>>()?;
    for rounds in (1..).step_by(2) {
        if candidates.len() <= 1 {
            break;
        }
        let times = interleaved(&mut candidates, rounds, |(_, context)| calls.turn(context));
        let mut ranked: Vec<_> = times.into_iter().zip(candidates).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        ranked.truncate(ranked.len().div_ceil(3));
        candidates = ranked.into_iter().map(|(_, entry)| entry).collect();
    }
    Ok(candidates.pop().ok_or("a size is too small to sweep")?)
}
