//! What tells one binary interface from another.

use std::ffi::c_int;

use super::kinds::Kind;
use crate::handle::Id;

pub trait Abi: Copy + Send + Sync + 'static {
    const NAME: &str;
    /// The version of the standard ABI, if this is that one.
    const STANDARD_VERSION: Option<(c_int, c_int)>;
    /// The header's constants by name; [`constant!`](crate::constant) reads them at compile time.
    const CONSTANTS: Constants;
    /// The C type of most handles. Those of files and of `MPI_T` are pointers everywhere.
    type Handle: Word;
    type Status: StatusLayout;

    /// Gives [`Id::INVALID`] for a value that no handle of this kind can have.
    fn decode<K: Kind>(handle: usize) -> Id;
    fn encode<K: Kind>(id: Id) -> usize;

    /// The `int` that stands for a handle, as in Fortran.
    #[inline(always)]
    fn to_int<K: Kind>(handle: usize) -> c_int {
        handle as c_int
    }

    #[inline(always)]
    fn from_int<K: Kind>(number: c_int) -> usize {
        number.widen()
    }

    fn unweighted() -> *const c_int;
    fn weights_empty() -> *const c_int;
    fn all_pvar_handles() -> usize;
    /// The addresses of Fortran's `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`, in both forms.
    fn ignored_fortran_statuses() -> [usize; 4];
}

pub trait Word: Copy + Send + Sync + 'static {
    fn widen(self) -> usize;
    fn narrow(word: usize) -> Self;
}

impl Word for c_int {
    #[inline(always)]
    fn widen(self) -> usize {
        self as u32 as usize
    }

    #[inline(always)]
    fn narrow(word: usize) -> Self {
        word as Self
    }
}

impl Word for usize {
    #[inline(always)]
    fn widen(self) -> usize {
        self
    }

    #[inline(always)]
    fn narrow(word: usize) -> Self {
        word
    }
}

/// `MPI_Status`: three public fields, and a byte count and a flag kept in the ABI's own way.
pub trait StatusLayout: Copy + Default + 'static {
    fn source(&mut self) -> &mut c_int;
    fn tag(&mut self) -> &mut c_int;
    fn error(&mut self) -> &mut c_int;
    fn bytes(&self) -> usize;
    fn cancelled(&self) -> bool;
    fn set_hidden(&mut self, bytes: usize, cancelled: bool);
}

/// A status that has the public fields first.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PlainStatus<Spare> {
    source: c_int,
    tag: c_int,
    error: c_int,
    cancelled: c_int,
    /// A status is aligned only as an `int` is.
    bytes: [u8; 8],
    spare: Spare,
}

impl<Spare: Copy + Default + 'static> StatusLayout for PlainStatus<Spare> {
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

pub type Constants = &'static [(&'static str, i64)];

/// Defines `CONSTANTS` from groups of `"C type" { NAME = value, }`.
#[macro_export]
macro_rules! constants {
    ($($c_type:literal { $($name:ident = $value:literal,)* })*) => {
        pub const CONSTANTS: $crate::api::abi::Constants = &[$($((stringify!($name), $value),)*)*];
    };
}

/// `constant!(A, MPI_ANY_TAG)` is that `int` under the ABI `A`.
#[macro_export]
macro_rules! constant {
    ($abi:ty, $name:ident) => {
        $crate::constant!($abi, $name as std::ffi::c_int)
    };
    ($abi:ty, $name:ident as $type:ty) => {
        const {
            let constants = <$abi as $crate::api::abi::Abi>::CONSTANTS;
            $crate::api::abi::lookup(constants, stringify!($name)).unwrap() as $type
        }
    };
}

pub const fn lookup(constants: Constants, name: &str) -> Option<i64> {
    let name = name.as_bytes();
    let mut index = 0;
    while index < constants.len() {
        let candidate = constants[index].0.as_bytes();
        if candidate.len() == name.len() {
            let mut rest = name.len();
            while rest > 0 && candidate[rest - 1] == name[rest - 1] {
                rest -= 1;
            }
            if rest == 0 {
                return Some(constants[index].1);
            }
        }
        index += 1;
    }
    None
}

