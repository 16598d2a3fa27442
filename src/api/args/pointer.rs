//! Arguments passed by address: results, arrays and callbacks.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use super::{Name, decode};
use crate::error::Result;
use crate::{constant, ensure, error, fail};

/// A place to put a result; an in-out value is a `&mut T`. `Option<Out<T>>` allows null.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline(always)]
    pub(super) fn checked(pointer: *mut T, name: Name) -> Result<Self> {
        let Some(pointer) = NonNull::new(pointer) else { fail!(Arg, "{name} is a null pointer") };
        Ok(Self(pointer))
    }

    #[inline(always)]
    pub fn set(&self, value: impl Into<T>) {
        // SAFETY: see `Decode`.
        unsafe { self.0.write(value.into()) }
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: see `Decode`.
        unsafe { self.0.read() }
    }
}

/// An `int *` in the plain form of a call, and a 64-bit one in the large-count form.
pub enum CountOut {
    Int { out: Out<c_int>, undefined: c_int },
    Wide { out: Out<i64>, undefined: c_int },
}

impl CountOut {
    /// Stores `MPI_UNDEFINED` for `None`, and for a value that does not fit.
    pub fn set_or_undefined(&self, value: Option<i64>) {
        match *self {
            Self::Int { ref out, undefined } => {
                out.set(value.and_then(|value| c_int::try_from(value).ok()).unwrap_or(undefined));
            }
            Self::Wide { ref out, undefined } => out.set(value.unwrap_or(undefined.into())),
        }
    }

    pub fn set(&self, value: i64) -> Result {
        let fits = matches!(self, Self::Wide { .. }) || c_int::try_from(value).is_ok();
        ensure!(fits, ValueTooLarge, "{value} does not fit an int: use the call's _c form");
        self.set_or_undefined(Some(value));
        Ok(())
    }

    pub fn get(&self) -> i64 {
        match self {
            Self::Int { out, .. } => out.get().into(),
            Self::Wide { out, .. } => out.get(),
        }
    }
}

/// An array whose length follows from other arguments. It may be null when that length is 0.
pub struct Array<T> {
    start: *mut T,
    pub name: Name,
}

impl<T> Array<T> {
    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    #[inline(always)]
    fn checked(&self, len: usize) -> Result<NonNull<[T]>> {
        let start =
            if len == 0 { NonNull::dangling() } else { Out::checked(self.start, self.name)?.0 };
        Ok(NonNull::slice_from_raw_parts(start, len))
    }

    #[inline(always)]
    pub fn read(&self, len: usize) -> Result<&[T]> {
        // SAFETY: see `Decode`.
        Ok(unsafe { self.checked(len)?.as_ref() })
    }

    #[inline(always)]
    pub fn write(&mut self, len: usize) -> Result<&mut [T]> {
        // SAFETY: see `Decode`.
        Ok(unsafe { self.checked(len)?.as_mut() })
    }
}

impl<T> Array<*mut T> {
    /// The array that an element points to. Those of a null array are null.
    pub fn row(&self, index: usize) -> Array<T> {
        let start = self.read(index + 1).map_or(std::ptr::null_mut(), |rows| rows[index]);
        Array { start, name: self.name }
    }
}

/// An array of `int` in the plain form of a call, and of 64-bit values in the large-count form.
pub enum Counts {
    Int(Array<c_int>),
    Wide(Array<i64>),
}

impl Counts {
    pub fn name(&self) -> Name {
        match self {
            Self::Int(array) => array.name,
            Self::Wide(array) => array.name,
        }
    }

    pub fn read(&self, len: usize) -> Result<impl ExactSizeIterator<Item = i64> + Clone> {
        let (ints, wides) = match self {
            Self::Int(array) => (array.read(len)?, &[][..]),
            Self::Wide(array) => (&[][..], array.read(len)?),
        };
        Ok((0..len).map(|index| ints.get(index).map_or_else(|| wides[index], |&int| int.into())))
    }
}

/// A C function pointer of type `F`, which may be null.
pub struct Callback<F> {
    pub function: Option<F>,
    name: Name,
}

impl<F> Callback<F> {
    pub fn required(self) -> Result<F> {
        self.function.ok_or_else(|| error!(Arg, "{} is a null pointer", self.name))
    }
}

pub type Destructor = unsafe extern "C" fn(*mut c_void);

/// A callback's `extra_state`, which is destroyed after the callback's last use.
pub struct ExtraState {
    address: usize,
    destructor: Option<Destructor>,
}

impl ExtraState {
    pub fn new(state: *mut c_void, destructor: Callback<Destructor>) -> Self {
        Self { address: state.expose_provenance(), destructor: destructor.function }
    }

    pub fn pointer(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for ExtraState {
    fn drop(&mut self) {
        // SAFETY: the program gave us this function and its state.
        self.destructor.inspect(|destructor| unsafe { destructor(self.pointer()) });
    }
}

decode! {
    impl<A, T> *mut T => Out<T>, |pointer, name| Out::checked(pointer, name);
    impl<A, T> *mut T => Option<Out<T>>, |pointer, _| Ok(NonNull::new(pointer).map(Out));
    // SAFETY: see `Decode`.
    impl<A, T> *mut T => &mut T, |pointer, name| Ok(unsafe { Out::checked(pointer, name)?.0.as_mut() });
    // The standard spells `void **` as `void *`.
    impl<A> *mut c_void => Out<*mut c_void>, |pointer, name| Out::checked(pointer.cast(), name);
    impl<A> *mut c_int => CountOut, |pointer, name| {
        Ok(Self::Int { out: Out::checked(pointer, name)?, undefined: constant!(A, MPI_UNDEFINED) })
    };
    impl<A> *mut i64 => CountOut, |pointer, name| {
        Ok(Self::Wide { out: Out::checked(pointer, name)?, undefined: constant!(A, MPI_UNDEFINED) })
    };
    impl<A, T> *mut T => Array<T>, |start, name| Ok(Self { start, name });
    impl<A> *mut c_void => Array<u8>, |start, name| Ok(Self { start: start.cast(), name });
    impl<A> *mut c_int => Counts, |start, name| Ok(Self::Int(Array { start, name }));
    impl<A> *mut i64 => Counts, |start, name| Ok(Self::Wide(Array { start, name }));
    impl<A, F> *mut c_void => Callback<F>, |pointer, name| {
        const { assert!(size_of::<Option<F>>() == size_of::<*mut c_void>()) };
        // SAFETY: the body declares `F` as the standard does.
        Ok(Self { function: unsafe { std::mem::transmute_copy(&pointer) }, name })
    };
}
