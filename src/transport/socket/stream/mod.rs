//! Cutting a byte stream into frames: a word with the length, a header and the payload.
//!
//! A long frame goes straight from its sender's memory, as fast as the pipe takes it. Its receiver
//! sees it in pieces, or has the rest of it read straight into place.

use std::io;

use crate::transport::HeaderBytes;
use crate::transport::pipe::{GARBLED, Pipe};

const LENGTH: usize = size_of::<u32>();
const PREFIX: usize = LENGTH + size_of::<HeaderBytes>();
pub const MOST_PAYLOAD: usize = (64 << 10) - PREFIX;
/// Answers wait for the end of a long frame.
const MOST_LONG_PAYLOAD: usize = 4 << 20;
/// In the length word.
const LONG: u32 = 1 << 31;
/// The length word of a frame that says that its sender may end at any time.
const FAREWELL: u32 = u32::MAX;
const INLET_CAPACITY: usize = 128 << 10;
/// How far to read before it is known whether a frame is long. What is read ahead must be copied.
const READ_AHEAD: usize = PREFIX + (32 << 10);

fn prefix(length: u32, header: &HeaderBytes) -> [u8; PREFIX] {
    let mut prefix = [0; _];
    prefix[..LENGTH].copy_from_slice(&length.to_le_bytes());
    prefix[LENGTH..].copy_from_slice(header);
    prefix
}

#[derive(Default)]
pub struct Outlet {
    /// The pipe has refused bytes, and has not had room since.
    pub is_full: bool,
    /// Bytes that we have taken and the pipe has not.
    rest: Vec<u8>,
    /// What is still to come of a long frame's payload.
    owed: usize,
    /// Frames that wait for that.
    held: Vec<u8>,
}

impl Outlet {
    /// Says whether the frame is on its way. `scratch` saves each outlet a buffer of its own.
    pub fn send(
        &mut self,
        pipe: &mut dyn Pipe,
        scratch: &mut Vec<u8>,
        header: &HeaderBytes,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> io::Result<bool> {
        if self.owed > 0 && len == 0 {
            self.held.extend(prefix(0, header));
            return Ok(true);
        } else if self.owed > 0 || self.is_full {
            return Ok(false);
        }
        scratch.resize(scratch.len().max(PREFIX + len), 0);
        let frame = &mut scratch[..PREFIX + len];
        frame[..PREFIX].copy_from_slice(&prefix(len as u32, header));
        fill(&mut frame[PREFIX..]);
        let taken = pipe.write(frame, &[])?;
        self.is_full = taken < frame.len();
        if taken > 0 {
            self.rest.extend(&frame[taken..]);
        }
        Ok(taken > 0)
    }

    /// Sends some of `bytes`, and gives how many. The others must come next, whatever their header.
    pub fn lend(
        &mut self,
        pipe: &mut dyn Pipe,
        header: &HeaderBytes,
        bytes: &[u8],
    ) -> io::Result<Option<usize>> {
        if self.is_full {
            return Ok(None);
        }
        let opens = self.owed == 0;
        if opens {
            self.owed = bytes.len().min(MOST_LONG_PAYLOAD);
        }
        let prefix = prefix(self.owed as u32 | LONG, header);
        let prefix = if opens { &prefix[..] } else { &[] };
        let taken = pipe.write(prefix, &bytes[..self.owed])?;
        self.rest.extend(prefix.iter().skip(taken));
        let taken = taken.saturating_sub(prefix.len());
        self.owed -= taken;
        self.is_full = self.owed > 0;
        if self.owed == 0 {
            self.rest = std::mem::take(&mut self.held);
            self.resume(pipe)?;
        }
        Ok((opens || taken > 0).then_some(taken))
    }

    pub fn say_farewell(&mut self, pipe: &mut dyn Pipe) -> io::Result<()> {
        let queue = if self.owed > 0 { &mut self.held } else { &mut self.rest };
        queue.extend(prefix(FAREWELL, &[0; _]));
        self.resume(pipe)
    }

    /// Call it when the pipe may have room again.
    pub fn resume(&mut self, pipe: &mut dyn Pipe) -> io::Result<()> {
        if !self.rest.is_empty() {
            self.rest = self.rest[pipe.write(&self.rest, &[])?..].into();
        }
        self.is_full = !self.rest.is_empty();
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty() && self.owed == 0
    }
}

/// Buffers that inlets borrow while they hold bytes, so that an idle link costs none.
pub type Spares = Vec<Box<[u8]>>;

#[derive(Default)]
pub struct Inlet {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    /// What is still to be shown of a long frame whose first piece has been consumed.
    owed: usize,
    pub has_farewell: bool,
}

/// The next frame, or piece of one.
pub struct Piece<'inlet> {
    /// Absent for a long frame's later pieces.
    pub header: Option<&'inlet HeaderBytes>,
    pub payload: &'inlet [u8],
}

