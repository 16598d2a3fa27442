//! The state behind each of a lane's requests.

use super::matching::Envelope;
use super::request::{Hooks, Request};
use super::{Origin, Status};
use crate::datatype::Buffer;
use crate::error::{Error, Result, Scope};
use crate::handle::Id;
use crate::sync::Shared;
use crate::transport::{LANES, Process};
use crate::{ensure, error};

pub type Index = u32;

const MOST: usize = Id::INDICES / LANES - 1;

/// What cancelling the request would have to undo.
#[derive(Clone, Copy, Default)]
pub enum Undo {
    #[default]
    Nothing,
    Posted(Envelope),
    Announced {
        peer: Process,
        envelope: Envelope,
        number: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Nobody,
    Caller,
    /// The caller has freed it, and it goes when it completes.
    Library,
}

pub struct Slot {
    pub id: Id,
    pub holder: Holder,
    pub active: bool,
    /// How many events must still happen before an active request is complete.
    pub outstanding: u8,
    pub status: Status,
    pub error: Option<Error>,
    pub undo: Undo,
    /// Where a receive puts its data.
    pub buffer: Option<Buffer>,
    pub scope: Option<Shared<Scope>>,
    pub hooks: Option<Shared<Box<dyn Hooks>>>,
}

#[derive(Default)]
pub struct Slots {
    lane: usize,
    slots: Vec<Slot>,
    vacant: Vec<Index>,
    /// The hooks of requests that went when they completed, to be told outside the lock.
    pub departed: Vec<Shared<Box<dyn Hooks>>>,
}

impl Slots {
    pub fn new(lane: usize) -> Self {
        Self { lane, ..Self::default() }
    }

    /// An inactive request.
    #[inline(always)]
    pub fn allocate(&mut self, scope: Option<&Shared<Scope>>) -> Result<Request> {
        let index = match self.vacant.pop() {
            Some(index) => index,
            None => self.grow()?,
        };
        let slot = &mut self.slots[index as usize];
        slot.holder = Holder::Caller;
        // A vacant slot has none to drop.
        std::mem::forget(std::mem::replace(&mut slot.scope, scope.cloned()));
        Ok(Request(slot.id))
    }

    #[cold]
    fn grow(&mut self) -> Result<Index> {
        let index = self.slots.len();
        ensure!(index < MOST, NoMem, "{MOST} requests are open, which is the limit");
        self.slots.try_reserve(1)?;
        self.slots.push(Slot {
            id: Id::first(index * LANES + self.lane, 8),
            holder: Holder::Nobody,
            active: false,
            outstanding: 0,
            status: Status::default(),
            error: None,
            undo: Undo::Nothing,
            buffer: None,
            scope: None,
            hooks: None,
        });
        Ok(index as Index)
    }

    /// The slot of a request that the caller still holds.
    #[inline(always)]
    pub fn find(&mut self, request: Request) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(request.index() as usize)?;
        (slot.id == request.0 && slot.holder == Holder::Caller).then_some(slot)
    }

    pub fn pending(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| slot.active && slot.outstanding > 0)
    }

    pub fn any_pending_in(&self, scope: &Shared<Scope>) -> bool {
        self.pending()
            .filter_map(|slot| slot.scope.as_ref())
            .any(|other| Shared::ptr_eq(other, scope))
    }

    pub fn is_pending_generalized(&self, request: Request) -> bool {
        self.slots.get(request.index() as usize).is_some_and(|slot| {
            let generalized = slot.hooks.as_ref().is_some_and(|hooks| !hooks.is_persistent());
            slot.id == request.0 && generalized && slot.outstanding > 0
        })
    }

    #[inline(always)]
    pub fn at(&mut self, index: Index) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    #[inline(always)]
    pub fn activate(&mut self, index: Index, outstanding: u8) -> &mut Slot {
        let slot = self.at(index);
        (slot.active, slot.outstanding) = (true, outstanding);
        (slot.status, slot.undo) = (Status::default(), Undo::Nothing);
        slot
    }

    /// Notes that one of the request's events has happened.
    #[inline(always)]
    pub fn advance(&mut self, index: Index) {
        let slot = self.at(index);
        slot.outstanding -= 1;
        if slot.outstanding == 0 {
            slot.buffer = None;
        }
        if slot.outstanding == 0 && slot.holder == Holder::Library {
            self.depart(index);
        }
    }

    #[cold]
    fn depart(&mut self, index: Index) {
        let slot = self.at(index);
        slot.error = None;
        let hooks = slot.hooks.take();
        self.departed.extend(hooks);
        self.vacate(index);
    }

    /// The slot has no error and no hooks left.
    #[inline(always)]
    pub fn vacate(&mut self, index: Index) {
        let slot = self.at(index);
        (slot.id, slot.holder, slot.active) = (slot.id.successor(), Holder::Nobody, false);
        if let Some(scope) = slot.scope.take() {
            drop(scope);
        }
        self.vacant.push(index);
    }
}

impl Slot {
    /// Records which message this receive has matched.
    #[inline(always)]
    pub fn matched(&mut self, status: Status) {
        (self.status, self.undo) = (status, Undo::Nothing);
        if !self.buffer.as_ref().map_or(status.bytes == 0, |buffer| buffer.takes(status.bytes)) {
            self.refuse();
        }
    }

    #[cold]
    fn refuse(&mut self) {
        let Status { origin: Origin::Rank { rank, tag }, bytes, .. } = self.status else { return };
        let capacity = self.buffer.as_ref().map_or(0, Buffer::len);
        if bytes <= capacity {
            let error =
                error!(Type, "rank {rank}'s {bytes} bytes end inside an element of datatype");
            self.error = Some(error);
            return;
        }
        self.status.bytes = capacity;
        self.error = Some(error!(
            Truncate,
            "rank {rank} sent {bytes} bytes with tag {tag}, but count and datatype make room for {capacity}"
        ));
    }

    /// Stores the part of a receive's data that starts at `offset`, as far as it fits.
    #[inline(always)]
    pub fn store(&mut self, offset: usize, data: &[u8]) {
        let len = data.len().min(self.status.bytes.saturating_sub(offset));
        if let Some(buffer) = &mut self.buffer
            && len > 0
        {
            if len < self.status.bytes && offset == 0 {
                buffer.begin_pass(self.status.bytes);
            }
            buffer.unpack(offset, &data[..len]);
        }
    }
}
