//! One lane's links, and what becomes of them.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustc_hash::FxHashMap;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventFlags};

use super::call::ENDED;
use super::link::Link;
use super::mailbox::Door;
use super::stream::{GARBLED, MOST_PAYLOAD, Outlet, Spares};
use super::switchboard;
use crate::transport::{HeaderBytes, Process, SERVICE_LANE, Transport, is_foreign};

enum State {
    Calling,
    Linked(Box<Link>),
    /// Nothing more will come, for this reason.
    Lost(String),
}

pub struct Sockets {
    lane: usize,
    door: &'static Door,
    peers: FxHashMap<Process, State>,
    /// The peers that may have frames to show.
    senders: Vec<Process>,
    /// The peers that have been lost, or that were sent to in vain, since this was last emptied.
    pub losses: Vec<Process>,
    /// The header under which a long frame's later pieces show.
    pub sequel: HeaderBytes,
    scratch: Vec<u8>,
    spares: Spares,
}

fn link_in(peers: &mut FxHashMap<Process, State>, peer: Process) -> Option<&mut Link> {
    if let State::Linked(link) = peers.get_mut(&peer)? { Some(link) } else { None }
}

impl Sockets {
    /// Needs [`super::listen`]. A process makes one per lane.
    pub fn new(lane: usize) -> Self {
        let (peers, senders, losses, sequel, scratch, spares) = Default::default();
        Self {
            lane,
            door: switchboard::door(lane),
            peers,
            senders,
            losses,
            sequel,
            scratch,
            spares,
        }
    }

