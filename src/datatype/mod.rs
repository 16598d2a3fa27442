//! Datatypes, and the convertor that moves their data.
//!
//! A type map is kept as two loop nests. The *layout* says where the packed bytes lie in memory,
//! and merges neighbours of any type. The *signature* says which elements those bytes are, and
//! merges like elements wherever they lie. Constructors build both from their parts' nests, in
//! time proportional to their arguments, and one cursor walks either.

mod array;
mod buffer;
mod construct;
mod convert;
mod copy;
mod cursor;
mod device;
mod element;
#[cfg(target_arch = "x86_64")]
mod masked;
#[cfg(test)]
pub(crate) mod model;
mod nest;
mod packed;
mod predefined;
mod recipe;
mod representation;
mod sequence;
#[cfg(test)]
mod tests;
mod twin;

pub use array::{Distribution, Order, Partition, Slice};
pub use buffer::Buffer;
pub use construct::Block;
pub use convert::Converted;
pub use cursor::{Run, Stripe};
pub use device::Trade;
pub use element::{Element, Kind, Measure, Scalar};
pub use packed::Packed;
pub use predefined::PREDEFINED_NAMES;
pub use recipe::{Combiner, Recipe};
pub use representation::Representation;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cursor::Cursor;
use nest::Nest;
use twin::Kin;

pub struct Datatype {
    size: usize,
    /// Up to this many packed bytes are one run in memory.
    contiguous_up_to: usize,
    committed: AtomicBool,
    /// What reductions see, if the type is made of one predefined type.
    kind: Option<Kind>,
    /// Its place in [`PREDEFINED_NAMES`].
    index: Option<u8>,
    alignment: u8,
    bounds: Bounds,
    true_bounds: Bounds,
    layout: Nest,
    tile: OnceLock<Nest>,
    signature: Nest,
    recipe: Option<Box<Recipe>>,
    kin: Kin,
}

/// Byte displacements whose difference does not overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub lower: isize,
    pub upper: isize,
}

impl Bounds {
    #[inline]
    pub fn extent(self) -> isize {
        self.upper - self.lower
    }
}

impl Datatype {
    /// The packed bytes of one item. It fits an `isize`.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.bounds.extent()
    }

    #[inline]
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// The bounds of the data alone.
    #[inline]
    pub fn true_bounds(&self) -> Bounds {
        self.true_bounds
    }

    /// The strictest alignment of any element.
    pub fn alignment(&self) -> usize {
        self.alignment.into()
    }

    /// Whether an array of any length is one run in memory.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.contiguous_up_to == usize::MAX
    }

    #[inline]
    pub fn kind(&self) -> Option<Kind> {
        self.kind
    }

    #[inline]
    pub fn is_committed(&self) -> bool {
        self.committed.load(Relaxed)
    }

    pub fn commit(&self) {
        self.committed.store(true, Relaxed);
    }

    /// The longest runs that hold `len` bytes of an array's packed stream, from `position` on.
    pub fn runs(&self, position: usize, len: usize) -> impl Iterator<Item = Run> {
        self.cursor(position, len).runs()
    }

    /// The bytes of [`Self::runs`], in fewer steps where runs are evenly spaced.
    pub fn stripes(&self, position: usize, len: usize) -> impl Iterator<Item = Stripe> {
        self.cursor(position, len).flat_map(cursor::Span::stripes)
    }

    /// The size of one item.
    pub fn measure(&self, measure: Measure) -> usize {
        self.signature.measure(measure)
    }

    /// Measures the first `amount` of an array in another way. `None` if that splits an element
    /// or overflows.
    pub fn remeasure(&self, amount: usize, from: Measure, to: Measure) -> Option<usize> {
        self.signature.remeasure(amount, from, to)
    }

    /// The layout as a loop whose further turns are the next items of an array.
    #[inline]
    fn tile(&self) -> &Nest {
        self.tile.get_or_init(|| self.layout.tile(self.extent()))
    }

    #[inline]
    fn cursor(&self, position: usize, len: usize) -> Cursor<'_> {
        let nest = if position + len <= self.size { &self.layout } else { self.tile() };
        Cursor::new(nest, position, len)
    }
}
