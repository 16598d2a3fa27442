//! Info objects: keys and values, in order of insertion.

use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::sync::{Mutex, MutexGuard};

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

/// MPI gives its strings no encoding.
pub type Text = Vec<u8>;
pub type Entries = IndexMap<Text, Text, FxBuildHasher>;

/// A longer value of ours would overflow a buffer of `MPI_MAX_INFO_VAL` bytes.
const OWN_LENGTHS: Range<usize> = 1..1024;

/// Any thread may use one at any time, whatever the thread level.
#[derive(Default)]
pub struct Info(Mutex<Entries>);

impl From<Entries> for Info {
    fn from(entries: Entries) -> Self {
        Self(Mutex::new(entries))
    }
}

impl Info {
    pub fn of_this_process() -> Self {
        Self::environment(std::env::args_os().map(OsStringExt::into_vec))
    }

    /// How this process was started. It is the same before, during and after MPI.
    pub fn environment(mut arguments: impl Iterator<Item = Text>) -> Self {
        let system = rustix::system::uname();
        let entries = [
            ("command", arguments.next().unwrap_or_default()),
            ("argv", arguments.collect::<Vec<_>>().join(&b' ')),
            ("host", system.nodename().to_bytes().into()),
            ("arch", system.machine().to_bytes().into()),
            ("wdir", std::env::current_dir().unwrap_or_default().into_os_string().into_vec()),
        ];
        let fitting = entries.into_iter().filter(|(_, value)| OWN_LENGTHS.contains(&value.len()));
        fitting.map(|(key, value)| (key.into(), value)).collect::<Entries>().into()
    }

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
