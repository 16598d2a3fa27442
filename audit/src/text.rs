//! A string that needs no allocator.

use core::ffi::CStr;

pub struct Text([u8; Self::ROOM]);

impl Text {
    pub const ROOM: usize = 4096;
    pub const EMPTY: Self = Self([0; _]);

    /// Is `None` if the parts are too long.
    pub fn join(parts: &[&[u8]]) -> Option<Self> {
        let mut text = Self::EMPTY;
        let mut places = text.0[..Self::ROOM - 1].iter_mut();
        for &byte in parts.iter().copied().flatten() {
            *places.next()? = byte;
        }
        Some(text)
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}
