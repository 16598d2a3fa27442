use std::ffi::c_int;

use cohort::api::abi::StatusLayout;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Status {
    source: c_int,
    tag: c_int,
    error: c_int,
    cancelled: c_int,
    /// A status is aligned only as an `int` is.
    bytes: [u8; 8],
    spare: [c_int; 2],
}

impl StatusLayout for Status {
    fn source(&mut self) -> &mut c_int {
        &mut self.source
    }

    fn tag(&mut self) -> &mut c_int {
        &mut self.tag
    }

    fn error(&mut self) -> &mut c_int {
        &mut self.error
    }

    fn bytes(&self) -> usize {
        usize::from_ne_bytes(self.bytes)
    }

    fn cancelled(&self) -> bool {
        self.cancelled != 0
    }

    fn set_hidden(&mut self, bytes: usize, cancelled: bool) {
        (self.bytes, self.cancelled) = (bytes.to_ne_bytes(), cancelled.into());
    }
}
