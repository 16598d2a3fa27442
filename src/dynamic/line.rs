//! A stream socket between two leaders. Waiting on it keeps this process's messages moving.

use std::io;
use std::os::fd::AsFd;

use rustix::event::epoll::EventFlags;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::construct::Way;
use crate::error::{Doing, Result};
use crate::p2p::wait_until;
use crate::transport::socket;
use crate::{ensure, error};

/// Starts every parcel, before its count of words.
const MARK: u64 = u64::from_le_bytes(*b"cohort/1");
const WORD: usize = size_of::<u64>();
/// Enough for a group of 500,000 processes.
const MOST_WORDS: u64 = 1 << 24;

pub struct Line<S>(S);

/// Repeats `attempt`, which must not block, whenever `socket` may be ready. `patience` can end that.
pub(super) fn wait_for<T>(
    socket: impl AsFd,
    readiness: EventFlags,
    patience: &impl Fn() -> Result,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> Result<T> {
    use io::ErrorKind::{Interrupted, WouldBlock};
    socket::listen().doing("listen for other jobs")?;
    wait_until(None, || match attempt() {
        Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {
            socket::wake_when(&socket, readiness);
            patience().err().map(Err)
        }
        outcome => {
            Some(outcome.map_err(|error| error!(Port, "could not reach the other side: {error}")))
        }
    })
}

impl<S: AsFd> Line<S> {
    /// The socket's flags stay as they are, and no byte is read beyond ours.
    pub fn new(socket: S) -> Self {
        Self(socket)
    }

    pub(super) fn send(&self, words: &[u64]) -> Result {
        self.flush(&parcel(words))
    }

    pub(super) fn receive(&self, patience: &impl Fn() -> Result) -> Result<Vec<u64>> {
        self.receive_during(&mut &[][..], patience)
    }

    fn receive_during(
        &self,
        unsent: &mut &[u8],
        patience: &impl Fn() -> Result,
    ) -> Result<Vec<u64>> {
        let head = self.read_words(unsent, 2, patience)?;
        let is_ours = head[0] == MARK && head[1] <= MOST_WORDS;
        ensure!(is_ours, Port, "the other side is not a process of this MPI library");
        self.read_words(unsent, head[1] as usize, patience)
    }

    /// Writes meanwhile, or two long parcels could not cross.
    fn read_words(
        &self,
        unsent: &mut &[u8],
        count: usize,
        patience: &impl Fn() -> Result,
    ) -> Result<Vec<u64>> {
        let (mut bytes, mut filled) = (vec![0; count * WORD], 0);
        while filled < bytes.len() {
            let room = if unsent.is_empty() { EventFlags::empty() } else { EventFlags::OUT };
            filled += wait_for(&self.0, EventFlags::IN | room, patience, || {
                match self.write(unsent) {
                    Ok(()) | Err(Errno::AGAIN) => {}
                    Err(error) => return Err(error.into()),
                }
                match recv(&self.0, &mut bytes[filled..], RecvFlags::DONTWAIT)?.0 {
                    0 => Err(Errno::CONNRESET.into()),
                    count => Ok(count),
                }
            })?;
        }
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    fn write(&self, unsent: &mut &[u8]) -> Result<(), Errno> {
        while !unsent.is_empty() {
            *unsent = &unsent[send(&self.0, unsent, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?..];
        }
        Ok(())
    }

    fn flush(&self, mut unsent: &[u8]) -> Result {
        wait_for(&self.0, EventFlags::OUT, &forever, || Ok(self.write(&mut unsent)?))
    }
}

pub(super) fn forever() -> Result {
    Ok(())
}

fn parcel(words: &[u64]) -> Vec<u8> {
    [MARK, words.len() as u64].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

impl<S: AsFd> Way for Line<S> {
    fn trade(&self, words: &[u64]) -> Result<Vec<u64>> {
        let mut unsent = &parcel(words)[..];
        let theirs = self.receive_during(&mut unsent, &forever)?;
        self.flush(unsent).map(|()| theirs)
    }
}
