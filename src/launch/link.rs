//! The stream between an agent and its parent: the stdin and stdout of `ssh` or its like.
//!
//! Nothing listens, so no stranger can call. Each end starts with [`GREETING`] and goes on in
//! frames of a length, a value and a newline, which gets the frame past a relay that waits for
//! whole lines. An empty frame is a heartbeat.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::PollFlags;
use rustix::io::{Errno, ioctl_fionbio, read, write};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::{ensure, error, fail};

const GREETING: &[u8] = concat!("\0Cohort ", env!("CARGO_PKG_VERSION"), "\n").as_bytes();
/// How much a host's start-up files may print before the greeting.
const MOST_NOISE: usize = 64 << 10;
const MOST_FRAME: usize = 64 << 20;
const BEAT: Duration = Duration::from_secs(1);
/// Logging in may take this many times the silence that is allowed afterwards.
const LOGIN_FACTOR: u64 = 4;

pub struct Link {
    input: OwnedFd,
    /// `None` if `input` is a socket that serves both ways.
    output: Option<OwnedFd>,
    frames: Frames,
    unsent: VecDeque<u8>,
    pub next_beat: Instant,
    /// Counted in our own beats, so that time for which we were suspended is nobody's fault.
    silence: u64,
    /// The seconds of silence after which the other end counts as lost.
    pub patience: u64,
}

impl Link {
    pub fn new(input: OwnedFd, output: Option<OwnedFd>, patience: u64) -> io::Result<Self> {
        ioctl_fionbio(&input, true)?;
        output.iter().try_for_each(|output| ioctl_fionbio(output, true))?;
        let (frames, unsent) = (Frames::default(), GREETING.to_vec().into());
        Ok(Self { input, output, frames, unsent, next_beat: Instant::now(), silence: 0, patience })
    }

    fn output(&self) -> BorrowedFd<'_> {
        self.output.as_ref().unwrap_or(&self.input).as_fd()
    }

    pub fn is_greeted(&self) -> bool {
        self.frames.greeted
    }

    pub fn is_flushed(&self) -> bool {
        self.unsent.is_empty()
    }

    /// What to wait for, besides [`Self::next_beat`], before the next [`Self::exchange`].
    pub fn interests(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        let room = (!self.is_flushed()).then(|| (self.output(), PollFlags::OUT));
        room.into_iter().chain([(self.input.as_fd(), PollFlags::IN)])
    }

    pub fn send(&mut self, value: &impl Serialize) {
        self.enqueue(&postcard::to_allocvec(value).expect("plain data"));
    }

    fn enqueue(&mut self, body: &[u8]) {
        self.unsent.extend((body.len() as u32).to_le_bytes());
        self.unsent.extend(body);
        self.unsent.push_back(b'\n');
    }

    /// Writes and reads what it can without waiting. An error means that the link is lost.
    pub fn exchange<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        if self.next_beat <= Instant::now() {
            (self.next_beat, self.silence) = (Instant::now() + BEAT, self.silence + 1);
            self.enqueue(&[]);
        }
        while !self.is_flushed() {
            match write(self.output(), self.unsent.as_slices().0) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                // What the other end said last is still to be read.
                Err(_) => self.unsent.clear(),
            }
        }
        self.frames.bytes.reserve(64 << 10);
        match read(&self.input, spare_capacity(&mut self.frames.bytes)) {
            Ok(1..) => self.silence = 0,
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => fail!(Other, "the connection has closed"),
        }
        let most = self.patience.saturating_mul(if self.is_greeted() { 1 } else { LOGIN_FACTOR });
        ensure!(self.silence <= most, Other, "nothing has come from it for {most} s");
        self.frames.take()
    }
}

#[derive(Default)]
struct Frames {
    bytes: Vec<u8>,
    greeted: bool,
}

impl Frames {
    /// The values that have arrived whole.
    fn take<T: DeserializeOwned>(&mut self) -> Result<Vec<T>> {
        let (mut values, mut rest) = (Vec::new(), &self.bytes[..]);
        if !self.greeted {
            let Some(at) = rest.windows(GREETING.len()).position(|it| it == GREETING) else {
                let is_stranger = rest.len() > MOST_NOISE
                    || rest.split(|&byte| byte == 0).skip(1).any(|it| it.contains(&b'\n'));
                ensure!(!is_stranger, Other, "what answers is not Cohort {}", crate::VERSION);
                return Ok(values);
            };
            (rest, self.greeted) = (&rest[at + GREETING.len()..], true);
        }
        let garbled = || error!(Other, "what comes from it is garbled");
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            match after.split_at_checked(length) {
                _ if length > MOST_FRAME => return Err(garbled()),
                None | Some((_, [])) => break,
                Some(([], [b'\n', next @ ..])) => rest = next,
                Some((body, [b'\n', next @ ..])) => {
                    values.push(postcard::from_bytes(body).map_err(|_| garbled())?);
                    rest = next;
                }
                Some(_) => return Err(garbled()),
            }
        }
        self.bytes.drain(..self.bytes.len() - rest.len());
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::launch::protocol::{Order, Report};

    fn framed(body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32).to_le_bytes(), body, b"\n"].concat()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn values_arrive_after_any_noise_and_in_any_pieces(
            noise in "[^\\x00]{0,40}",
            values: Vec<String>,
            piece in 1..50usize,
        ) {
            let mut stream = [noise.as_bytes(), GREETING].concat();
            for value in &values {
                stream.extend(framed(&postcard::to_allocvec(value).unwrap()));
                stream.extend(framed(&[]));
            }
            let (mut frames, mut taken) = (Frames::default(), Vec::<String>::new());
            for piece in stream.chunks(piece) {
                frames.bytes.extend(piece);
                taken.extend(frames.take().unwrap());
            }
            prop_assert_eq!(taken, values);
        }

        #[test]
        fn a_frame_of_garbage_is_one_value_or_an_error(kind in 0..12u8, rest: Vec<u8>) {
            let frames = || Frames { bytes: framed(&[&[kind], &rest[..]].concat()), greeted: true };
            prop_assert!(frames().take::<Order>().map_or(true, |orders| orders.len() == 1));
            prop_assert!(frames().take::<Report>().map_or(true, |reports| reports.len() == 1));
        }
    }

    #[test]
    fn strangers_and_endless_frames_are_refused() {
        let endless = [GREETING, &[0xff; 4]].concat();
        for bytes in [b"\0Cohort 0.0.0\n".into(), vec![b'x'; MOST_NOISE + 1], endless] {
            assert!(Frames { bytes, greeted: false }.take::<Report>().is_err());
        }
    }
}
