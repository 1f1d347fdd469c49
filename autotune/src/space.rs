//! What a plan may be made of, besides its tile size.

use tilework_linalg::is_thin;
use tilework_models::tuning::{MAX_BATCH, Table};
use tilework_models::{Blocking, Dimensions, Plan, Precision, Routine};
use tilework_runtime::{MIXED_POLICY, PolicyChoice};

use crate::{default_tile_size, gpu_tile_size, is_worth_a_gpu};

#[derive(Clone, Debug)]
pub(crate) struct Space {
    /// Those that drive GPUs are among them.
    pub cores: usize,
    /// Their models, the most powerful first.
    pub gpus: Vec<String>,
    /// The only one, if the user has named it.
    pub policy: Option<String>,
    /// The default first.
    pub kernel_sets: Vec<String>,
    /// Only real runs show what batches gain.
    pub has_batches: bool,
    /// That of every plan of a search: the best that was found on the kernels.
    pub blocking: Blocking,
    /// The same without tuning.
    pub untuned_blocking: Blocking,
}

/// What the library does without a tuning, on a table's GPUs and these cores and kernels.
pub fn untuned_plan(table: &Table, size: Dimensions, cores: usize, kernels: &str) -> Plan {
    let space = Space {
        cores,
        gpus: table.gpus().into_iter().map(str::to_owned).collect(),
        policy: None,
        kernel_sets: vec![kernels.to_owned()],
        has_batches: false,
        blocking: Blocking::default(),
        untuned_blocking: Blocking::default(),
    };
    space.untuned(table.routine, table.precision, size)
}

impl Space {
    /// The usual plan for these GPUs: each has a core to drive it, and the other cores compute.
    pub fn on(&self, gpus: &[String], nb: usize) -> Plan {
        let usual = if gpus.is_empty() { PolicyChoice::default().name() } else { MIXED_POLICY };
        let (cores, policy) =
            (self.cores.saturating_sub(gpus.len()).max(1), self.policy.as_deref());
        let plan = Plan::new(nb, cores, policy.unwrap_or(usual), &self.kernel_sets[0]);
        let batch = if gpus.is_empty() { 1 } else { MAX_BATCH };
        plan.with(|plan| {
            (plan.gpus, plan.batch, plan.blocking) = (gpus.to_vec(), batch, self.blocking)
        })
    }

    pub fn on_every_device(&self, nb: usize) -> Plan {
        self.on(&self.gpus, nb)
    }

    /// The plan with the devices and the tile size that the library takes without a tuning.
    pub fn untuned(&self, routine: Routine, precision: Precision, size: Dimensions) -> Plan {
        let (n, whole) = (size.order(), if is_thin(size.shape()) { size.long() } else { 0 });
        let uses_gpus = !self.gpus.is_empty() && is_worth_a_gpu(routine, precision, n, self.cores);
        match gpu_tile_size(routine, n).filter(|_| uses_gpus) {
            Some(nb) => self.on_every_device(nb),
            None => self.on(&[], default_tile_size(routine, precision, n, self.cores).max(whole)),
        }
    }

    /// The plan that stands for this one on the simulator, which has the times of one kernel set
    /// and knows nothing of caches, nor so of what other batches gain.
    pub fn as_simulated(&self, plan: &Plan) -> Plan {
        let mut usual = self.on(&plan.gpus, plan.tile_size);
        usual.cores = plan.cores;
        if !plan.gpus.is_empty() {
            usual.policy = plan.policy.clone();
        }
        usual
    }

    /// Whether it has the plan's kernel set and policy.
    pub fn can_run(&self, plan: &Plan) -> bool {
        let is_built_in = plan.policy.parse::<PolicyChoice>().is_ok();
        self.kernel_sets.contains(&plan.kernels)
            && self.policy.as_ref().map_or(is_built_in, |only| *only == plan.policy)
    }

    /// Every subset of the GPUs, identical ones counted once.
    pub fn subsets(&self) -> Vec<Vec<String>> {
        self.gpus.chunk_by(PartialEq::eq).fold(vec![Vec::new()], |subsets, alike| {
            let extended = |count| {
                subsets.iter().map(move |subset: &Vec<String>| [subset, &alike[..count]].concat())
            };
            (0..=alike.len()).flat_map(extended).collect()
        })
    }

    /// The plan on all the cores that its GPUs leave, on half of them, and so on. Beside GPUs the
    /// last has none.
    pub fn with_each_core_count(&self, plan: &Plan) -> Vec<Plan> {
        let (most, least) =
            (self.on(&plan.gpus, plan.tile_size).cores, usize::from(plan.gpus.is_empty()));
        let counts =
            std::iter::successors(Some(most), |&count| (count > least).then_some(count / 2));
        counts.map(|cores| plan.with(|plan| plan.cores = cores)).collect()
    }

    pub fn with_other_policies(&self, plan: &Plan) -> Vec<Plan> {
        let names = PolicyChoice::built_in().map(|policy| policy.name());
        let others = names.filter(|name| self.policy.is_none() && *name != plan.policy);
        others.map(|name| plan.with(|plan| plan.policy = name.to_owned())).collect()
    }

    pub fn with_other_kernels(&self, plan: &Plan) -> Vec<Plan> {
        let others =
            self.kernel_sets.iter().filter(|name| plan.cores > 0 && **name != plan.kernels);
        others.map(|name| plan.with(|plan| plan.kernels = name.clone())).collect()
    }

    /// Only a fine tiling has updates to spare. The longest batch is a whole column, for a GPU.
    pub fn with_other_batches(&self, plan: &Plan, n: usize) -> Vec<Plan> {
        let batches = [1, 4, if plan.gpus.is_empty() { 16 } else { MAX_BATCH }];
        let fewest_tiles = |batch: usize| if plan.gpus.is_empty() { 4 * batch } else { 8 };
        let suits = |&batch: &usize| {
            self.has_batches
                && batch != plan.batch
                && (batch == 1 || n / plan.tile_size >= fewest_tiles(batch))
        };
        let others = batches.into_iter().filter(suits);
        others.map(|batch| plan.with(|plan| plan.batch = batch)).collect()
    }
}
