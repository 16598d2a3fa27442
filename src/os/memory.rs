//! Memory that processes share, with no name in any file system.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::null_mut;

use rustix::fs::{MemfdFlags, ftruncate, memfd_create};
use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, munmap};

/// A mapping that stays when this is dropped.
pub struct SharedMemory {
    start: *mut u8,
    len: usize,
}

// SAFETY: the accessors leave synchronisation to their callers.
unsafe impl Send for SharedMemory {}
// SAFETY: as above.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    pub fn create(len: usize) -> io::Result<OwnedFd> {
        let file = memfd_create("cohort", MemfdFlags::CLOEXEC)?;
        ftruncate(&file, len as u64)?;
        Ok(file)
    }

    pub fn map(file: impl AsFd, len: usize) -> io::Result<Self> {
        let (access, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks an unused address, and the advice concerns only that range.
        let start = unsafe {
            let start = mmap(null_mut(), len, access, flags, file, 0)?;
            // A core dump would fill in every sparse page.
            madvise(start, len, Advice::LinuxDontDump)?;
            start
        };
        Ok(Self { start: start.cast(), len })
    }

    /// # Safety
    /// Neither this nor any reference that it gave is used afterwards.
    pub unsafe fn unmap(&mut self) {
        // SAFETY: passed on from the caller. Removing a whole mapping cannot fail.
        _ = unsafe { munmap(self.start.cast(), self.len) };
    }

    /// # Safety
    /// As for [`Self::slice`].
    #[inline(always)]
    pub unsafe fn at<T>(&self, offset: usize) -> &'static T {
        // SAFETY: passed on from the caller.
        unsafe { &self.slice(offset, 1)[0] }
    }

    /// # Safety
    /// Every process treats this place as `T`s, for which zero is valid. Unless `T` is made for
    /// sharing, nobody writes it while the reference is used.
    #[inline(always)]
    pub unsafe fn slice<T>(&self, offset: usize, count: usize) -> &'static [T] {
        // SAFETY: in bounds; the rest is passed on from the caller.
        unsafe {
            std::slice::from_raw_parts(self.checked(offset, count * size_of::<T>()).cast(), count)
        }
    }

    /// # Safety
    /// Nobody else reads or writes these bytes while the reference is used.
    #[inline(always)]
    pub unsafe fn bytes_mut(&self, offset: usize, len: usize) -> &'static mut [u8] {
        // SAFETY: in bounds; the rest is passed on from the caller.
        unsafe { std::slice::from_raw_parts_mut(self.checked(offset, len), len) }
    }

    #[inline(always)]
    pub fn checked(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset.checked_add(len).is_some_and(|end| end <= self.len));
        self.start.wrapping_add(offset)
    }
}
