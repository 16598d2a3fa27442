//! How the switchboard hands connections to whoever will use them.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::event::{EventfdFlags, eventfd};

use crate::transport::Identity;

/// A connection to a process, or why there is none, or none any more.
pub type News = (Identity, Result<Arc<OwnedFd>, String>);

/// Its descriptor is readable while it may hold news.
pub struct Mailbox {
    news: Mutex<VecDeque<News>>,
    flag: OwnedFd,
}

impl Mailbox {
    pub(super) fn new() -> io::Result<Arc<Self>> {
        let flag = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Arc::new(Self { news: Mutex::default(), flag }))
    }

    pub(super) fn post(&self, news: News) {
        let mut queue = self.news.lock().unwrap();
        queue.push_back(news);
        let _ = rustix::io::write(&self.flag, &1u64.to_ne_bytes());
    }

    pub fn take(&self) -> Option<News> {
        let mut queue = self.news.lock().unwrap();
        if queue.is_empty() {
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
    /// A link's token is its process.
    pub const MAILBOX: u64 = u64::MAX;

    pub fn open() -> io::Result<Self> {
        let (mailbox, events) = (Mailbox::new()?, epoll::create(CreateFlags::CLOEXEC)?);
        epoll::add(&events, &mailbox, EventData::new_u64(Self::MAILBOX), EventFlags::IN)?;
        Ok(Self { mailbox, events })
    }
}
