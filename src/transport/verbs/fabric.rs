//! A lane's connections, and each as a pipe.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use rustix::event::epoll::EventFlags;

use super::Device;
use super::connection::Connection;
use super::pair::{Card, Pair};
use super::queues::{OUTGOING, Queues};
use crate::transport::Process;
use crate::transport::pipe::Pipe;

struct Inner {
    queues: Queues,
    /// By the number of their pair.
    connections: FxHashMap<u32, Connection>,
    /// Those that may have something to do.
    active: IndexSet<u32, FxBuildHasher>,
}

// SAFETY: libibverbs may be called from any thread, and the pointers are to memory that we own.
unsafe impl Send for Inner {}

impl Inner {
    fn harvest(&mut self) {
        let mut place = [MaybeUninit::uninit(); 16];
        while let completions @ [_, ..] = self.queues.poll(&mut place) {
            for completion in completions {
                match self.connections.get_mut(&completion.qp_num) {
                    Some(connection) => {
                        connection.complete(&mut self.queues, completion);
                        self.active.insert(completion.qp_num);
                    }
                    None if completion.wr_id == OUTGOING => {}
                    None => _ = self.queues.receive_in(completion.wr_id as usize),
                }
            }
        }
    }
}

#[derive(Clone)]
pub struct Fabric(Arc<Mutex<Inner>>);

impl Fabric {
    /// Rings need a reader that naps before it sleeps, as doorbells do: a packet may be written while
    /// its sender has yet to hear of the sleep.
    pub fn new(device: &'static Device, has_rings: bool) -> io::Result<Self> {
        let (queues, (connections, active)) = (Queues::new(device, has_rings)?, Default::default());
        Ok(Self(Arc::new(Mutex::new(Inner { queues, connections, active }))))
    }

    pub(super) fn open(&self, peer: Process) -> io::Result<Channel> {
        let inner = &mut *self.0.lock().unwrap();
        let pair = Pair::new(&mut inner.queues)?;
        let card = pair.card;
        inner.connections.insert(card.number, Connection::new(pair, peer));
        Ok(Channel { fabric: self.clone(), card })
    }

    /// Lists the peers whose pipes are ready, or whose meetings may go on.
    pub fn poll(&self, ready: &mut Vec<(Process, EventFlags)>) {
        let inner = &mut *self.0.lock().unwrap();
        inner.harvest();
        inner.active.retain(|number| {
            let connection = inner.connections.get_mut(number).expect("it is open");
            connection.send_notices(&mut inner.queues);
            let mut readiness = EventFlags::empty();
            readiness.set(EventFlags::IN, connection.is_readable());
            readiness.set(EventFlags::OUT, connection.has_new_room(&inner.queues));
            ready.extend((!readiness.is_empty()).then_some((connection.peer, readiness)));
            !readiness.is_empty() || connection.is_busy()
        });
    }

    pub fn descriptor(&self) -> BorrowedFd<'static> {
        self.0.lock().unwrap().queues.descriptor()
    }

    /// Makes [`Self::descriptor`] tell of whatever the next [`Self::poll`] misses.
    pub fn prepare_to_sleep(&self) {
        let Inner { queues, connections, active } = &mut *self.0.lock().unwrap();
        queues.arm();
        active.iter().for_each(|number| {
            connections.get_mut(number).expect("it is open").prepare_to_sleep(queues)
        });
    }
}

pub struct Channel {
    fabric: Fabric,
    pub(super) card: Card,
}

impl Channel {
    /// Whatever has completed is taken into account first.
    fn with<T>(&self, action: impl FnOnce(&mut Connection, &mut Queues) -> T) -> T {
        let inner = &mut *self.fabric.0.lock().unwrap();
        inner.harvest();
        inner.active.insert(self.card.number);
        action(inner.connections.get_mut(&self.card.number).expect("it is open"), &mut inner.queues)
    }

    pub(super) fn connect(&self, peer: Card) -> io::Result<()> {
        self.with(|connection, _| connection.connect(peer))
    }

    /// Tries the way to a peer that has connected too. [`Self::is_settled`] gives the outcome.
    pub(super) fn probe(&self) {
        self.with(|connection, queues| connection.probe(queues));
    }

    /// Whether the peer's device has acknowledged everything.
    pub fn is_settled(&self) -> io::Result<bool> {
        self.with(|connection, _| connection.health().map(|()| connection.is_settled()))
    }

    /// Has reading end with `error`, after all that has come.
    pub fn end(&self, error: io::Error) {
        self.with(|connection, _| connection.fail(error));
    }
}

impl Pipe for Channel {
    fn write(&mut self, bytes: &[u8], lent: &[u8]) -> io::Result<usize> {
        Ok(self.with(|connection, queues| connection.write(queues, bytes, lent)))
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.with(|connection, queues| connection.read(queues, into, false))
    }

    fn read_lent(&mut self, lent: &mut [u8]) -> io::Result<usize> {
        self.with(|connection, queues| connection.read(queues, lent, true))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let inner = &mut *self.fabric.0.lock().unwrap();
        inner.active.swap_remove(&self.card.number);
        inner.connections.remove(&self.card.number).expect("it is open").close(&mut inner.queues);
    }
}
