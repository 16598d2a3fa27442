//! What the kernel gave this process to start with. The program may overwrite it once it runs.

use core::ffi::{CStr, c_char};

#[derive(Clone, Copy)]
pub struct Start {
    pub arguments: *const *const c_char,
    pub environment: *const *const c_char,
}

impl Start {
    /// Each as `NAME=VALUE`.
    pub fn variables(self) -> impl Iterator<Item = &'static CStr> {
        // SAFETY: the environment is an array of strings that ends in a null.
        (0..).map_while(move |index| unsafe {
            self.environment.add(index).read().as_ref().map(|text| CStr::from_ptr(text))
        })
    }

    /// `name` ends in `=`.
    pub fn variable(self, name: &[u8]) -> &'static [u8] {
        self.variables().find_map(|entry| entry.to_bytes().strip_prefix(name)).unwrap_or_default()
    }

    /// Whether the kernel was asked to run the loader, with the program as an argument.
    pub fn is_of_the_loader(self) -> bool {
        let vector =
            self.environment.wrapping_add(self.variables().count() + 1).cast::<[usize; 2]>();
        // SAFETY: the auxiliary vector follows the environment, and its last key is zero.
        let entries = (0..).map(|index| unsafe { vector.add(index).read() });
        let no_loader = [linux_raw_sys::auxvec::AT_BASE as usize, 0];
        entries.take_while(|&[key, _]| key != 0).any(|entry| entry == no_loader)
    }
}
