//! One bounded piece of an access to memory that the origin does not map.
//!
//! An order has a *body*: the stripes of its place, if it has gaps, and then the data that it
//! gives. Its *answer* is the data that it wants. Both are the same in a mailbox and on the wire.

use std::io;
use std::ops::Range;

use super::Operation;
use super::gate::Gate;
use super::operation::Code;
use super::space::Space;
use crate::datatype::Stripe;
use crate::os::foreign::Stretch;

/// The most bytes in a body or an answer. A frame has room for it.
pub const PIECE: usize = (32 << 10) - 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Put,
    Get,
    Accumulate,
    FetchAndAccumulate,
    /// An atomic read.
    Fetch,
    /// It gives the new element and then the expected one.
    CompareAndSwap,
}

impl Verb {
    pub const ALL: [Self; 6] = {
        use Verb::*;
        [Put, Get, Accumulate, FetchAndAccumulate, Fetch, CompareAndSwap]
    };
}

#[derive(Clone, Copy)]
pub struct Order {
    /// Where the place starts, if it has no stripes.
    pub address: usize,
    /// The bytes of the place. The last stripe may have more.
    pub len: u16,
    pub stripes: u16,
    pub verb: Verb,
    pub operation: Code,
}

/// A stripe in a body: its address and stride, and its length and count in one word.
pub type Entry = [[u8; 8]; 3];

pub fn entry(address: usize, Stripe { len, count, stride, .. }: Stripe) -> Entry {
    [address, stride as usize, len << 32 | count].map(|word| (word as u64).to_le_bytes())
}

/// The bytes that an order is about, at the target's addresses.
#[derive(Clone, Copy)]
pub struct Place<'body> {
    address: usize,
    pub len: usize,
    entries: &'body [Entry],
}

impl Place<'_> {
    pub fn contiguous(self) -> Option<Stretch> {
        self.entries.is_empty().then_some(Stretch { address: self.address, len: self.len })
    }

    pub fn stretches(self) -> impl Iterator<Item = Stretch> {
        let listed = self.entries.iter().flat_map(|entry| {
            let [first, stride, sizes] = entry.map(|word| u64::from_le_bytes(word) as usize);
            let address = move |run: usize| first.wrapping_add(stride.wrapping_mul(run));
            (0..usize::from(sizes as u16))
                .map(move |run| Stretch { address: address(run), len: sizes >> 32 })
        });
        self.contiguous().into_iter().chain(listed).scan(self.len, |left, stretch| {
            let len = stretch.len.min(*left);
            *left -= len;
            (len > 0).then_some(Stretch { len, ..stretch })
        })
    }

    /// Whether all its bytes are there, in ranges of addresses that `holds` accepts.
    pub fn lies_in(self, holds: impl Fn(Range<usize>) -> bool) -> bool {
        let add = |sum, Stretch { address, len }| {
            holds(address..address.checked_add(len)?).then_some(sum + len)
        };
        self.stretches().try_fold(0, add) == Some(self.len)
    }
}

impl Order {
    #[inline]
    pub fn body_len(&self) -> usize {
        let copies = match self.verb {
            Verb::Get | Verb::Fetch => 0,
            Verb::Put | Verb::Accumulate | Verb::FetchAndAccumulate => 1,
            Verb::CompareAndSwap => 2,
        };
        usize::from(self.stripes) * size_of::<Entry>() + copies * usize::from(self.len)
    }

    #[inline]
    pub fn answer_len(&self) -> usize {
        if matches!(self.verb, Verb::Put | Verb::Accumulate) { 0 } else { self.len.into() }
    }

    /// The place and the given data.
    #[inline]
    pub fn split<'body>(&self, body: &'body [u8]) -> (Place<'body>, &'body [u8]) {
        let (entries, given) = body.split_at(usize::from(self.stripes) * size_of::<Entry>());
        let entries = entries.as_chunks().0.as_chunks().0;
        (Place { address: self.address, len: self.len.into(), entries }, given)
    }

    /// After an error it can be carried out again, in another way.
    #[inline]
    pub fn carry_out(
        &self,
        body: &[u8],
        answer: &mut [u8],
        space: &impl Space,
        gate: &Gate,
    ) -> io::Result<()> {
        let (place, given) = self.split(body);
        let (operand, expected) = match self.verb {
            Verb::Put => return space.write(place, given),
            Verb::Get => return space.read(place, answer),
            Verb::CompareAndSwap => (&given[..place.len], Some(&given[place.len..])),
            _ => (given, None),
        };
        let operation = Operation::decode(self.operation, expected)
            .filter(|operation| operation.suits(place.len, operand.len()))
            .ok_or(io::ErrorKind::InvalidData)?;
        gate.exclusive(|| {
            if let Some(elements) = space.in_place(place) {
                operation.apply(elements, operand, answer);
                return Ok(());
            }
            // SAFETY: the gate makes the place ours.
            let by_kernel = |run| unsafe { operation.apply_by_kernel(run, operand, answer) };
            if space.device_run(place).is_some_and(by_kernel) {
                return Ok(());
            }
            let mut elements = vec![0; place.len];
            space.read(place, &mut elements)?;
            operation.apply(&mut elements, operand, answer);
            if operation.only_reads() { Ok(()) } else { space.write(place, &elements) }
        })
    }
}
