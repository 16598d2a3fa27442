//! Walks a nest from any packed position.

use smallvec::SmallVec;

use super::element::{Element, Scalar};
use super::nest::{Body, Entry, Nest, Table};

/// Yields the innermost loops that a range of packed bytes passes through. The outermost loop
/// turns for as long as the range lasts.
pub struct Cursor<'a> {
    first: Option<(&'a Nest, usize)>,
    stack: SmallVec<[Frame<'a>; 6]>,
    left: usize,
}

/// A loop over a list, in the middle of a turn.
struct Frame<'a> {
    entries: &'a [Entry],
    index: usize,
    offset: isize,
    stride: isize,
    /// With this one.
    turns_left: usize,
}

/// `len` packed bytes of an innermost loop, starting `skip` bytes into the turn at `offset`.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub offset: isize,
    pub stride: isize,
    pub unit: usize,
    pub leaf: Leaf<'a>,
    pub skip: usize,
    pub len: usize,
}

#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Run(Element),
    Table(&'a Table),
}

/// Neighbouring bytes, `offset` from the buffer's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub offset: isize,
    pub len: usize,
}

/// `count` runs of `len` bytes, the first at `offset` and each `stride` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripe {
    pub offset: isize,
    pub len: usize,
    pub count: usize,
    pub stride: isize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(nest: &'a Nest, position: usize, len: usize) -> Self {
        Self { first: Some((nest, position)), stack: SmallVec::new(), left: len }
    }

    pub fn runs(self) -> impl Iterator<Item = Run> {
        let mut pieces = self.flat_map(Span::runs).peekable();
        std::iter::from_fn(move || {
            let mut run = pieces.next()?;
            while let Some(next) =
                pieces.next_if(|next| next.offset == run.offset.wrapping_add_unsigned(run.len))
            {
                run.len += next.len;
            }
            Some(run)
        })
    }

    /// Goes down to the innermost loop that holds byte `skip` of `nest`.
    #[inline(always)]
    fn descend(&mut self, mut nest: &'a Nest, mut origin: isize, mut skip: usize) -> Span<'a> {
        loop {
            let Nest { stride, unit, .. } = *nest;
            let turn = if skip < unit { 0 } else { skip / unit };
            let turns_left = if self.stack.is_empty() { usize::MAX } else { nest.count - turn };
            let offset = origin.wrapping_add(nest.turn_offset(turn));
            skip -= turn * unit;
            let leaf = match &nest.body {
                Body::Run(element) => Leaf::Run(*element),
                Body::Table(table) => Leaf::Table(table),
                Body::List(list) => {
                    let entries = &list.entries[..];
                    let index = match skip {
                        0 => 0,
                        _ => entries.partition_point(|entry| entry.start <= skip) - 1,
                    };
                    self.stack.push(Frame { entries, index, offset, stride, turns_left });
                    let entry = &entries[index];
                    (nest, origin, skip) = (&entry.nest, offset, skip - entry.start);
                    continue;
                }
            };
            let len = self.left.min(turns_left.saturating_mul(unit) - skip);
            self.left -= len;
            let gapless = matches!(leaf, Leaf::Run(_)) && stride == unit as isize;
            return Span {
                offset,
                stride,
                unit: if gapless { skip + len } else { unit },
                leaf,
                skip,
                len,
            };
        }
    }

    /// The nest after the one just finished, and its origin.
    #[inline(always)]
    fn advance(&mut self) -> Option<(&'a Nest, isize)> {
        loop {
            let frame = self.stack.last_mut()?;
            frame.index += 1;
            if frame.index == frame.entries.len() {
                if frame.turns_left == 1 {
                    self.stack.pop();
                    continue;
                }
                frame.turns_left -= 1;
                (frame.index, frame.offset) = (0, frame.offset.wrapping_add(frame.stride));
            }
            return Some((&frame.entries[frame.index].nest, frame.offset));
        }
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Span<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Span<'a>> {
        if self.left == 0 {
            return None;
        }
        let ((nest, origin), skip) = match self.first.take() {
            Some((nest, position)) => ((nest, 0), position),
            None => (self.advance()?, 0),
        };
        Some(self.descend(nest, origin, skip))
    }
}

impl Span<'_> {
    /// What a span of a signature is made of.
    pub fn scalar(&self) -> Scalar {
        let Leaf::Run(element) = self.leaf else { unreachable!("a signature has no gaps") };
        element.scalar
    }

    /// A vector's whole turns are one stripe; every other run is its own.
    pub fn stripes(self) -> impl Iterator<Item = Stripe> {
        let Self { offset, stride, unit, skip, .. } = self;
        let head = match self.leaf {
            Leaf::Run(_) => self.len.min((unit - skip) % unit),
            Leaf::Table(_) => self.len,
        };
        let turn = |turn: usize| offset.wrapping_add(stride.wrapping_mul(turn as isize));
        let (first, count, tail) =
            (usize::from(head > 0), (self.len - head) / unit, (self.len - head) % unit);
        let body = Stripe { offset: turn(first), len: unit, count, stride };
        let tail = Stripe { offset: turn(first + count), len: tail, count: 1, stride };
        let single = |Run { offset, len }| Stripe { offset, len, count: 1, stride: 0 };
        let rest = [body, tail].into_iter().filter(|stripe| stripe.count * stripe.len > 0);
        Self { len: head, ..self }.runs().map(single).chain(rest)
    }

    fn runs(mut self) -> impl Iterator<Item = Run> {
        let mut index = match self.leaf {
            Leaf::Run(_) => 0,
            Leaf::Table(table) => table.find(self.skip),
        };
        std::iter::from_fn(move || {
            if self.skip == self.unit {
                (self.offset, self.skip, index) = (self.offset.wrapping_add(self.stride), 0, 0);
            }
            let (offset, start, end) = match self.leaf {
                _ if self.len == 0 => return None,
                Leaf::Run(_) => (0, 0, self.unit),
                Leaf::Table(table) => {
                    (table.offsets[index], table.start(index), table.start(index + 1))
                }
            };
            let offset = self.offset.wrapping_add(offset).wrapping_add_unsigned(self.skip - start);
            let len = self.len.min(end - self.skip);
            (self.skip, self.len, index) = (self.skip + len, self.len - len, index + 1);
            Some(Run { offset, len })
        })
    }
}
