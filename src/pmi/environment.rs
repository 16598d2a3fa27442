//! What a process's environment says about the job that it belongs to.

use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::str::FromStr;
use std::{env, fs, iter};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{FdFlags, fcntl_setfd};

use crate::error::{Doing, Result};
use crate::{ensure, error, fail};

/// The value of `PMI_FD` that tells a rank's children that the rank is taken.
const TAKEN: RawFd = -1;

pub struct Seat {
    pub socket: OwnedFd,
    pub rank: usize,
    pub size: usize,
}

/// Takes the place in a job that a launcher left for this process, if one did.
pub fn take_seat() -> Result<Option<Seat>> {
    if env::var_os("PMI_FD").is_none() {
        return refuse_other_launchers().map(|()| None);
    }
    let fd: RawFd = number("PMI_FD")?;
    if fd == TAKEN {
        return Ok(None);
    }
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
    // SAFETY: replacing an existing variable swaps one pointer and frees nothing, so a `getenv` in
    // another thread sees the old value or the new.
    unsafe { env::set_var("PMI_FD", TAKEN.to_string()) };
    Ok(Some(Seat { socket, rank, size }))
}

fn number<T: FromStr>(name: &str) -> Result<T> {
    let text = env::var(name).unwrap_or_default();
    text.parse().map_err(|_| error!(Other, "the launcher's {name} is '{text}', not a valid number"))
}

/// Going on alone under these launchers would run several copies of rank 0.
fn refuse_other_launchers() -> Result {
    let count = |name| number::<usize>(name).ok();
    let tasks = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"].into_iter();
    let tasks = tasks.filter_map(count).max();
    let launcher = match tasks {
        Some(0 | 1) => return Ok(()),
        _ if env::var_os("PMIX_RANK").is_some() => "a PMIx launcher",
        _ if env::var_os("PMI_PORT").is_some() => "a launcher that offers PMI on a TCP port",
        Some(_) => "a launcher that sets no PMI_FD",
        None => return Ok(()),
    };
    fail!(Other, "cannot join a job of {launcher}; use Cohort's or MPICH's mpiexec")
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
    let field = |path: String, key: &str| {
        let text = fs::read_to_string(path).ok()?;
        text.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
    };
    let parent = |pid: &String| field(format!("/proc/{pid}/status"), "PPid:");
    let holds_marked_socket = |pid: String| {
        let target = fs::read_link(format!("/proc/{pid}/fd/{fd}")).unwrap_or_default();
        let flags = field(format!("/proc/{pid}/fdinfo/{fd}"), "flags:").unwrap_or_default();
        let flags = OFlags::from_bits_retain(u32::from_str_radix(&flags, 8).unwrap_or(0));
        target.to_string_lossy().starts_with("socket:")
            && flags.contains(OFlags::APPEND | OFlags::CLOEXEC)
    };
    iter::successors(parent(&"self".into()), parent).any(holds_marked_socket)
}
