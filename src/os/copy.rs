//! Copying into memory that another core will read.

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
        std::arch::asm!(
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
