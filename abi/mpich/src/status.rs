use std::ffi::c_int;

use cohort::api::abi::StatusLayout;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Status {
    bytes_low: u32,
    bytes_high_and_cancelled: u32,
    source: c_int,
    tag: c_int,
    error: c_int,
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
        (self.bytes_high_and_cancelled as usize >> 1) << 32 | self.bytes_low as usize
    }

    fn cancelled(&self) -> bool {
        self.bytes_high_and_cancelled & 1 == 1
    }

    fn set_hidden(&mut self, bytes: usize, cancelled: bool) {
        self.bytes_low = bytes as u32;
        self.bytes_high_and_cancelled = ((bytes >> 32) as u32) << 1 | u32::from(cancelled);
    }
}
