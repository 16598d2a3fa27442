//! The thread that waits on descriptors, for the switchboard and for a sleeping rank.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use super::contact::setup;
use crate::os::background;

const DOORBELL: u64 = u64::MAX;

static WATCHED: OnceLock<OwnedFd> = OnceLock::new();

/// The thread calls `serve` with the token of each [`Watched`] descriptor that is readable.
pub(super) fn start(serve: fn(u64)) -> io::Result<()> {
    if WATCHED.get().is_some() {
        return Ok(());
    }
    let watched = epoll::create(CreateFlags::CLOEXEC)?;
    background::start(move || {
        let mut events = [MaybeUninit::uninit(); 32];
        loop {
            let Ok((ready, _)) = epoll::wait(WATCHED.wait(), &mut events, None) else { continue };
            for event in &*ready {
                match event.data.u64() {
                    DOORBELL => setup().node.own_doorbell().ring(),
                    token => serve(token),
                }
            }
        }
    })?;
    WATCHED.get_or_init(|| watched);
    Ok(())
}

/// Rings our doorbell once, when `descriptor` is ready as `flags` say. Needs [`super::listen`].
pub fn wake_when(descriptor: impl AsFd, flags: EventFlags) {
    // Should this fail, the sleep's own time-out still ends it.
    let _ = watch_once(descriptor, DOORBELL, flags);
}

pub(super) fn watch_once(descriptor: impl AsFd, token: u64, flags: EventFlags) -> io::Result<()> {
    let (set, data) = (WATCHED.wait(), EventData::new_u64(token));
    let flags = flags | EventFlags::ONESHOT;
    Ok(epoll::modify(set, &descriptor, data, flags)
        .or_else(|_| epoll::add(set, &descriptor, data, flags))?)
}

pub(super) struct Watched(pub Arc<OwnedFd>);

impl Watched {
    pub fn new(descriptor: OwnedFd, token: u64) -> io::Result<Self> {
        epoll::add(WATCHED.wait(), &descriptor, EventData::new_u64(token), EventFlags::IN)?;
        Ok(Self(Arc::new(descriptor)))
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = epoll::delete(WATCHED.wait(), &self.0);
    }
}
