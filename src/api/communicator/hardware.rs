//! Splitting a communicator by what its processes share.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::os::unix::fs::MetadataExt;

use rustc_hash::FxBuildHasher;

use crate::api::abi::{Abi, lookup};
use crate::api::args::HandleOut;
use crate::api::info::Hints;
use crate::api::kinds::{Comm, Info};
use crate::construct::{collectively, split};
use crate::datatype::Representation;
use crate::error::Result;
use crate::os::cpus::{self, Resource};
use crate::p2p::node;
use crate::sync::Shared;
use crate::transport::{Identity, node_of};
use crate::{constant, fail};

const RESOURCE_KEY: &str = "mpi_hw_resource_type";
/// The standard's form for resource names starts with who defined them.
const PROVIDER: &str = "hwloc://";
/// From the largest to the smallest.
const RESOURCES: [&str; 8] =
    ["Machine", "Package", "NUMANode", "L3Cache", "L2Cache", "L1Cache", "Core", "PU"];

const CPUS_PER_NODE: u32 = 4096;

/// Jobs are named at random, so colours that count on from there differ between jobs.
fn colour_in_job(index: u32) -> u32 {
    (Identity::own().job as u32).wrapping_add(index) & i32::MAX as u32
}

/// The colour of the processes that share memory with us, and read it as we do.
fn node_colour() -> Option<u32> {
    node_of(node().me).map(|node| colour_in_job(Representation::NATIVE.mark(node)))
}

/// The one instance of the resource `name` that this process is confined to.
fn instance_of(name: &str) -> Option<u32> {
    let name = name.strip_prefix(PROVIDER).unwrap_or(name);
    if name == "mpi_shared_memory" || name.eq_ignore_ascii_case("machine") {
        return node_colour();
    }
    let cpu = Resource::from_name(name)?.instance_holding(&cpus::allowed())?;
    Some(colour_in_job(node_of(node().me)? * CPUS_PER_NODE + cpu as u32))
}

/// The resource that one of Open MPI's own split types names.
fn resource_of<A: Abi>(split_type: c_int) -> Option<&'static str> {
    let mut types = A::CONSTANTS.iter().filter(|&&(_, value)| value == split_type.into());
    Some(match types.find_map(|(name, _)| name.strip_prefix("OMPI_COMM_TYPE_"))? {
        "BOARD" | "HOST" | "CU" | "CLUSTER" => "Machine",
        resource => resource,
    })
}

fn instance_of_pset(name: &str, comm: &Comm) -> Option<u32> {
    match name {
        "mpi://WORLD" => Some(colour_in_job(0)),
        "mpi://SELF" => Some(comm.rank() as u32),
        _ => None,
    }
}

fn instance_of_directory(path: &str) -> Option<u32> {
    let directory = std::fs::metadata(path).ok()?;
    Some(FxBuildHasher.hash_one((directory.dev(), directory.ino())) as u32 & i32::MAX as u32)
}

/// Splits by the largest resource that the ranks do not all share, and names it in `info`.
fn split_unguided(comm: &Comm, info: Hints) -> Result<Option<Comm>> {
    let instances = RESOURCES.map(instance_of);
    let ours = instances.map(|instance| instance.map_or(u64::MAX, u64::from));
    let all = collectively(comm, async |call| call.allgather_words(&ours).await)?;
    let divides = |&level: &usize| all.chunks(ours.len()).any(|its| its[level] != ours[level]);
    let level = (0..RESOURCES.len()).find(divides);
    let part = split(comm, level.and_then(|level| instances[level]), 0)?;
    if let (Some(level), Some(info), Some(_)) = (level, info, &part) {
        info.set(RESOURCE_KEY, [PROVIDER, RESOURCES[level]].concat());
    }
    Ok(part)
}

pub fn comm_split_type<A: Abi>(
    comm: &Shared<Comm>,
    split_type: c_int,
    key: c_int,
    info: Hints,
    newcomm: HandleOut<A, Comm>,
) -> Result {
    let hint = |key| info?.hint(key);
    let guided = || instance_of(&hint(RESOURCE_KEY)?);
    let unguided = split_type == constant!(A, MPI_COMM_TYPE_HW_UNGUIDED);
    let neighbourhood = const { lookup(A::CONSTANTS, "MPIX_COMM_TYPE_NEIGHBORHOOD") };
    let resource = resource_of::<A>(split_type);
    newcomm.make(|| {
        let colour = match split_type {
            _ if split_type == constant!(A, MPI_UNDEFINED) => None,
            _ if split_type == constant!(A, MPI_COMM_TYPE_SHARED) => node_colour(),
            // This first step only leaves out the ranks that passed `MPI_UNDEFINED`.
            _ if unguided => Some(0),
            _ if split_type == constant!(A, MPI_COMM_TYPE_HW_GUIDED) => guided(),
            _ if split_type == constant!(A, MPI_COMM_TYPE_RESOURCE_GUIDED) => {
                guided().or_else(|| instance_of_pset(&hint("mpi_pset_name")?, comm))
            }
            _ if resource.is_some() => resource.and_then(instance_of),
            _ if neighbourhood == Some(split_type.into()) => {
                hint("nbhd_common_dirname").and_then(|path| instance_of_directory(&path))
            }
            _ => {
                split(comm, None, key)?;
                fail!(Arg, "split_type is {split_type}, which is no way to split")
            }
        };
        let part = match split(comm, colour, key)? {
            Some(willing) if unguided => split_unguided(&willing, info)?,
            part => part,
        };
        Ok(part.map(|part| part.with_hints(info)))
    })
}

pub fn get_hw_resource_info<A: Abi>(hw_info: HandleOut<A, Info>) -> Result {
    let info = Info::default();
    for name in RESOURCES {
        info.set([PROVIDER, name].concat(), instance_of(name).is_some().to_string());
    }
    hw_info.create(Shared::new(info))
}
