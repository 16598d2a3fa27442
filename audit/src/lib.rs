//! The `LD_AUDIT` library through which `mpiexec` puts Cohort in place of another MPI.
//!
//! The loader asks it about every library before looking at any run path, at start-up and in
//! `dlopen` alike; see rtld-audit(7). It is in every process of a job, so it asks for no symbol
//! bindings, which would slow calls down. Nor does it use libc: it would get a second copy, which
//! takes 0.3 ms to load and blinds Valgrind.

// Only the `audit` profile aborts on panic, as a library without `std` must.
#![cfg_attr(panic = "abort", no_std)]

#[cfg(panic = "abort")]
mod bare;
mod elf;
mod names;
mod process;
mod system;
mod text;
mod thread_storage;

use core::ffi::{CStr, c_char, c_int, c_long, c_uint};

use elf::Elf;
use names::Rule;
use process::Start;
use system::File;
use text::Text;

const LA_SER_DEFAULT: c_uint = 0x40;
const LA_ACT_CONSISTENT: c_uint = 0;
const LM_ID_BASE: c_long = 0;

#[repr(C)]
struct LinkMap {
    address: usize,
    path: *const c_char,
}

struct State {
    /// Until the libraries that the program starts with are loaded.
    start: Option<Start>,
    thread_storage: usize,
    /// Cohort's `lib/`.
    directory: Text,
    answer: Text,
}

/// # Safety
/// Each of the functions that the loader calls, which it does one at a time, may ask once.
unsafe fn state() -> &'static mut State {
    static mut STATE: State =
        State { start: None, thread_storage: 0, directory: Text::EMPTY, answer: Text::EMPTY };
    let state = &raw mut STATE;
    // SAFETY: passed on from the caller.
    unsafe { &mut *state }
}

#[used]
#[unsafe(link_section = ".init_array")]
static BEGIN: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = begin;

extern "C" fn begin(_: c_int, arguments: *const *const c_char, environment: *const *const c_char) {
    // SAFETY: the loader calls this.
    let (state, start) = (unsafe { state() }, Start { arguments, environment });
    let mut libraries = start.variable(b"LD_AUDIT=").rsplit(|&byte| byte == b':');
    let directory = libraries.find_map(|library| library.strip_suffix(b"cohort/audit.so"));
    state.directory = Text::join(directory.as_slice()).unwrap_or(Text::EMPTY);
    state.start = Some(start);
}

#[unsafe(no_mangle)]
extern "C" fn la_version(loader: c_uint) -> c_uint {
    loader.min(2)
}

/// Is given a library's name as it was asked for, and then each path at which it may be.
/// Returns the one to use instead, or null for none.
#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: usize, step: c_uint) -> *const c_char {
    // SAFETY: the loader calls this, with a string.
    let (state, path) = unsafe { (state(), CStr::from_ptr(name)) };
    let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let rule = match names::rule(file) {
        Some(Rule::BySoname) if file != path.to_bytes() => {
            Elf::open(path).and_then(|library| names::rule(&library.soname()?))
        }
        rule => rule,
    };
    let exists = |path: &CStr| File::open(path).is_some();
    let installed =
        |name: &str| Text::join(&[state.directory.as_c_str().to_bytes(), name.as_bytes()]);
    let answer = match rule {
        Some(Rule::Replace(ours)) => installed(ours),
        Some(Rule::ReplaceIfBuilt(ours))
            if installed(ours).is_some_and(|it| exists(it.as_c_str())) =>
        {
            installed(ours)
        }
        // The default directories are the last that the loader tries.
        Some(Rule::FillIn) if step == LA_SER_DEFAULT && !exists(path) => {
            installed("cohort/libempty.so")
        }
        Some(Rule::Refuse) => {
            let reason = b" is an MPI library whose binary interface Cohort does not serve; \
                rebuild the program, or pass -no-substitute to mpiexec\n";
            Text::join(&[b"cohort: ", path.to_bytes(), reason]).inspect(system::complain);
            None
        }
        _ => return name,
    };
    let Some(answer) = answer else { return core::ptr::null() };
    state.answer = answer;
    state.answer.as_c_str().as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(library: &LinkMap, namespace: c_long, _: usize) -> c_uint {
    // SAFETY: the loader calls this, and a link map holds a string.
    let (state, path) = unsafe { (state(), CStr::from_ptr(library.path)) };
    if let (Some(start), LM_ID_BASE) = (state.start, namespace) {
        state.thread_storage += Elf::open(path).map_or(0, |library| library.thread_storage());
        thread_storage::make_room(start, state.thread_storage);
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_activity(_: usize, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT {
        // SAFETY: the loader calls this.
        unsafe { state() }.start = None;
    }
}
