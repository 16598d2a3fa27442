//! Requests: one life cycle for messages, collectives, and persistent and generalized requests.

use super::lane::{Engine, Lane};
use super::slots::{Holder, Index};
use super::{Status, Waiting, block_on, wait_until, wake_other_threads};
use crate::error::{Result, Scope};
use crate::handle::Id;
use crate::sync::{Guard, Shared};
use crate::transport::LANES;
use crate::{ensure, error, fail};

/// A checked handle, whose index also names its lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Request(pub Id);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Inactive,
    Pending,
    Complete,
}

/// What finishing has made of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Freed,
    Inactive,
}

/// What makes a request persistent or generalized. All hooks but `hold_partition` run with no lock
/// held.
pub trait Hooks: std::any::Any + Send + Sync {
    /// Whether completion leaves the request inactive instead of freeing it.
    fn is_persistent(&self) -> bool {
        false
    }

    fn start(&self, _request: Request) -> Result {
        Ok(())
    }

    /// Marks a partition ready, if that waits for no lock and leaves nothing to send.
    fn hold_partition(&self, _partition: usize) -> bool {
        false
    }

    fn cancel(&self, _complete: bool) -> Result {
        Ok(())
    }

    /// Has the last word on the status of a complete request that is not persistent.
    fn query(&self, _status: &mut Status) -> Result {
        Ok(())
    }

    fn free(&self) -> Result {
        Ok(())
    }
}

/// Tells the hooks of freed requests that have since completed.
#[inline(always)]
pub(super) fn unlock_and_free_departed(mut engine: Guard<Engine>) {
    if !engine.protocol.slots.departed.is_empty() {
        let departed = std::mem::take(&mut engine.protocol.slots.departed);
        drop(engine);
        departed.iter().for_each(|hooks| _ = hooks.free());
    }
}

/// A locked lane, for finishing many of its requests.
pub struct Finisher(Guard<'static, Engine>);

impl Finisher {
    /// As [`Request::finish_plain`]. It leaves the requests of other lanes.
    #[inline(always)]
    pub fn finish(&mut self, request: Request, report: impl FnOnce(&Status)) -> Option<Fate> {
        self.0.protocol.slots.finish_plain(request, report)
    }
}

struct Restart<F>(F);

impl<F: Fn(Request) -> Result + Send + Sync + 'static> Hooks for Restart<F> {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self, request: Request) -> Result {
        self.0(request)
    }
}

impl Request {
    /// An inactive request that belongs to no communicator.
    pub fn unbound() -> Result<Self> {
        Lane::open(0).engine.lock().protocol.slots.allocate(None)
    }

    #[inline(always)]
    pub(super) fn index(self) -> Index {
        (self.0.index() / LANES) as Index
    }

