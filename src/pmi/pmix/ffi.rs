//! The part of PMIx's binary interface that we use, which is the same in versions 2 to 6.

use std::ffi::{CStr, c_char, c_int};

use crate::ensure;
use crate::error::Result;

pub type Status = c_int;
pub const SUCCESS: Status = 0;
pub const SCOPE_GLOBAL: u8 = 3;
pub const RANK_WILDCARD: u32 = u32::MAX - 1;

const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Proc {
    pub namespace: [u8; 256],
    pub rank: u32,
}

impl Proc {
    pub const BLANK: Self = Self { namespace: [0; 256], rank: 0 };
}

#[repr(C)]
pub struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
union Data {
    flag: bool,
    number: u32,
    string: *const c_char,
    widest: [usize; 3],
}

impl Value {
    pub const BLANK: Self = Self { kind: 0, data: Data { widest: [0; 3] } };
    pub const TRUE: Self = Self { kind: BOOL, data: Data { flag: true } };

    /// It points into `text`.
    pub fn string(text: &CStr) -> Self {
        Self { kind: STRING, data: Data { string: text.as_ptr() } }
    }

    /// A number or a string, as text.
    ///
    /// # Safety
    /// The library has filled this in. Its string is freed.
    pub unsafe fn take(&self) -> Option<String> {
        // SAFETY: the kind says which field is set, and the library gets strings from `malloc`.
        unsafe {
            match self.kind {
                UINT32 => Some(self.data.number.to_string()),
                STRING if !self.data.string.is_null() => {
                    let text = CStr::from_ptr(self.data.string).to_string_lossy().into_owned();
                    libc::free(self.data.string.cast_mut().cast());
                    Some(text)
                }
                _ => None,
            }
        }
    }
}

/// The library reads all of a key's array, whatever its length.
#[repr(C)]
pub struct Key([u8; 512]);

impl Key {
    pub fn new(text: &str) -> Result<Self> {
        let mut key = [0; 512];
        ensure!(text.len() < key.len(), Arg, "'{text}' is too long for a PMIx key");
        key[..text.len()].copy_from_slice(text.as_bytes());
        Ok(Self(key))
    }
}

#[repr(C)]
pub struct Info {
    pub key: Key,
    pub flags: u32,
    pub value: Value,
}

#[repr(C)]
pub struct Published {
    pub publisher: Proc,
    pub key: Key,
    pub value: Value,
}

macro_rules! library {
    ($($field:ident = $symbol:literal ($($parameter:ty),*) -> $result:ty;)*) => {
        pub struct Library {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Library {
            /// It stays loaded.
            pub fn load(path: &str) -> Result<Self, libloading::Error> {
                // SAFETY: each symbol has the type that the PMIx standard gives it.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new(path)?));
                    Ok(Self { $($field: *library.get($symbol.to_bytes_with_nul())?,)* })
                }
            }
        }
    };
}

library! {
    init = c"PMIx_Init" (&mut Proc, Option<&Info>, usize) -> Status;
    finalize = c"PMIx_Finalize" (Option<&Info>, usize) -> Status;
    abort = c"PMIx_Abort" (c_int, *const c_char, Option<&Proc>, usize) -> Status;
    put = c"PMIx_Put" (u8, &Key, &Value) -> Status;
    commit = c"PMIx_Commit" () -> Status;
    fence = c"PMIx_Fence" (&Proc, usize, Option<&Info>, usize) -> Status;
    get = c"PMIx_Get" (&Proc, &Key, Option<&Info>, usize, &mut *mut Value) -> Status;
    publish = c"PMIx_Publish" (&Info, usize) -> Status;
    lookup = c"PMIx_Lookup" (&mut Published, usize, Option<&Info>, usize) -> Status;
    unpublish = c"PMIx_Unpublish" (&[Option<&Key>; 2], Option<&Info>, usize) -> Status;
    error_string = c"PMIx_Error_string" (Status) -> *const c_char;
}
