//! String arguments. They are bytes: MPI gives them no encoding.

use std::ffi::{CStr, c_char};

use super::{Array, Decode, Out, decode};
use crate::error::Result;

pub struct TextOut(Array<c_char>);

impl TextOut {
    /// Stores what fits of `text` in `capacity` bytes with a terminator, and returns its length.
    pub fn set(&mut self, text: &[u8], capacity: usize) -> Result<usize> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(0) };
        let text = &text[..text.len().min(room)];
        for (place, &byte) in self.0.write(text.len() + 1)?.iter_mut().zip(text.iter().chain(&[0]))
        {
            *place = byte as c_char;
        }
        Ok(text.len())
    }
}

impl Array<c_char> {
    /// A string that is checked only where it matters, as at the root.
    pub fn text(&self) -> Result<&CStr> {
        // SAFETY: see `Decode`.
        self.read(1).map(|_| unsafe { CStr::from_ptr(self.as_ptr()) })
    }
}

impl Array<*mut c_char> {
    /// The strings before a null pointer. A null array has none.
    pub fn arguments(&self) -> impl Iterator<Item = &CStr> {
        let pointers = (0..).map(|index| self.row(index).as_ptr());
        // SAFETY: see `Decode`.
        pointers.map_while(|text| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }))
    }

    /// The first `len` strings, or those before a null pointer.
    pub fn texts(&self, len: usize) -> Result<impl Iterator<Item = &CStr>> {
        let pointers = self.read(len)?.iter().take_while(|pointer| !pointer.is_null());
        // SAFETY: see `Decode`.
        Ok(pointers.map(|&pointer| unsafe { CStr::from_ptr(pointer) }))
    }
}

decode! {
    impl<A> *mut c_char => &CStr, |pointer, name| {
        Out::checked(pointer, name)?;
        // SAFETY: see `Decode`.
        Ok(unsafe { CStr::from_ptr(pointer) })
    };
    // SAFETY: passed on from the caller.
    impl<A> *mut c_char => TextOut, |pointer, name| unsafe { Decode::<A, _>::decode(pointer, name) }.map(Self);
}
