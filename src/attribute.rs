//! Attributes: values that a program caches on its objects, and the keys that they go by.
//!
//! A callback may make any MPI call, so none runs with a lock held.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::error::Result;
use crate::handle::{Id, Table};
use crate::sync::{Lock, Shared};

/// A value keeps the form that its writer gave it, and each reader converts.
#[derive(Clone)]
pub enum Value {
    Pointer(usize),
    /// C reads its address, which stays the same in every copy.
    Integer(Arc<AtomicI32>),
    /// The same for an `MPI_Aint`.
    Wide(Arc<usize>),
}

impl Value {
    /// How MPICH's language libraries name the three forms.
    pub const POINTER: c_int = 0;
    const WIDE: c_int = 1;
    const INTEGER: c_int = 3;

    pub fn of_form(form: c_int, word: usize) -> Self {
        match form {
            Self::INTEGER => Self::integer(word as i32),
            Self::WIDE => Self::Wide(word.into()),
            _ => Self::Pointer(word),
        }
    }

    pub fn form(&self) -> c_int {
        match self {
            Self::Pointer(_) => Self::POINTER,
            Self::Integer(_) => Self::INTEGER,
            Self::Wide(_) => Self::WIDE,
        }
    }

    /// What Fortran reads.
    pub fn word(&self) -> usize {
        match self {
            Self::Pointer(address) => *address,
            Self::Integer(integer) => integer.load(Relaxed) as usize,
            Self::Wide(word) => **word,
        }
    }

    pub fn integer(value: i32) -> Self {
        Self::Integer(Arc::new(value.into()))
    }

    /// What C reads.
    pub fn address(&self) -> usize {
        match self {
            Self::Pointer(address) => *address,
            Self::Integer(integer) => integer.as_ptr().expose_provenance(),
            Self::Wide(word) => Arc::as_ptr(word).expose_provenance(),
        }
    }
}

/// A key's callbacks, in the convention of the language that made it.
pub trait Callbacks: Send + Sync {
    /// The value for `object`'s duplicate, if it gets one.
    fn copy(&self, object: Id, keyval: Id, value: &Value) -> Result<Option<Value>>;
    fn delete(&self, object: Id, keyval: Id, value: &Value) -> Result;
}

/// Takes the program's function, the object, the key, the state, the form and the value.
pub type CopyProxy =
    unsafe extern "C" fn(usize, c_int, c_int, usize, c_int, usize, *mut usize, *mut c_int) -> c_int;
/// Takes the program's function, the object, the key, the form, the value and the state.
pub type DeleteProxy = unsafe extern "C" fn(usize, c_int, c_int, c_int, usize, usize) -> c_int;

/// A key stays here until the program has freed it and no attribute has it.
pub static KEYVALS: Table<Shared<Keyval>> = Table::new(7);

pub struct Keyval {
    id: Id,
    /// The kind of object that it is for.
    pub kind: &'static str,
    callbacks: Box<dyn Callbacks>,
    /// A language library's functions through which the callbacks must be called.
    pub proxies: OnceLock<(CopyProxy, DeleteProxy)>,
    /// The attributes that have it, and the program until it is `freed`.
    holders: AtomicUsize,
    freed: AtomicBool,
}

impl Keyval {
    pub fn new(id: Id, kind: &'static str, callbacks: Box<dyn Callbacks>) -> Self {
        Self {
            id,
            kind,
            callbacks,
            proxies: OnceLock::new(),
            holders: 1.into(),
            freed: false.into(),
        }
    }

    /// Programs free a key again from its own delete callback, so only the first time counts.
    pub fn free(this: &Shared<Self>) {
        if !this.freed.swap(true, Relaxed) {
            drop(Hold(this.clone()));
        }
    }
}

/// Counts among a key's holders.
struct Hold(Shared<Keyval>);

impl Hold {
    fn new(keyval: &Shared<Keyval>) -> Self {
        keyval.holders.fetch_add(1, Relaxed);
        Self(keyval.clone())
    }
}

impl Clone for Hold {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if self.0.holders.fetch_sub(1, AcqRel) == 1 {
            KEYVALS.remove(self.0.id);
        }
    }
}

type List = IndexMap<Id, (Hold, Value), FxBuildHasher>;

/// One object's attributes, in the order in which they were set. `object` is its handle.
#[derive(Default)]
pub struct Attributes(Lock<List>);

/// The attributes for a duplicate, up to the first callback that failed.
pub struct Copies {
    list: List,
    outcome: Result,
}

impl Attributes {
    pub fn get(&self, keyval: &Keyval) -> Option<Value> {
        self.0.lock().get(&keyval.id).map(|(_, value)| value.clone())
    }

    pub fn set(&self, object: Id, keyval: &Shared<Keyval>, value: Value) -> Result {
        let hold = Hold::new(keyval);
        self.delete(object, hold.0.id)?;
        self.0.lock().insert(hold.0.id, (hold, value));
        Ok(())
    }

    /// The attribute stays if its callback fails.
    pub fn delete(&self, object: Id, keyval: Id) -> Result {
        let Some((hold, value)) = self.0.lock().get(&keyval).cloned() else { return Ok(()) };
        hold.0.callbacks.delete(object, keyval, &value)?;
        self.0.lock().shift_remove(&keyval);
        Ok(())
    }

    /// Deletes the newest first, until a callback fails.
    pub fn clear(&self, object: Id) -> Result {
        let newest = || self.0.lock().last().map(|(&keyval, _)| keyval);
        std::iter::from_fn(newest).try_for_each(|keyval| self.delete(object, keyval))
    }

    pub fn copies(&self, object: Id) -> Copies {
        let (originals, mut list) = (self.0.lock().clone(), List::default());
        let outcome = originals.into_iter().try_for_each(|(keyval, (hold, value))| {
            let copy = hold.0.callbacks.copy(object, keyval, &value)?;
            list.extend(copy.map(|copy| (keyval, (hold, copy))));
            Ok(())
        });
        Copies { list, outcome }
    }

    /// Gives a duplicate its attributes. If copying failed, deletes them again and says why.
    pub fn adopt(&self, object: Id, Copies { list, outcome }: Copies) -> Result {
        *self.0.lock() = list;
        outcome.inspect_err(|_| _ = self.clear(object))
    }
}
