//! The constructors that all others reduce to.
//!
//! Bounds follow MPICH: every part's bounds count, whether or not it was resized, and only a
//! struct is padded to its alignment.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use super::element::{Kind, Measure};
use super::nest::Nest;
use super::sequence::Sequence;
use super::twin::Kin;
use super::{Bounds, Datatype, Element, Stripe};
use crate::error;
use crate::error::Result;

/// `count` items of a type, `displacement` bytes from the start.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub displacement: isize,
    pub count: usize,
    pub datatype: &'a Datatype,
}

/// Refuses a size or displacement that the C interface could not report.
#[inline]
fn fit(value: i128) -> Result<isize> {
    isize::try_from(value).map_err(|_| error!(Arg, "the datatype's size or extent exceeds 63 bits"))
}

/// The lowest and the highest of `count` displacements, `stride` apart from `first` on.
#[inline]
fn reach(first: isize, count: usize, stride: isize) -> RangeInclusive<i128> {
    let (first, length) = (first as i128, (count as i128 - 1) * stride as i128);
    first + length.min(0)..=first + length.max(0)
}

impl Bounds {
    fn new(lower: i128, upper: i128) -> Result<Self> {
        fit(upper - lower)?;
        Ok(Self { lower: fit(lower)?, upper: fit(upper)? })
    }

    /// The bounds of copies whose displacements span `reach`.
    fn swept(self, reach: &RangeInclusive<i128>) -> Result<Self> {
        Self::new(self.lower as i128 + reach.start(), self.upper as i128 + reach.end())
    }

    fn union(self, other: Option<Self>) -> Result<Self> {
        let other = other.unwrap_or(self);
        Self::new(self.lower.min(other.lower) as i128, self.upper.max(other.upper) as i128)
    }
}

/// What a type is, less what follows from it.
struct Parts {
    layout: Nest,
    signature: Nest,
    bounds: Bounds,
    true_bounds: Bounds,
    alignment: u8,
    kind: Option<Kind>,
}

impl From<Parts> for Datatype {
    fn from(Parts { layout, signature, bounds, true_bounds, alignment, kind }: Parts) -> Self {
        let size = layout.size();
        let contiguous_up_to = match layout.is_run() {
            true if bounds.extent() == size as isize => usize::MAX,
            true => size,
            false => 0,
        };
        Self {
            size,
            contiguous_up_to,
            committed: false.into(),
            kind,
            index: None,
            alignment,
            bounds,
            true_bounds,
            tile: OnceLock::new(),
            layout,
            signature,
            recipe: None,
            kin: Kin::Original(OnceLock::new()),
        }
    }
}

impl Datatype {
    pub(super) fn empty() -> Self {
        let (layout, signature, bounds) = (Nest::EMPTY, Nest::EMPTY, Bounds::default());
        Parts { layout, signature, bounds, true_bounds: bounds, alignment: 1, kind: None }.into()
    }

    pub(super) fn single(element: Element) -> Self {
        let size = element.measure(Measure::Bytes);
        let bounds = Bounds { lower: 0, upper: size as isize };
        let (layout, signature) = (Nest::run(0, size, Element::BYTE), Nest::run(0, size, element));
        let alignment = element.scalar.alignment() as u8;
        Parts { layout, signature, bounds, true_bounds: bounds, alignment, kind: None }.into()
    }

    /// Committed if this is.
    pub fn duplicate(&self) -> Self {
        Self { committed: self.is_committed().into(), ..self.parts().into() }
    }

    pub fn resized(&self, lower: isize, extent: isize) -> Result<Self> {
        let bounds = Bounds::new(lower as i128, lower as i128 + extent as i128)?;
        Ok(Parts { bounds, ..self.parts() }.into())
    }

    /// The bytes from the first item of an array to item `index`.
    pub fn displacement(&self, index: isize) -> Result<isize> {
        fit(index as i128 * self.extent() as i128)
    }

    pub fn contiguous(&self, count: usize) -> Result<Self> {
        self.strided(count, self.extent())
    }

    /// `count` items, `stride` bytes apart.
    pub fn strided(&self, count: usize, stride: isize) -> Result<Self> {
        self.copies(count, reach(0, count, stride), || self.repeated_layout(count, stride))
    }

    pub(super) fn shifted(&self, by: isize) -> Result<Self> {
        self.copies(1, reach(by, 1, 0), || self.layout.clone().shifted(by))
    }

    /// `count` blocks of `block` items, `stride` bytes apart.
    pub fn vector(&self, count: usize, block: usize, stride: isize) -> Result<Self> {
        match block {
            _ if count.min(block) == 0 => Ok(Self::empty()),
            1 => self.strided(count, stride),
            _ => self.contiguous(block)?.strided(count, stride),
        }
    }