    /// Gives a descriptor that becomes readable when [`Self::poll`] has something to do.
    pub fn prepare_to_sleep(&mut self) -> BorrowedFd<'static> {
        self.door.events.as_fd()
    }

    /// Why `peer` is lost, if it is. If not, [`Self::losses`] will tell when it is.
    pub fn loss_of(&mut self, peer: Process) -> Option<&str> {
        if let State::Lost(reason) = self.state(peer) { Some(reason) } else { None }
    }

    fn state(&mut self, peer: Process) -> &mut State {
        self.peers.entry(peer).or_insert_with(|| {
            switchboard::call(peer, self.lane);
            State::Calling
        })
    }

    /// Whether no call is under way, and every frame has reached its peer's host, or is not needed there.
    pub fn is_settled(&self) -> bool {
        self.peers.values().all(|state| match state {
            State::Linked(link) => link.inlet.has_farewell || link.is_settled(),
            State::Calling => false,
            State::Lost(_) => true,
        })
    }

    /// Tells the peers that it is no failure if this process ends now.
    pub fn say_farewell(&mut self) {
        self.take_news();
        self.peers.retain(|_, state| !matches!(state, State::Calling));
        for state in self.peers.values_mut() {
            if let State::Linked(link) = state {
                link.write(Outlet::say_farewell);
            }
        }
    }

    /// Serves the links that are ready, and says whether anything happened.
    pub fn poll(&mut self) -> bool {
        let mut index = 0;
        while let Some(&peer) = self.senders.get(index) {
            match link_in(&mut self.peers, peer) {
                Some(link) if link.inlet.peek().is_some() => index += 1,
                Some(link) if link.inlet.is_garbled() => self.reject(peer),
                link => {
                    link.into_iter().for_each(|link| link.is_listed = false);
                    self.senders.swap_remove(index);
                }
            }
        }
        let mut events = [MaybeUninit::uninit(); 32];
        let now = Some(&Timespec::default());
        // Only a signal can make it fail.
        let Ok((ready, _)) = epoll::wait(&self.door.events, &mut events, now) else { return true };
        for event in &*ready {
            match event.data.u64() {
                Door::MAILBOX => self.take_news(),
                peer => self.serve(peer as Process, event.flags),
            }
        }
        !ready.is_empty()
    }

    fn take_news(&mut self) {
        while let Some((identity, socket)) = self.door.mailbox.take() {
            let peer = identity.process();
            let link = socket.and_then(|socket| {
                Link::new(socket, peer, &self.door.events).map_err(|error| error.to_string())
            });
            match link {
                _ if matches!(self.peers.get(&peer), Some(State::Lost(_))) => {}
                Ok(link) => _ = self.peers.insert(peer, State::Linked(Box::new(link))),
                Err(reason) => self.lose(peer, reason),
            }
        }
    }

    fn serve(&mut self, peer: Process, readiness: EventFlags) {
        let Some(link) = link_in(&mut self.peers, peer) else { return };
        if readiness.contains(EventFlags::OUT) {
            link.write(Outlet::resume);
        }
        if readiness == EventFlags::OUT {
            return;
        }
        if !std::mem::replace(&mut link.is_listed, true) {
            self.senders.push(peer);
        }
        // Only the lane's owner knows where the rest of a long frame belongs.
        if !link.inlet.is_amid_frame()
            && let Err(error) = link.inlet.refill(&mut link.pipe, &mut self.spares)
        {
            self.break_off(peer, error);
        }
    }

    /// Takes more of a long frame whose pieces have all been consumed. Bytes that have a `place`
    /// go straight there and are counted; they must have it until they come. Others show as a piece.
    pub fn continue_frame(&mut self, peer: Process, place: Option<&mut [u8]>) -> usize {
        let link = link_in(&mut self.peers, peer).filter(|link| link.inlet.is_amid_frame());
        let Some(Link { inlet, pipe, .. }) = link else { return 0 };
        let count = match place {
            Some(place) => inlet.read_into(pipe, place),
            None => inlet.refill(pipe, &mut self.spares).map(|()| 0),
        };
        count.map_err(|error| self.break_off(peer, error)).unwrap_or(0)
    }

    /// Sends some of `bytes` without copying them first, and gives how many. The others must be
    /// lent next, from the same place; until then only frames without a payload can be sent.
    pub fn lend(&mut self, peer: Process, header: &HeaderBytes, bytes: &[u8]) -> Option<usize> {
        match self.state(peer) {
            State::Linked(link) => link.write(|outlet, pipe| outlet.lend(pipe, header, bytes)),
            _ => self.send_in_vain(peer).then_some(bytes.len()),
        }
    }

    /// Says whether the frame counts as sent. A rank of our job that is lost either has finished,
    /// or ends the job.
    fn send_in_vain(&mut self, peer: Process) -> bool {
        let is_lost = self.loss_of(peer).is_some();
        self.losses.extend(is_lost.then_some(peer));
        is_lost && !is_foreign(peer)
    }

    /// Ends the link to a peer whose frame makes no sense.
    pub fn reject(&mut self, peer: Process) {
        self.lose(peer, GARBLED.into());
    }

    fn break_off(&mut self, peer: Process, error: io::Error) {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        let has_ended = matches!(error.kind(), ConnectionReset | UnexpectedEof);
        let has_farewell =
            link_in(&mut self.peers, peer).is_some_and(|link| link.inlet.has_farewell);
        // The service lane says no farewell.
        if has_ended && (has_farewell || self.lane == SERVICE_LANE) {
            self.peers.insert(peer, State::Lost(ENDED.into()));
            self.losses.push(peer);
        } else {
            self.lose(peer, if has_ended { ENDED.into() } else { error.to_string() });
        }
    }

    fn lose(&mut self, peer: Process, reason: String) {
        switchboard::report_loss(peer, &reason);
        self.peers.insert(peer, State::Lost(reason));
        self.losses.push(peer);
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
        let len = len.min(MOST_PAYLOAD);
        let is_sent = match link_in(&mut self.peers, peer) {
            Some(link) => {
                link.write(|outlet, pipe| outlet.send(pipe, &mut self.scratch, header, len, fill))
            }
            None => self.send_in_vain(peer),
        };
        is_sent.then_some(len)
    }

    #[cold]
    fn peek(&self, peer: Process) -> Option<(&HeaderBytes, &[u8])> {
        let State::Linked(link) = self.peers.get(&peer)? else { return None };
        link.inlet.peek().map(|piece| (piece.header.unwrap_or(&self.sequel), piece.payload))
    }

    #[cold]
    fn consume(&mut self, peer: Process) {
        let link = link_in(&mut self.peers, peer).expect("a frame has been shown");
        link.inlet.consume(&mut self.spares);
    }

    fn sender(&mut self, index: usize) -> Option<Process> {
        self.senders.get(index).copied()
    }
}
