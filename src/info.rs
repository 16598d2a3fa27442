//! Info objects: keys and values, in order of insertion.

use std::sync::{Mutex, MutexGuard};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// MPI gives its strings no encoding.
pub type Text = Vec<u8>;
pub type Entries = IndexMap<Text, Text, FxBuildHasher>;

/// Any thread may use one at any time, whatever the thread level.
#[derive(Default)]
pub struct Info(Mutex<Entries>);

impl Info {
    pub fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap()
    }

    pub fn set(&self, key: impl Into<Text>, value: impl Into<Text>) {
        self.entries().insert(key.into(), value.into());
    }

    /// A value that the library interprets, without the spaces around it.
    pub fn hint(&self, key: &str) -> Option<String> {
        self.entries().get(key.as_bytes()).map(|value| String::from_utf8_lossy(value).trim().into())
    }
}
