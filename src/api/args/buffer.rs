//! The three arguments that make a buffer: an address, a count and a datatype.

use std::ffi::{c_int, c_void};

use super::{Arg, HandleArg, Name, Section, decode};
use crate::api::abi::Abi;
use crate::api::kinds::{self, Comm, Object};
use crate::datatype::{Buffer, Datatype, Representation};
use crate::error::Result;
use crate::handle::Id;
use crate::sync::Shared;
use crate::{constant, cuda, ensure, fail};

/// No object lies in the first page, so data that seems to start there had a null address.
const LOWEST_ADDRESS: usize = 4096;
/// A header has this much room for a length.
const LONGEST: usize = 1 << 56;

#[derive(Clone, Copy)]
pub struct Address {
    pub pointer: *mut u8,
    pub in_place: bool,
    pub name: Name,
}

#[derive(Clone, Copy)]
pub struct Count(pub Arg<i64>);

impl Count {
    #[inline(always)]
    pub fn get(self) -> Result<usize> {
        let Arg { value, name } = self.0;
        ensure!(value >= 0, Count, "{name} is {value}, which is negative");
        Ok(value as usize)
    }
}

pub type TypeArg<A> = HandleArg<A, kinds::Datatype>;

impl<A: Abi> TypeArg<A> {
    #[inline(always)]
    pub fn committed<'call>(self) -> Result<&'call Shared<Datatype>> {
        let (datatype, name) = (&self.get()?.datatype, self.name);
        ensure!(datatype.is_committed(), Type, "{name} has not been committed");
        Ok(datatype)
    }

    #[inline(always)]
    pub fn predefined<'call>(self) -> Option<&'call Datatype> {
        let id = Some(self.value.id()).filter(|id| id.is_predefined())?;
        Some(&kinds::Datatype::table().get(id)?.datatype)
    }

    /// Like other MPIs, we let an empty buffer have a null datatype.
    #[inline(always)]
    pub fn for_count<'call>(self, count: usize) -> Result<&'call Shared<Datatype>> {
        match self.committed() {
            Err(_) if count == 0 && self.value.id() == Id::NULL => Ok(Datatype::byte()),
            checked => checked,
        }
    }
}

impl Address {
    /// Whether it stands for a Fortran array section with gaps.
    #[inline(always)]
    pub fn has_gaps(self) -> bool {
        Section::at(self.pointer).is_some()
    }

    /// The address of the first element.
    pub fn first(self) -> *mut u8 {
        Section::at(self.pointer).map_or(self.pointer, Section::first)
    }

    /// For memory that is used without a datatype.
    pub fn contiguous(self) -> Result<*mut u8> {
        ensure!(!self.has_gaps(), Buffer, "{} is an array section with gaps", self.name);
        Ok(self.pointer)
    }

    /// The pointer, if it is nothing special and loads and stores reach it.
    #[inline(always)]
    pub fn plain(self) -> Option<*mut u8> {
        let is_special = self.in_place || self.pointer.addr() as isize <= 0;
        (!is_special && matches!(cuda::locate(self.pointer), Ok(None))).then_some(self.pointer)
    }

    /// Refuses `MPI_IN_PLACE` and null, and finds the data of an array section.
    #[cold]
    fn special(self, offset: isize, count: usize, datatype: &Shared<Datatype>) -> Result<Buffer> {
        let Self { pointer, in_place, name } = self;
        ensure!(!in_place, Buffer, "{name} is MPI_IN_PLACE, which is not allowed here");
        if let Some(section) = Section::at(pointer) {
            return section.buffer(name, offset, count, datatype)?.located();
        }
        let base = pointer.wrapping_offset(offset);
        let first = base.wrapping_offset(datatype.true_bounds().lower);
        ensure!(first.addr() >= LOWEST_ADDRESS, Buffer, "{name} is a null pointer");
        // SAFETY: as in `buffer`.
        unsafe { Buffer::new(base, count, datatype) }.located_part_by_part()
    }

    /// `count` elements that start `offset` bytes from here.
    #[inline(always)]
    pub fn buffer(
        self,
        offset: isize,
        count: usize,
        datatype: &Shared<Datatype>,
    ) -> Result<Buffer> {
        let name = self.name;
        let Some(len @ ..LONGEST) = count.checked_mul(datatype.size()) else {
            fail!(Count, "{count} elements are more than {name} can hold");
        };
        if (self.in_place || self.pointer.addr() as isize <= 0) && len > 0 {
            return self.special(offset, count, datatype);
        }
        // SAFETY: see `Decode`. The program leaves the memory alone until the operation completes.
        unsafe { Buffer::new(self.pointer.wrapping_offset(offset), count, datatype) }.located()
    }
}

#[inline(always)]
pub fn buffer<A: Abi>(address: Address, count: Count, datatype: TypeArg<A>) -> Result<Buffer> {
    buffer_in(Representation::NATIVE, address, count, datatype)
}

/// A buffer for `comm`'s messages.
#[inline(always)]
pub fn buffer_on<A: Abi>(
    comm: &Comm,
    address: Address,
    count: Count,
    datatype: TypeArg<A>,
) -> Result<Buffer> {
    buffer_in(comm.representation(), address, count, datatype)
}

/// A buffer whose packed bytes are in that `representation`.
#[inline(always)]
pub fn buffer_in<A: Abi>(
    representation: Representation,
    address: Address,
    count: Count,
    datatype: TypeArg<A>,
) -> Result<Buffer> {
    let count = count.get()?;
    address.buffer(0, count, datatype.for_count(count)?.packed_in(representation))
}

decode! {
    impl<A> *mut c_void => Address, |pointer, name| {
        let in_place = pointer.addr() == constant!(A, MPI_IN_PLACE as usize);
        Ok(Self { pointer: pointer.cast(), in_place, name })
    };
    impl<A> c_int => Count, |value, name| Ok(Self(Arg { value: value.into(), name }));
    impl<A> i64 => Count, |value, name| Ok(Self(Arg { value, name }));
}
