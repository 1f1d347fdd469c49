//! Whether a default tuning ever loses, whether its claims hold, and how much it finds of what there is.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tilework::internal::{Dimensions, Finding, Gain, PointRecord, SearchRecord, Setup, was_busy};
use tilework::tuning::{Outcome as Tuning, Table};
use tilework::{Blocking, Precision, Routine};
use tilework_models::record::Job;

use crate::Outcome;
use crate::fresh::{Cell, Contender, Lead, compare, tune};
use crate::support::report::print_table;

/// None of these is a size that the tuner tries.
const ORDERS: [usize; 9] = [110, 165, 235, 345, 555, 825, 1235, 1815, 3105];
const SHAPES: [[usize; 2]; 6] =
    [[3000, 50], [11_000, 90], [1500, 220], [4000, 550], [90, 3000], [300, 3500]];
const SOLVES: [[usize; 2]; 4] = [[400, 1], [400, 20], [1500, 2], [900, 100]];
const MAIN: [Routine; 3] = [Routine::Cholesky, Routine::Lu, Routine::Qr];

fn squares(routines: &[Routine], precision: Precision, orders: &[usize]) -> Vec<Cell> {
    let of =
        |&routine| orders.iter().map(move |&n| Cell::of(routine, precision, Dimensions::square(n)));
    routines.iter().flat_map(of).collect()
}

fn oblong() -> impl Iterator<Item = Cell> {
    MAIN[1..].iter().flat_map(|&routine| {
        SHAPES.map(|shape| Cell::of(routine, Precision::F64, Dimensions::of(shape)))
    })
}

/// Every gain that a tuning claims from real runs, with the calls that it claims it for.
fn claims(table: &Table) -> Vec<(Cell, Gain)> {
    let (cell, mut claims) = (|size| Cell::of(table.routine, table.precision, size), Vec::new());
    for point in &table.points {
        if let Some(Finding::Faster(gain)) = PointRecord::of(point).finding {
            let [least, most] = gain.sizes.unwrap_or([point.n; 2]);
            let ranges = [least..=most, least..=most, 0..=0];
            claims.push((Cell { ranges, ..cell(Dimensions::square(point.n)) }, gain));
        }
    }
    for case in SearchRecord::of(table).cases.iter() {
        if let Some(Finding::Faster(gain)) = case.finding {
            let ranges =
                [case.size.rows, case.size.cols, case.size.vectors].map(|size| case.around(size));
            claims.push((Cell { ranges, ..cell(case.size) }, gain));
        }
    }
    claims
}

/// A default tuning, beside a thread that keeps one core busy if it is to be `disturbed`.
fn default_tuning(is_disturbed: bool) -> Outcome<(Tuning, f64)> {
    let is_over = &AtomicBool::new(!is_disturbed);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                std::hint::spin_loop();
            }
        });
        let tuning = tune(Setup::default());
        is_over.store(true, Relaxed);
        tuning
    })
}

/// So many default tunings against none. The last has a busy neighbour.
pub fn claims_and_losses(count: usize, rounds: usize) -> Outcome {
    let routines = Vec::from_iter(crate::support::calls::factorisations());
    let (plain, mut all) = (Contender::untuned()?, squares(&routines, Precision::F64, &ORDERS));
    for precision in [Precision::F32, Precision::C32, Precision::C64] {
        all.extend(squares(&routines, precision, &ORDERS[1..7]));
    }
    let solves = |&routine| {
        SOLVES.map(|[n, count]| Cell::of(routine, Precision::F64, Dimensions::solve(n, count)))
    };
    all.extend(oblong().chain(MAIN[..2].iter().flat_map(solves)));
    for run in 1..=count {
        let (tuning, seconds) = default_tuning(run == count && count > 1)?;
        let (tuned, claimed) =
            (Contender::tuned(&tuning)?, Vec::from_iter(tuning.tables.iter().flat_map(claims)));
        let mut cells =
            Vec::from_iter(all.iter().filter(|cell| cell.differs([&plain, &tuned])).cloned());
        let changed = cells.len();
        cells.extend(claimed.iter().map(|claim| claim.0.clone()));
        let leads =
            Vec::from_iter(compare(&cells, &[&plain, &tuned], rounds).into_iter().map(|it| it[0]));
        let mut lines = vec![["call", "plan", "found", "claimed", ""].map(str::to_owned).to_vec()];
        let (mut losses, mut misses) = (0, 0);
        for (index, (cell, found @ Lead(lead, error))) in
            cells.iter().zip(leads.iter().copied()).enumerate()
        {
            let claim = index.checked_sub(changed).map(|index| claimed[index].1);
            let is_missed =
                claim.is_some_and(|claim| (claim.gain - lead).abs() > claim.uncertainty);
            let is_loss = lead + error < 0.0;
            (losses, misses) = (losses + usize::from(is_loss), misses + usize::from(is_missed));
            let remark = if is_loss {
                "slower"
            } else if is_missed {
                "outside"
            } else {
                ""
            };
            lines.push(vec![
                cell.name(),
                cell.plan(&tuned),
                found.to_string(),
                claim.map(|it| it.to_string()).unwrap_or_default(),
                remark.to_owned(),
            ]);
        }
        print_table(&lines);
        let mean = (leads[..changed].iter().map(|lead| lead.0.ln_1p()).sum::<f64>()
            / all.len() as f64)
            .exp_m1();
        println!(
            "tuning {run}: {seconds:.0} s, busy: {}; {changed} of {} cells changed, mean gain over all {:+.1}%; \
             {losses} slower; {misses} of {} claims outside their uncertainty\n",
            was_busy(&tuning),
            all.len(),
            100.0 * mean,
            claimed.len(),
        );
    }
    Ok(())
}

