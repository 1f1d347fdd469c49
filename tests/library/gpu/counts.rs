//! What a factorisation of 32 tiles a side asks of CUDA. With `--nocapture` the counts are printed.

use tilework::Routine;
use tilework_testing::RESIDUAL_BOUND;

use super::standin::{count, pass_self_tests, reset};
use super::{MODE, Standin, factor, gpu_routines, input, is_on_hardware, with_gpus};
use crate::process::expect_success;

const TILES: usize = 32;
const NB: usize = 8;

#[test]
fn a_column_is_a_few_launches_and_a_second_call_allocates_nothing() {
    if is_on_hardware() {
        return eprintln!("skipped: it needs the stand-in");
    } else if std::env::var_os(MODE).is_none() {
        let output = Standin::new().rerun();
        print!("{}", String::from_utf8_lossy(&output.stdout));
        return expect_success(&output);
    }
    pass_self_tests();
    for routine in gpu_routines() {
        let (context, a) =
            (with_gpus(1, 0, NB).build().unwrap(), input::<f64>(routine, TILES * NB));
        let names = ["kernels", "allocations", "events", "timed_events"];
        let [first, second] = ["first", "second"].map(|call| {
            reset();
            assert!(factor(&context, routine, &a).unwrap() < RESIDUAL_BOUND);
            let counts = names.map(count);
            println!("{routine}, {call} call: {:?}", Vec::from_iter(names.iter().zip(counts)));
            counts
        });
        let ([_, allocations, ..], [launches, later, events, timed]) = (first, second);
        // The launches for each column that a step updates, those of its products among them.
        let (columns, each) =
            (TILES * (TILES - 1) / 2, if routine == Routine::Cholesky { 5 } else { 14 });
        assert!(launches <= each * columns, "{routine}");
        assert!(allocations <= 8 && later == 0 && timed < events / 8, "{routine}");
    }
}
