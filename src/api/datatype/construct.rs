//! The constructors of derived types, but for arrays.

use std::ffi::c_int;

use crate::api::abi::Abi;
use crate::api::args::{Arg, Array, Count, Counts, Handle, HandleOut, TypeArg, decode};
use crate::api::attribute::Annotated;
use crate::api::kinds::{self, Object};
use crate::datatype::{Block, Combiner, Datatype, Recipe};
use crate::error::Result;
use crate::handle::Id;
use crate::sync::Shared;

pub(super) type OldType<'call> = &'call Shared<kinds::Datatype>;
pub(super) type NewType<A> = HandleOut<A, kinds::Datatype>;

/// A constructor's first count, whose width tells which form was called.
#[derive(Clone, Copy)]
pub struct FirstCount {
    count: Count,
    large: bool,
}

decode! {
    impl<A> c_int => FirstCount, |value, name| {
        Ok(Self { count: Count(Arg { value: value.into(), name }), large: false })
    };
    impl<A> i64 => FirstCount, |value, name| Ok(Self { count: Count(Arg { value, name }), large: true });
}

/// Takes down a constructor's arguments, each in the list that decoding must return it in.
pub(super) struct Notes {
    recipe: Recipe,
    large: bool,
}

/// What displacements and strides count.
#[derive(Clone, Copy)]
enum Unit {
    Extents,
    Bytes,
}

impl Notes {
    pub(super) fn new(combiner: Combiner, large: bool) -> Self {
        Self { recipe: Recipe::new(combiner), large }
    }

    /// Returns the notes and the count.
    fn starting(combiner: Combiner, first: FirstCount) -> Result<(Self, usize)> {
        let mut notes = Self::new(combiner, first.large);
        let count = notes.count(first.count)?;
        Ok((notes, count))
    }

    pub(super) fn integers(&mut self, values: &[c_int]) {
        self.recipe.integers.extend(values);
    }

    /// A value that is an `int` in the plain form.
    pub(super) fn number(&mut self, value: i64) {
        if self.large {
            self.recipe.large_counts.push(value);
        } else {
            self.recipe.integers.push(value as c_int);
        }
    }

    fn address(&mut self, value: i64) -> isize {
        if self.large {
            self.recipe.large_counts.push(value);
        } else {
            self.recipe.addresses.push(value);
        }
        value as isize
    }

    fn count(&mut self, count: Count) -> Result<usize> {
        self.number(count.0.value);
        count.get()
    }

    fn counts(&mut self, counts: &Counts, len: usize) -> Result<Vec<usize>> {
        let name = counts.name();
        counts.read(len)?.map(|value| self.count(Count(Arg { value, name }))).collect()
    }

    /// Returns it in bytes.
    fn displacement(&mut self, value: i64, unit: Unit, oldtype: &Datatype) -> Result<isize> {
        match unit {
            Unit::Bytes => Ok(self.address(value)),
            Unit::Extents => {
                self.number(value);
                oldtype.displacement(value as isize)
            }
        }
    }

    pub(super) fn datatype<'call>(&mut self, oldtype: OldType<'call>) -> &'call Datatype {
        self.recipe.datatypes.push(oldtype.datatype.clone());
        &oldtype.datatype
    }

    pub(super) fn finish(self, datatype: Datatype) -> Shared<kinds::Datatype> {
        Shared::new(kinds::Datatype::new(Shared::new(datatype.with_recipe(self.recipe))))
    }
}

pub fn type_dup<A: Abi>(oldtype: TypeArg<A>, newtype: NewType<A>) -> Result {
    let (handle, oldtype) = (oldtype.value.id(), oldtype.get()?);
    let mut notes = Notes::new(Combiner::Dup, false);
    let datatype = notes.datatype(oldtype).duplicate();
    newtype.set(Id::NULL);
    let id = kinds::Datatype::register(notes.finish(datatype))?;
    kinds::Datatype::inherit(id, oldtype.attributes.copies(handle)).map(|()| newtype.set(id))
}

pub fn type_contiguous<A: Abi>(count: FirstCount, oldtype: OldType, newtype: NewType<A>) -> Result {
    let (mut notes, count) = Notes::starting(Combiner::Contiguous, count)?;
    let datatype = notes.datatype(oldtype).contiguous(count)?;
    newtype.create(notes.finish(datatype))
}

pub fn type_vector<A: Abi>(
    count: FirstCount,
    blocklength: Count,
    stride: i64,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(vector(Combiner::Vector, count, blocklength, (stride, Unit::Extents), oldtype)?)
}

#[doc(alias = "MPI_Type_hvector")]
pub fn type_create_hvector<A: Abi>(
    count: FirstCount,
    blocklength: Count,
    stride: i64,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(vector(Combiner::Hvector, count, blocklength, (stride, Unit::Bytes), oldtype)?)
}

