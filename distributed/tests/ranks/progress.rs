//! The threads that a rank has, by the level that MPI grants.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tilework::runtime::PolicyChoice;
use tilework::runtime::policy::{Notify, Platform, Policy, Ready, WorkerId};
use tilework::{Context, Precision, Routine};
use tilework_distributed::mpi::{self, Threading};
use tilework_distributed::{Distribution, Error, Grid, World, cholesky};
use tilework_testing::positive_definite;

use crate::{distribute, on_ranks};

static HAS_PROGRESSED: AtomicBool = AtomicBool::new(false);

/// It keeps the caller long over each task, and notes when another thread brings a message meanwhile.
#[derive(Default)]
struct Slow(Mutex<Vec<Ready>>);

impl Policy for Slow {
    fn push(&self, task: Ready, _: WorkerId, _: &dyn Platform) -> Notify {
        HAS_PROGRESSED
            .fetch_or(std::thread::current().name() == Some("tilework-progress"), Relaxed);
        self.0.lock().unwrap().push(task);
        Notify::Any
    }

    fn pop(&self, _: WorkerId, _: &dyn Platform) -> Option<Ready> {
        std::thread::sleep(std::time::Duration::from_millis(10));
        self.0.lock().unwrap().pop()
    }
}

fn messages_arrive_behind_the_callers_back() -> bool {
    let slow = PolicyChoice::custom("slow", |_| Slow::default());
    let world = World::start_with(Context::builder().threads(1).own_policy(slow)).unwrap();
    let a = positive_definite::<f64>(48, 1);
    cholesky(&mut distribute(&world, Distribution::new(Grid::new(2, 1), 8), a.view())).unwrap();
    HAS_PROGRESSED.load(Relaxed)
}

#[test]
fn messages_move_while_the_caller_is_busy() {
    on_ranks(&[2], &[], || assert!(messages_arrive_behind_the_callers_back()));
}

#[test]
fn a_funneled_job_calls_mpi_on_one_thread() {
    on_ranks(&[2], &[], || {
        let _job = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        assert!(!messages_arrive_behind_the_callers_back());
        let elsewhere =
            std::thread::spawn(|| matches!(World::start(), Err(Error::Argument { .. })));
        assert!(elsewhere.join().unwrap());
    });
}

#[test]
fn a_job_that_has_promised_one_thread_gets_one() {
    on_ranks(&[1], &[], || {
        let _job = mpi::initialize_with_threading(Threading::Single).unwrap();
        let world = World::start().unwrap();
        assert_eq!(world.context().plan(Routine::Lu, Precision::F64, 5000).plan.cores, 1);
    });
}
