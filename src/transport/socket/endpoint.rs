//! One lane's connections, and what becomes of them.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixListener;
use std::sync::{Mutex, OnceLock};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;

use super::stream::{Inlet, MOST_PAYLOAD, Outlet};
use super::watcher;
use crate::os::local;
use crate::transport::shm::Node;
use crate::transport::{HeaderBytes, Identity, Process, SERVICE_LANE, Transport};

/// The header of a connection's first frame, whose payload is the sender's identity.
const GREETING: &HeaderBytes = b"cohort frames, version 1    ";
const ENDED: &str = "it has ended";

/// A lane's listener, and the set of all its descriptors.
struct Door {
    listener: UnixListener,
    events: OwnedFd,
}

static DOORS: OnceLock<Vec<Door>> = OnceLock::new();

fn address(Identity { job, rank }: Identity, lane: usize) -> String {
    format!("cohort-{job:016x}-{rank}-{lane}")
}

/// Lets other jobs reach this process. They take one that does not listen for dead.
pub fn listen(node: &'static Node) -> io::Result<()> {
    static OPENING: Mutex<()> = Mutex::new(());
    let _alone = OPENING.lock().unwrap();
    if !is_listening() {
        watcher::start(node)?;
        let doors = (0..=SERVICE_LANE).map(Door::open).collect::<io::Result<_>>()?;
        DOORS.get_or_init(|| doors);
    }
    Ok(())
}

#[inline]
pub fn is_listening() -> bool {
    DOORS.get().is_some()
}

impl Door {
    fn open(lane: usize) -> io::Result<Self> {
        let listener = local::listen(&address(Identity::own(), lane))?;
        listener.set_nonblocking(true)?;
        let door = Self { listener, events: epoll::create(CreateFlags::CLOEXEC)? };
        door.watch(&door.listener, EventFlags::IN)?;
        Ok(door)
    }

    fn watch(&self, socket: impl AsFd, flags: EventFlags) -> Result<(), Errno> {
        epoll::add(&self.events, &socket, token(&socket), flags)
    }

    /// An outlet's end is reported in any case.
    fn watch_for_room(&self, Outlet { socket, is_full, .. }: &Outlet) -> Result<(), Errno> {
        let flags = if *is_full { EventFlags::OUT } else { EventFlags::empty() };
        epoll::modify(&self.events, socket, token(socket), flags)
    }
}

fn token(socket: impl AsFd) -> EventData {
    EventData::new_u64(socket.as_fd().as_raw_fd() as u64)
}

enum Role {
    /// Its greeting has yet to come.
    Stranger(Inlet),
    Inlet(Process),
    Outlet(Process),
}

pub struct Sockets {
    lane: usize,
    door: &'static Door,
    roles: FxHashMap<RawFd, Role>,
    inlets: IndexMap<Process, Inlet, FxBuildHasher>,
    /// `None` once the peer takes no more frames.
    outlets: FxHashMap<Process, Option<Outlet>>,
    /// Peers that have ended, but whose last frames may still be unread.
    ending: Vec<Process>,
    /// Peers from which nothing more will come, and why.
    lost: FxHashMap<Process, String>,
    /// The peers that have been lost, or that were sent to in vain, since this was last emptied.
    pub losses: Vec<Process>,
    scratch: Vec<u8>,
}

impl Sockets {
    /// Needs [`listen`].
    pub fn new(lane: usize) -> Self {
        let (roles, inlets, outlets, ending, lost, losses, scratch) = Default::default();
        let door = &DOORS.wait()[lane];
        Self { lane, door, roles, inlets, outlets, ending, lost, losses, scratch }
    }

    /// Has the watcher ring our doorbell when [`Self::poll`] has something to do.
    pub fn prepare_to_sleep(&self) {
        watcher::wake_when(&self.door.events, EventFlags::IN);
    }

