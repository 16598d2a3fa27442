//! Undoes a side effect of being audited.
//!
//! With any audit library, glibc fixes the size of each thread's static storage before it loads the
//! program's libraries, which must then fit in a reserve of under 2 KiB. A tunable enlarges the
//! reserve, but takes that much from every thread's stack, so no one value suits all programs.
//! A program that needs more therefore starts again with just enough, before any of its code has run.

use crate::process::Start;
use crate::system;
use crate::text::Text;

const TUNABLES: &[u8] = b"GLIBC_TUNABLES=";
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";
/// The tunable's default, and also what start-up may take from the rest of the reserve.
const SPARE: usize = 512;
const MOST_VARIABLES: usize = 8192;

/// Returns if there is room already, or if none can be made: the libraries may yet fit.
pub fn make_room(start: Start, bytes: usize) {
    if bytes > reserve(start).unwrap_or(SPARE).saturating_add(SPARE) && can_restart(start) {
        restart(start, bytes + SPARE);
    }
}

fn reserve(start: Start) -> Option<usize> {
    let mut settings = start.variable(TUNABLES).rsplit(|&byte| byte == b':');
    let value = str::from_utf8(settings.find_map(|setting| setting.strip_prefix(TUNABLE))?).ok()?;
    value.strip_prefix("0x").map_or(value.parse(), |hex| usize::from_str_radix(hex, 16)).ok()
}

/// A program that was started through Valgrind, or by naming the loader, would start without it.
fn can_restart(start: Start) -> bool {
    let mut preloaded = start.variable(b"LD_PRELOAD=").split(|&byte| byte == b'/');
    !preloaded.any(|part| part.starts_with(b"vgpreload_")) && !start.is_of_the_loader()
}

#[cold]
#[inline(never)]
fn restart(start: Start, reserve: usize) -> Option<()> {
    let digit = |place| b"0123456789abcdef"[reserve >> (60 - 4 * place) & 0xf];
    let digits: [u8; 16] = core::array::from_fn(digit);
    let others = start.variable(TUNABLES);
    let separator: &[u8] = if others.is_empty() { b"" } else { b":" };
    let tunables = Text::join(&[TUNABLES, others, separator, TUNABLE, b"0x", &digits])?;

    let mut environment = [core::ptr::null(); MOST_VARIABLES + 1];
    let mut places = environment[..MOST_VARIABLES].iter_mut();
    let kept = start.variables().filter(|entry| !entry.to_bytes().starts_with(TUNABLES));
    for entry in kept.map(|entry| entry.as_ptr()).chain([tunables.as_c_str().as_ptr()]) {
        *places.next()? = entry;
    }
    // SAFETY: both are arrays of strings that end in a null.
    unsafe { system::restart(start.arguments, environment.as_ptr()) };
    None
}
