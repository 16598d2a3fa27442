//! The connections that windows have to other nodes, and serving the frames that arrive on them.
//!
//! They are apart from those for messages, so that the helper thread can serve them at any thread
//! level. Frames are always read and replies are queued, so no two processes block each other.

use std::collections::VecDeque;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use super::LockKind;
use super::frame::Frame;
use super::host::{Host, Key};
use super::ledger::Ledger;
use super::order::PIECE;
use crate::error::{Doing, Result};
use crate::p2p::{node, wait_until};
use crate::transport::socket::{self, Sockets};
use crate::transport::{Part, Process, SERVICE_LANE, Transport};

const _: () = assert!(PIECE <= Sockets::WHOLE);

/// While the program's threads serve the traffic, the helper only looks this often whether they
/// still do. Waking it for every frame would take a CPU from them.
const NAP: Duration = Duration::from_micros(200);
/// How many looks of theirs count as serving.
const ATTENTIVE: u32 = 16;
/// Nobody tells us when a rank on this node releases a lock for which a far one waits.
const LOCK_RETRY: Duration = Duration::from_millis(1);

static WIRE: OnceLock<Mutex<Wire>> = OnceLock::new();
/// The looks that the program's threads have taken since the helper's last.
static ATTENTION: AtomicU32 = AtomicU32::new(0);
static EXPECTATIONS: AtomicUsize = AtomicUsize::new(0);

/// With its payload.
type Reply = (Frame, Vec<u8>);

pub struct Wire {
    sockets: Sockets,
    /// What we have sent as an origin.
    pub ledger: Ledger,
    /// Those that have found no room yet. An origin's ledger bounds them.
    replies: Vec<(Process, VecDeque<Reply>)>,
    lockers: Vec<(Process, Key, LockKind)>,
    had_traffic: bool,
}

pub fn open() -> Result {
    socket::listen().doing("open a socket for windows")?;
    WIRE.get_or_init(|| {
        let (ledger, replies, lockers, had_traffic) = Default::default();
        let sockets = Sockets::new(SERVICE_LANE);
        Mutex::new(Wire { sockets, ledger, replies, lockers, had_traffic })
    });
    Ok(())
}

/// For the program's threads, after [`open`].
pub fn lock() -> MutexGuard<'static, Wire> {
    let mut wire = WIRE.wait().lock().unwrap();
    wire.ledger.deliver();
    wire
}

/// While one exists, whatever arrives wakes the program's threads.
pub struct Expectation(());

