//! One bounded piece of an access, which the origin or the target can carry out.

use std::io;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::slice::from_raw_parts_mut;

use super::Operation;
use super::gate::Gate;
use crate::datatype::Buffer;
use crate::error::Result;
use crate::os::foreign::{Foreign, Stretch};

/// The most bytes that are staged, mailed or updated at a time.
pub const PIECE: usize = 32 << 10;

/// A whole access, in which the origin gives data, wants it, or both. An empty buffer takes no part.
pub struct Access<'call> {
    /// Its addresses are the target's.
    pub place: &'call Buffer,
    pub len: usize,
    pub given: &'call Buffer,
    pub wanted: &'call Buffer,
    /// `None` for a put or a get.
    pub operation: Option<&'call Operation<'call>>,
}

/// Room for the pieces of buffers that are not contiguous.
#[derive(Default)]
pub struct Staging {
    given: Vec<u8>,
    wanted: Vec<u8>,
}

impl Access<'_> {
    pub fn unit(&self) -> usize {
        self.operation.map_or(1, |operation| operation.unit)
    }

    /// The piece that starts at `offset`, if it may take `most` bytes.
    pub fn piece(&self, offset: usize, most: usize) -> Range<usize> {
        let left = self.len - offset;
        offset..offset + if left <= most { left } else { most - most % self.unit() }
    }

    /// Shows `work` that range of the given and the wanted data as plain bytes. It says
    /// whether it has done the piece.
    #[inline(always)]
    pub fn staged(
        &self,
        staging: &mut Staging,
        range: Range<usize>,
        work: impl FnOnce(&[u8], &mut [u8]) -> Result<bool>,
    ) -> Result<bool> {
        // SAFETY: the range is within the buffer, which the program leaves to us.
        let within =
            |start: *mut u8| unsafe { from_raw_parts_mut(start.add(range.start), range.len()) };
        // The standard forbids one buffer for both, but programs do it.
        let given: &[u8] = match self.given.contiguous() {
            _ if self.given.is_empty() => &[],
            Some(start) if Some(start) != self.wanted.contiguous() => within(start),
            _ => {
                staging.given.resize(range.len(), 0);
                self.given.pack(range.start, &mut staging.given);
                &staging.given
            }
        };
        match self.wanted.contiguous() {
            _ if self.wanted.is_empty() => work(given, &mut []),
            Some(start) => work(given, within(start)),
            None => {
                staging.wanted.resize(range.len(), 0);
                let done = work(given, &mut staging.wanted)?;
                if done {
                    self.wanted.unpack(range.start, &staging.wanted);
                }
                Ok(done)
            }
        }
    }
}

pub struct Order<'piece> {
    pub stretches: &'piece [Stretch],
    pub given: &'piece [u8],
    pub wanted: &'piece mut [u8],
    pub operation: Option<&'piece Operation<'piece>>,
}

/// The memory that an order's addresses refer to.
pub trait Space {
    fn read(&self, stretches: &[Stretch], out: &mut [u8]) -> io::Result<()>;
    fn write(&self, stretches: &[Stretch], data: &[u8]) -> io::Result<()>;

    /// The bytes themselves, where they need not be copied.
    fn in_place<'order>(&self, _stretches: &[Stretch]) -> Option<&'order mut [u8]> {
        None
    }
}

impl Order<'_> {
    /// An error that comes before any byte has moved leaves the order as good as new.
    pub fn carry_out(&mut self, space: &impl Space, gate: &Gate) -> io::Result<()> {
        let Self { stretches, given, .. } = *self;
        let Some(operation) = self.operation else {
            return match given {
                [] => space.read(stretches, self.wanted),
                _ => space.write(stretches, given),
            };
        };
        gate.exclusive(|| {
            if let Some(elements) = space.in_place(stretches) {
                operation.apply(elements, given, self.wanted);
                return Ok(());
            }
            let mut elements = vec![0; given.len().max(self.wanted.len())];
            space.read(stretches, &mut elements)?;
            operation.apply(&mut elements, given, self.wanted);
            if operation.only_reads() { Ok(()) } else { space.write(stretches, &elements) }
        })
    }
}

impl Space for Foreign {
    fn read(&self, stretches: &[Stretch], out: &mut [u8]) -> io::Result<()> {
        Self::read(*self, stretches, out)
    }

    fn write(&self, stretches: &[Stretch], data: &[u8]) -> io::Result<()> {
        Self::write(*self, stretches, data)
    }
}

/// This process's memory. Origins have checked their orders against the window's bounds.
pub struct Own;

impl Own {
    fn bytes<'order>(stretch: &Stretch) -> &'order mut [u8] {
        // SAFETY: the program has exposed these bytes, and keeps conflicting accesses apart.
        unsafe { from_raw_parts_mut(with_exposed_provenance_mut(stretch.address), stretch.len) }
    }
}

impl Space for Own {
    fn read(&self, stretches: &[Stretch], mut out: &mut [u8]) -> io::Result<()> {
        stretches
            .iter()
            .try_for_each(|stretch| io::Write::write_all(&mut out, Self::bytes(stretch)))
    }

    fn write(&self, stretches: &[Stretch], mut data: &[u8]) -> io::Result<()> {
        stretches
            .iter()
            .try_for_each(|stretch| io::Read::read_exact(&mut data, Self::bytes(stretch)))
    }

    fn in_place<'order>(&self, stretches: &[Stretch]) -> Option<&'order mut [u8]> {
        (stretches.len() == 1).then(|| Self::bytes(&stretches[0]))
    }
}
