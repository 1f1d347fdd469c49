//! Which processors each pool thread may run on.

use crate::Machine;
use crate::machine::Domain;

/// The cache domain of each worker.
///
/// Workers are tied to domains only if there are several and the pool fills them all. A smaller
/// pool probably shares the machine, and the system spreads such pools better than they would.
pub(super) struct Pinning {
    domains: Vec<Domain>,
    /// An index into `domains` for each worker, or nothing if workers float.
    homes: Vec<usize>,
    workers: usize,
}

impl Pinning {
    pub fn new(machine: &Machine, workers: usize) -> Self {
        Self::over(machine.domains().to_vec(), workers)
    }

    fn over(domains: Vec<Domain>, workers: usize) -> Self {
        let cores = domains.iter().enumerate().flat_map(|(index, d)| vec![index; d.cores]);
        let mut homes: Vec<usize> = cores.collect();
        if domains.len() < 2 || homes.len() != workers {
            homes.clear();
        }
        Self { domains, homes, workers }
    }

    /// The processors that `worker` is tied to, or all that the process could use at first, among
    /// those `permitted` now. The caller's is left out if that leaves one for each thread.
    pub fn cpus(&self, worker: usize, caller: Option<usize>, permitted: &[usize]) -> Vec<usize> {
        let (mut cpus, threads): (Vec<usize>, _) = match self.homes.get(worker) {
            Some(&home) => {
                (self.domains[home].cpus.clone(), self.domains[home].cores - usize::from(home == 0))
            }
            None => (
                self.domains.iter().flat_map(|domain| domain.cpus.clone()).collect(),
                self.workers - 1,
            ),
        };
        cpus.retain(|cpu| permitted.contains(cpu));
        if cpus.len() > threads {
            cpus.retain(|&cpu| Some(cpu) != caller);
        }
        cpus
    }

    /// How many domains workers are tied to.
    pub fn domains(&self) -> usize {
        self.homes.last().map_or(1, |last| last + 1)
    }

    pub fn domain(&self, worker: usize) -> usize {
        self.homes.get(worker).copied().unwrap_or(0)
    }

    /// 0 within a cache domain, 1 within a NUMA node, else 2.
    pub fn distance(&self, from: usize, to: usize) -> usize {
        let (Some(&from), Some(&to)) = (self.homes.get(from), self.homes.get(to)) else { return 0 };
        usize::from(from != to) + usize::from(self.domains[from].node != self.domains[to].node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pool_that_fills_the_machine_is_tied_to_domains() {
        let domain = |d: usize| Domain { cpus: vec![2 * d, 2 * d + 1], cores: 2, node: d / 2 };
        let full = Pinning::over((0..3).map(domain).collect(), 6);
        let all = [0, 1, 2, 3, 4, 5];
        assert_eq!(full.cpus(3, Some(2), &all), [2, 3]);
        assert_eq!(full.cpus(1, Some(0), &all), [1]);
        assert_eq!([1, 2, 4].map(|to| full.distance(0, to)), [0, 1, 2]);
        let partial = Pinning::over((0..3).map(domain).collect(), 4);
        assert_eq!(partial.cpus(3, Some(2), &all), [0, 1, 3, 4, 5]);
        assert_eq!(partial.cpus(3, Some(2), &[2]), [2]);
        assert_eq!(partial.distance(0, 3), 0);
    }
}
