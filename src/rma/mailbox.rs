//! Where an origin leaves one order at a time for the target to carry out.

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Operation;
use super::gate::Gate;
use super::operation::Code;
use super::order::{Order, Own, PIECE};
use crate::os::copy;
use crate::os::foreign::{MOST_STRETCHES, Stretch};

/// The states, in their order. The contents are the target's while `SERVING`, nobody's while `FREE`
/// or `POSTED`, and otherwise the origin's.
const FREE: u32 = 0;
const FILLING: u32 = 1;
const POSTED: u32 = 2;
const SERVING: u32 = 3;
const SERVED: u32 = 4;

/// An order for one word fits the first cache line, with its answer.
#[repr(C, align(128))]
pub struct Mailbox {
    state: AtomicU32,
    header: UnsafeCell<Header>,
    body: UnsafeCell<Body>,
}

// SAFETY: the state says who may use the contents.
unsafe impl Sync for Mailbox {}

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    stretches: u16,
    given: u16,
    wanted: u16,
    updates: bool,
    operation: Code,
}

const _: () = assert!(PIECE <= u16::MAX as usize && size_of::<Header>() <= 28);

/// The stretches, the given bytes and the wanted bytes, with no gaps.
#[repr(C, align(8))]
struct Body([u8; MOST_STRETCHES * size_of::<Stretch>() + 2 * PIECE]);

impl Body {
    fn parts(&mut self, header: &Header) -> (&mut [Stretch], &mut [u8], &mut [u8]) {
        let (stretches, data) =
            self.0.split_at_mut(usize::from(header.stretches) * size_of::<Stretch>());
        let (given, rest) = data.split_at_mut(header.given.into());
        // SAFETY: any bytes make a stretch, and the body is aligned for them.
        (unsafe { stretches.align_to_mut() }.1, given, &mut rest[..header.wanted.into()])
    }
}

impl Mailbox {
    fn advance(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    /// Fails if another order is there. Otherwise the caller must collect or withdraw this one.
    pub fn post(&self, order: &Order) -> bool {
        if !self.advance(FREE, FILLING) {
            return false;
        }
        // SAFETY: the state makes them ours.
        let (header, body) = unsafe { (&mut *self.header.get(), &mut *self.body.get()) };
        *header = Header {
            stretches: order.stretches.len() as u16,
            given: order.given.len() as u16,
            wanted: order.wanted.len() as u16,
            updates: order.operation.is_some(),
            operation: order.operation.map(Operation::encode).unwrap_or_default(),
        };
        let (stretches, given, _) = body.parts(header);
        stretches.copy_from_slice(order.stretches);
        match given.len() {
            ..copy::WORTHWHILE => given.copy_from_slice(order.given),
            _ => copy::overwrite(given, order.given),
        }
        self.state.store(POSTED, Release);
        true
    }

    /// Fails once the target has begun.
    pub fn withdraw(&self) -> bool {
        self.state.compare_exchange(POSTED, FREE, Release, Relaxed).is_ok()
    }

    pub fn is_begun(&self) -> bool {
        self.state.load(Relaxed) != POSTED
    }

    /// Fails until the target has finished.
    pub fn collect(&self, wanted: &mut [u8]) -> bool {
        if self.state.load(Acquire) != SERVED {
            return false;
        }
        // SAFETY: the state makes them ours.
        wanted.copy_from_slice(unsafe { (*self.body.get()).parts(&*self.header.get()) }.2);
        self.state.store(FREE, Release);
        true
    }

    /// For the target. Says whether there was an order.
    pub fn serve(&self, gate: &Gate) -> bool {
        if self.state.load(Relaxed) != POSTED || !self.advance(POSTED, SERVING) {
            return false;
        }
        // SAFETY: the state makes them ours.
        let (header, body) = unsafe { (&*self.header.get(), &mut *self.body.get()) };
        let (stretches, given, wanted) = body.parts(header);
        let operation = header.updates.then(|| Operation::decode(header.operation));
        let mut order = Order { stretches, given, wanted, operation: operation.as_ref() };
        order.carry_out(&Own, gate).expect("the stretches are as long as the data");
        self.state.store(SERVED, Release);
        true
    }
}
