//! What our threads cost where they cannot help: beside another process, and on tiny problems.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use support::arguments::Arguments;
use support::calls::Calls;
use support::report::print_table;
use support::timing::{interleaved, seconds};
use tilework::{Context, Precision, Routine};
use tilework_testing::sines_squared;

/// A process's turn, for each of its cores.
const FLOPS_A_CORE: f64 = 1e10;
const SMALL_SOLVES: usize = 2000;

#[derive(clap::Args)]
struct Own {
    #[arg(long, value_delimiter = ',', default_value = "cholesky,lu,qr")]
    routine: Vec<Routine>,
    #[arg(long, value_delimiter = ',', default_value = "200,500,2000,4000")]
    sizes: Vec<usize>,
    #[arg(long, hide = true)]
    serve: bool,
}

/// This program again, which takes a turn for each line that it is sent.
struct Process(Child);

impl Process {
    fn start(routine: Routine, n: usize) -> Self {
        let mut command = Command::new(std::env::current_exe().expect("the program has a path"));
        command.args([
            "--bench",
            "--serve",
            "--routine",
            routine.name(),
            "--sizes",
            &n.to_string(),
        ]);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("it starts"))
    }

    fn serve(context: &Context, routine: Routine, n: usize) {
        let flops = FLOPS_A_CORE * context.runtime().workers() as f64;
        let count = (flops / routine.flops(Precision::F64, n)).ceil() as usize;
        let mut calls = Calls::new(routine, n);
        for _ in std::io::stdin().lines() {
            (0..count).for_each(|_| _ = calls.once(context));
            println!();
        }
    }

    /// The time until all have ended a turn that they start together.
    fn turn(processes: &mut [Self]) -> f64 {
        seconds(|| {
            for input in processes.iter_mut().flat_map(|process| &mut process.0.stdin) {
                writeln!(input).expect("it listens");
            }
            for output in processes.iter_mut().flat_map(|process| &mut process.0.stdout) {
                assert!(BufReader::new(output).lines().next().is_some(), "a process has failed");
            }
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes its input first.
        _ = self.0.wait();
    }
}

fn main() -> Result<(), tilework::Error> {
    let arguments = Arguments::<Own>::read();
    let (Own { routine: routines, sizes, serve }, shared) = (&arguments.own, Context::shared()?);
    if *serve {
        Process::serve(shared, routines[0], sizes[0]);
        return Ok(());
    }
    let rounds = arguments.rounds_or(9);

    println!("two processes over one, each on {} threads", shared.runtime().workers());
    let heading = sizes.iter().map(|n| format!("n = {n}"));
    let mut lines = vec![Vec::from_iter([String::new()].into_iter().chain(heading))];
    for &routine in routines {
        let ratio = |&n: &usize| {
            let mut pair = [(); 2].map(|()| Process::start(routine, n));
            Process::turn(&mut pair);
            let times =
                interleaved(&mut [1, 2], rounds, |count| Process::turn(&mut pair[..*count]));
            format!("{:.2}", times[1] / times[0])
        };
        lines.push([routine.to_string()].into_iter().chain(sizes.iter().map(ratio)).collect());
    }
    print_table(&lines);

    println!("a Cholesky solve with the default threads over one with a single thread");
    let single = Context::builder().threads(1).build()?;
    for n in [4, 16, 48] {
        let (a, b) = (sines_squared(n), vec![1.0; n]);
        let times = interleaved(&mut [shared, &single], 5 * rounds, |context| {
            let solve = || context.cholesky(a.clone()).and_then(|factor| factor.solve(&b));
            seconds(|| (0..SMALL_SOLVES).for_each(|_| _ = solve().expect("it is definite")))
        });
        println!("n = {n}: {:.2}", times[0] / times[1]);
    }
    Ok(())
}
