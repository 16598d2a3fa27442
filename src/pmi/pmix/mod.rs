//! A rank's side of PMIx, through the library that the launcher comes with.

mod ffi;

use std::ffi::{CStr, CString};
use std::sync::RwLock;
use std::{fs, ptr};

use self::ffi::{Info, Key, Library, Proc, Published, SUCCESS, Status, Value};
use super::client::Service;
use super::environment::ancestors;
use super::wire::{escape, unescape, unescape_bytes};
use crate::error::Result;
use crate::os::background;
use crate::{ensure, error};

const LIBRARY: &str = "libpmix.so.2";

pub struct Pmix {
    library: Library,
    own: Proc,
    /// Shared by calls, since the library must not end under one.
    is_open: RwLock<bool>,
}

/// Launchers often have a copy of their own, which is not on the loader's path.
fn launcher_s_library() -> Option<String> {
    ancestors().find_map(|pid| {
        let maps = fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
        let mut paths = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
        paths
            .find(|path| path.contains("/libpmix.so") || path.contains("/libpmix-"))
            .map(Into::into)
    })
}

impl Pmix {
    pub fn connect() -> Result<Self> {
        let theirs = launcher_s_library().and_then(|path| Library::load(&path).ok());
        let library = theirs.map_or_else(|| Library::load(LIBRARY), Ok);
        let (library, mut own) = (library.map_err(|why| error!(Other, "{why}"))?, Proc::BLANK);
        // SAFETY: no directives are passed.
        let status = background::without_signals(|| unsafe { (library.init)(&mut own, None, 0) });
        let new = Self { library, own, is_open: RwLock::new(true) };
        new.check("PMIx_Init", status).map(|()| new)
    }

    pub fn rank(&self) -> usize {
        self.own.rank as usize
    }

    pub fn size(&self) -> Result<usize> {
        let size = self.number(ffi::RANK_WILDCARD, "pmix.job.size");
        let size = size.filter(|&size| size > self.rank());
        size.ok_or_else(|| error!(Other, "the PMIx launcher does not say how large the job is"))
    }

    fn check(&self, call: &str, status: Status) -> Result {
        // SAFETY: every status has a name, which is a constant.
        let name = || unsafe { CStr::from_ptr((self.library.error_string)(status)) };
        ensure!(status == SUCCESS, Other, "{call} gave {}", name().to_string_lossy());
        Ok(())
    }

    fn call(&self, name: &str, call: impl FnOnce(&Library) -> Status) -> Result {
        let is_open = self.is_open.read().unwrap();
        ensure!(*is_open, Other, "the launcher cannot be asked after MPI_Finalize");
        self.check(name, call(&self.library))
    }

    fn value(&self, rank: u32, key: &str) -> Result<Option<String>> {
        let (owner, key, mut value) = (Proc { rank, ..self.own }, Key::new(key)?, ptr::null_mut());
        // SAFETY: on success, the value is ours to free.
        unsafe {
            self.call("PMIx_Get", |library| (library.get)(&owner, &key, None, 0, &mut value))?;
            let text = value.as_ref().and_then(|value| value.take());
            libc::free(value.cast());
            Ok(text)
        }
    }

    fn number(&self, rank: u32, key: &str) -> Option<usize> {
        self.value(rank, key).ok()??.parse().ok()
    }
}

fn c_text(bytes: impl AsRef<[u8]>) -> CString {
    CString::new(escape(bytes)).expect("escaped text has no zero")
}

/// Keys that start with `pmix` are reserved.
fn service_key(service: &[u8]) -> Result<Key> {
    Key::new(&format!("mpi.{}", escape(service)))
}

impl Service for Pmix {
    fn appnum(&self) -> Result<Option<usize>> {
        Ok(self.number(self.own.rank, "pmix.appnum"))
    }

    fn universe_size(&self) -> Result<Option<usize>> {
        Ok(self.number(ffi::RANK_WILDCARD, "pmix.univ.size"))
    }

    fn put(&self, key: &str, value: &str) -> Result {
        let (key, text) = (Key::new(key)?, c_text(value));
        // SAFETY: the library copies the text.
        self.call("PMIx_Put", |it| unsafe {
            (it.put)(ffi::SCOPE_GLOBAL, &key, &Value::string(&text))
        })
    }

    fn barrier(&self) -> Result {
        let all = Proc { rank: ffi::RANK_WILDCARD, ..self.own };
        let collect = Info { key: Key::new("pmix.collect")?, flags: 0, value: Value::TRUE };
        // SAFETY: the counts are right.
        unsafe {
            self.call("PMIx_Commit", |library| (library.commit)())?;
            self.call("PMIx_Fence", |library| (library.fence)(&all, 1, Some(&collect), 1))
        }
    }

    fn get(&self, owner: usize, key: &str) -> Result<String> {
        let text = self.value(owner as u32, key)?.map(|text| unescape(&text));
        text.ok_or_else(|| error!(Other, "the launcher has garbled '{key}'"))
    }

    fn publish(&self, service: &[u8], port: &[u8]) -> Result<bool> {
        if self.look_up(service)?.is_some() {
            return Ok(false);
        }
        let text = c_text(port);
        let info = Info { key: service_key(service)?, flags: 0, value: Value::string(&text) };
        // SAFETY: the library copies the text.
        self.call("PMIx_Publish", |library| unsafe { (library.publish)(&info, 1) }).map(|()| true)
    }

    fn unpublish(&self, service: &[u8]) -> Result<bool> {
        if self.look_up(service)?.is_none() {
            return Ok(false);
        }
        let key = service_key(service)?;
        // SAFETY: a null pointer ends the keys.
        let unpublish = |it: &Library| unsafe { (it.unpublish)(&[Some(&key), None], None, 0) };
        self.call("PMIx_Unpublish", unpublish).map(|()| true)
    }

    fn look_up(&self, service: &[u8]) -> Result<Option<Vec<u8>>> {
        let key = service_key(service)?;
        let mut entry = Published { publisher: Proc::BLANK, key, value: Value::BLANK };
        // SAFETY: the count is right, and on success the value is ours.
        let port = unsafe {
            let found = self.call("PMIx_Lookup", |it| (it.lookup)(&mut entry, 1, None, 0));
            found.ok().and_then(|()| entry.value.take())
        };
        Ok(port.map(|port| unescape_bytes(&port)))
    }

    fn finalize(&self) -> Result {
        let mut is_open = self.is_open.write().unwrap();
        *is_open = false;
        // SAFETY: the lock keeps other calls out.
        self.check("PMIx_Finalize", unsafe { (self.library.finalize)(None, 0) })
    }

    fn abort(&self, status: u8) {
        // SAFETY: no processes means the whole job.
        let abort = |it: &Library| unsafe { (it.abort)(status.into(), c"".as_ptr(), None, 0) };
        let _ = self.call("PMIx_Abort", abort);
    }
}
