//! The `LD_AUDIT` library through which `mpiexec` puts Cohort in place of another MPI.
//!
//! The loader asks it about every library before looking at any run path, at start-up and in
//! `dlopen` alike. It is in every process of a job, so it does without `std`, and asks for no
//! symbol bindings, which would slow calls down. See rtld-audit(7).

// Only the `audit` profile aborts on panic, as a library without `std` must.
#![cfg_attr(panic = "abort", no_std)]

mod elf;
mod names;
mod thread_storage;

use core::ffi::{CStr, c_char, c_long, c_uint};
use core::ptr::null;

use elf::Elf;
use names::Rule;

const LA_SER_DEFAULT: c_uint = 0x40;
const LA_ACT_CONSISTENT: c_uint = 0;

#[repr(C)]
struct LinkMap {
    address: usize,
    path: *const c_char,
}

#[unsafe(no_mangle)]
extern "C" fn la_version(loader: c_uint) -> c_uint {
    loader.min(2)
}

/// Is given a library's name as it was asked for, and then each path at which it may be.
/// Returns the one to use instead, or null for none.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _: *mut usize,
    step: c_uint,
) -> *const c_char {
    // SAFETY: the loader passes a string.
    let path = unsafe { CStr::from_ptr(name) };
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_path = file.len() < path.count_bytes();
    let rule = match names::rule(file) {
        Some(Rule::BySoname) if is_path => {
            Elf::open(path).and_then(|library| names::rule(&library.soname()?))
        }
        rule => rule,
    };
    match rule {
        Some(Rule::Replace(ours)) => installed(ours).as_ptr(),
        Some(Rule::ReplaceIfBuilt(ours)) if exists(installed(ours)) => installed(ours).as_ptr(),
        // The default directories are the last that the loader tries.
        Some(Rule::FillIn) if step == LA_SER_DEFAULT && !exists(path) => {
            installed(c"cohort/libempty.so").as_ptr()
        }
        Some(Rule::Refuse) => {
            let message = c"cohort: %s is an MPI library whose binary interface Cohort does not \
                serve; rebuild the program, or pass -no-substitute to mpiexec\n";
            // SAFETY: the format takes one string.
            unsafe { dprintf(libc::STDERR_FILENO, message.as_ptr(), name) };
            null()
        }
        _ => name,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(library: &LinkMap, namespace: c_long, _: *mut usize) -> c_uint {
    if namespace == libc::LM_ID_BASE {
        // SAFETY: a link map holds a string.
        thread_storage::make_room_for(unsafe { CStr::from_ptr(library.path) });
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn la_activity(_: *mut usize, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT {
        thread_storage::settle();
    }
}

/// The path of `name` in the directory above this library's. It lasts until the next call.
fn installed(name: &CStr) -> &'static CStr {
    const ROOM: usize = libc::PATH_MAX as usize;
    static mut PATH: [c_char; ROOM] = [0; _];
    // SAFETY: `dladdr` finds any of our own functions, and the loader's lock guards `PATH`.
    unsafe {
        let mut own = core::mem::zeroed();
        libc::dladdr(installed as *const _, &mut own);
        let directory = CStr::from_ptr(own.dli_fname).to_bytes().rsplitn(3, |&byte| byte == b'/');
        let length = directory.last().unwrap_or_default().len() as libc::c_int;
        let path = (&raw mut PATH).cast();
        libc::snprintf(path, ROOM, c"%.*s/%s".as_ptr(), length, own.dli_fname, name.as_ptr());
        CStr::from_ptr(path)
    }
}

fn exists(path: &CStr) -> bool {
    // SAFETY: the path is a string.
    unsafe { libc::access(path.as_ptr(), libc::F_OK) == 0 }
}

#[link(name = "c")]
unsafe extern "C" {
    fn dprintf(descriptor: libc::c_int, format: *const c_char, ...) -> libc::c_int;
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: always allowed.
    unsafe { libc::abort() }
}
