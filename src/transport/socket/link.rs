//! One lane's connection to one process.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::net::{AddressFamily, getsockname};

use super::stream::{Inlet, Outlet};
use crate::transport::Process;

pub struct Link {
    pub pipe: Arc<OwnedFd>,
    pub inlet: Inlet,
    pub outlet: Outlet,
    /// Whether it is in its lane's list of senders.
    pub is_listed: bool,
    /// The set of its lane's descriptors.
    events: &'static OwnedFd,
    peer: Process,
    awaits_room: bool,
}

impl Link {
    pub fn new(socket: Arc<OwnedFd>, peer: Process, events: &'static OwnedFd) -> io::Result<Self> {
        let token = EventData::new_u64(peer.into());
        epoll::add(events, &socket, token, EventFlags::IN)?;
        let (inlet, outlet, is_listed, awaits_room) = Default::default();
        Ok(Self { pipe: socket, inlet, outlet, is_listed, events, peer, awaits_room })
    }

    /// If writing fails, reading will too, but only after what the peer has sent.
    pub fn write<T: Default>(
        &mut self,
        write: impl FnOnce(&mut Outlet, &mut Arc<OwnedFd>) -> io::Result<T>,
    ) -> T {
        let outcome = write(&mut self.outlet, &mut self.pipe);
        self.outlet.is_full |= outcome.is_err();
        if self.awaits_room != self.outlet.is_full {
            self.awaits_room = self.outlet.is_full;
            let room = if self.awaits_room { EventFlags::OUT } else { EventFlags::empty() };
            let token = EventData::new_u64(self.peer.into());
            let _ = epoll::modify(self.events, &self.pipe, token, EventFlags::IN | room);
        }
        outcome.unwrap_or_default()
    }

    /// Whether all that it was given has reached the peer's host.
    pub fn is_settled(&self) -> bool {
        let is_local =
            getsockname(&self.pipe).is_ok_and(|it| it.address_family() == AddressFamily::UNIX);
        let mut unacknowledged: libc::c_int = 0;
        // SAFETY: the request writes one `int`.
        unsafe { libc::ioctl(self.pipe.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) };
        self.outlet.is_empty() && (is_local || unacknowledged == 0)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A copy in a forked child would keep it in the set.
        let _ = epoll::delete(self.events, &self.pipe);
    }
}
