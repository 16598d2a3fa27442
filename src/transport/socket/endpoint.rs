//! One lane's links, and what becomes of them.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustc_hash::FxHashMap;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::call::ENDED;
use super::contact::setup;
use super::link::Link;
use super::mailbox::{Connection, Door};
use super::stream::{MOST_PAYLOAD, Outlet, Spares};
use super::switchboard;
use crate::transport::pipe::GARBLED;
use crate::transport::verbs::{Device, Fabric, Meeting};
use crate::transport::{HeaderBytes, Part, Process, SERVICE_LANE, Transport, is_foreign};

/// One poll in so many asks the kernel which sockets are ready: while one is read in any case, and
/// while none carries frames.
const INTERVAL_WITH_FAVOURITE: u32 = 8;
const INTERVAL_WHEN_UNUSED: u32 = 256;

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
    fabric: Option<Fabric>,
    /// How many peers' links have moved to it.
    moved: usize,
    /// What it has found ready.
    ready: Vec<(Process, EventFlags)>,
    /// The polls since the kernel was asked.
    polls: u32,
    /// The last two peers whose sockets were ready. If they are one, asking first only costs time.
    recent: [Option<Process>; 2],
}

fn link_in(peers: &mut FxHashMap<Process, State>, peer: Process) -> Option<&mut Link> {
    if let State::Linked(link) = peers.get_mut(&peer)? { Some(link) } else { None }
}

impl Sockets {
    /// Needs [`super::listen`]. A process makes one per lane.
    pub fn new(lane: usize) -> Self {
        let (peers, senders, losses, sequel, scratch, spares) = Default::default();
        let (door, (fabric, moved, ready, polls, recent)) =
            (switchboard::door(lane), Default::default());
        Self {
            lane,
            door,
            peers,
            senders,
            losses,
            sequel,
            scratch,
            spares,
            fabric,
            moved,
            ready,
            polls,
            recent,
        }
    }

    /// Gives a descriptor that becomes readable when [`Self::poll`] has something to do.
    pub fn prepare_to_sleep(&mut self) -> BorrowedFd<'static> {
        self.polls = u32::MAX;
        if let Some(fabric) = &self.fabric {
            fabric.prepare_to_sleep();
            fabric.poll(&mut self.ready);
            if !self.ready.is_empty() {
                self.door.mailbox.raise();
            }
        }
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

    /// Whether a rank of our job is lost in a way that is about to end the job.
    pub fn has_failure(&self) -> bool {
        self.peers.iter().any(|(&peer, state)| {
            !is_foreign(peer) && matches!(state, State::Lost(reason) if reason != ENDED)
        })
    }

    /// Tells the peers that it is no failure if this process ends now.
    pub fn say_farewell(&mut self) {
        self.take_news();
        self.peers.retain(|_, state| match state {
            State::Linked(link) => !link.is_meeting(),
            state => matches!(state, State::Lost(_)),
        });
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
        let has_news = self.door.mailbox.is_raised() && self.take_news();
        let interval = match self.recent {
            _ if self.peers.len() <= self.moved => INTERVAL_WHEN_UNUSED,
            [Some(last), before] if before == Some(last) && !setup().node.is_crowded() => {
                self.serve(last, EventFlags::IN);
                INTERVAL_WITH_FAVOURITE
            }
            _ => 1,
        };
        self.polls = self.polls.saturating_add(1);
        has_news | (self.polls >= interval && self.poll_sockets()) | self.poll_fabric()
    }

    fn poll_sockets(&mut self) -> bool {
        self.polls = 0;
        let (mut events, now) = ([MaybeUninit::uninit(); 32], Some(&Timespec::default()));
        // Only a signal can make it fail.
        let Ok((ready, _)) = epoll::wait(&self.door.events, &mut events, now) else { return true };
        let mut moved = false;
        for event in &*ready {
            if let Ok(peer) = Process::try_from(event.data.u64()) {
                link_in(&mut self.peers, peer).into_iter().for_each(Link::check_socket);
                self.serve(peer, event.flags);
                (self.recent, moved) = ([Some(peer), self.recent[0]], true);
            }
        }
        moved
    }

    fn poll_fabric(&mut self) -> bool {
        self.fabric.as_ref().inspect(|fabric| fabric.poll(&mut self.ready));
        let moved = !self.ready.is_empty();
        while let Some((peer, readiness)) = self.ready.pop() {
            self.serve(peer, readiness);
        }
        moved
    }

    fn fabric(&mut self) -> io::Result<&Fabric> {
        if self.fabric.is_none() {
            let device = Device::get().expect("verbs have been offered");
            let fabric = Fabric::new(device, self.lane != SERVICE_LANE)?;
            let token = EventData::new_u64(Door::WAKING);
            epoll::add(&self.door.events, fabric.descriptor(), token, EventFlags::IN)?;
            self.fabric = Some(fabric);
        }
        Ok(self.fabric.as_ref().unwrap())
    }

    /// Says whether there was any.
    fn take_news(&mut self) -> bool {
        let mut has_news = false;
        while let Some((identity, connection)) = self.door.mailbox.take() {
            let peer = identity.process();
            has_news = true;
            if matches!(self.peers.get(&peer), Some(State::Lost(_))) {
                continue;
            }
            let link = connection.and_then(|Connection { socket, moves_to_verbs }| {
                let meeting = moves_to_verbs.then(|| Meeting::new(self.fabric(), peer));
                Link::new(socket, meeting, peer, &self.door.events).map_err(|it| it.to_string())
            });
            match link {
                Ok(link) => _ = self.peers.insert(peer, State::Linked(Box::new(link))),
                Err(reason) => self.lose(peer, reason),
            }
        }
        has_news
    }

    fn serve(&mut self, peer: Process, readiness: EventFlags) {
        let Some(link) = link_in(&mut self.peers, peer) else { return };
        match link.meet() {
            Ok(has_moved) => self.moved += usize::from(has_moved),
            Err(error) => return self.break_off(peer, error),
        }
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
            && let Err(error) = link.read(None, &mut self.spares)
        {
            self.break_off(peer, error);
        }
    }

    /// Takes more of a long frame whose pieces have all been consumed. Bytes that have a `place`
    /// go straight there and are counted; they must have it until they come. Others show as a piece.
    pub fn continue_frame(&mut self, peer: Process, place: Option<&mut [u8]>) -> usize {
        let link = link_in(&mut self.peers, peer).filter(|link| link.inlet.is_amid_frame());
        let count = link.map_or(Ok(0), |link| link.read(place, &mut self.spares));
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

    fn break_off(&mut self, peer: Process, error: io::Error) {
        use io::ErrorKind::{ConnectionReset, UnexpectedEof};
        let has_ended = matches!(error.kind(), ConnectionReset | UnexpectedEof);
        let has_farewell =
            link_in(&mut self.peers, peer).is_some_and(|link| link.inlet.has_farewell);
        // The service lane says no farewell.
        if has_farewell || (has_ended && self.lane == SERVICE_LANE) {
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
    const IS_TRUSTED: bool = false;

    #[cold]
    #[inline(never)]
    fn send(
        &mut self,
        peer: Process,
        header: &HeaderBytes,
        part: Part,
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<usize> {
        let len = part.bytes.len().min(MOST_PAYLOAD);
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

    fn reject(&mut self, peer: Process) {
        self.lose(peer, GARBLED.into());
    }

    fn sender(&mut self, index: usize) -> Option<Process> {
        self.senders.get(index).copied()
    }
}
