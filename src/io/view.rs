//! A view: which bytes of a file a rank sees.
//!
//! A *position* counts the visible bytes, and an *offset* counts all of the file's.

use std::ops::Range;

use super::Datarep;
use crate::datatype::{Datatype, Stripe};
use crate::error::Result;
use crate::sync::Shared;
use crate::{ensure, error};

pub(super) const LARGEST_OFFSET: usize = i64::MAX as usize;
/// How many stripes stand for a whole access when its runs are counted.
const SAMPLE: usize = 64;

pub struct View {
    pub displacement: usize,
    pub etype: Shared<Datatype>,
    pub filetype: Shared<Datatype>,
    pub datarep: Datarep,
    /// The filetype with the file's sizes.
    layout: Shared<Datatype>,
    /// The size of an etype in the file.
    pub unit: usize,
    /// Up to this position, each byte lies after the one before.
    ascends_up_to: usize,
}

/// A type as the program gave it, and as it lies in the file.
pub struct ViewType {
    pub given: Shared<Datatype>,
    pub in_file: Shared<Datatype>,
}

/// Refuses displacements that are negative or decrease, and says whether any runs overlap.
fn overlaps(datatype: &Datatype, name: &str, writable: bool) -> Result<bool> {
    ensure!(datatype.true_bounds().lower >= 0, Io, "{name} has a negative displacement");
    let (mut start, mut end, mut overlaps) = (0, 0, false);
    for Stripe { offset, len, count, stride } in datatype.stripes(0, datatype.size()) {
        let stride = if count > 1 { stride } else { len as isize };
        ensure!(offset >= start && stride >= 0, Io, "the displacements of {name} decrease");
        overlaps |= offset < end || stride < len as isize;
        start = offset + (count as isize - 1) * stride;
        end = end.max(start + len as isize);
    }
    ensure!(!(overlaps && writable), Io, "{name} overlaps itself, and the file is writable");
    Ok(overlaps)
}

impl View {
    pub fn of_bytes() -> Self {
        let bytes =
            || ViewType { given: Datatype::byte().clone(), in_file: Datatype::byte().clone() };
        Self::new(0, bytes(), bytes(), Datarep::Native, true).expect("bytes make a valid view")
    }

    pub fn new(
        displacement: usize,
        etype: ViewType,
        filetype: ViewType,
        datarep: Datarep,
        writable: bool,
    ) -> Result<Self> {
        let (unit, layout) = (etype.in_file.size(), filetype.in_file);
        let (size, extent) = (layout.size(), layout.extent());
        ensure!(unit > 0, Type, "etype is empty");
        ensure!(size % unit == 0, Type, "filetype has {size} bytes, not whole etypes of {unit}");
        ensure!(extent >= 0, Type, "filetype has a negative extent");
        overlaps(&etype.in_file, "etype", writable)?;
        // Programs that use only the first copy of a filetype give it any extent.
        let ascends_up_to = match overlaps(&layout, "filetype", writable)? {
            true => 0,
            false if extent < layout.true_bounds().extent() => size,
            false => usize::MAX,
        };
        let (etype, filetype) = (etype.given, filetype.given);
        Ok(Self { displacement, etype, filetype, datarep, layout, unit, ascends_up_to })
    }

    /// The position that is `etypes` from `origin`.
    pub fn position(&self, origin: usize, etypes: i64) -> Result<usize> {
        let position = origin as i128 + i128::from(etypes) * self.unit as i128;
        ensure!(position >= 0, Arg, "offset is {etypes}, which is before the start of the view");
        ensure!(position <= LARGEST_OFFSET as i128, Arg, "offset is {etypes}, which is too large");
        Ok(position as usize)
    }

    /// The `len` positions from `start` on, if a file can hold them. Other methods rely on that.
    pub fn positions(&self, start: usize, len: usize) -> Result<Range<usize>> {
        let size = self.layout.size();
        ensure!(size > 0 || len == 0, Io, "the view's filetype is empty");
        let end = start.checked_add(len).filter(|&end| end <= self.capacity());
        end.map(|end| start..end).ok_or_else(|| error!(Arg, "the access ends beyond 63 bits"))
    }

    /// The positions in those copies of the filetype that a file can hold.
    fn capacity(&self) -> usize {
        if self.is_empty() {
            return LARGEST_OFFSET;
        }
        let first_end = self.displacement + self.layout.true_bounds().upper as usize;
        let Some(room) = LARGEST_OFFSET.checked_sub(first_end) else { return 0 };
        let copies = room / (self.layout.extent() as usize).max(1) + 1;
        copies.saturating_mul(self.layout.size()).min(LARGEST_OFFSET)
    }

    pub fn is_empty(&self) -> bool {
        self.layout.size() == 0
    }

    pub fn offset_of(&self, position: usize) -> Result<usize> {
        if self.is_empty() {
            return Ok(self.displacement);
        }
        self.positions(position, 1).map(|_| self.locate(position))
    }

    fn locate(&self, position: usize) -> usize {
        self.runs(position..position + 1).next().expect("a byte is a run").start
    }

    /// The first etype that starts at or after `offset`.
    pub fn end_at(&self, offset: usize) -> usize {
        let all = 0..if self.is_empty() { 0 } else { self.capacity() };
        self.first_from(offset, all).next_multiple_of(self.unit)
    }

    /// The first of the ascending `positions` that lies at or after `offset`, or else their end.
    pub(super) fn first_from(&self, offset: usize, mut positions: Range<usize>) -> usize {
        while !positions.is_empty() {
            match positions.start.midpoint(positions.end) {
                middle if self.locate(middle) < offset => positions.start = middle + 1,
                middle => positions.end = middle,
            }
        }
        positions.start
    }

    pub(super) fn ascends(&self, positions: &Range<usize>) -> bool {
        positions.end <= self.ascends_up_to
    }

    /// Offsets that enclose `positions`, which are not empty.
    pub(super) fn span(&self, positions: &Range<usize>) -> Range<usize> {
        match self.ascends(positions) {
            true => self.locate(positions.start)..self.locate(positions.end - 1) + 1,
            false => 0..LARGEST_OFFSET,
        }
    }

    pub(super) fn runs(&self, positions: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.layout.runs(positions.start, positions.len()).map(|run| {
            let start = self.displacement + run.offset as usize;
            start..start + run.len
        })
    }

    pub(super) fn stripes(&self, positions: Range<usize>) -> impl Iterator<Item = Stripe> {
        let stripes = self.layout.stripes(positions.start, positions.len());
        stripes
            .map(|stripe| Stripe { offset: stripe.offset + self.displacement as isize, ..stripe })
    }

    pub(super) fn estimate_runs(&self, positions: Range<usize>) -> usize {
        let add = |(runs, bytes), Stripe { count, len, .. }| (runs + count, bytes + count * len);
        let (runs, bytes) = self.stripes(positions.clone()).take(SAMPLE).fold((0, 0), add);
        bytes.checked_div(runs).map_or(0, |mean| positions.len() / mean)
    }
}