fn vector(
    combiner: Combiner,
    count: FirstCount,
    blocklength: Count,
    (stride, unit): (i64, Unit),
    oldtype: OldType,
) -> Result<Shared<kinds::Datatype>> {
    let (mut notes, count) = Notes::starting(combiner, count)?;
    let (block, oldtype) = (notes.count(blocklength)?, notes.datatype(oldtype));
    let stride = notes.displacement(stride, unit, oldtype)?;
    Ok(notes.finish(oldtype.vector(count, block, stride)?))
}

enum Lengths {
    Same(Count),
    Each(Counts),
}

pub fn type_indexed<A: Abi>(
    count: FirstCount,
    blocklengths: Counts,
    displacements: Counts,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(indexed(
        count,
        Lengths::Each(blocklengths),
        displacements,
        Unit::Extents,
        oldtype,
    )?)
}

#[doc(alias = "MPI_Type_hindexed")]
pub fn type_create_hindexed<A: Abi>(
    count: FirstCount,
    blocklengths: Counts,
    displacements: Counts,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(indexed(
        count,
        Lengths::Each(blocklengths),
        displacements,
        Unit::Bytes,
        oldtype,
    )?)
}

pub fn type_create_indexed_block<A: Abi>(
    count: FirstCount,
    blocklength: Count,
    displacements: Counts,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(indexed(
        count,
        Lengths::Same(blocklength),
        displacements,
        Unit::Extents,
        oldtype,
    )?)
}

pub fn type_create_hindexed_block<A: Abi>(
    count: FirstCount,
    blocklength: Count,
    displacements: Counts,
    oldtype: OldType,
    newtype: NewType<A>,
) -> Result {
    newtype.create(indexed(count, Lengths::Same(blocklength), displacements, Unit::Bytes, oldtype)?)
}

fn indexed(
    count: FirstCount,
    lengths: Lengths,
    displacements: Counts,
    unit: Unit,
    oldtype: OldType,
) -> Result<Shared<kinds::Datatype>> {
    let combiner = match (&lengths, unit) {
        (Lengths::Each(_), Unit::Extents) => Combiner::Indexed,
        (Lengths::Each(_), Unit::Bytes) => Combiner::Hindexed,
        (Lengths::Same(_), Unit::Extents) => Combiner::IndexedBlock,
        (Lengths::Same(_), Unit::Bytes) => Combiner::HindexedBlock,
    };
    let (mut notes, count) = Notes::starting(combiner, count)?;
    let lengths = match lengths {
        Lengths::Same(length) => vec![notes.count(length)?],
        Lengths::Each(lengths) => notes.counts(&lengths, count)?,
    };
    let datatype = notes.datatype(oldtype);
    let blocks = displacements.read(count)?.zip(lengths.iter().cycle());
    let joined = datatype
        .indexed(blocks.map(|(at, &count)| Ok((notes.displacement(at, unit, datatype)?, count))))?;
    Ok(notes.finish(joined))
}

#[doc(alias = "MPI_Type_struct")]
pub fn type_create_struct<A: Abi>(
    count: FirstCount,
    blocklengths: Counts,
    displacements: Counts,
    types: Array<Handle<A, kinds::Datatype>>,
    newtype: NewType<A>,
) -> Result {
    let (mut notes, count) = Notes::starting(Combiner::Struct, count)?;
    let lengths = notes.counts(&blocklengths, count)?;
    let mut blocks = Vec::with_capacity(count);
    for ((at, &value), count) in displacements.read(count)?.zip(types.read(count)?).zip(lengths) {
        let datatype = notes.datatype(Arg { value, name: types.name }.get()?);
        blocks.push(Block { displacement: notes.address(at), count, datatype });
    }
    newtype.create(notes.finish(Datatype::structure(&blocks)?))
}

pub fn type_create_resized<A: Abi>(
    oldtype: OldType,
    lb: i64,
    extent: i64,
    newtype: NewType<A>,
) -> Result {
    newtype.create(resized(false, oldtype, lb, extent)?)
}

pub fn type_create_resized_c<A: Abi>(
    oldtype: OldType,
    lb: i64,
    extent: i64,
    newtype: NewType<A>,
) -> Result {
    newtype.create(resized(true, oldtype, lb, extent)?)
}

fn resized(large: bool, oldtype: OldType, lb: i64, extent: i64) -> Result<Shared<kinds::Datatype>> {
    let mut notes = Notes::new(Combiner::Resized, large);
    let datatype = notes.datatype(oldtype).resized(notes.address(lb), notes.address(extent))?;
    Ok(notes.finish(datatype))
}
