//! What a process's environment says about the job that it belongs to.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::str::FromStr;
use std::sync::OnceLock;
use std::{env, fs, iter};

use rustix::fs::{MemfdFlags, OFlags, fcntl_setfl, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};

use super::pmix::Pmix;
use crate::error::{Doing, Result};
use crate::os::status;
use crate::{ensure, error, fail};

/// The value of `PMI_FD` or `PMIX_RANK` that tells a rank's children that the rank is taken.
const TAKEN: &str = "-1";

/// The variables in which launchers say how many processes they have started.
const SIZE_VARIABLES: [&str; 5] = [
    "PMI_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
    "PALS_LOCAL_SIZE",
];

pub enum Seat {
    Pmi1 { socket: OwnedFd, rank: usize, size: usize },
    Pmix(Box<Pmix>),
}

/// Takes the place in a job that a launcher left for this process, if one did.
pub fn take_seat() -> Result<Option<Seat>> {
    let offers = ["PMI_FD", "PMIX_RANK"].map(|name| env::var_os(name).map(|value| value != TAKEN));
    let mut seat = if offers[0] == Some(true) { take_pmi1_seat()? } else { None };
    if seat.is_none() && offers[1] == Some(true) {
        seat = take_pmix_seat()?;
    } else if offers == [None; 2] {
        refuse_other_launchers()?;
    }
    for name in ["PMI_FD", "PMIX_RANK"].into_iter().filter(|name| env::var_os(name).is_some()) {
        // SAFETY: replacing an existing variable swaps one pointer and frees nothing, so a `getenv`
        // in another thread sees the old value or the new.
        unsafe { env::set_var(name, TAKEN) };
    }
    Ok(seat)
}

fn take_pmi1_seat() -> Result<Option<Seat>> {
    let fd: RawFd = number("PMI_FD")?;
    let (rank, size) = (number("PMI_RANK")?, number("PMI_SIZE")?);
    ensure!(rank < size, Other, "PMI_RANK is {rank}, but PMI_SIZE is {size}");
    if !is_inherited_socket(fd) {
        ensure!(
            size == 1 || taken_by_an_ancestor(fd),
            Other,
            "rank {rank} cannot reach its launcher: descriptor {fd}, which PMI_FD names, is closed; \
             a wrapper must pass it on to the program"
        );
        return Ok(None);
    }
    // SAFETY: the launcher opened the descriptor for us, and its new flag stops a second claim.
    let socket = unsafe { OwnedFd::from_raw_fd(fd) };
    fcntl_setfd(&socket, FdFlags::CLOEXEC).doing("keep PMI_FD from child processes")?;
    // Appending means nothing to a socket. It is the mark that `taken_by_an_ancestor` looks for.
    fcntl_setfl(&socket, OFlags::APPEND).doing("mark PMI_FD as taken")?;
    Ok(Some(Seat::Pmi1 { socket, rank, size }))
}

/// PMIx has no descriptor to mark, so the rank holds an empty file that is named after its seat.
fn take_pmix_seat() -> Result<Option<Seat>> {
    static MARK: OnceLock<OwnedFd> = OnceLock::new();
    let [job, rank] =
        ["PMIX_NAMESPACE", "PMIX_RANK"].map(|name| env::var(name).unwrap_or_default());
    let name = format!("cohort rank {rank:.20} of {job:.200};");
    let holds_mark = |pid: String| {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
        files.flat_map(|it| fs::read_link(it.path())).any(|it| it.to_string_lossy().contains(&name))
    };
    if ancestors().any(holds_mark) {
        return Ok(None);
    }
    let mark = memfd_create(&name, MemfdFlags::CLOEXEC).doing("mark the rank as taken")?;
    MARK.get_or_init(|| mark);
    match Pmix::connect() {
        Ok(pmix) => Ok(Some(Seat::Pmix(pmix.into()))),
        Err(_) if announced_size() == Some(1) => Ok(None),
        Err(why) => fail!(Other, "cannot join the job of a PMIx launcher: {why}"),
    }
}

fn number<T: FromStr>(name: &str) -> Result<T> {
    let text = env::var(name).unwrap_or_default();
    text.parse().map_err(|_| error!(Other, "the launcher's {name} is '{text}', not a valid number"))
}

fn announced_size() -> Option<usize> {
    SIZE_VARIABLES.into_iter().filter_map(|name| number(name).ok()).max()
}

/// Going on alone under these launchers would run several copies of rank 0.
fn refuse_other_launchers() -> Result {
    let launcher = match announced_size() {
        Some(0 | 1) => return Ok(()),
        _ if env::var_os("PMI_PORT").is_some() => "offers PMI on a TCP port",
        Some(_) => "offers neither PMI_FD nor PMIx",
        None => return Ok(()),
    };
    fail!(
        Other,
        "cannot join the job of a launcher that {launcher}; \
         use Cohort's mpiexec, or srun with --mpi=pmi2 or --mpi=pmix"
    )
}

/// The ids of our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = String> {
    let parent = |pid: &String| status::field(&format!("{pid}/status"), "PPid:");
    iter::successors(parent(&"self".into()), parent)
}

fn is_inherited_socket(fd: RawFd) -> bool {
    // SAFETY: both calls accept any number, and `fstat` writes only to `status`.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        libc::fcntl(fd, libc::F_GETFD) == 0
            && libc::fstat(fd, &mut status) == 0
            && status.st_mode & libc::S_IFMT == libc::S_IFSOCK
    }
}

/// Python hands its children a copy of the environment from before `MPI_Init`, which lacks
/// [`TAKEN`]. The parent's marked socket tells such a child from that of a careless wrapper.
fn taken_by_an_ancestor(fd: RawFd) -> bool {
    let holds_marked_socket = |pid: String| {
        let target = fs::read_link(format!("/proc/{pid}/fd/{fd}")).unwrap_or_default();
        let flags = status::field(&format!("{pid}/fdinfo/{fd}"), "flags:").unwrap_or_default();
        let flags = OFlags::from_bits_retain(u32::from_str_radix(&flags, 8).unwrap_or(0));
        target.to_string_lossy().starts_with("socket:")
            && flags.contains(OFlags::APPEND | OFlags::CLOEXEC)
    };
    ancestors().any(holds_marked_socket)
}