    /// Blocks of this type, each a displacement and a count.
    pub fn indexed(
        &self,
        blocks: impl IntoIterator<Item = Result<(isize, usize)>>,
    ) -> Result<Self> {
        let (mut layout, extent) = (Sequence::new(), self.extent());
        // Where the lowest and the highest item start.
        let (mut lowest, mut highest, mut items) = (i128::MAX, i128::MIN, 0);
        for block in blocks {
            let (displacement, count @ 1..) = block? else { continue };
            let reach = reach(displacement, count, extent);
            (lowest, highest) = (lowest.min(*reach.start()), highest.max(*reach.end()));
            items = fit(items as i128 + count as i128)? as usize;
            fit(items as i128 * self.size as i128)?;
            if self.is_dense() {
                let offset = displacement.wrapping_add(self.true_bounds.lower);
                layout.push_run(offset, count * self.size, Element::BYTE);
            } else {
                layout.push(self.repeated_layout(count, extent).shifted(displacement));
            }
        }
        self.copies(items, lowest..=highest, || layout.finish())
    }

    /// `items` copies of this type, whose displacements span `reach`.
    fn copies(
        &self,
        items: usize,
        reach: RangeInclusive<i128>,
        layout: impl FnOnce() -> Nest,
    ) -> Result<Self> {
        if items == 0 || (self.size == 0 && self.bounds == Bounds::default()) {
            return Ok(Self::empty());
        }
        fit(items as i128 * self.size as i128)?;
        let parts = Parts {
            bounds: self.bounds.swept(&reach)?,
            true_bounds: if self.size == 0 {
                self.true_bounds
            } else {
                self.true_bounds.swept(&reach)?
            },
            layout: layout(),
            signature: self.signature.clone().prolonged(items),
            alignment: self.alignment,
            kind: self.kind,
        };
        Ok(parts.into())
    }

    /// The blocks in order, with no padding.
    pub(super) fn joined<'a>(blocks: impl IntoIterator<Item = &'a Block<'a>>) -> Result<Self> {
        let (mut layout, mut signature) = (Sequence::new(), Sequence::new());
        let (mut bounds, mut true_bounds) = (None, None);
        let (mut size, mut alignment, mut kind) = (0, 1, None);
        for &Block { displacement, count, datatype: part } in blocks {
            if count == 0 {
                continue;
            }
            let reach = reach(displacement, count, part.extent());
            bounds = Some(part.bounds.swept(&reach)?.union(bounds)?);
            if part.size == 0 {
                continue;
            }
            alignment = alignment.max(part.alignment);
            true_bounds = Some(part.true_bounds.swept(&reach)?.union(true_bounds)?);
            kind = part.kind.filter(|_| size == 0 || kind == part.kind);
            let start = size;
            size = fit(size as i128 + count as i128 * part.size as i128)?;
            layout.push(part.repeated_layout(count, part.extent()).shifted(displacement));
            signature.push(part.signature.clone().prolonged(count).shifted(start));
        }
        let (bounds, true_bounds) = (bounds.unwrap_or_default(), true_bounds.unwrap_or_default());
        let (layout, signature) = (layout.finish(), signature.finish());
        Ok(Parts { layout, signature, bounds, true_bounds, alignment, kind }.into())
    }

    /// The blocks in order, padded as C pads a struct, unless `MPI_LB` and `MPI_UB` set bounds.
    pub fn structure(blocks: &[Block]) -> Result<Self> {
        let members = blocks.iter().filter(|block| !block.datatype.is_marker());
        let joined = Self::joined(members)?;
        let marks = |marker: &'static Self| {
            let marks = blocks.iter().filter(move |block| std::ptr::eq(block.datatype, marker));
            marks.filter(|block| block.count > 0).map(|block| block.displacement as i128)
        };
        let [lower_marker, upper_marker] = Self::markers();
        let lower = marks(lower_marker).min().unwrap_or(joined.bounds.lower as i128);
        let padding = (-(joined.extent() as i128)).rem_euclid(joined.alignment.into());
        let upper = marks(upper_marker).max().unwrap_or(joined.bounds.upper as i128 + padding);
        Ok(Parts { bounds: Bounds::new(lower, upper)?, ..joined.parts() }.into())
    }

    /// This type, laid over the packed stream of `shape` from `offset` on, in place of memory.
    /// It must lie within that stream.
    pub fn within(&self, shape: &Self, offset: isize) -> Result<Self> {
        let mut layout = Sequence::new();
        let (mut lowest, mut highest) = (isize::MAX, isize::MIN);
        for run in self.runs(0, self.size) {
            for stripe in shape.stripes((run.offset + offset) as usize, run.len) {
                let Stripe { offset, len: unit, count, stride } = stripe;
                let reach = reach(offset, count, stride);
                lowest = lowest.min(fit(*reach.start())?);
                highest = highest.max(fit(reach.end() + unit as i128)?);
                layout.push(Nest::run(offset, unit, Element::BYTE).tile(stride).prolonged(count));
            }
        }
        let bounds = Bounds::new(lowest as i128, highest as i128)?;
        Ok(Parts { layout: layout.finish(), bounds, true_bounds: bounds, ..self.parts() }.into())
    }

    fn repeated_layout(&self, count: usize, stride: isize) -> Nest {
        match count {
            1 => self.layout.clone(),
            _ if stride == self.extent() => self.tile().clone().prolonged(count),
            _ => self.layout.tile(stride).prolonged(count),
        }
    }

    fn parts(&self) -> Parts {
        let Self { bounds, true_bounds, alignment, kind, .. } = *self;
        let (layout, signature) = (self.layout.clone(), self.signature.clone());
        Parts { layout, signature, bounds, true_bounds, alignment, kind }
    }
}
