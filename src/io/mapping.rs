//! Overwriting cached parts of a file through a mapping.
//!
//! Linux lets one process at a time `write` to a file, but any number store to its pages.

use std::fs::File;
use std::io;
use std::ops::Range;

use rustix::fs::{FsWord, Timespec, Timestamps, UTIME_NOW, fstatfs, futimens};
use rustix::mm::{Advice, madvise};

use crate::os::memory::SharedMemory;

/// Shorter writes do not repay the system calls, and longer ones would keep large page tables.
pub const LENGTHS: Range<usize> = 1 << 20..1 << 30;

/// ext4, XFS and tmpfs. Once they have made a page writable, storing to it needs no more space.
const STEADY: [FsWord; 3] = [0xef53, 0x5846_5342, 0x0102_1994];

/// It is kept for the next write, since making it costs most of what it saves.
pub struct Mapping {
    memory: SharedMemory,
    offsets: Range<usize>,
}

fn page_size() -> usize {
    // SAFETY: the call has no conditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Says whether it has written. If not, `write` will, or will say why it cannot.
pub fn overwrite(kept: &mut Option<Mapping>, file: &File, offset: usize, bytes: &[u8]) -> bool {
    let offsets = offset - offset % page_size()..offset + bytes.len();
    if !file.metadata().is_ok_and(|metadata| metadata.len() >= offsets.end as u64) {
        return false;
    }
    if kept.as_ref().is_none_or(|mapping| mapping.offsets != offsets) {
        *kept = Mapping::new(file, offsets);
    }
    kept.as_ref().is_some_and(|mapping| mapping.store_at_end(file, bytes).is_ok())
}

impl Mapping {
    fn new(file: &File, offsets: Range<usize>) -> Option<Self> {
        fstatfs(file).ok().filter(|system| STEADY.contains(&system.f_type))?;
        let memory = SharedMemory::map_from(file, offsets.start, offsets.len()).ok()?;
        Some(Self { memory, offsets })
    }

    fn store_at_end(&self, file: &File, bytes: &[u8]) -> io::Result<()> {
        let len = self.offsets.len();
        let (start, mut cached) =
            (self.memory.checked(0, len).cast(), vec![0; len.div_ceil(page_size())]);
        // SAFETY: the range is mapped, and there is a byte for each of its pages.
        let is_known = unsafe { libc::mincore(start, len, cached.as_mut_ptr()) } == 0;
        // A page that is not cached would be read from the disk, only to be overwritten.
        if !is_known || cached.iter().any(|page| page & 1 == 0) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        // SAFETY: the advice only takes the faults in advance, where a full disk is an error rather
        // than a signal. The bytes are the ones that the program has asked us to write.
        unsafe {
            madvise(start, len, Advice::LinuxPopulateWrite)?;
            self.memory.bytes_mut(len - bytes.len(), bytes.len()).copy_from_slice(bytes);
        }
        // Storing to a page that is dirty already leaves the file's time alone.
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        Ok(futimens(file, &Timestamps { last_access: now, last_modification: now })?)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: no reference outlives a store.
        unsafe { self.memory.unmap() }
    }
}