impl Inlet {
    /// Reads more unless a frame is waiting.
    pub fn refill(&mut self, pipe: &mut dyn Pipe, spares: &mut Spares) -> io::Result<()> {
        if self.peek().is_some() || self.is_garbled() {
            return Ok(());
        }
        let missing = if self.length().is_some() { MOST_PAYLOAD } else { self.owed };
        if self.buffer.is_empty() {
            self.buffer = spares.pop().unwrap_or_else(|| vec![0; INLET_CAPACITY].into());
        }
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let limit = (self.end + missing.max(READ_AHEAD)).min(INLET_CAPACITY);
        self.end += pipe.read(&mut self.buffer[self.end..limit])?;
        self.settle(spares);
        Ok(())
    }

    /// Whether the next bytes in the pipe continue a long frame, of which all others have been shown.
    pub fn is_amid_frame(&self) -> bool {
        self.owed > 0 && self.start == self.end
    }

    /// Reads what continues a long frame straight to `place`. Needs [`Self::is_amid_frame`].
    pub fn read_into(&mut self, pipe: &mut dyn Pipe, place: &mut [u8]) -> io::Result<usize> {
        let place = place.get_mut(..self.owed).ok_or_else(|| io::Error::other(GARBLED))?;
        let count = pipe.read_lent(place)?;
        self.owed -= count;
        Ok(count)
    }

    /// Whether the next bytes are no frame. Nothing more will show then.
    pub fn is_garbled(&self) -> bool {
        self.length().is_some_and(|length| {
            length as usize > MOST_PAYLOAD
                && (length ^ LONG) as usize > MOST_LONG_PAYLOAD
                && length != FAREWELL
        })
    }

    fn length(&self) -> Option<u32> {
        let bytes = self.buffer[self.start..self.end].first_chunk().filter(|_| self.owed == 0)?;
        Some(u32::from_le_bytes(*bytes))
    }

    pub fn peek(&self) -> Option<Piece<'_>> {
        let bytes = &self.buffer[self.start..self.end];
        if self.owed > 0 {
            let payload = &bytes[..self.owed.min(bytes.len())];
            return (!payload.is_empty()).then_some(Piece { header: None, payload });
        }
        let length = self.length()?;
        let (header, rest) = bytes[LENGTH..].split_first_chunk()?;
        let payload = match (length as usize, (length ^ LONG) as usize) {
            (len @ ..=MOST_PAYLOAD, _) => rest.get(..len)?,
            (_, len @ ..=MOST_LONG_PAYLOAD) => &rest[..len.min(rest.len())],
            _ => return None,
        };
        Some(Piece { header: Some(header), payload })
    }

    pub fn consume(&mut self, spares: &mut Spares) {
        let len = self.peek().expect("a frame has been shown").payload.len();
        if let Some(length) = self.length() {
            (self.start, self.owed) = (self.start + PREFIX, (length & !LONG) as usize);
        }
        (self.start, self.owed) = (self.start + len, self.owed - len);
        self.settle(spares);
    }

    fn settle(&mut self, spares: &mut Spares) {
        while self.length() == Some(FAREWELL) && self.end - self.start >= PREFIX {
            (self.start, self.has_farewell) = (self.start + PREFIX, true);
        }
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
            spares.push(std::mem::take(&mut self.buffer));
        }
    }
}

#[cfg(test)]
mod tests;
