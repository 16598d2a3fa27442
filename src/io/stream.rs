//! A user's buffer as the bytes that it has in a file, taken or filled a piece at a time.

use std::ops::Range;

use super::datarep::Conversion;
use super::{Datarep, Direction, at_least};
use crate::datatype::{Buffer, Kind, Measure, Representation};
use crate::error::Result;
use crate::{ensure, error};

const LARGEST_SCALAR: usize = 16;

pub struct Stream {
    pub(super) direction: Direction,
    /// In the file.
    pub(super) len: usize,
    /// How many of the buffer's packed bytes have been taken or filled.
    pub(super) moved: usize,
    buffer: Buffer,
    coding: Coding,
    staging: Vec<u8>,
    /// What is left in `staging` when a piece ends within a number.
    left: Range<usize>,
}

#[derive(Clone, Copy)]
enum Coding {
    Plain,
    External32,
    Custom(&'static Conversion, Unit),
}

/// The least that a program's callback is given at a time.
#[derive(Clone, Copy)]
struct Unit {
    elements: usize,
    in_memory: usize,
    in_file: usize,
}

impl Unit {
    fn of(buffer: &Buffer, item_in_file: usize) -> Self {
        let datatype = buffer.datatype();
        let elements = datatype.measure(Measure::Elements);
        let uniform = datatype.kind().is_some_and(|kind| !matches!(kind, Kind::Pair(..)));
        let parts = if uniform && item_in_file.is_multiple_of(elements) { elements } else { 1 };
        let (in_memory, in_file) = (datatype.size() / parts, item_in_file / parts);
        Self { elements: elements / parts, in_memory, in_file }
    }
}

impl Stream {
    /// Each of the buffer's items takes `item_in_file` bytes.
    pub fn new(
        direction: Direction,
        buffer: Buffer,
        datarep: Datarep,
        item_in_file: usize,
    ) -> Result<Self> {
        let items = buffer.len().checked_div(buffer.datatype().size()).unwrap_or(0);
        let len = items.checked_mul(item_in_file);
        let len = len.ok_or_else(|| error!(Count, "count is more than a file can hold"))?;
        let coding = match datarep {
            Datarep::External32 => Coding::External32,
            Datarep::Registered(registered) if len > 0 => match registered.conversion(direction) {
                Some(conversion) => Coding::Custom(conversion, Unit::of(&buffer, item_in_file)),
                None => {
                    let fits = len == buffer.len();
                    ensure!(fits, Conversion, "the datarep changes sizes, but converts nothing");
                    Coding::Plain
                }
            },
            _ => Coding::Plain,
        };
        Ok(Self { direction, len, moved: 0, buffer, coding, staging: Vec::new(), left: 0..0 })
    }

    /// Where the next piece lies in the user's memory, if it needs no staging.
    pub(super) fn in_place(&self) -> Option<*mut u8> {
        let start = self.buffer.contiguous().filter(|_| matches!(self.coding, Coding::Plain));
        start.filter(|_| self.len > 0).map(|start| start.wrapping_add(self.moved))
    }

    /// Moves what was left over to the front, and returns its length.
    fn rewind(&mut self) -> usize {
        self.staging.copy_within(self.left.clone(), 0);
        self.left = 0..self.left.len();
        self.left.end
    }

    /// The next `len` bytes to write.
    pub(super) fn take(&mut self, len: usize) -> Result<&[u8]> {
        if let Some(start) = self.in_place() {
            self.moved += len;
            assert!(self.moved <= self.len);
            // SAFETY: the piece lies within the buffer.
            return Ok(unsafe { std::slice::from_raw_parts(start, len) });
        }
        let mut ready = self.rewind();
        if ready < len {
            let wanted = match self.coding {
                Coding::Plain => len,
                Coding::External32 => len + LARGEST_SCALAR,
                Coding::Custom(_, unit) => ready + (len - ready).next_multiple_of(unit.in_file),
            };
            at_least(&mut self.staging, wanted)?;
            ready += self.convert(ready..wanted)?;
        }
        self.left = len..ready;
        Ok(&self.staging[..len])
    }

    /// Where to read the next `len` bytes, for [`Self::accept`].
    pub(super) fn room(&mut self, len: usize) -> Result<&mut [u8]> {
        if let Some(start) = self.in_place() {
            assert!(self.moved + len <= self.len);
            // SAFETY: the piece lies within the buffer, which the call has to itself.
            return Ok(unsafe { std::slice::from_raw_parts_mut(start, len) });
        }
        let left = self.rewind();
        Ok(&mut at_least(&mut self.staging, left + len)?[left..])
    }

    /// Delivers the first `len` bytes of the room.
    pub(super) fn accept(&mut self, len: usize) -> Result {
        if self.in_place().is_some() {
            self.moved += len;
        } else {
            let end = self.left.end + len;
            self.left = self.convert(0..end)?..end;
        }
        Ok(())
    }

    /// Fills or delivers the whole numbers that fit a part of `staging`, and returns their bytes.
    fn convert(&mut self, part: Range<usize>) -> Result<usize> {
        let (buffer, moved, bytes) = (&self.buffer, self.moved, &mut self.staging[part]);
        let (in_memory, in_file) = match (self.coding, self.direction) {
            _ if bytes.is_empty() => (0, 0),
            (Coding::Plain, direction) => {
                match direction {
                    Direction::Read => buffer.unpack(moved, bytes),
                    Direction::Write => buffer.pack(moved, bytes),
                }
                (bytes.len(), bytes.len())
            }
            (Coding::External32, Direction::Read) => {
                let step = buffer.unpack_as(Representation::EXTERNAL32, moved, bytes)?;
                (step.written, step.read)
            }
            (Coding::External32, Direction::Write) => {
                let step = buffer.pack_as(Representation::EXTERNAL32, moved, bytes)?;
                (step.read, step.written)
            }
            (Coding::Custom(conversion, unit), _) => {
                let (first, units) = (moved / unit.in_memory, bytes.len() / unit.in_file);
                if units > 0 {
                    conversion(
                        buffer,
                        first * unit.elements..(first + units) * unit.elements,
                        bytes,
                    )?;
                }
                (units * unit.in_memory, units * unit.in_file)
            }
        };
        self.moved += in_memory;
        Ok(in_file)
    }
}
