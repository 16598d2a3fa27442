//! Where this library was loaded from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Asks the kernel, since the loader may know a substitute by the name of what it replaced.
pub fn path() -> PathBuf {
    let mappings = std::fs::read("/proc/self/maps").unwrap_or_default();
    let holds_us = |line: &&[u8]| {
        let end = line.split(|byte| b"- ".contains(byte)).nth(1).unwrap_or_default();
        let end = usize::from_str_radix(&String::from_utf8_lossy(end), 16);
        end.is_ok_and(|end| (path as *const ()).addr() < end)
    };
    let line = mappings.split(|&byte| byte == b'\n').find(holds_us).unwrap_or_default();
    let file = line.splitn(6, |&byte| byte == b' ').nth(5).unwrap_or_default();
    OsStr::from_bytes(file.trim_ascii_start()).into()
}