    /// Readable when [`Self::poll`] has something to do.
    pub fn descriptor(&self) -> BorrowedFd<'static> {
        self.door.events.as_fd()
    }

    /// Why `peer` is lost, if it is. If not, [`Self::losses`] will tell when it is.
    pub fn loss_of(&mut self, peer: Process) -> Option<&str> {
        self.dial(peer);
        self.lost.get(&peer).map(String::as_str)
    }

    /// Whether a frame has gone only in part, or more are waiting for room.
    pub fn is_congested(&self) -> bool {
        self.outlets.values().flatten().any(|outlet| outlet.is_full)
    }

    /// Serves the sockets that are ready, and says whether there were any.
    pub fn poll(&mut self) -> io::Result<bool> {
        let mut events = [MaybeUninit::uninit(); 32];
        let (ready, _) =
            match epoll::wait(&self.door.events, &mut events, Some(&Timespec::default())) {
                Err(Errno::INTR) => return Ok(true),
                outcome => outcome?,
            };
        let mut has_callers = false;
        for event in &*ready {
            let descriptor = event.data.u64() as RawFd;
            has_callers |= descriptor == self.door.listener.as_raw_fd();
            self.serve(descriptor);
        }
        // A peer may have called, sent and ended before we looked.
        let ending = std::mem::take(&mut self.ending);
        let answered = if has_callers || !ending.is_empty() { self.answer() } else { Ok(()) };
        for &peer in &ending {
            if !self.inlets.contains_key(&peer) {
                self.lose(peer, ENDED.into());
            }
        }
        answered.map(|()| !(ready.is_empty() && ending.is_empty()))
    }

    fn answer(&mut self) -> io::Result<()> {
        loop {
            let socket = match local::accept(&self.door.listener) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                outcome => OwnedFd::from(outcome?),
            };
            self.door.watch(&socket, EventFlags::IN)?;
            self.roles.insert(socket.as_raw_fd(), Role::Stranger(Inlet::new(socket)));
        }
        let strangers = self.roles.iter().filter(|(_, role)| matches!(role, Role::Stranger(_)));
        let strangers: Vec<_> = strangers.map(|(&descriptor, _)| descriptor).collect();
        strangers.into_iter().for_each(|descriptor| self.serve(descriptor));
        Ok(())
    }

    fn serve(&mut self, descriptor: RawFd) {
        match self.roles.get(&descriptor) {
            Some(Role::Stranger(_)) => self.greet(descriptor),
            Some(&Role::Inlet(peer)) if !self.inlets[&peer].refill() => {
                self.lose(peer, ENDED.into())
            }
            Some(&Role::Outlet(peer)) => {
                let Some(Some(outlet)) = self.outlets.get_mut(&peer) else { return };
                if let Err(error) = outlet.resume().and_then(|()| self.door.watch_for_room(outlet))
                {
                    self.give_up(peer, error.into());
                }
            }
            _ => {}
        }
    }

    fn greet(&mut self, descriptor: RawFd) {
        let Some(Role::Stranger(mut inlet)) = self.roles.remove(&descriptor) else { return };
        let is_open = inlet.refill();
        let sender = inlet.peek().map(|(header, payload)| {
            let ([job, rank], []) = payload.as_chunks() else { return None };
            let words = [job, rank].map(|&word| u64::from_le_bytes(word));
            let peer = (header == GREETING).then(|| Identity::from_words(&words).process())?;
            (!self.lost.contains_key(&peer) && !self.inlets.contains_key(&peer)).then_some(peer)
        });
        match sender {
            None if is_open => _ = self.roles.insert(descriptor, Role::Stranger(inlet)),
            Some(Some(peer)) => {
                inlet.consume();
                self.roles.insert(descriptor, Role::Inlet(peer));
                self.inlets.insert(peer, inlet);
            }
            _ => self.close(inlet.socket),
        }
    }

    fn dial(&mut self, peer: Process) {
        if self.outlets.contains_key(&peer) {
            return;
        }
        let dialled = local::dial(&address(Identity::of(peer), self.lane)).and_then(|socket| {
            let mut outlet = Outlet::new(socket.into());
            let name = Identity::own().to_words().map(u64::to_le_bytes);
            let fill = |payload: &mut [u8]| payload.copy_from_slice(name.as_flattened());
            outlet.send(&mut self.scratch, GREETING, size_of_val(&name), fill)?;
            self.door.watch(&outlet.socket, EventFlags::empty())?;
            Ok(outlet)
        });
        match dialled {
            Ok(outlet) => {
                self.roles.insert(outlet.socket.as_raw_fd(), Role::Outlet(peer));
                self.outlets.insert(peer, Some(outlet));
            }
            Err(error) => self.give_up(peer, error),
        }
    }

    /// Sending to `peer` has failed.
    fn give_up(&mut self, peer: Process, error: io::Error) {
        use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset};
        if matches!(error.kind(), BrokenPipe | ConnectionRefused | ConnectionReset) {
            self.close_outlet(peer);
            self.ending.push(peer);
        } else {
            self.lose(peer, error.to_string());
        }
    }

    fn lose(&mut self, peer: Process, reason: String) {
        self.close_outlet(peer);
        if let Some(inlet) = self.inlets.swap_remove(&peer) {
            self.close(inlet.socket);
        }
        self.lost.entry(peer).or_insert(reason);
        self.losses.push(peer);
    }

    fn close_outlet(&mut self, peer: Process) {
        if let Some(Some(outlet)) = self.outlets.insert(peer, None) {
            self.close(outlet.socket);
        }
    }

    fn close(&mut self, socket: OwnedFd) {
        // A copy in a forked child would keep it in the set.
        let _ = epoll::delete(&self.door.events, &socket);
        self.roles.remove(&socket.as_raw_fd());
    }
}

impl Transport for Sockets {
    const WHOLE: usize = MOST_PAYLOAD;

    fn piece(&self, _total: usize) -> usize {
        MOST_PAYLOAD
    }

    #[cold]
    #[inline(never)]
    fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        if self.loss_of(peer).is_some() {
            self.losses.push(peer);
        }
        let outlet = self.outlets.get_mut(&peer)?.as_mut().filter(|outlet| !outlet.is_full)?;
        let len = len.min(MOST_PAYLOAD);
        let mut sent = outlet.send(&mut self.scratch, header, len, fill);
        if outlet.is_full {
            sent = self.door.watch_for_room(outlet).and(sent);
        }
        sent.map_err(|error| self.give_up(peer, error.into())).ok()?.then_some(len)
    }

    #[cold]
    fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])> {
        self.inlets.get(&peer)?.peek()
    }

    #[cold]
    fn consume(&mut self, peer: Process) {
        self.inlets[&peer].consume();
    }

    fn sender(&mut self, index: usize) -> Option<Process> {
        self.inlets.get_index(index).map(|(&peer, _)| peer)
    }
}
