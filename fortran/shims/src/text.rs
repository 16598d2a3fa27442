//! Strings. Fortran's have a length and are padded with blanks; C's end with a zero.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use crate::{Abi, Args, Made, Pass, Raw, Sentinel, array};

/// The most that a call writes unless it is told a size: `MPI_MAX_LIBRARY_VERSION_STRING`.
const LONGEST: usize = 8192;
/// What a buffer holds while the call has written nothing. It is no text in UTF-8.
const UNWRITTEN: &CStr = c"\xff";

fn without_padding(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

fn trimmed(text: &[u8]) -> &[u8] {
    without_padding(&text[text.iter().take_while(|&&byte| byte == b' ').count()..])
}

fn terminated(text: &[u8]) -> Vec<u8> {
    [text, &[0]].concat()
}

/// Element `index` of an array of strings.
unsafe fn element<'call>(strings: Raw, length: u32, index: usize) -> &'call [u8] {
    // SAFETY: the caller has an array that is long enough.
    unsafe { array(strings.byte_add(index * length as usize), length as c_int) }
}

pub struct TextOut<'call> {
    in_fortran: &'call mut [u8],
    in_c: Vec<u8>,
}

impl Pass for TextOut<'_> {
    type C = Raw;

    fn pass(&mut self) -> Raw {
        self.in_c.as_mut_ptr().cast()
    }
}

impl Drop for TextOut<'_> {
    fn drop(&mut self) {
        // SAFETY: a string is there, whether or not the call wrote one.
        let text = unsafe { CStr::from_ptr(self.in_c.as_ptr().cast()) };
        if text != UNWRITTEN {
            let padded = text.to_bytes().iter().chain(std::iter::repeat(&b' '));
            self.in_fortran.iter_mut().zip(padded).for_each(|(place, byte)| *place = *byte);
        }
    }
}

/// C's array of pointers to `items`, with a null one after them.
pub struct List<T> {
    _items: Vec<T>,
    pointers: Made<Raw>,
}

impl<T: Pass<C = Raw>> List<T> {
    fn of(items: impl Iterator<Item = T>) -> Self {
        let mut items: Vec<_> = items.collect();
        let pointers = Made::Array(items.iter_mut().map(T::pass).chain([null_mut()]).collect());
        Self { _items: items, pointers }
    }

    fn null() -> Self {
        Self { _items: Vec::new(), pointers: Made::Not(null_mut()) }
    }
}

impl<T> Pass for List<T> {
    type C = Raw;

    fn pass(&mut self) -> Raw {
        self.pointers.pass()
    }
}

type Words = List<Made<u8>>;

/// Every `step`th string from `first` on, up to a blank one.
unsafe fn arguments<A: Abi>(strings: Raw, length: u32, first: usize, step: usize) -> Words {
    let trim = if A::TRIMS_ARGUMENTS { trimmed } else { without_padding };
    // SAFETY: the caller's array has a blank string.
    let words = (first..).step_by(step).map(|at| trim(unsafe { element(strings, length, at) }));
    List::of(words.take_while(|word| !word.is_empty()).map(|word| Made::Array(terminated(word))))
}

impl<A: Abi> Args<A> {
    /// A name, in which leading blanks count.
    pub unsafe fn text(text: Raw, length: u32) -> Made<u8> {
        // SAFETY: see `Args`.
        Made::Array(terminated(without_padding(unsafe { element(text, length, 0) })))
    }

    /// A key, a value or a command, in which they do not.
    pub unsafe fn word(text: Raw, length: u32) -> Made<u8> {
        // SAFETY: see `Args`.
        Made::Array(terminated(trimmed(unsafe { element(text, length, 0) })))
    }

    /// `room` is the size that the call is told, if any.
    pub unsafe fn text_out<'call>(text: Raw, length: u32, room: c_int) -> TextOut<'call> {
        let mut in_c = Vec::with_capacity(LONGEST.max(room.max(0) as usize + 1));
        in_c.extend(UNWRITTEN.to_bytes_with_nul());
        // SAFETY: see `Args`.
        TextOut { in_fortran: unsafe { array(text, length as c_int) }, in_c }
    }

    pub unsafe fn commands(commands: Raw, length: u32, count: c_int) -> Words {
        // SAFETY: see `Args`.
        let command = |at| unsafe { Self::word(commands.byte_add(at * length as usize), length) };
        List::of((0..count.max(0) as usize).map(command))
    }

    /// The arguments of `count` commands, which is one or none.
    pub unsafe fn argv(argv: Raw, length: u32, count: c_int) -> Words {
        if count == 0 || A::is(Sentinel::ArgvNull, argv) {
            return List::null();
        }
        // SAFETY: see `Args`.
        unsafe { arguments::<A>(argv, length, 0, 1) }
    }

    /// A matrix with a row for each command.
    pub unsafe fn argvs(argvs: Raw, length: u32, count: c_int) -> List<Words> {
        if A::is(Sentinel::ArgvsNull, argvs) {
            return List::null();
        }
        let rows = count.max(0) as usize;
        // SAFETY: see `Args`.
        List::of((0..rows).map(|row| unsafe { arguments::<A>(argvs, length, row, rows) }))
    }
}
