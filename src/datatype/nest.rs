//! Loop nests: the compiled form of a type map.
//!
//! Displacements wrap, since only their sums are meaningful; constructors check those.

use super::element::{Element, Measure};
use super::sequence::Sequence;
use crate::sync::Shared;

/// An inner loop of up to this many runs becomes a table, which is quicker to enter.
const UNROLLED_IN_LOOP: usize = 64;

/// `count` turns of a body, the first at `offset` and each `stride` after the one before.
#[derive(Clone)]
pub struct Nest {
    pub offset: isize,
    pub count: usize,
    pub stride: isize,
    /// Packed bytes per turn.
    pub unit: usize,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Run(Element),
    Table(Shared<Table>),
    List(Shared<List>),
}

/// Runs of bytes at irregular offsets.
pub struct Table {
    pub offsets: Box<[isize]>,
    pub lengths: Lengths,
}

pub enum Lengths {
    Equal(usize),
    /// Each run's packed position, and then the end of the last.
    Starts(Box<[usize]>),
}

/// Nests, one after another.
pub struct List {
    pub entries: Vec<Entry>,
    elements: usize,
    external32_bytes: usize,
}

pub struct Entry {
    /// The packed position in the list.
    pub start: usize,
    pub nest: Nest,
}

impl Nest {
    pub const EMPTY: Self = Self::run(0, 0, Element::BYTE);

    pub const fn once(offset: isize, unit: usize, body: Body) -> Self {
        Self { offset, count: 1, stride: unit as isize, unit, body }
    }

    pub const fn run(offset: isize, len: usize, element: Element) -> Self {
        Self::once(offset, len, Body::Run(element))
    }

    pub fn list(entries: Vec<Entry>) -> Self {
        let total = |measure| entries.iter().map(|entry| entry.nest.measure(measure)).sum();
        let (size, elements) = (total(Measure::Bytes), total(Measure::Elements));
        let external32_bytes = total(Measure::External32Bytes);
        Self::once(0, size, Body::List(Shared::new(List { entries, elements, external32_bytes })))
    }

    pub fn size(&self) -> usize {
        self.count * self.unit
    }

    pub fn is_run(&self) -> bool {
        self.count == 1 && matches!(self.body, Body::Run(_))
    }

    /// Whether it is a single loop over at most `limit` runs in all.
    pub fn has_few_runs(&self, limit: usize) -> bool {
        match &self.body {
            Body::Run(_) => self.count <= limit,
            Body::Table(table) => self.count * table.offsets.len() <= limit,
            Body::List(_) => false,
        }
    }

    /// Where a turn starts.
    #[inline]
    pub fn turn_offset(&self, turn: usize) -> isize {
        self.offset.wrapping_add(self.stride.wrapping_mul(turn as isize))
    }

    pub fn shifted(self, by: isize) -> Self {
        Self { offset: self.offset.wrapping_add(by), ..self }
    }

    /// The same bytes, as a loop whose turns would go on to lay a copy every `period`.
    pub fn tile(&self, period: isize) -> Self {
        if self.stride.checked_mul(self.count as isize) == Some(period) {
            return self.clone();
        }
        let once = if self.count == 1 {
            self.clone()
        } else if self.has_few_runs(UNROLLED_IN_LOOP) {
            Sequence::unrolled(self)
        } else {
            Self::list(vec![Entry { start: 0, nest: self.clone() }])
        };
        Self { stride: period, ..once }
    }

    /// `times` as many turns.
    pub fn prolonged(self, times: usize) -> Self {
        match self.body {
            _ if times == 0 || self.unit == 0 => Self::EMPTY,
            Body::Run(element) if self.stride == self.unit as isize => {
                Self::run(self.offset, self.size() * times, element)
            }
            _ => Self { count: self.count * times, ..self },
        }
    }

    pub fn measure(&self, measure: Measure) -> usize {
        self.count * self.measure_turn(measure)
    }

    fn measure_turn(&self, measure: Measure) -> usize {
        match (&self.body, measure) {
            (_, Measure::Bytes) | (Body::Table(_), _) => self.unit,
            (Body::Run(element), _) => {
                self.unit / element.measure(Measure::Bytes) * element.measure(measure)
            }
            (Body::List(list), Measure::Elements) => list.elements,
            (Body::List(list), Measure::External32Bytes) => list.external32_bytes,
        }
    }

    /// See [`super::Datatype::remeasure`].
    pub fn remeasure(&self, mut amount: usize, from: Measure, to: Measure) -> Option<usize> {
        let (mut nest, mut total) = (self, 0_usize);
        while amount > 0 {
            let (step, worth) = match nest.body {
                Body::Run(element) if nest.unit > 0 => (element.measure(from), element.measure(to)),
                _ => (nest.measure_turn(from), nest.measure_turn(to)),
            };
            total = total.checked_add(amount.checked_div(step)?.checked_mul(worth)?)?;
            amount %= step;
            let Body::List(list) = &nest.body else { break };
            for entry in &list.entries {
                nest = &entry.nest;
                let Some(rest) = amount.checked_sub(nest.measure(from)) else { break };
                (amount, total) = (rest, total.checked_add(nest.measure(to))?);
            }
        }
        (amount == 0).then_some(total)
    }
}

impl Body {
    /// Whether both are the same table or list.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table(a), Self::Table(b)) => Shared::ptr_eq(a, b),
            (Self::List(a), Self::List(b)) => Shared::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Table {
    /// The packed position of a run, or of the table's end.
    #[inline]
    pub fn start(&self, index: usize) -> usize {
        match &self.lengths {
            Lengths::Equal(len) => index * len,
            Lengths::Starts(starts) => starts[index],
        }
    }

    /// The run that holds a packed position.
    #[inline]
    pub fn find(&self, position: usize) -> usize {
        match &self.lengths {
            Lengths::Equal(len) => position / len,
            Lengths::Starts(starts) => starts.partition_point(|&start| start <= position) - 1,
        }
    }
}

impl Drop for List {
    /// Adopts the entries of inner lists, so that depth costs no stack.
    fn drop(&mut self) {
        while let Some(entry) = self.entries.pop() {
            if let Body::List(inner) = entry.nest.body
                && let Some(mut inner) = Shared::into_inner(inner)
            {
                self.entries.append(&mut inner.entries);
            }
        }
    }
}
