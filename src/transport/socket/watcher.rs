//! The thread that wakes a sleeping rank when a descriptor is ready. It reads nothing itself.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::retry_on_intr;

use crate::os::background;
use crate::transport::shm::Node;

static WATCHED: OnceLock<Arc<OwnedFd>> = OnceLock::new();

pub fn start(node: &'static Node) -> io::Result<()> {
    static STARTING: Mutex<()> = Mutex::new(());
    let _alone = STARTING.lock().unwrap();
    if WATCHED.get().is_none() {
        let watched = Arc::new(epoll::create(CreateFlags::CLOEXEC)?);
        let set = watched.clone();
        background::start(move || {
            let mut events = [MaybeUninit::uninit(); 8];
            while retry_on_intr(|| epoll::wait(&set, &mut events, None).map(drop)).is_ok() {
                node.own_doorbell().ring();
            }
        })?;
        WATCHED.get_or_init(|| watched);
    }
    Ok(())
}

/// Rings our doorbell once, when `descriptor` is ready as `flags` say. Needs [`start`].
pub fn wake_when(descriptor: impl AsFd, flags: EventFlags) {
    let (set, data, flags) = (WATCHED.wait(), EventData::new_u64(0), flags | EventFlags::ONESHOT);
    // Should both fail, the sleep's own time-out still ends it.
    let _ = epoll::modify(set, &descriptor, data, flags)
        .or_else(|_| epoll::add(set, &descriptor, data, flags));
}
