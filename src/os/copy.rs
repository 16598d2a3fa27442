//! Copying into memory that another core will read.

use std::arch::asm;

/// Below this, starting the string instruction costs more than it saves.
pub const WORTHWHILE: usize = 512;

/// Ordinary stores first fetch each line from the core that read it last. x86's string copy
/// overwrites whole lines instead, which is three times as fast between distant cores.
#[inline]
pub fn overwrite(destination: &mut [u8], source: &[u8]) {
    assert_eq!(destination.len(), source.len());
    #[cfg(target_arch = "x86_64")]
    // SAFETY: both slices are that long, and they cannot overlap.
    unsafe {
        asm!(
            "rep movsb",
            inout("rcx") source.len() => _,
            inout("rdi") destination.as_mut_ptr() => _,
            inout("rsi") source.as_ptr() => _,
            options(nostack, preserves_flags),
        );
    }
    #[cfg(not(target_arch = "x86_64"))]
    destination.copy_from_slice(source);
}

macro_rules! prefetches {
    ($($(#[$doc:meta])* $name:ident: $x86_64:literal, $aarch64:literal, $s390x:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(line: *const u8) {
            // SAFETY: a prefetch has no effect on memory, and never faults.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                asm!($x86_64, in(reg) line, options(readonly, nostack, preserves_flags));
                #[cfg(target_arch = "aarch64")]
                asm!($aarch64, in(reg) line, options(readonly, nostack, preserves_flags));
                #[cfg(target_arch = "s390x")]
                asm!($s390x, in(reg_addr) line, options(readonly, nostack, preserves_flags));
            }
        }
    )*};
}

prefetches! {
    /// Starts to fetch a line, so that a later load need not wait. Any address will do.
    foresee: "prefetcht0 [{}]", "prfm pldl1keep, [{}]", "pfd 1, 0({})";
    /// The same for a later store.
    claim: "prefetchw [{}]", "prfm pstl1keep, [{}]", "pfd 2, 0({})";
}
