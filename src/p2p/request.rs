//! Requests: one life cycle for messages, collectives, and persistent and generalized requests.

use super::lane::{Engine, Lane};
use super::slots::{Holder, Index};
use super::{Status, Waiting, block_on, wake_other_threads};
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

/// What makes a request persistent or generalized. Hooks run with no lock held.
pub trait Hooks: std::any::Any + Send + Sync {
    /// Whether completion leaves the request inactive instead of freeing it.
    fn is_persistent(&self) -> bool {
        false
    }

    fn start(&self, _request: Request) -> Result {
        Ok(())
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
        let hooks: Box<dyn Hooks> = Box::new(hooks);
        self.lane().engine.lock().protocol.slots.at(self.index()).hooks = Some(Shared::new(hooks));
    }

    #[inline(always)]
    pub fn hooks(self) -> Option<Shared<Box<dyn Hooks>>> {
        self.engine()?.protocol.slots.at(self.index()).hooks.clone()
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
        let (hooks, active) = (slot.hooks.clone(), slot.active);
        drop(engine);
        let started = match hooks.filter(|hooks| hooks.is_persistent()) {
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

    /// Takes a complete request's outcome and frees it. Returns `None`, having done nothing, if it
    /// is not complete or has an error or hooks: [`Self::finish`] takes every case.
    #[inline(always)]
    pub fn finish_plain(self) -> Option<Status> {
        let mut engine = Lane::opened(self.0.index() % LANES)?.engine.lock();
        let slots = &mut engine.protocol.slots;
        let slot = slots.find(self)?;
        if !slot.active || slot.outstanding > 0 || slot.error.is_some() || slot.hooks.is_some() {
            return None;
        }
        let status = slot.status;
        slots.vacate(self.index());
        Some(status)
    }

    /// Takes a complete request's outcome. A persistent one becomes inactive, and any other is freed.
    #[inline(always)]
    pub fn finish(self, status: &mut Status) -> Result {
        match self.finish_plain() {
            Some(plain) => *status = plain,
            None => self.finish_unusual(status)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn finish_unusual(self, status: &mut Status) -> Result {
        let mut engine = self.held()?;
        let slot = engine.protocol.slots.at(self.index());
        if slot.hooks.as_ref().is_some_and(|hooks| hooks.is_persistent()) {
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
