//! Which CPUs each rank may run on.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::os::cpus::Resource;
use crate::{ensure, error};

type Cpus = Vec<usize>;
/// Answers as [`Resource::sharers`] does.
type Machine = fn(Resource, usize) -> Option<Cpus>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Binding {
    /// Equal, disjoint shares that together cover the allowed CPUs. Threads then have room, and two
    /// jobs do not pile on the first cores.
    #[default]
    Shares,
    None,
    /// This many instances of a resource for each rank.
    Each(Resource, usize),
    Listed(Vec<Cpus>),
}

impl FromStr for Binding {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let cpus = |set: &str| set.split('+').map(|cpu| cpu.parse().ok()).collect();
        let binding = match text.split_once(':').unwrap_or((text, "1")) {
            _ if text == "none" => Some(Self::None),
            ("user", sets) if text != "user" => {
                sets.split(',').map(cpus).collect::<Option<_>>().map(Self::Listed)
            }
            (name, count) => {
                let count = count.parse().ok().filter(|&count| count > 0);
                Resource::from_name(name).zip(count).map(|(what, count)| Self::Each(what, count))
            }
        };
        binding.ok_or_else(|| error!(Arg, "cannot bind to '{text}'"))
    }
}

impl Binding {
    /// The sets of CPUs that ranks take in turn, or no set if ranks run unbound.
    pub fn sets(&self, ranks: usize, allowed: &[usize], machine: Machine) -> Result<Vec<Cpus>> {
        match self {
            Self::None => Ok(Vec::new()),
            Self::Shares if ranks == 1 || ranks > allowed.len() => Ok(Vec::new()),
            Self::Shares => {
                let mut units = instances(Resource::Core, allowed, machine);
                if units.len() < ranks {
                    units = units.concat().into_iter().map(|cpu| vec![cpu]).collect();
                }
                let start = |rank: usize| (rank * units.len()).div_ceil(ranks);
                Ok((0..ranks).map(|rank| units[start(rank)..start(rank + 1)].concat()).collect())
            }
            &Self::Each(resource, count) => {
                let known = machine(resource, allowed[0]).is_some();
                ensure!(known, Arg, "cannot bind to a resource that this machine does not report");
                let units = instances(resource, allowed, machine);
                let have = units.len();
                ensure!(count <= have, Arg, "cannot bind a rank to {count} of only {have}");
                Ok(units.chunks_exact(count).map(<[_]>::concat).collect())
            }
            Self::Listed(sets) => {
                for cpu in sets.iter().flatten() {
                    ensure!(allowed.contains(cpu), Arg, "cannot bind to CPU {cpu}: not allowed");
                }
                Ok(sets.clone())
            }
        }
    }
}

/// The allowed part of each instance of `resource`, with neighbours in the machine side by side.
fn instances(resource: Resource, allowed: &[usize], machine: Machine) -> Vec<Cpus> {
    let mut ordered = vec![allowed.to_vec()];
    for level in [Resource::Package, Resource::Numa, Resource::Cache(3), Resource::Core] {
        let reorder = |cpus: Cpus| match cpus.len() {
            ..=2 => vec![cpus],
            _ if machine(level, cpus[0]).is_none() => vec![cpus],
            _ => group(level, cpus, machine),
        };
        ordered = ordered.into_iter().flat_map(reorder).collect();
    }
    group(resource, ordered.concat(), machine)
}

/// Asks the machine once for each instance, since each answer is a file to read.
fn group(resource: Resource, mut cpus: Cpus, machine: Machine) -> Vec<Cpus> {
    let mut groups = Vec::new();
    while let Some(&first) = cpus.first() {
        let sharers = machine(resource, first).unwrap_or_default();
        let shares = |cpu: &mut usize| *cpu == first || sharers.binary_search(cpu).is_ok();
        groups.push(cpus.extract_if(.., shares).collect());
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two packages of two cores of two threads, numbered across packages first. No NUMA node.
    fn machine(resource: Resource, cpu: usize) -> Option<Cpus> {
        let stride = match resource {
            Resource::Thread => 8,
            Resource::Core | Resource::Cache(..=2) => 4,
            Resource::Cache(_) | Resource::Package => 2,
            Resource::Numa => return None,
        };
        Some((cpu % stride..8).step_by(stride).collect())
    }

    const ALL: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7];

    fn shares(ranks: usize, allowed: &[usize]) -> Vec<Cpus> {
        Binding::Shares.sets(ranks, allowed, machine).unwrap()
    }

    fn bound_to(text: &str) -> Result<Vec<Cpus>> {
        text.parse::<Binding>()?.sets(2, ALL, machine)
    }

    #[test]
    fn shares_follow_packages_and_cores() {
        assert_eq!(shares(2, ALL), [[0, 4, 2, 6], [1, 5, 3, 7]]);
        assert_eq!(shares(3, ALL), [vec![0, 4, 2, 6], vec![1, 5], vec![3, 7]]);
        assert_eq!(shares(2, &[0, 1, 4]), [vec![0, 4], vec![1]]);
    }

    #[test]
    fn shares_split_any_allowed_set_or_are_absent() {
        for mask in 1..256 {
            let allowed: Cpus = (0..8).filter(|cpu| mask >> cpu & 1 == 1).collect();
            for ranks in 2..=allowed.len() {
                let sets = shares(ranks, &allowed);
                assert!(sets.len() == ranks && sets.iter().all(|set| !set.is_empty()));
                let mut covered = sets.concat();
                covered.sort();
                assert_eq!(covered, allowed);
            }
            assert!(shares(allowed.len() + 1, &allowed).is_empty());
        }
    }

    #[test]
    fn an_explicit_binding_gives_what_it_names() {
        assert_eq!(bound_to("core").unwrap(), [[0, 4], [2, 6], [1, 5], [3, 7]]);
        assert_eq!(bound_to("core:2").unwrap(), bound_to("socket").unwrap());
        assert_eq!(bound_to("user:1+2,7").unwrap(), [vec![1, 2], vec![7]]);
        for bad in ["numa", "core:0", "core:5", "user", "user:", "user:8", "chair"] {
            assert!(bound_to(bad).is_err(), "{bad}");
        }
    }
}