/// An engine enum whose variants are `int` constants in C. [`c_enum!`](crate::c_enum) implements it.
pub trait CEnum: Sized {
    fn to_c<A: Abi>(&self) -> c_int;
    fn from_c<A: Abi>(value: c_int) -> Option<Self>;
}

/// `c_enum!(Order { C = MPI_ORDER_C, Fortran = MPI_ORDER_FORTRAN })`
#[macro_export]
macro_rules! c_enum {
    ($type:ty { $($variant:ident = $name:ident),* $(,)? }) => {
        impl $crate::api::abi::CEnum for $type {
            fn to_c<A: $crate::api::abi::Abi>(&self) -> std::ffi::c_int {
                match self { $(Self::$variant => $crate::constant!(A, $name)),* }
            }

            fn from_c<A: $crate::api::abi::Abi>(value: std::ffi::c_int) -> Option<Self> {
                $(if value == $crate::constant!(A, $name) { return Some(Self::$variant) })*
                None
            }
        }
    };
}

/// Decodes a handle that has `CREATED` above the id.
#[inline(always)]
pub fn created<const CREATED: usize>(handle: usize) -> Option<Id> {
    if handle >> Id::BITS != CREATED >> Id::BITS {
        return None;
    }
    let id = Id::from_bits((handle - CREATED) as u32);
    Some(if id.is_predefined() { Id::INVALID } else { id })
}

/// Handles that are numbers: predefined ones are constants, and the rest have `CREATED` above the id.
pub struct Numbered<A, const CREATED: usize>(std::marker::PhantomData<A>);

impl<A: Abi, const CREATED: usize> Numbered<A, CREATED> {
    #[inline(always)]
    fn predefined<K: Kind>() -> &'static Predefined {
        const { &Predefined::of::<K>(A::CONSTANTS) }
    }

    #[inline(always)]
    pub fn decode<K: Kind>(handle: usize) -> Id {
        match created::<CREATED>(handle) {
            Some(id) => id,
            None => Self::predefined::<K>().decode(handle),
        }
    }

    #[inline(always)]
    pub fn encode<K: Kind>(id: Id) -> usize {
        if id.is_predefined() {
            Self::predefined::<K>().encode(id)
        } else {
            CREATED | id.bits() as usize
        }
    }
}

/// The null and predefined handles of one kind, for an ABI in which they are constants.
struct Predefined {
    /// By [`Id::index`].
    values: [u32; Self::MOST],
    /// An open-addressed hash table.
    slots: [(u32, Id); 2 * Self::MOST],
}

impl Predefined {
    const MOST: usize = 128;

    pub const fn of<K: Kind>(constants: Constants) -> Self {
        let mut table = Self { values: [0; _], slots: [(0, Id::INVALID); _] };
        // The null handle goes in last, so that it displaces no other.
        let mut index = K::PREDEFINED.len() + 1;
        while index > 0 {
            index -= 1;
            let name = if index == 0 { K::NULL } else { K::PREDEFINED[index - 1] };
            if let Some(value) = lookup(constants, name) {
                table.values[index] = value as u32;
                let mut slot = Self::home(value as usize);
                while table.slots[slot as usize].1.bits() != Id::INVALID.bits() {
                    slot = slot.wrapping_add(1);
                }
                table.slots[slot as usize] = (value as u32, Id::predefined(index));
            }
        }
        table
    }

    #[inline(always)]
    const fn home(handle: usize) -> u8 {
        handle.wrapping_add(handle >> 23) as u8
    }

    #[inline(always)]
    pub fn decode(&self, handle: usize) -> Id {
        let (value, id) = self.slots[Self::home(handle) as usize];
        if value as usize == handle { id } else { self.decode_displaced(handle) }
    }

    #[cold]
    fn decode_displaced(&self, handle: usize) -> Id {
        let probes = self.slots.iter().cycle().skip(Self::home(handle).into());
        let mut probes = probes.take_while(|&&(_, id)| id != Id::INVALID);
        probes.find(|&&(value, _)| value as usize == handle).map_or(Id::INVALID, |&(_, id)| id)
    }

    #[inline(always)]
    pub fn encode(&self, id: Id) -> usize {
        self.values.get(id.index()).map_or(u32::MAX as usize, |&value| value as usize)
    }
}
