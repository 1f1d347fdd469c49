//! What each search costs, and what its choices lose.

mod elsewhere;
mod fresh;
mod gains;
mod here;
mod searches;
mod subsets;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;

use support::arguments::Arguments;
use support::report::Report;
use tilework::Routine;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

#[derive(clap::Args)]
struct Own {
    /// What to compare [default: all]
    #[arg(long, value_delimiter = ',')]
    part: Vec<Part>,
    #[arg(long, default_value = "cholesky")]
    routine: Routine,
    /// The orders that are tuned, if not the tuner's default
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<usize>,
    /// The tile sizes, if not the tuner's default
    #[arg(long, value_delimiter = ',')]
    tile_sizes: Vec<usize>,
    /// The orders at which this machine's tunings are judged
    #[arg(long, value_delimiter = ',', default_value = "370,750,1500,3000,6000")]
    between: Vec<usize>,
    /// How many default tunings have their claims tested
    #[arg(long, default_value_t = 5)]
    tunings: usize,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Default tunings against none, and against what they claim
    Claims,
    /// A default tuning against a long search
    Long,
    /// A tuning from bad defaults
    BadDefaults,
    /// The five strategies on this machine
    Here,
    /// The same on the shipped platforms, by simulation
    Platforms,
    /// The guided subset search against the exhaustive one, on those platforms
    Subsets,
}

fn main() -> Outcome {
    let (arguments, mut report) = (Arguments::<Own>::read(), Report::default());
    let is_asked = |part| arguments.own.part.is_empty() || arguments.own.part.contains(&part);
    if is_asked(Part::Claims) {
        gains::claims_and_losses(arguments.own.tunings, arguments.rounds_or(30))?;
    }
    if is_asked(Part::Long) {
        gains::against_a_long_search(arguments.rounds_or(20))?;
    }
    if is_asked(Part::BadDefaults) {
        gains::from_bad_defaults(arguments.rounds_or(12))?;
    }
    if is_asked(Part::Here) {
        here::run(&arguments.own, arguments.rounds_or(11), &mut report)?;
    }
    if is_asked(Part::Platforms) {
        elsewhere::run(&arguments.own, &mut report)?;
    }
    if is_asked(Part::Subsets) {
        subsets::run(&arguments.own, &mut report)?;
    }
    report.write_json(arguments.json.as_deref());
    Ok(())
}
