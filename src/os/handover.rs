//! Passing a descriptor to other processes of the same user, over an abstract Unix socket.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::rand::{GetRandomFlags, getrandom};

use super::local;

const SPACE: usize = rustix::cmsg_space!(ScmRights(1));

pub struct Giver {
    listener: UnixListener,
    /// [`address`] makes the address from it.
    pub name: u128,
}

pub fn random_name() -> io::Result<u128> {
    let mut random = [0; 16];
    getrandom(&mut random, GetRandomFlags::empty())?;
    Ok(u128::from_ne_bytes(random))
}

pub fn address(name: u128) -> String {
    format!("cohort-{name:032x}")
}

impl Giver {
    pub fn listen() -> io::Result<Self> {
        Self::listen_as(random_name()?)
    }

    pub fn listen_as(name: u128) -> io::Result<Self> {
        Ok(Self { listener: local::listen(&address(name))?, name })
    }

    pub fn has_taker_within(&self, limit: Duration) -> bool {
        let mut listener = [PollFd::new(&self.listener, PollFlags::IN)];
        poll(&mut listener, limit.try_into().ok().as_ref()) == Ok(1)
    }

    /// Waits for one taker. Other users are turned away.
    pub fn give(&self, descriptor: BorrowedFd) -> io::Result<()> {
        self.give_with(descriptor, &[])
    }

    pub fn give_with(&self, descriptor: BorrowedFd, note: &[u8]) -> io::Result<()> {
        let mut taker = local::accept(&self.listener)?;
        let (mut space, descriptors) = ([MaybeUninit::uninit(); SPACE], [descriptor]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let bytes = [&(note.len() as u32).to_le_bytes(), note].concat();
        let sent = retry_on_intr(|| {
            sendmsg(&taker, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL)
        })?;
        taker.write_all(&bytes[sent..])
    }
}

pub fn take(address: &str) -> io::Result<OwnedFd> {
    Ok(take_with_note(address)?.0)
}

pub fn take_with_note(address: &str) -> io::Result<(OwnedFd, Vec<u8>)> {
    let mut giver = local::dial(address)?;
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let (mut len, flags) = ([0; 4], RecvFlags::CMSG_CLOEXEC);
    retry_on_intr(|| recvmsg(&giver, &mut [IoSliceMut::new(&mut len)], &mut control, flags))?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let descriptor = descriptor.ok_or_else(|| io::Error::other("no descriptor arrived"))?;
    let mut note = vec![0; u32::from_le_bytes(len) as usize];
    giver.read_exact(&mut note).map(|()| (descriptor, note))
}
