//! Where this library was loaded from.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub fn path() -> PathBuf {
    // SAFETY: `dladdr` finds any of our own functions, and gives a name that lasts as long.
    let name = unsafe {
        let mut info = std::mem::zeroed();
        libc::dladdr(path as *const _, &mut info);
        CStr::from_ptr(info.dli_fname)
    };
    let loaded_as = PathBuf::from(OsStr::from_bytes(name.to_bytes()));
    loaded_as.canonicalize().unwrap_or(loaded_as)
}
