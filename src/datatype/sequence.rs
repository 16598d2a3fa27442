//! Joins nests end to end, in the form that is quickest to copy.

use super::cursor::Cursor;
use super::element::Element;
use super::nest::{Body, Entry, Lengths, Nest, Table};
use crate::sync::Shared;

/// A nest of up to this many runs joins its neighbours' table. It bounds a list's growth.
const UNROLLED_IN_LIST: usize = 8;
/// A long table of uneven runs is cut into equal ones, which copy without branches, if that
/// makes at most this many per run.
const PIECES_PER_RUN: usize = 3;
const LONG_TABLE: usize = 32;

pub struct Sequence {
    entries: Vec<Entry>,
    /// The runs that follow `entries`, all of one element.
    offsets: Vec<isize>,
    lengths: Vec<usize>,
    element: Element,
}

impl Sequence {
    pub fn new() -> Self {
        Self { entries: vec![], offsets: vec![], lengths: vec![], element: Element::BYTE }
    }

    /// One turn that holds every run of a flat loop.
    pub fn unrolled(nest: &Nest) -> Nest {
        if let Body::Run(_) = nest.body {
            let offsets = (0..nest.count).map(|turn| nest.turn_offset(turn)).collect();
            let table = Table { offsets, lengths: Lengths::Equal(nest.unit) };
            return Nest::once(0, nest.size(), Body::Table(Shared::new(table)));
        }
        let mut sequence = Self::new();
        sequence.push_runs(nest);
        let Self { offsets, lengths, .. } = sequence;
        table(offsets, lengths)
    }

    pub fn push(&mut self, nest: Nest) {
        match nest.body {
            _ if nest.unit == 0 => {}
            Body::Run(element) if nest.count == 1 => self.push_run(nest.offset, nest.unit, element),
            _ if nest.has_few_runs(UNROLLED_IN_LIST) => self.push_runs(&nest),
            _ => {
                self.close_runs();
                self.push_entry(nest);
            }
        }
    }

    pub fn finish(mut self) -> Nest {
        self.close_runs();
        if self.entries.len() > 1 {
            return Nest::list(self.entries);
        }
        self.entries.pop().map_or(Nest::EMPTY, |entry| entry.nest)
    }

    /// Only layouts have gaps, so these runs are bytes.
    fn push_runs(&mut self, nest: &Nest) {
        for run in Cursor::new(nest, 0, nest.size()).runs() {
            self.push_run(run.offset, run.len, Element::BYTE);
        }
    }

    #[inline]
    pub fn push_run(&mut self, offset: isize, len: usize, element: Element) {
        if element != self.element {
            self.close_runs();
            self.element = element;
        }
        match self.offsets.last().zip(self.lengths.last_mut()) {
            Some((last, length)) if last.wrapping_add_unsigned(*length) == offset => *length += len,
            _ => {
                self.offsets.push(offset);
                self.lengths.push(len);
            }
        }
    }

    fn close_runs(&mut self) {
        let (Some(&offset), Some(&len)) = (self.offsets.first(), self.lengths.first()) else {
            return;
        };
        let count = self.offsets.len();
        let stride = self.offsets.get(1).map_or(len as isize, |next| next.wrapping_sub(offset));
        let strided = Nest { offset, count, stride, unit: len, body: Body::Run(self.element) };
        let mut runs = self.offsets.iter().zip(&self.lengths).enumerate();
        if runs.all(|(turn, run)| run == (&strided.turn_offset(turn), &len)) {
            self.offsets.clear();
            self.lengths.clear();
            self.push_entry(strided);
        } else {
            let nest = table(std::mem::take(&mut self.offsets), std::mem::take(&mut self.lengths));
            self.push_entry(nest);
        }
    }

    fn push_entry(&mut self, nest: Nest) {
        let Some(Entry { start, nest: last }) = self.entries.last_mut() else {
            return self.entries.push(Entry { start: 0, nest });
        };
        let step = nest.offset.wrapping_sub(last.turn_offset(last.count - 1));
        let keeps_step = |nest: &Nest| nest.count == 1 || nest.stride == step;
        if last.body.is_shared_with(&nest.body) && keeps_step(last) && keeps_step(&nest) {
            (last.count, last.stride) = (last.count + nest.count, step);
        } else {
            let start = *start + last.size();
            self.entries.push(Entry { start, nest });
        }
    }
}

fn table(offsets: Vec<isize>, lengths: Vec<usize>) -> Nest {
    let size = lengths.iter().sum();
    let piece = lengths.iter().copied().fold(lengths[0], greatest_common_divisor);
    let pieces_per_run = if offsets.len() < LONG_TABLE { 1 } else { PIECES_PER_RUN };
    let table = if size / piece <= offsets.len() * pieces_per_run {
        let mut pieces = Vec::with_capacity(size / piece);
        for (offset, len) in offsets.into_iter().zip(lengths) {
            pieces
                .extend((0..len).step_by(piece).map(|within| offset.wrapping_add_unsigned(within)));
        }
        Table { offsets: pieces.into(), lengths: Lengths::Equal(piece) }
    } else {
        let ends = lengths.into_iter().scan(0, |end, len| {
            *end += len;
            Some(*end)
        });
        let lengths = Lengths::Starts(std::iter::once(0).chain(ends).collect());
        Table { offsets: offsets.into(), lengths }
    };
    Nest::once(0, size, Body::Table(Shared::new(table)))
}

fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    if a.is_power_of_two() {
        return 1 << (a | b).trailing_zeros();
    }
    while a != 0 {
        (a, b) = (b % a, a);
    }
    b
}
