//! The command line.

use std::path::PathBuf;

use clap::Parser;
use tilework::tuning::{Options, Strategy};
use tilework_cli::Failure;
use tilework_cli::files::read_platform;
use tilework_cli::scope::{Scope, count};

#[derive(Parser)]
#[command(name = "install-tune", version, about = ABOUT, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// auto shortlists on the simulator and decides by real runs; s1 runs every tile size; s2 climbs
    /// from the last size's best; s3 and s4 do the same two on the simulator
    #[arg(long, default_value_t)]
    strategy: Strategy,
    /// The orders of the matrices [default: to suit the cores and the free memory]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    sizes: Vec<usize>,
    /// The tile sizes to choose from [default: to suit the caches and the GPUs]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = count)]
    tile_sizes: Vec<usize>,
    /// The only scheduling policy to tune with [default: lws, or slack beside GPUs]
    #[arg(long, value_name = "P")]
    policy: Option<String>,
    /// Try the tile sizes around each choice, and past the ends of the grid
    #[arg(long)]
    refine: bool,
    /// Try subsets of the devices, each policy and each kernel set: all with s1 and s3, guided otherwise
    #[arg(long)]
    subsets: bool,
    /// How many times each plan is timed [default: 3]
    #[arg(long, value_name = "R", value_parser = count)]
    repeats: Option<usize>,
    /// Tune the calls that a program has listed in this file, under TILEWORK_RECORD=FILE
    #[arg(long, value_name = "FILE", conflicts_with_all = ["sizes", "tile_sizes", "platform"])]
    workload: Option<PathBuf>,
    /// Keep the search's choices as they are, without fresh runs to confirm them
    #[arg(long)]
    raw: bool,
    /// Time the installed plans against the defaults again, and drop those that no longer win
    #[arg(long, conflicts_with_all = [
        "strategy", "sizes", "tile_sizes", "refine", "subsets", "repeats", "workload", "raw", "platform",
    ])]
    pub check: bool,
    /// Tune the machine of this platform file, by simulation alone
    #[arg(long, value_name = "FILE")]
    platform: Option<PathBuf>,
    /// Write only this file, and install nothing
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Print the tuning file's content, not the summary
    #[arg(long)]
    pub json: bool,
    /// Also print the table of every choice
    #[arg(long, short)]
    pub verbose: bool,
}

const ABOUT: &str =
    "Finds the best plans for this machine, and installs them for the tilework library.

A plan replaces the default only if fresh runs show it to be faster. The tuning goes to \
./install-tuning.json and to the user's configuration folder. Lists are comma-separated.";

const EXAMPLES: &str = "Examples:
  install-tune
  install-tune --routine cholesky --precision f64 --budget 20
  install-tune --workload calls.jsonl
  install-tune --check
  install-tune --strategy s1 --sizes 1000,2000 --tile-sizes 96,192,384 --output trial.json";

impl Arguments {
    pub fn options(&self) -> Result<Options, Failure> {
        let mut options = self.scope.options();
        options.strategy = self.strategy;
        options.sizes = self.sizes.clone();
        options.tile_sizes = self.tile_sizes.clone();
        options.policy = self.policy.clone();
        (options.refine, options.subsets, options.repeats) =
            (self.refine, self.subsets, self.repeats);
        (options.workload, options.raw) = (self.workload.clone(), self.raw);
        options.platform = self.platform.as_ref().map(read_platform).transpose()?;
        Ok(options)
    }
}
