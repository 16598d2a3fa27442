//! Error handlers, and the objects that errors are raised on.

use std::sync::{Arc, Mutex, OnceLock};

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
    /// `call` takes the owner's handle and the error code, and gives the code to return.
    User {
        owner: Owner,
        call: Box<dyn Fn(Id, i32) -> i32 + Send + Sync>,
        /// `call` reads this: the address of a language library's function to call through.
        proxy: Arc<OnceLock<usize>>,
        /// Its own handle, and how many copies of that the program has yet to free.
        held: Mutex<(Id, usize)>,
    },
}

/// Where an object's errors go. Requests share it, so it outlives the object's handle.
pub struct Scope {
    pub owner: Owner,
    state: Mutex<State>,
}

struct State {
    handle: Id,
    handler: Option<Shared<Errhandler>>,
}

impl Scope {
    pub fn new(owner: Owner, handler: Option<Shared<Errhandler>>) -> Self {
        Self { owner, state: Mutex::new(State { handle: Id::NULL, handler }) }
    }

    pub fn handle(&self) -> Id {
        self.state.lock().unwrap().handle
    }

    pub fn set_handle(&self, handle: Id) {
        self.state.lock().unwrap().handle = handle;
    }

    /// `None` until the program chooses one, here or on the object that this one was made from.
    pub fn handler(&self) -> Option<Shared<Errhandler>> {
        self.state.lock().unwrap().handler.clone()
    }

    pub fn set_handler(&self, handler: Shared<Errhandler>) {
        // Dropping the old handler may run the program's destructor, so the lock goes first.
        let _old = self.state.lock().unwrap().handler.replace(handler);
    }
}
