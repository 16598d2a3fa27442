//! System calls. Only other processors than x86-64 and AArch64 make them through libc.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

use linux_raw_sys::general::{
    __NR_close, __NR_execve, __NR_openat, __NR_pread64, __NR_readlinkat, __NR_write, AT_FDCWD,
    O_CLOEXEC,
};

use crate::text::Text;

/// # Safety
/// The arguments suit the call.
unsafe fn call(number: u32, [a, b, c, d]: [usize; 4]) -> Option<usize> {
    let number = number as usize;
    let result: isize;
    // SAFETY: passed on from the caller.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b,
            in("rdx") c, in("r10") d, lateout("rcx") _, lateout("r11") _);
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b,
            in("x2") c, in("x3") d);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        {
            #[link(name = "c")]
            unsafe extern "C" {
                fn syscall(number: usize, ...) -> isize;
            }
            result = syscall(number, a, b, c, d);
        }
    }
    result.try_into().ok()
}

pub struct File(usize);

impl File {
    pub fn open(path: &CStr) -> Option<Self> {
        let arguments = [AT_FDCWD as usize, path.as_ptr() as usize, O_CLOEXEC as usize, 0];
        // SAFETY: the path is a string.
        unsafe { call(__NR_openat, arguments) }.map(Self)
    }

    /// # Safety
    /// Any bytes make a `T`.
    pub unsafe fn read<T>(&self, offset: usize) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: there is room for a `T`, and it is used only if all of it was read.
        unsafe {
            let read =
                call(__NR_pread64, [self.0, value.as_mut_ptr() as usize, size_of::<T>(), offset]);
            (read? == size_of::<T>()).then(|| value.assume_init())
        }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { call(__NR_close, [self.0, 0, 0, 0]) };
    }
}

pub fn complain(message: &Text) {
    let bytes = message.as_c_str().to_bytes();
    // SAFETY: the call only reads the bytes.
    unsafe { call(__NR_write, [2, bytes.as_ptr() as usize, bytes.len(), 0]) };
}

/// Runs this process's program again, and returns only if that fails.
///
/// # Safety
/// Both are arrays of strings that end in a null.
pub unsafe fn restart(arguments: *const *const c_char, environment: *const *const c_char) {
    // Running the link itself would rename the process.
    let (link, mut program) = (c"/proc/self/exe".as_ptr() as usize, [0u8; Text::ROOM]);
    let program = program.as_mut_ptr() as usize;
    // SAFETY: the path keeps its last zero; the rest is passed on from the caller.
    unsafe {
        call(__NR_readlinkat, [AT_FDCWD as usize, link, program, Text::ROOM - 1]);
        call(__NR_execve, [program, arguments as usize, environment as usize, 0]);
    }
}

#[cfg(panic = "abort")]
pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: always allowed.
        unsafe { call(linux_raw_sys::general::__NR_exit_group, [status, 0, 0, 0]) };
    }
}