impl Expectation {
    pub fn new() -> Self {
        EXPECTATIONS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Expectation {
    fn drop(&mut self) {
        EXPECTATIONS.fetch_sub(1, Relaxed);
    }
}

/// Whether we wait for an answer, which the other side's helper thread gives by itself.
pub fn expects_an_answer() -> bool {
    EXPECTATIONS.load(Relaxed) > 0
}

/// Makes progress until `ready` gives a value.
pub fn wait_for<T>(mut ready: impl FnMut(&mut Wire) -> Option<T>) -> T {
    let _expectation = Expectation::new();
    wait_until(None, || ready(&mut lock()))
}

fn note_attention(looks: u32) {
    ATTENTION.store(ATTENTION.load(Relaxed).saturating_add(looks), Relaxed);
}

/// A look by a thread that has nothing else to do. Says whether anything moved.
#[inline]
pub fn attend() -> bool {
    let Some(Ok(mut wire)) = WIRE.get().map(Mutex::try_lock) else { return false };
    note_attention(1);
    wire.receive()
}

/// A look by the helper. Says what should prompt the next: a descriptor, a time, or both.
pub fn stand_in() -> (Option<BorrowedFd<'static>>, Option<Duration>) {
    let Some(mut wire) = WIRE.get().map(|wire| wire.lock().unwrap()) else { return (None, None) };
    wire.receive();
    if std::mem::take(&mut wire.had_traffic) & (ATTENTION.swap(0, Relaxed) >= ATTENTIVE) {
        return (None, Some(NAP));
    }
    (Some(wire.sockets.prepare_to_sleep()), (!wire.lockers.is_empty()).then_some(LOCK_RETRY))
}

impl Wire {
    /// Says whether there was room.
    pub fn send(
        &mut self,
        peer: Process,
        frame: Frame,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        // A stream of orders soon waits for receipts.
        note_attention(ATTENTIVE / 4);
        self.sockets.send(peer, &frame.encode(), Part::whole(len), fill).is_some()
    }

    /// Why nothing more will come from `peer`, if so.
    pub fn loss_of(&mut self, peer: Process) -> Option<&str> {
        self.sockets.loss_of(peer)
    }

    fn receive(&mut self) -> bool {
        let mut moved = self.sockets.poll();
        let mut index = 0;
        while let Some(peer) = self.sockets.sender(index) {
            moved |= self.drain(peer);
            index += 1;
        }
        for peer in std::mem::take(&mut self.sockets.losses) {
            self.replies.retain(|&(other, _)| other != peer);
            self.lockers.retain(|&(other, ..)| other != peer);
        }
        self.grant_locks();
        self.send_replies();
        self.had_traffic |= moved;
        if moved && EXPECTATIONS.load(Relaxed) > 0 {
            node().own_doorbell().ring();
        }
        moved
    }

    /// One receipt covers a run of orders that want nothing.
    fn drain(&mut self, peer: Process) -> bool {
        let (mut moved, mut count) = (false, 0);
        while let Some((header, payload)) = self.sockets.peek(peer) {
            moved = true;
            // `None` is a refusal.
            let answer = match Frame::decode(header) {
                Some(Frame::Order(key, order)) => {
                    Host::with(key, |host| host.carry_out(&order, payload)).flatten()
                }
                Some(Frame::Unlock(key, kind)) => {
                    Host::with(key, |host| host.unlock(kind)).map(|()| Vec::new())
                }
                Some(frame) => {
                    match frame {
                        Frame::Lock(key, kind) => self.lockers.push((peer, key, kind)),
                        _ => self.ledger.arrived.push_back((peer, frame, payload.into())),
                    }
                    self.sockets.consume(peer);
                    continue;
                }
                None => None,
            };
            self.sockets.consume(peer);
            count += 1;
            if answer.as_ref().is_none_or(|answer| !answer.is_empty()) {
                let receipt = Frame::Receipt { count, refuses_last: answer.is_none() };
                self.reply(peer, receipt, answer.unwrap_or_default());
                count = 0;
            }
        }
        if count > 0 {
            self.reply(peer, Frame::Receipt { count, refuses_last: false }, Vec::new());
        }
        moved
    }

    fn grant_locks(&mut self) {
        let is_granted = |&mut (_, key, kind): &mut _| {
            Host::with(key, |host| host.part.control.lock.try_take(kind)) == Some(true)
        };
        for (peer, key, _) in self.lockers.extract_if(.., is_granted).collect::<Vec<_>>() {
            self.reply(peer, Frame::Grant(key), Vec::new());
        }
    }

    fn reply(&mut self, peer: Process, frame: Frame, payload: Vec<u8>) {
        match self.replies.iter_mut().find(|(other, _)| *other == peer) {
            Some((_, queue)) => queue.push_back((frame, payload)),
            None if send_reply(&mut self.sockets, peer, frame, &payload) => {}
            None => self.replies.push((peer, [(frame, payload)].into())),
        }
    }

    fn send_replies(&mut self) {
        self.replies.retain_mut(|(peer, queue)| {
            while let Some((frame, payload)) = queue.front()
                && send_reply(&mut self.sockets, *peer, *frame, payload)
            {
                queue.pop_front();
            }
            !queue.is_empty()
        });
    }
}

fn send_reply(sockets: &mut Sockets, peer: Process, frame: Frame, payload: &[u8]) -> bool {
    let fill = |room: &mut [u8]| room.copy_from_slice(payload);
    sockets.send(peer, &frame.encode(), Part::whole(payload.len()), fill).is_some()
}