    #[inline(always)]
    pub fn lane(self) -> &'static Lane {
        Lane::opened(self.0.index() % LANES).expect("the request has been checked")
    }

    /// Locks the lane, if the caller holds this request.
    #[inline(always)]
    fn engine(self) -> Option<Guard<'static, Engine>> {
        let mut engine = Lane::opened(self.0.index() % LANES)?.engine.lock();
        engine.protocol.slots.find(self).is_some().then_some(engine)
    }

    #[inline(always)]
    fn held(self) -> Result<Guard<'static, Engine>> {
        self.engine().ok_or_else(|| error!(Request, "the request has been freed"))
    }

    /// `None` for a handle that is stale or garbage.
    #[inline(always)]
    pub fn state(self) -> Option<State> {
        let mut engine = self.engine()?;
        Some(match engine.protocol.slots.at(self.index()) {
            slot if !slot.active => State::Inactive,
            slot if slot.outstanding > 0 => State::Pending,
            _ => State::Complete,
        })
    }

    pub fn set_hooks(self, hooks: impl Hooks + 'static) {
        let (is_persistent, hooks) = (hooks.is_persistent(), Box::new(hooks) as Box<dyn Hooks>);
        let mut engine = self.lane().engine.lock();
        let slot = engine.protocol.slots.at(self.index());
        (slot.hooks, slot.is_persistent) = (Some(Shared::new(hooks)), is_persistent);
    }

    #[inline(always)]
    pub fn hooks(self) -> Option<Shared<Box<dyn Hooks>>> {
        self.engine()?.protocol.slots.at(self.index()).hooks.clone()
    }

    #[inline(always)]
    pub fn hold_partition(self, partition: usize) -> Option<()> {
        let mut lane = self.finisher()?;
        lane.0.protocol.slots.find(self)?.hooks.as_ref()?.hold_partition(partition).then_some(())
    }

    pub fn scope(self) -> Option<Shared<Scope>> {
        self.engine()?.protocol.slots.at(self.index()).scope.clone()
    }

    /// Makes the request persistent: each [`Self::start`] calls `start`.
    pub fn persist(self, start: impl Fn(Self) -> Result + Send + Sync + 'static) {
        self.set_hooks(Restart(start));
    }

    pub fn start(self) -> Result {
        let mut engine = self.held()?;
        let slot = engine.protocol.slots.at(self.index());
        let (hooks, active) = (slot.hooks.clone().filter(|_| slot.is_persistent), slot.active);
        drop(engine);
        let started = match hooks {
            None => Err(error!(Request, "the request is not persistent")),
            Some(_) if active => Err(error!(Request, "the request is already active")),
            Some(hooks) => hooks.start(self),
        };
        started.map_err(|error| error.on(self.scope()))
    }

    /// Makes the request pending until [`Self::complete`].
    pub fn activate(self) {
        self.lane().engine.lock().protocol.slots.activate(self.index(), 1);
    }

    /// Starts the request on an operation that is already complete.
    pub fn settle(self, status: Status) {
        self.lane().engine.lock().protocol.slots.activate(self.index(), 0).status = status;
    }

    pub fn complete(self, outcome: Result<Status>) {
        let mut engine = self.lane().engine.lock();
        let slot = engine.protocol.slots.at(self.index());
        match outcome {
            Ok(status) => slot.status = status,
            Err(error) => slot.error = Some(error),
        }
        engine.protocol.slots.advance(self.index());
        unlock_and_free_departed(engine);
        wake_other_threads();
    }

    pub fn is_pending_generalized(self) -> bool {
        let lane = Lane::opened(self.0.index() % LANES);
        lane.is_some_and(|lane| lane.engine.lock().protocol.slots.is_pending_generalized(self))
    }

    /// Completes a generalized request, which the program may have freed already.
    pub fn complete_generalized(self) -> Result {
        let pending = self.is_pending_generalized();
        ensure!(pending, Request, "request is not a pending generalized request");
        self.complete(Ok(Status::default()));
        Ok(())
    }

    /// The outcome of a complete request, which stays as it is.
    pub fn peek(self, status: &mut Status) -> Result {
        let mut engine = self.held()?;
        let slot = engine.protocol.slots.at(self.index());
        *status = slot.status;
        let (error, hooks, scope) = (slot.error.clone(), slot.hooks.clone(), slot.scope.clone());
        drop(engine);
        let queried = hooks.map_or(Ok(()), |hooks| hooks.query(status));
        error.map_or(queried, Err).map_err(|error| error.on(scope))
    }

    /// As [`Self::finish`]. It does nothing to a request that is not complete, has an error or is
    /// generalized.
    #[inline(always)]
    pub fn finish_plain(self, report: impl FnOnce(&Status)) -> Option<Fate> {
        self.finisher()?.finish(self, report)
    }

    #[inline(always)]
    pub fn finisher(self) -> Option<Finisher> {
        Some(Finisher(Lane::opened(self.0.index() % LANES)?.engine.lock()))
    }

    /// Takes a complete request's outcome. A persistent one becomes inactive, and any other is freed.
    #[inline(always)]
    pub fn finish(self, status: &mut Status) -> Result {
        match self.finish_plain(|plain| *status = *plain) {
            Some(_) => Ok(()),
            None => self.finish_unusual(status),
        }
    }

    #[inline(never)]
    fn finish_unusual(self, status: &mut Status) -> Result {
        let mut engine = self.held()?;
        let slot = engine.protocol.slots.at(self.index());
        if slot.hooks.is_some() && slot.is_persistent {
            (*status, slot.active) = (slot.status, false);
            return slot.error.take().map_or(Ok(()), |error| Err(error.on(slot.scope.clone())));
        }
        drop(engine);
        let outcome = self.peek(status);
        outcome.and(self.free())
    }

    #[inline(always)]
    pub fn is_pending(self) -> bool {
        self.state() == Some(State::Pending)
    }

    #[inline(always)]
    pub fn await_completion(self) {
        wait_until(Some(self.lane()), || (!self.is_pending()).then_some(()));
    }

    #[inline]
    pub fn wait(self, status: &mut Status) -> Result {
        block_on(self.completion(Waiting::InPlace, status))
    }

    /// Gives up the handle. A pending operation goes on.
    pub fn free(self) -> Result {
        let mut engine = self.held()?;
        let slots = &mut engine.protocol.slots;
        let slot = slots.at(self.index());
        if slot.active && slot.outstanding > 0 {
            slot.holder = Holder::Library;
            return Ok(());
        }
        slot.error = None;
        let hooks = slot.hooks.take();
        slots.vacate(self.index());
        drop(engine);
        hooks.map_or(Ok(()), |hooks| hooks.free())
    }

    pub fn cancel(self) -> Result {
        let mut engine = self.held()?;
        let slot = engine.protocol.slots.at(self.index());
        if !slot.active {
            fail!(Request, "the request is not active");
        }
        let (hooks, complete) = (slot.hooks.clone(), slot.outstanding == 0);
        engine.protocol.cancel(self.index());
        engine.flush();
        drop(engine);
        wake_other_threads();
        hooks.map_or(Ok(()), |hooks| hooks.cancel(complete))
    }
}
