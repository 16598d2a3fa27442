//! How the switchboard hands connections to whoever will use them.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};

use crate::transport::Identity;

pub struct Connection {
    pub socket: Arc<OwnedFd>,
    pub moves_to_verbs: bool,
}

/// A connection to a process, or why there is none, or none any more.
pub type News = (Identity, Result<Connection, String>);

/// Its descriptor is readable while it may hold news.
pub struct Mailbox {
    news: Mutex<VecDeque<News>>,
    flag: OwnedFd,
    is_raised: AtomicBool,
}

impl Mailbox {
    pub(super) fn new() -> io::Result<Arc<Self>> {
        let flag = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { news: Mutex::default(), flag, is_raised: false.into() }))
    }

    pub(super) fn post(&self, news: News) {
        self.news.lock().unwrap().push_back(news);
        self.raise();
    }

    pub(super) fn raise(&self) {
        let _queue = self.news.lock().unwrap();
        self.is_raised.store(true, Relaxed);
        let _ = rustix::io::write(&self.flag, &1u64.to_ne_bytes());
    }

    /// Whether the descriptor is readable, without a system call.
    pub(super) fn is_raised(&self) -> bool {
        self.is_raised.load(Relaxed)
    }

    pub fn take(&self) -> Option<News> {
        let mut queue = self.news.lock().unwrap();
        if queue.is_empty() && self.is_raised.swap(false, Relaxed) {
            let _ = rustix::io::read(&self.flag, &mut [0; 8]);
        }
        queue.pop_front()
    }
}

impl AsFd for Mailbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.flag.as_fd()
    }
}

/// A lane's mailbox, and the set of all the lane's descriptors.
pub struct Door {
    pub mailbox: Arc<Mailbox>,
    pub events: OwnedFd,
}

impl Door {
    /// The token of what is in the set only to wake a sleeper. A link's token is its process.
    pub const WAKING: u64 = u64::MAX;

    pub fn open() -> io::Result<Self> {
        let (mailbox, events) = (Mailbox::new()?, epoll::create(CreateFlags::CLOEXEC)?);
        epoll::add(&events, &mailbox, EventData::new_u64(Self::WAKING), EventFlags::IN)?;
        Ok(Self { mailbox, events })
    }
}
