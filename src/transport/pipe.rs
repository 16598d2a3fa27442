//! Streams of bytes, and a socket as one.

use std::io::{self, IoSlice};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send, sendmsg};

pub const GARBLED: &str = "it has sent a garbled frame";

/// A write holds the socket's lock, which keeps acknowledgements waiting.
const LONGEST_WRITE: usize = 256 << 10;

/// Carries bytes in order, and never blocks: each call gives how many have moved.
pub trait Pipe {
    /// What is not taken of `lent` will be offered again, from the same place.
    fn write(&mut self, bytes: &[u8], lent: &[u8]) -> io::Result<usize>;

    /// The end of the stream is an error.
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize>;

    /// What is not filled of `lent` will be offered again, at the same place.
    fn read_lent(&mut self, lent: &mut [u8]) -> io::Result<usize> {
        self.read(lent)
    }
}

impl Pipe for Arc<OwnedFd> {
    fn write(&mut self, mut bytes: &[u8], lent: &[u8]) -> io::Result<usize> {
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let count = |outcome| if outcome == Err(Errno::AGAIN) { Ok(0) } else { outcome };
        if lent.is_empty() {
            return Ok(count(send(self, bytes, flags))?);
        }
        let mut taken = 0;
        for piece in lent.chunks(LONGEST_WRITE) {
            let parts = [std::mem::take(&mut bytes), piece].map(IoSlice::new);
            let written = count(sendmsg(&*self, &parts, &mut Default::default(), flags))?;
            taken += written;
            if written < parts[0].len() + piece.len() {
                break;
            }
        }
        Ok(taken)
    }

    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match recv(self, into, RecvFlags::DONTWAIT) {
            Err(Errno::AGAIN) => Ok(0),
            Ok((0, _)) => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it has hung up")),
            outcome => Ok(outcome?.0),
        }
    }
}
