//! Error handlers, and the objects that errors are raised on.

use std::sync::Mutex;

use crate::handle::Id;
use crate::sync::Shared;

/// The kinds of object that have an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Comm,
    Win,
    File,
    Session,
}

pub enum Errhandler {
    Fatal,
    Abort,
    Return,
    /// `call` takes the owner's handle and the error code.
    User {
        owner: Owner,
        call: Box<dyn Fn(Id, i32) + Send + Sync>,
    },
}

/// Where an object's errors go. Requests share it, so it outlives the object's handle.
pub struct Scope {
    pub owner: Owner,
    state: Mutex<State>,
}

struct State {
    handle: Id,
    handler: Shared<Errhandler>,
    chosen: bool,
}

impl Scope {
    pub fn new(owner: Owner, handler: Shared<Errhandler>) -> Self {
        Self { owner, state: Mutex::new(State { handle: Id::NULL, handler, chosen: false }) }
    }

    pub fn handle(&self) -> Id {
        self.state.lock().unwrap().handle
    }

    pub fn set_handle(&self, handle: Id) {
        self.state.lock().unwrap().handle = handle;
    }

    pub fn handler(&self) -> Shared<Errhandler> {
        self.state.lock().unwrap().handler.clone()
    }

    pub fn set_handler(&self, handler: Shared<Errhandler>) {
        let mut state = self.state.lock().unwrap();
        (state.handler, state.chosen) = (handler, true);
    }

    /// Whether the program has set a handler here.
    pub fn handler_was_chosen(&self) -> bool {
        self.state.lock().unwrap().chosen
    }
}
