//! Cutting a byte stream into frames: a length, a header and the payload.

use std::os::fd::OwnedFd;

use rustix::buffer::spare_capacity;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::transport::HeaderBytes;

const LENGTH: usize = size_of::<u32>();
const PREFIX: usize = LENGTH + size_of::<HeaderBytes>();
/// Linux takes a frame of 32 KiB whole or not at all.
pub const MOST_PAYLOAD: usize = (32 << 10) - PREFIX;
const INLET_CAPACITY: usize = 128 << 10;

pub struct Outlet {
    pub socket: OwnedFd,
    /// The socket has refused bytes, and has not had room since.
    pub is_full: bool,
    /// What the socket has yet to take of the last frame.
    rest: Vec<u8>,
}

impl Outlet {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, is_full: false, rest: Vec::new() }
    }

    /// Says whether the frame is on its way. `scratch` saves each outlet a buffer of its own.
    pub fn send(
        &mut self,
        scratch: &mut Vec<u8>,
        header: &HeaderBytes,
        len: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<bool, Errno> {
        scratch.resize(PREFIX + MOST_PAYLOAD, 0);
        let frame = &mut scratch[..PREFIX + len];
        frame[..LENGTH].copy_from_slice(&(len as u32).to_le_bytes());
        frame[LENGTH..PREFIX].copy_from_slice(header);
        fill(&mut frame[PREFIX..]);
        let taken = self.write(frame)?;
        self.is_full = taken < frame.len();
        if taken > 0 {
            self.rest = frame[taken..].into();
        }
        Ok(taken > 0)
    }

    /// Call it when the socket has room again.
    pub fn resume(&mut self) -> Result<(), Errno> {
        let taken = self.write(&self.rest)?;
        self.rest.drain(..taken);
        self.is_full = !self.rest.is_empty();
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        match retry_on_intr(|| send(&self.socket, bytes, flags)) {
            Err(Errno::AGAIN) => Ok(0),
            outcome => outcome,
        }
    }
}

pub struct Inlet {
    pub socket: OwnedFd,
    bytes: Vec<u8>,
    consumed: usize,
}

impl Inlet {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket, bytes: Vec::with_capacity(INLET_CAPACITY), consumed: 0 }
    }

    /// Reads more unless a frame is waiting, and says whether any may still come.
    pub fn refill(&mut self) -> bool {
        if self.peek().is_some() {
            return true;
        }
        self.bytes.drain(..std::mem::take(&mut self.consumed));
        if self.next_len().is_some_and(|len| len > MOST_PAYLOAD) {
            return false;
        }
        let received = recv(&self.socket, spare_capacity(&mut self.bytes), RecvFlags::DONTWAIT);
        matches!(received, Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR))
    }

    fn next_len(&self) -> Option<usize> {
        Some(u32::from_le_bytes(*self.bytes[self.consumed..].first_chunk()?) as usize)
    }

    pub fn peek(&self) -> Option<(&HeaderBytes, &[u8])> {
        let len = self.next_len()?;
        let (header, rest) = self.bytes[self.consumed + LENGTH..].split_first_chunk()?;
        Some((header, rest.get(..len)?))
    }

    pub fn consume(&mut self) {
        self.consumed += PREFIX + self.next_len().expect("a frame has been shown");
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use rustix::net::sockopt::set_socket_send_buffer_size;

    use super::*;

    fn pair() -> (Outlet, Inlet) {
        let (near, far) = UnixStream::pair().unwrap();
        (Outlet::new(near.into()), Inlet::new(far.into()))
    }

    #[test]
    fn frames_arrive_whole_through_a_socket_that_takes_them_in_parts() {
        let ((mut outlet, mut inlet), mut scratch) = (pair(), Vec::new());
        set_socket_send_buffer_size(&outlet.socket, 1).unwrap();
        for (mark, len) in [(1, MOST_PAYLOAD), (2, 0), (3, 9999)] {
            let sent = outlet.send(&mut scratch, &[mark; _], len, |payload| payload.fill(mark));
            assert_eq!((sent, outlet.is_full), (Ok(true), len > 0));
            while inlet.peek().is_none() {
                assert!(inlet.refill());
                outlet.resume().unwrap();
            }
            assert_eq!(inlet.peek(), Some((&[mark; _], &vec![mark; len][..])));
            inlet.consume();
        }
        drop(outlet);
        assert!(!inlet.refill());
    }

    #[test]
    fn an_oversized_frame_ends_the_stream() {
        let (outlet, mut inlet) = pair();
        outlet.write(&u32::MAX.to_le_bytes()).unwrap();
        inlet.refill();
        assert!(!inlet.refill() && inlet.peek().is_none());
    }
}
