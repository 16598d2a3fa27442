//! Undoes a side effect of being audited.
//!
//! With any audit library, glibc fixes the size of each thread's static storage before it loads the
//! program's libraries, which must then fit in a reserve of under 2 KiB. A tunable enlarges the
//! reserve, but takes that much from every thread's stack, so no one value suits all programs.
//! A program that needs more therefore starts again with just enough, before any of its code has run.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};

use crate::elf::Elf;

const TUNABLES: &CStr = c"GLIBC_TUNABLES";
const TUNABLE: &CStr = c"glibc.rtld.optional_static_tls=";
/// The tunable's default, and also what start-up may take from the rest of the reserve.
const SPARE: u64 = 512;

/// The program's arguments, until it is too late to start again.
static ARGUMENTS: AtomicPtr<*const c_char> = AtomicPtr::new(null_mut());
static NEEDED: AtomicU64 = AtomicU64::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static KEEP_ARGUMENTS: extern "C" fn(c_int, *mut *const c_char) = {
    extern "C" fn keep(_count: c_int, arguments: *mut *const c_char) {
        ARGUMENTS.store(arguments, Relaxed);
    }
    keep
};

/// All of the libraries that the program starts with are loaded.
pub fn settle() {
    ARGUMENTS.store(null_mut(), Relaxed);
}

pub fn make_room_for(library: &CStr) {
    if ARGUMENTS.load(Relaxed).is_null() {
        return;
    }
    let bytes = Elf::open(library).map_or(0, |library| library.thread_storage());
    let needed = NEEDED.fetch_add(bytes, Relaxed) + bytes;
    if needed > reserve().saturating_add(SPARE) && can_restart() {
        restart(needed + SPARE);
    }
}

fn variable(name: &CStr) -> &'static CStr {
    // SAFETY: nothing changes the environment while the program is being loaded.
    unsafe { libc::getenv(name.as_ptr()).as_ref().map_or(c"", |value| CStr::from_ptr(value)) }
}

fn reserve() -> u64 {
    let mut settings = variable(TUNABLES).to_bytes().rsplit(|&byte| byte == b':');
    let value = settings.find_map(|setting| setting.strip_prefix(TUNABLE.to_bytes()));
    // SAFETY: the value lies in a string.
    value.map_or(SPARE, |value| unsafe { libc::strtoull(value.as_ptr().cast(), null_mut(), 0) })
}

/// A program that was started through Valgrind, or by naming the loader, would start without it.
fn can_restart() -> bool {
    // SAFETY: both are strings, and any key may be asked for.
    unsafe {
        libc::strstr(variable(c"LD_PRELOAD").as_ptr(), c"/vgpreload_".as_ptr()).is_null()
            && libc::getauxval(libc::AT_BASE) != 0
    }
}

/// Returns if that fails, since the libraries may yet fit.
fn restart(reserve: u64) {
    const ROOM: usize = libc::PATH_MAX as usize;
    let (mut tunables, mut program) = ([0; ROOM], [0; ROOM]);
    let others = variable(TUNABLES);
    let separator = if others.is_empty() { c"" } else { c":" };
    let [others, separator, tunable] = [others, separator, TUNABLE].map(CStr::as_ptr);
    // SAFETY: the format fits its arguments, both buffers end in a zero, and `ARGUMENTS` in a null.
    unsafe {
        let format = c"%s%s%s%llu".as_ptr();
        let length = libc::snprintf(
            tunables.as_mut_ptr(),
            ROOM,
            format,
            others,
            separator,
            tunable,
            reserve,
        );
        libc::readlink(c"/proc/self/exe".as_ptr(), program.as_mut_ptr(), ROOM - 1);
        if (length as usize) < ROOM && libc::setenv(TUNABLES.as_ptr(), tunables.as_ptr(), 1) == 0 {
            libc::execv(program.as_ptr(), ARGUMENTS.load(Relaxed));
        }
    }
    settle();
}