/// A default tuning against a long one of just the calls that are timed.
pub fn against_a_long_search(rounds: usize) -> Outcome {
    let mut cells = squares(&MAIN, Precision::F64, &ORDERS[1..]);
    cells.extend(oblong().step_by(2));
    let (folder, mut setup) = (tempfile::tempdir()?, Setup::default());
    let lines = cells.iter().map(|&Cell { routine, precision, size, .. }| {
        let job = Job { routine, precision, size };
        job.line((1e14 / job.flops()) as u64)
    });
    let record = folder.path().join("calls.jsonl");
    std::fs::write(&record, String::from_iter(lines))?;
    (setup.options.workload, setup.options.budget) = (Some(record), Some(Duration::from_secs(900)));
    let [(long, long_seconds), (usual, seconds)] = [tune(setup)?, tune(Setup::default())?];
    let [plain, long, usual] =
        [Contender::untuned()?, Contender::tuned(&long)?, Contender::tuned(&usual)?];

    let count = cells.len() as f64;
    cells.retain(|cell| cell.differs([&plain, &long]) || cell.differs([&plain, &usual]));
    let (mut lines, mut sums, mut gained) = (
        vec![["call", "long", "its plan", "default", "its plan"].map(str::to_owned).to_vec()],
        [0.0; 2],
        [0.0; 2],
    );
    for (cell, leads) in cells.iter().zip(compare(&cells, &[&plain, &long, &usual], rounds)) {
        let is_gain = leads[0].0 > leads[0].1.max(0.02);
        for side in 0..2 {
            sums[side] += leads[side].0.ln_1p();
            gained[side] += if is_gain { leads[side].0.ln_1p() } else { 0.0 };
        }
        let [of_long, of_usual] = [&long, &usual].map(|context| cell.plan(context));
        lines.push(vec![
            cell.name(),
            leads[0].to_string(),
            of_long,
            leads[1].to_string(),
            of_usual,
        ]);
    }
    print_table(&lines);
    let [of_long, of_usual] = sums.map(|sum| 100.0 * (sum / count).exp_m1());
    println!(
        "mean gain over {count} calls: {of_long:+.1}% in {long_seconds:.0} s, {of_usual:+.1}% in {seconds:.0} s; \
         where the long search gains over 2%, the default one has {:.0}% of that\n",
        100.0 * gained[1] / gained[0]
    );
    Ok(())
}

/// A tuning that starts from the defaults of a processor with a quarter of the cache, against the right ones.
pub fn from_bad_defaults(rounds: usize) -> Outcome {
    let mut bad = Blocking::default();
    bad.cache_bytes =
        Some(tilework::internal::Machine::detect().l2_bytes().unwrap_or(512 << 10) / 4);
    (bad.depth, bad.task_rows) = (Some(96), Some(288));
    let (mut tuning, seconds) = tune(Setup { untuned_blocking: bad, ..Setup::default() })?;
    let (plain, tuned) = (Contender::untuned()?, Contender::tuned(&tuning)?);
    tuning.grains.clear();
    for table in &mut tuning.tables {
        for point in &mut table.points {
            point.plan = plain.plan(table.routine, table.precision, point.n).plan;
            point.plan.blocking = bad;
        }
    }
    let (cells, bad) = (squares(&MAIN, Precision::F64, &ORDERS[2..]), Contender::tuned(&tuning)?);
    let (mut lines, mut sums) = (
        vec![["call", "bad defaults", "tuned from them", "its plan"].map(str::to_owned).to_vec()],
        [0.0; 2],
    );
    for (cell, leads) in cells.iter().zip(compare(&cells, &[&plain, &bad, &tuned], rounds)) {
        sums.iter_mut().zip(&leads).for_each(|(sum, lead)| *sum += lead.0.ln_1p());
        lines.push(vec![
            cell.name(),
            leads[0].to_string(),
            leads[1].to_string(),
            cell.plan(&tuned),
        ]);
    }
    print_table(&lines);
    let [before, after] = sums.map(|sum| 100.0 * (sum / cells.len() as f64).exp());
    println!(
        "of the right defaults' rate: {before:.1}% untuned, {after:.1}% after {seconds:.0} s of tuning\n"
    );
    Ok(())
}
