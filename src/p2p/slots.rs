//! The state behind each of a lane's requests.

use super::matching::Envelope;
use super::request::{Fate, Hooks, Request};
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
    /// What its hooks say, if it has any.
    pub is_persistent: bool,
    next_vacant: Index,
}

#[derive(Default)]
pub struct Slots {
    lane: usize,
    slots: Vec<Slot>,
    /// The first of a chain, which ends just past the last slot.
    vacant: Index,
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
        if self.vacant as usize >= self.slots.len() {
            self.grow()?;
        }
        let slot = &mut self.slots[self.vacant as usize];
        (self.vacant, slot.holder) = (slot.next_vacant, Holder::Caller);
        // A vacant slot has none to drop.
        std::mem::forget(std::mem::replace(&mut slot.scope, scope.cloned()));
        Ok(Request(slot.id))
    }

    #[cold]
    fn grow(&mut self) -> Result {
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
            is_persistent: false,
            next_vacant: index as Index + 1,
        });
        Ok(())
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
            slot.id == request.0 && slot.is_generalized() && slot.outstanding > 0
        })
    }

    #[inline(always)]
    pub fn at(&mut self, index: Index) -> &mut Slot {
        &mut self.slots[index as usize]
    }

    #[inline(always)]
    pub fn activate(&mut self, index: Index, outstanding: u8) -> &mut Slot {
        self.at(index).activate(outstanding)
    }

    /// Notes that one of the request's events has happened.
    #[inline(always)]
    pub fn advance(&mut self, index: Index) {
        if self.at(index).advance() {
            self.depart(index);
        }
    }

    #[cold]
    pub fn depart(&mut self, index: Index) {
        let slot = self.at(index);
        slot.error = None;
        let hooks = slot.hooks.take();
        self.departed.extend(hooks);
        self.vacate(index);
    }

    /// The slot has no error and no hooks left.
    #[inline(always)]
    pub fn vacate(&mut self, index: Index) {
        let slot = &mut self.slots[index as usize];
        (slot.id, slot.holder, slot.active) = (slot.id.successor(), Holder::Nobody, false);
        slot.next_vacant = std::mem::replace(&mut self.vacant, index);
        slot.scope.take().map(Shared::into_inner);
    }

    /// As [`Request::finish_plain`].
    #[inline(always)]
    pub fn finish_plain(&mut self, request: Request, report: impl FnOnce(&Status)) -> Option<Fate> {
        let slot = self.find(request)?;
        if !slot.active || slot.outstanding > 0 || slot.error.is_some() || slot.is_generalized() {
            return None;
        }
        report(&slot.status);
        if slot.hooks.is_some() {
            slot.active = false;
            return Some(Fate::Inactive);
        }
        self.vacate(request.index());
        Some(Fate::Freed)
    }
}

impl Slot {
    #[inline(always)]
    pub fn is_generalized(&self) -> bool {
        self.hooks.is_some() && !self.is_persistent
    }

    #[inline(always)]
    pub fn activate(&mut self, outstanding: u8) -> &mut Self {
        (self.active, self.outstanding) = (true, outstanding);
        (self.status, self.undo) = (Status::default(), Undo::Nothing);
        self
    }

    #[inline(always)]
    pub fn await_message(&mut self, wanted: Envelope, buffer: Buffer) {
        self.activate(1).undo = Undo::Posted(wanted);
        // A request that is not pending has none to drop.
        std::mem::forget(self.buffer.replace(buffer));
    }

    /// As [`Slots::advance`], but it only says whether the request must now depart.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.outstanding -= 1;
        if self.outstanding > 0 {
            return false;
        }
        self.buffer = None;
        self.holder == Holder::Library
    }

    /// [`Self::matched`] and [`Self::store`], for a message that is all there.
    #[inline(always)]
    pub fn receive_whole(&mut self, status: Status, data: &[u8]) {
        match &self.buffer {
            Some(buffer) if buffer.takes(data.len()) => {
                buffer.unpack(0, data);
                (self.status, self.undo) = (status, Undo::Nothing);
            }
            _ => {
                self.matched(status);
                self.store(0, data);
            }
        }
    }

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
