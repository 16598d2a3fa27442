//! Copying to and from another process's memory, where the kernel allows it.

use std::io;

/// Neighbouring bytes in some process. It has the layout of an `iovec`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Stretch {
    pub address: usize,
    pub len: usize,
}

/// Well under the most that the kernel takes in one call.
pub const MOST_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Foreign(pub libc::pid_t);

impl Foreign {
    pub fn read(self, stretches: &[Stretch], out: &mut [u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: out.as_mut_ptr().cast(), iov_len: out.len() };
        let (theirs, count) = (stretches.as_ptr().cast(), stretches.len() as _);
        // SAFETY: of our memory, only `out` is written.
        whole(unsafe { libc::process_vm_readv(self.0, &ours, 1, theirs, count, 0) }, out.len())
    }

    pub fn write(self, stretches: &[Stretch], data: &[u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
        let (theirs, count) = (stretches.as_ptr().cast(), stretches.len() as _);
        // SAFETY: of our memory, only `data` is read.
        whole(unsafe { libc::process_vm_writev(self.0, &ours, 1, theirs, count, 0) }, data.len())
    }
}

fn whole(moved: isize, due: usize) -> io::Result<()> {
    match usize::try_from(moved) {
        Ok(moved) if moved == due => Ok(()),
        Ok(_) => Err(io::Error::from_raw_os_error(libc::EFAULT)),
        Err(_) => Err(io::Error::last_os_error()),
    }
}
