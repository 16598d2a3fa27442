//! One lane's connection to one process.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::net::{AddressFamily, getsockname};

use super::medium;
use super::stream::{Inlet, Outlet, Spares};
use crate::transport::Process;
use crate::transport::pipe::{GARBLED, Pipe};
use crate::transport::verbs::{Channel, Meeting};

/// What carries the frames.
enum Carrier {
    Socket,
    /// Nothing yet.
    Meeting(Box<Meeting>),
    Verbs(Channel),
}

pub struct Link {
    socket: Arc<OwnedFd>,
    carrier: Carrier,
    pub inlet: Inlet,
    outlet: Outlet,
    /// Whether it is in its lane's list of senders.
    pub is_listed: bool,
    /// The set of its lane's descriptors.
    events: &'static OwnedFd,
    peer: Process,
    awaits_room: bool,
}

impl Link {
    pub fn new(
        socket: Arc<OwnedFd>,
        meeting: Option<Meeting>,
        peer: Process,
        events: &'static OwnedFd,
    ) -> io::Result<Self> {
        epoll::add(events, &socket, EventData::new_u64(peer.into()), EventFlags::IN)?;
        let carrier = meeting.map_or(Carrier::Socket, |it| Carrier::Meeting(Box::new(it)));
        let (inlet, outlet, is_listed, awaits_room) = Default::default();
        let mut link =
            Self { socket, carrier, inlet, outlet, is_listed, events, peer, awaits_room };
        link.meet().map(|_| link)
    }

    /// Goes on with the meeting, if there is one, and says whether that has moved the link to verbs.
    pub fn meet(&mut self) -> io::Result<bool> {
        if let Carrier::Meeting(meeting) = &mut self.carrier
            && meeting.advance(&mut self.socket)?
            && let Carrier::Meeting(meeting) = std::mem::replace(&mut self.carrier, Carrier::Socket)
        {
            match meeting.outcome() {
                Ok(channel) => self.carrier = Carrier::Verbs(channel),
                Err(cause) => medium::fall_back(self.peer, cause)?,
            }
            return Ok(matches!(self.carrier, Carrier::Verbs(_)));
        }
        Ok(false)
    }

    /// The socket of a link that has moved can only tell that the peer has gone.
    pub fn check_socket(&mut self) {
        if let Carrier::Verbs(channel) = &self.carrier {
            match self.socket.read(&mut [0]) {
                Ok(0) => {}
                outcome => channel.end(outcome.err().unwrap_or_else(|| io::Error::other(GARBLED))),
            }
        }
    }

    fn parts(&mut self) -> Option<(&mut Inlet, &mut Outlet, &mut dyn Pipe)> {
        let pipe: &mut dyn Pipe = match &mut self.carrier {
            Carrier::Socket => &mut self.socket,
            Carrier::Meeting(_) => return None,
            Carrier::Verbs(channel) => channel,
        };
        Some((&mut self.inlet, &mut self.outlet, pipe))
    }

    /// Reads into the inlet, or else to `place`; see [`Inlet::read_into`].
    pub fn read(&mut self, place: Option<&mut [u8]>, spares: &mut Spares) -> io::Result<usize> {
        match (self.parts(), place) {
            (None, _) => Ok(0),
            (Some((inlet, _, pipe)), Some(place)) => inlet.read_into(pipe, place),
            (Some((inlet, _, pipe)), None) => inlet.refill(pipe, spares).map(|()| 0),
        }
    }

    /// If writing fails, reading will too, but only after what the peer has sent.
    pub fn write<T: Default>(
        &mut self,
        write: impl FnOnce(&mut Outlet, &mut dyn Pipe) -> io::Result<T>,
    ) -> T {
        let Some((_, outlet, pipe)) = self.parts() else { return T::default() };
        let outcome = write(outlet, pipe);
        self.outlet.is_full |= outcome.is_err();
        if matches!(self.carrier, Carrier::Socket) && self.awaits_room != self.outlet.is_full {
            self.awaits_room = self.outlet.is_full;
            let room = if self.awaits_room { EventFlags::OUT } else { EventFlags::empty() };
            let token = EventData::new_u64(self.peer.into());
            let _ = epoll::modify(self.events, &self.socket, token, EventFlags::IN | room);
        }
        outcome.unwrap_or_default()
    }

    pub fn is_meeting(&self) -> bool {
        matches!(self.carrier, Carrier::Meeting(_))
    }

    /// Whether all that it was given has reached the peer's host.
    pub fn is_settled(&self) -> bool {
        self.outlet.is_empty()
            && match &self.carrier {
                Carrier::Socket => is_acknowledged(&self.socket),
                Carrier::Meeting(_) => false,
                Carrier::Verbs(channel) => channel.is_settled().unwrap_or(false),
            }
    }
}

fn is_acknowledged(socket: &OwnedFd) -> bool {
    let mut unacknowledged: libc::c_int = 0;
    // SAFETY: the request writes one `int`.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) };
    // A Unix socket counts what is unread.
    unacknowledged == 0
        || getsockname(socket).is_ok_and(|it| it.address_family() == AddressFamily::UNIX)
}

impl Drop for Link {
    fn drop(&mut self) {
        // A copy in a forked child would keep it in the set.
        let _ = epoll::delete(self.events, &self.socket);
    }
}
