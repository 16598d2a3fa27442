//! A rank as its own host sees it: a process, its PMI socket and its pipes.

use std::collections::VecDeque;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::{Errno, FdFlags, fcntl_dupfd_cloexec, fcntl_setfd, ioctl_fionbio, read, write};
use rustix::net::{self, AddressFamily, RecvAncillaryMessage, RecvFlags, SocketFlags, SocketType};
use rustix::process::{self, Pid, PidfdFlags, Resource, Rlimit, Signal};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::protocol::Report;
use super::rank::Place;
use super::signals;
use crate::error::Result;
use crate::os::watch;
use crate::pmi::wire::{Message, Reader};

/// Above the descriptors that wrapper scripts redirect for their own use.
const LOWEST_PMI_FD: i32 = 20;
/// Enough to empty a socket, and few enough that a flood of requests cannot hold us.
const LAST_READS: usize = 256;

/// What the launcher changed for itself, and puts back for each child.
#[derive(Clone, Copy)]
pub struct Original {
    pub signal_mask: libc::sigset_t,
    pub descriptor_limit: Rlimit,
}

impl Original {
    pub fn restore(&self) -> io::Result<()> {
        // SAFETY: the mask is a valid set.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &self.signal_mask, std::ptr::null_mut()) };
        Ok(process::setrlimit(Resource::Nofile, self.descriptor_limit)?)
    }
}

/// How a rank starts, apart from its command.
pub struct Conditions<'a> {
    pub original: Original,
    pub cpus: Option<&'a [usize]>,
    pub streams: usize,
    /// Whether our stdin is the user's, which rank 0 can then read directly.
    pub has_stdin: bool,
    /// Ctrl-\ asks for a report, which a rank that has died of it cannot give.
    pub ignores_quit: bool,
}

#[derive(Clone, Copy)]
pub enum Event {
    Request,
    WrappedProgramExit,
    Output(usize),
    RoomForInput,
}

#[derive(Default)]
struct Stream {
    pipe: Option<OwnedFd>,
    /// From each report of output until the job has room for more.
    paused: bool,
}

#[derive(Default)]
pub struct Process {
    rank: usize,
    pub world: usize,
    /// Until it exits. The process that started us as its stand-in is no child.
    pub child: Option<Pid>,
    socket: Option<OwnedFd>,
    reader: Reader,
    /// Between `MPI_Init` and `MPI_Finalize`.
    in_mpi: bool,
    /// The process that called `MPI_Init`, if `child` is a wrapper around it.
    wrapped: Option<OwnedFd>,
    streams: [Stream; 2],
    stdin: Option<OwnedFd>,
    input: VecDeque<u8>,
}

impl Process {
    /// The most that one takes: the socket, two pipes and the wrapped program.
    pub const DESCRIPTORS: usize = 4;

    pub fn start(mut command: Command, place: Place, conditions: Conditions) -> io::Result<Self> {
        let Conditions { original, cpus, streams, has_stdin, ignores_quit } = conditions;
        let (socket, far) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        ioctl_fionbio(&socket, true)?;
        net::sockopt::set_socket_passcred(&socket, true)?;
        let far = fcntl_dupfd_cloexec(far, LOWEST_PMI_FD)?;
        command.env("PMI_FD", far.as_raw_fd().to_string()).envs(place.variables());
        let mut new = Self::new(place, socket);

        let stdout = new.streams[0].open()?;
        let stderr = if streams > 1 { new.streams[1].open()? } else { stdout.try_clone()? };
        command.stdout(stdout).stderr(stderr);
        if place.index > 0 {
            command.stdin(Stdio::null());
        } else if !has_stdin {
            let (outlet, inlet) = io::pipe()?;
            ioctl_fionbio(&inlet, true)?;
            new.stdin = Some(inlet.into());
            command.stdin(outlet);
        }

        let affinity = cpus.map(|cpus| {
            let mut set = CpuSet::new();
            cpus.iter().for_each(|&cpu| set.set(cpu));
            set
        });
        let prepare = move || {
            fcntl_setfd(&far, FdFlags::empty())?;
            process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if let Some(set) = &affinity {
                // Binding only helps speed, and some sandboxes forbid it.
                let _ = sched_setaffinity(None, set);
            }
            if ignores_quit {
                signals::set_action(&[Signal::QUIT], libc::SIG_IGN);
            }
            original.restore()
        };
        // SAFETY: `prepare` only makes system calls.
        new.child = Some(Pid::from_child(&unsafe { command.pre_exec(prepare) }.spawn()?));
        Ok(new)
    }

    pub fn new(place: Place, socket: OwnedFd) -> Self {
        Self { rank: place.index, world: place.world, socket: Some(socket), ..Self::default() }
    }

    pub fn is_spent(&self) -> bool {
        let is_silent = self.streams.iter().all(|stream| stream.pipe.is_none());
        self.child.is_none() && self.socket.is_none() && is_silent
    }

