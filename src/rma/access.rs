//! A whole put, get or update, and how it is cut into orders.

use std::iter::successors;

use super::Operation;
use super::operation::Code;
use super::order::{Entry, Order, PIECE, Verb, entry};
use crate::datatype::{Buffer, Stripe};
use crate::p2p::fill;

/// The origin gives data, wants it, or both. An empty buffer takes no part.
pub struct Access<'call> {
    /// Its addresses are the target's.
    pub place: &'call Buffer,
    pub len: usize,
    pub given: &'call Buffer,
    pub wanted: &'call Buffer,
    /// `None` for a put or a get.
    pub operation: Option<&'call Operation>,
}

/// The order for an access's bytes from `offset` on.
pub struct Piece<'call> {
    access: &'call Access<'call>,
    pub order: Order,
    pub offset: usize,
    entries: Vec<Entry>,
}

impl Access<'_> {
    #[inline]
    fn verb(&self) -> Verb {
        match (self.operation, self.given.is_empty(), self.wanted.is_empty()) {
            (None, false, _) => Verb::Put,
            (None, true, _) => Verb::Get,
            (Some(operation), ..) if operation.expected().is_some() => Verb::CompareAndSwap,
            (Some(_), true, _) => Verb::Fetch,
            (Some(_), false, true) => Verb::Accumulate,
            (Some(_), false, false) => Verb::FetchAndAccumulate,
        }
    }

    /// Rounds down to whole elements, which must not be updated in halves.
    #[inline]
    pub fn whole(&self, len: usize) -> usize {
        match self.operation {
            Some(operation) if len < self.len => len - len % operation.unit,
            _ => len,
        }
    }

    #[inline]
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let from = |offset| (offset < self.len).then(|| self.piece(offset));
        successors(from(0), move |last| from(last.offset + usize::from(last.order.len)))
    }

    #[inline]
    fn piece(&self, offset: usize) -> Piece<'_> {
        let (mut entries, most) = (Vec::new(), PIECE.min(self.len - offset));
        let (address, len) = match self.place.contiguous() {
            Some(start) => (start.addr() + offset, most),
            None => (0, self.list_stripes(offset, most, &mut entries)),
        };
        let order = Order {
            address,
            len: self.whole(len) as u16,
            stripes: entries.len() as u16,
            verb: self.verb(),
            operation: self.operation.map_or(Code::default(), Operation::code),
        };
        Piece { access: self, order, offset, entries }
    }

    /// Lists as many as fit a body together with their data, and returns the data's length.
    fn list_stripes(&self, offset: usize, most: usize, entries: &mut Vec<Entry>) -> usize {
        let (base, mut len) = (self.place.base().addr(), 0);
        for stripe @ Stripe { offset, .. } in self.place.datatype().stripes(offset, most) {
            let room = PIECE.saturating_sub(len + (entries.len() + 1) * size_of::<Entry>());
            if room == 0 {
                break;
            }
            entries.push(entry(base.wrapping_add_signed(offset), stripe));
            len += room.min(stripe.len * stripe.count);
        }
        len
    }
}

impl Piece<'_> {
    #[inline]
    pub fn write_body(&self, body: &mut [u8]) {
        let Access { given, operation, .. } = *self.access;
        let (entries, mut data) = body.split_at_mut(size_of_val(&*self.entries));
        if !entries.is_empty() {
            entries.copy_from_slice(self.entries.as_flattened().as_flattened());
        }
        if let Some(expected) = operation.and_then(Operation::expected) {
            let (operand, rest) = data.split_at_mut(expected.len());
            rest.copy_from_slice(expected);
            data = operand;
        }
        if !data.is_empty() {
            fill(data, given, self.offset);
        }
    }
}
