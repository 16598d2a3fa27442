//! One process of a job: how it starts, and what its exit means.

use std::fmt;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::net::{self, AddressFamily, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType};
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal, WaitStatus};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::{Failure, signals};
use crate::pmi::wire::Reader;

/// Applications choose a GPU by these before `MPI_Init`.
const RANK_VARIABLES: [&str; 4] =
    ["PMI_RANK", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK"];
const SIZE_VARIABLES: [&str; 4] =
    ["PMI_SIZE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE"];

/// Above the descriptors that wrapper scripts redirect for their own use.
const LOWEST_PMI_FD: i32 = 20;

/// What the launcher changed for itself, and puts back for each rank.
#[derive(Clone, Copy)]
pub struct Original {
    pub signal_mask: libc::sigset_t,
    pub descriptor_limit: Rlimit,
}

/// A rank's place in its `MPI_COMM_WORLD`.
#[derive(Clone, Copy)]
pub struct Place {
    /// Spawned worlds count from 1.
    pub world: usize,
    pub rank: usize,
    pub size: usize,
    pub appnum: usize,
}

impl Place {
    /// What `-prepend-rank` puts before each line.
    pub fn label(&self) -> String {
        match *self {
            Self { world: 0, rank, .. } => format!("[{rank}] "),
            Self { world, rank, .. } => format!("[{world},{rank}] "),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self { world: 0, rank, .. } => write!(f, "rank {rank}"),
            Self { world, rank, .. } => write!(f, "rank {rank} of spawned world {world}"),
        }
    }
}

pub struct Rank {
    pub place: Place,
    /// `None` for the process that started us as its stand-in.
    pub child: Option<Pid>,
    pub exited: bool,
    pub socket: Option<OwnedFd>,
    pub reader: Reader,
    /// The parts so far of an order to spawn.
    pub order: Vec<u8>,
    /// Between `MPI_Init` and `MPI_Finalize`.
    pub in_mpi: bool,
    /// A wrapper script may run several MPI programs in turn.
    pub inits: usize,
    /// The process that called `MPI_Init`, if `child` is a wrapper around it.
    pub wrapped: Option<OwnedFd>,
}

impl Rank {
    pub fn start(
        mut command: Command,
        place: Place,
        cpus: Option<&[usize]>,
        original: Original,
    ) -> io::Result<Self> {
        let (socket, far) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        rustix::io::ioctl_fionbio(&socket, true)?;
        net::sockopt::set_socket_passcred(&socket, true)?;
        let far = fcntl_dupfd_cloexec(far, LOWEST_PMI_FD)?;
        command.env("PMI_FD", far.as_raw_fd().to_string());
        command.envs(RANK_VARIABLES.map(|name| (name, place.rank.to_string())));
        command.envs(SIZE_VARIABLES.map(|name| (name, place.size.to_string())));
        if (place.world, place.rank) != (0, 0) {
            command.stdin(Stdio::null());
        }
        let affinity = cpus.map(|cpus| {
            let mut set = CpuSet::new();
            cpus.iter().for_each(|&cpu| set.set(cpu));
            set
        });
        let prepare = move || {
            fcntl_setfd(&far, FdFlags::empty())?;
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            process::setrlimit(Resource::Nofile, original.descriptor_limit)?;
            if let Some(set) = &affinity {
                // Binding only helps speed, and some sandboxes forbid it.
                let _ = sched_setaffinity(None, set);
            }
            // SAFETY: the mask is a valid set.
            unsafe {
                libc::sigprocmask(libc::SIG_SETMASK, &original.signal_mask, std::ptr::null_mut())
            };
            Ok(())
        };
        // SAFETY: `prepare` only makes system calls.
        let child = Pid::from_child(&unsafe { command.pre_exec(prepare) }.spawn()?);
        Ok(Self::new(place, Some(child), socket))
    }

    /// The process at the other end of our stdin.
    pub fn adopt() -> io::Result<Self> {
        let socket = fcntl_dupfd_cloexec(io::stdin(), 0)?;
        Ok(Self::new(Place { world: 0, rank: 0, size: 1, appnum: 0 }, None, socket))
    }

    fn new(place: Place, child: Option<Pid>, socket: OwnedFd) -> Self {
        Self {
            place,
            child,
            exited: false,
            socket: Some(socket),
            reader: Reader::default(),
            order: Vec::new(),
            in_mpi: false,
            inits: 0,
            wrapped: None,
        }
    }

    /// Notes who sent the waiting message. A wrapper keeps the socket open when its program dies,
    /// so that program has to be watched itself.
    pub fn watch_sender(&mut self) {
        let sender = self.sender().filter(|&sender| Some(sender) != self.child);
        self.wrapped = sender.and_then(|pid| process::pidfd_open(pid, PidfdFlags::empty()).ok());
    }

    fn sender(&self) -> Option<Pid> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
        let mut control = net::RecvAncillaryBuffer::new(&mut space);
        let (socket, mut byte) = (self.socket.as_ref()?, [0]);
        let peek =
            net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::PEEK);
        // The end of the stream has no sender.
        peek.ok().filter(|peeked| peeked.bytes > 0)?;
        match control.drain().next()? {
            RecvAncillaryMessage::ScmCredentials(credentials) => Some(credentials.pid),
            _ => None,
        }
    }

    /// Signals the MPI program, and spares a wrapper, which may have no handler.
    pub fn signal(&self, signal: Signal) {
        let _ = match (&self.wrapped, self.child) {
            (Some(program), _) => process::pidfd_send_signal(program, signal),
            (None, Some(child)) if !self.exited => process::kill_process(child, signal),
            _ => Ok(()),
        };
    }

    pub fn failure(&self, status: u8, what: &str) -> Failure {
        Failure::new(status, format!("{} {what}", self.place))
    }

    /// The rank's exit status, unless its exit must end the job.
    pub fn judge(&self, status: WaitStatus) -> Result<u8, Failure> {
        if let Some(signal) = status.terminating_signal() {
            let what = format!("was killed by {}", signals::describe(signal));
            return Err(self.failure(signals::status(signal), &what));
        }
        let code = status.exit_status().unwrap_or(1) as u8;
        let what = format!("exited with status {code}");
        if self.in_mpi {
            Err(self.failure(code.max(1), &format!("{what} without calling MPI_Finalize")))
        } else if code != 0 && self.inits == 0 {
            Err(self.failure(code, &what))
        } else {
            Ok(code)
        }
    }
}