    pub fn interests(&self) -> impl Iterator<Item = (Event, BorrowedFd<'_>, PollFlags)> {
        let pipe = |index: usize| {
            self.streams[index].pipe.as_ref().filter(|_| !self.streams[index].paused)
        };
        let stdin = self.stdin.as_ref().filter(|_| !self.input.is_empty());
        let all = [
            (Event::Request, self.socket.as_ref(), PollFlags::IN),
            (Event::WrappedProgramExit, self.wrapped.as_ref(), PollFlags::IN),
            (Event::Output(0), pipe(0), PollFlags::IN),
            (Event::Output(1), pipe(1), PollFlags::IN),
            (Event::RoomForInput, stdin, PollFlags::OUT),
        ];
        all.into_iter().filter_map(|(event, fd, flags)| Some((event, fd?.as_fd(), flags)))
    }

    pub fn handle(&mut self, event: Event, reports: &mut Vec<Report>) {
        match event {
            Event::Request => self.listen(1, reports),
            Event::WrappedProgramExit => {
                self.wrapped = None;
                self.listen(LAST_READS, reports);
                self.hang_up(reports);
            }
            Event::Output(stream) => self.read_output(stream, reports),
            Event::RoomForInput => self.write_input(reports),
        }
    }

    /// All that it has said and written comes before its exit.
    pub fn bury(&mut self, status: i32, reports: &mut Vec<Report>) {
        self.listen(LAST_READS, reports);
        self.catch_up(reports);
        self.child = None;
        reports.push(Report::Exit { rank: self.rank, status });
    }

    fn hang_up(&mut self, reports: &mut Vec<Report>) {
        self.catch_up(reports);
        reports.push(Report::Hangup { rank: self.rank });
    }

    fn listen(&mut self, reads: usize, reports: &mut Vec<Report>) {
        for _ in 0..reads {
            if !self.socket.as_ref().is_some_and(|socket| watch::is_ready(socket, PollFlags::IN)) {
                break;
            }
            if let Err(error) = self.read_requests(reports) {
                self.stop_listening(error.to_string(), reports);
            }
        }
    }

    fn read_requests(&mut self, reports: &mut Vec<Report>) -> Result {
        if !self.in_mpi {
            self.watch_sender();
        }
        if let Some(socket) = &self.socket
            && !self.reader.fill(socket)?
        {
            self.socket = None;
            self.hang_up(reports);
        }
        while let Some(message) = self.reader.take()? {
            match message.command() {
                "init" => self.in_mpi = true,
                "finalize" => (self.in_mpi, self.wrapped) = (false, None),
                "abort" => self.catch_up(reports),
                _ => {}
            }
            reports.push(Report::Request { rank: self.rank, message });
        }
        Ok(())
    }

    fn stop_listening(&mut self, why: String, reports: &mut Vec<Report>) {
        self.socket = None;
        reports.push(Report::Garbled { rank: self.rank, why });
    }

    /// A rank that has died is reported by its exit, and not here.
    pub fn tell(&mut self, message: &Message, reports: &mut Vec<Report>) {
        if self.socket.as_ref().is_some_and(|socket| message.send(socket) == Err(Errno::AGAIN)) {
            self.stop_listening("replies are left unread".into(), reports);
        }
    }

    /// Notes who sent the waiting message. A wrapper keeps the socket open when its program dies,
    /// so that program has to be watched itself.
    fn watch_sender(&mut self) {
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
            (None, Some(child)) => process::kill_process(child, signal),
            _ => Ok(()),
        };
    }

    pub fn read_on(&mut self, stream: usize) {
        self.streams.get_mut(stream).into_iter().for_each(|stream| stream.paused = false);
    }

    /// Takes in all that a pipe holds.
    fn read_output(&mut self, index: usize, reports: &mut Vec<Report>) {
        let stream = &mut self.streams[index];
        let Some(pipe) = &stream.pipe else { return };
        let held = rustix::io::ioctl_fionread(pipe).unwrap_or(0);
        let mut bytes = Vec::with_capacity(held.max(1) as usize);
        match read(pipe, spare_capacity(&mut bytes)) {
            Ok(1..) => stream.paused = true,
            Err(Errno::AGAIN) => return,
            Ok(0) | Err(_) => stream.pipe = None,
        }
        reports.push(Report::Output { rank: self.rank, stream: index, bytes });
    }

    /// Takes in all that it has written so far, room or no room.
    pub fn catch_up(&mut self, reports: &mut Vec<Report>) {
        (0..self.streams.len()).for_each(|stream| self.read_output(stream, reports));
    }

    pub fn give_input(&mut self, bytes: Vec<u8>) {
        if bytes.is_empty() {
            self.stdin = None;
        }
        self.input = bytes.into();
    }

    fn write_input(&mut self, reports: &mut Vec<Report>) {
        let Some(stdin) = &self.stdin else { return };
        match write(stdin, self.input.as_slices().0) {
            Ok(count) => {
                self.input.drain(..count);
                reports.extend(self.input.is_empty().then_some(Report::InputTaken));
            }
            Err(Errno::AGAIN) => {}
            Err(_) => self.stdin = None,
        }
    }
}

impl Stream {
    fn open(&mut self) -> io::Result<io::PipeWriter> {
        let (pipe, inlet) = io::pipe()?;
        ioctl_fionbio(&pipe, true)?;
        self.pipe = Some(pipe.into());
        Ok(inlet)
    }
}
