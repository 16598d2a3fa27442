//! What compiled Rust expects of libc. Volatile accesses keep a loop from becoming a call to itself.

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    crate::system::exit(127)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memcpy(to: *mut u8, from: *const u8, len: usize) -> *mut u8 {
    // SAFETY: the caller gives `len` bytes at each.
    (0..len).for_each(|index| unsafe { to.add(index).write_volatile(*from.add(index)) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memset(to: *mut u8, byte: i32, len: usize) -> *mut u8 {
    // SAFETY: the caller gives `len` bytes.
    (0..len).for_each(|index| unsafe { to.add(index).write_volatile(byte as u8) });
    to
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bcmp(left: *const u8, right: *const u8, len: usize) -> i32 {
    // SAFETY: the caller gives `len` bytes at each.
    (0..len).any(|index| unsafe { left.add(index).read_volatile() != *right.add(index) }).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: the caller gives a string.
    (0..).take_while(|&index| unsafe { text.add(index).read_volatile() != 0 }).count()
}
